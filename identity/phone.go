package identity

import (
	"regexp"
	"strings"
)

const phoneDigits = 11

var twoMobileNumbers = regexp.MustCompile(`1[3-9]\d{9}\D*(86)?1[3-9]\d{9}`)

// parsePhone uses no table of number ranges beyond 13 to 19: tables lag behind allocations.
func parsePhone(input string) (string, *Cause) {
	number, cause := cleanNumber(input)
	if cause != nil {
		return "", cause
	}
	number = strings.ReplaceAll(number, ".", "")

	if len(number) > phoneDigits {
		prefix := number[:len(number)-phoneDigits]
		switch prefix {
		case "+86", "0086", "86", "086", "+086", "+0086":
			number = number[len(prefix):]
		}
	}

	switch {
	case len(number) == phoneDigits && isDigits(number):
		if number[0] != '1' || number[1] < '3' {
			return "", notMobile
		}
		return number, nil
	case twoMobileNumbers.MatchString(number):
		return "", severalNumbers
	case strings.HasPrefix(number, "+") && !strings.HasPrefix(number, "+86"):
		return "", notMainland
	case !isDigits(strings.TrimPrefix(number, "+")):
		return "", badCharacter
	}
	return "", wrongPhoneLength
}
