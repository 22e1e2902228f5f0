package identity

import (
	"regexp"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	idNumberLength    = 18
	oldIDNumberLength = 15
	lookalikesOfX     = "x×ⅩⅹХх"
	minBirthYear      = 1900
)

var (
	chinaTimeZone = time.FixedZone("UTC+8", 8*60*60)

	// The four digits after the province are not checked: abolished county codes stay in
	// use for life. A leading 9 marks a foreign permanent resident's card.
	provincePattern = regexp.MustCompile(`^9?(1[1-5]|2[1-3]|3[1-7]|4[1-6]|5[0-4]|6[1-5]|71|8[1-3])`)

	// Passports, travel permits, Hong Kong cards and the 2017 permanent resident card.
	otherDocumentPattern = regexp.MustCompile(`^(?i:[A-Z]{1,2}\d{6,10}A?|[A-Z]{3}\d{12})$`)
)

// parseIDNumber follows GB 11643-1999.
func parseIDNumber(input string, now time.Time) (string, *Cause) {
	number, cause := cleanNumber(input)
	if cause != nil {
		return "", cause
	}
	last, size := utf8.DecodeLastRuneInString(number)
	if strings.ContainsRune(lookalikesOfX, last) {
		number = number[:len(number)-size] + "X"
	}

	switch {
	case !isDigits(strings.TrimSuffix(number, "X")):
		if otherDocumentPattern.MatchString(number) {
			return "", unsupportedDocument
		}
		return "", badCharacter
	case len(number) == oldIDNumberLength && isDigits(number):
		return upgradeOldID(number, now)
	case len(number) != idNumberLength:
		return "", wrongIDLength
	case number[idNumberLength-1] != CheckCharacter(number[:idNumberLength-1]):
		if strings.HasSuffix(number, "000") {
			return "", DigitsLost
		}
		return "", badChecksum
	}
	return number, checkProvinceAndBirthDate(number, now)
}

// upgradeOldID adds the century and the check character to a first-generation number.
func upgradeOldID(old string, now time.Time) (string, *Cause) {
	area, year, sequence := old[:6], old[6:8], old[12:]
	body := area + "19" + old[6:]
	if cause := checkProvinceAndBirthDate(body, now); cause != nil {
		return "", cause
	}
	// Sequences from 996 marked centenarians, and the first 15 digits of a number
	// from this century read as a birth in 1920.
	if sequence >= "996" || year <= "20" {
		return "", ambiguousCentury
	}
	return body + string(CheckCharacter(body)), nil
}

func checkProvinceAndBirthDate(number string, now time.Time) *Cause {
	if !provincePattern.MatchString(number[:3]) {
		return unknownProvince
	}
	birthDate, err := time.ParseInLocation("20060102", number[6:14], chinaTimeZone)
	switch {
	case err != nil || birthDate.Year() < minBirthYear:
		return impossibleBirthDate
	case birthDate.After(now):
		return futureBirthDate
	}
	return nil
}

// CheckCharacter returns the last character of the ID number that starts with these 17 digits.
func CheckCharacter(digits string) byte {
	sum := 0
	for i, weight := range [...]int{7, 9, 10, 5, 8, 4, 2, 1, 6, 3, 7, 9, 10, 5, 8, 4, 2} {
		sum += int(digits[i]-'0') * weight
	}
	return "10X98765432"[sum%11]
}
