package identity

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/simplifiedchinese"
)

// isGarbled reports text that was decoded with the wrong encoding. Such a name is rejected and never repaired, so each rule
// only needs to exclude real names.
func isGarbled(text string) bool {
	if slices.ContainsFunc(garbledSequences, func(sequence string) bool { return strings.Contains(text, sequence) }) {
		return true
	}
	hasOtherScript := strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf && r != middleDot && !isHan(r) })
	return isUTF8ReadAsGBK(text) || (hasOtherScript && (readAsLatin1.MatchString(text) || isGBKReadAsUTF8(text)))
}

// garbledSequences are U+FFFD, uninitialised memory, and a UTF-8 BOM before a Han character, each read as GBK.
var garbledSequences = []string{"锟斤", "斤拷", "烫烫", "屯屯屯", "锘夸", "锘垮", "锘挎", "锘跨", "锘胯", "锘块"}

// highByte matches what Latin-1 or Windows-1252 gives for a byte above 0x7F.
const highByte = `[\x{A1}-\x{FF}€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]`

// readAsLatin1 matches GBK or UTF-8 that was read as Latin-1 or Windows-1252. Real names have ASCII letters among their accented ones.
var readAsLatin1 = regexp.MustCompile(strings.Join([]string{
	`^` + highByte + `{2}(` + highByte + `.)*$`, // GBK, whose second bytes can be ASCII.
	`^` + highByte + `{3}$`,
	`[\x{A1}-\x{B3}\x{B5}\x{B6}\x{B8}-\x{FF}ƒˆŠŒŽšœžŸ]{4}`,
	`Ã[ªµºƒˆŠŒŽšœžŸ‰]`, // An accented letter in UTF-8.
	`[À-ÿ][¡-©«-³¶¸¹»-¿]`,
}, "|"))

// isGBKReadAsUTF8 reports a short name whose UTF-8 bytes are also GB 2312, unless it is a plausible word of one alphabet.
func isGBKReadAsUTF8(text string) bool {
	const maxLength = 4
	runes := []rune(text)
	isNotGB2312 := func(r rune) bool { return utf8.RuneLen(r) != 2 || r&0x3F < 0x21 } // The second byte must be at least 0xA1.
	if len(runes) == 0 || len(runes) > maxLength || slices.ContainsFunc(runes, isNotGB2312) {
		return false
	}
	alphabets := []*unicode.RangeTable{unicode.Arabic, unicode.Armenian, unicode.Cyrillic, unicode.Greek, unicode.Hebrew}
	isOneAlphabet := slices.ContainsFunc(alphabets, func(alphabet *unicode.RangeTable) bool {
		return !slices.ContainsFunc(runes, func(r rune) bool { return !unicode.Is(alphabet, r) })
	})
	return !isOneAlphabet || (unicode.IsLower(runes[0]) && len(runes) < maxLength)
}

// isUTF8ReadAsGBK reports a name whose first three characters in GBK are two Han characters in UTF-8, as 寮犱笁 is 张三.
// The first of the two must be common, and they must be no rarer than the three.
func isUTF8ReadAsGBK(text string) bool {
	const prefixLength = 3
	prefix := []rune(text)
	if len(prefix) < prefixLength {
		return false
	}
	prefix = prefix[:prefixLength]
	encoded := make([]byte, 0, 2*prefixLength)
	for _, r := range prefix {
		code := encodeGBK(r)
		encoded = append(encoded, code[:]...)
		if encoded[0] < 0xE4 || encoded[0] > 0xE9 { // The first byte of a Han character in UTF-8. Most names return here.
			return false
		}
	}
	original := []rune(string(encoded))
	if len(original) != 2 || !isHan(original[1]) {
		return false
	}
	first := encodeGBK(original[0])
	isLevel1 := isGB2312Han(first) && first[0] <= 0xD7
	return isLevel1 && countRare(original) <= countRare(prefix)
}

// encodeGBK returns zeros for a character that has no code of two bytes.
func encodeGBK(r rune) (code [2]byte) {
	// Windows decodes the rows 0xAA to 0xAF as private-use characters.
	const (
		firstPrivate = 0xE000
		rowLength    = 94
		rowCount     = 6
	)
	offset := int(r) - firstPrivate
	if offset >= 0 && offset < rowLength*rowCount {
		return [2]byte{0xAA + byte(offset/rowLength), 0xA1 + byte(offset%rowLength)}
	}
	size, _, _ := simplifiedchinese.GBK.NewEncoder().Transform(code[:], []byte(string(r)), true)
	if size != len(code) {
		return [2]byte{}
	}
	return code
}

func isGB2312Han(code [2]byte) bool { return code[0] >= 0xB0 && code[0] <= 0xF7 && code[1] >= 0xA1 }

// countRare counts the characters that are not Han characters of GB 2312.
func countRare(text []rune) (count int) {
	for _, r := range text {
		if !isGB2312Han(encodeGBK(r)) {
			count++
		}
	}
	return count
}
