package identity

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const (
	maxNameLength = 150

	// The official separator within a transliterated name, and what users type for it.
	middleDot       = '\u00b7'
	lookalikesOfDot = ".\u2022\u30fb\uff65\u2027\u0387\u2219\u22c5"
)

// parseName never normalises a Han character: registries compare code points.
func parseName(input string) (string, *Cause) {
	unwrapped := unwrapText(cleanText(input))
	text := collapseSpaces(foldLookalikes(unwrapped))
	if cause := checkNameText(text); cause != nil {
		return "", cause
	}
	name := normaliseName(text)
	runes := []rune(name)
	switch {
	case len(runes) > maxNameLength:
		return "", tooLong
	case isGarbled(unwrapped), name != unwrapped && isGarbled(name):
		return "", garbled
	case isPlaceholder(name):
		return "", placeholder
	case isMasked(name):
		return "", masked
	case hasWrongSeparator(runes):
		return "", wrongSeparator
	case hasLookalike(runes):
		return "", lookalike
	case !isOnlyAName(runes):
		return "", notOnlyAName
	}
	return name, nil
}

// listEarlierNames returns the canonical forms that earlier releases gave to input. They folded no look-alikes,
// and the first did not unwrap.
func listEarlierNames(input string) []string {
	var names []string
	for _, text := range []string{unwrapText(cleanText(input)), cleanText(input)} {
		text = collapseSpaces(text)
		if checkNameText(text) == nil {
			names = append(names, normaliseName(text))
		}
	}
	return names
}

// collapseSpaces takes cleaned text, whose only white space is U+0020.
func collapseSpaces(text string) string {
	if !strings.Contains(text, " ") {
		return text
	}
	return strings.Join(strings.Fields(text), " ")
}

// checkNameText rejects the text that no release has accepted.
func checkNameText(text string) *Cause {
	switch {
	case text == "":
		return empty
	case isErrorValue(text):
		return spreadsheetError
	case strings.Contains(text, "*"):
		return masked
	case strings.ContainsAny(text, "?\ufffd"):
		return characterLost
	case strings.ContainsFunc(text, unicode.IsControl):
		return badCharacter
	case !strings.ContainsFunc(text, func(r rune) bool { return isHan(r) || unicode.IsLetter(r) }):
		return noLetters
	}
	return nil
}

// normaliseName must not change, because listEarlierNames depends on it. A new fold belongs in foldLookalikes.
func normaliseName(text string) string {
	name := string(dropPadding(foldDots([]rune(text))))
	if isAllHan(name) {
		return name
	}
	return latinWordPattern.ReplaceAllStringFunc(name, func(word string) string {
		return norm.NFC.String(strings.Map(toUpperUnicode15, word))
	})
}

func isAllHan(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !isHan(r) })
}

// latinWordPattern matches the words to convert to upper case, as ID cards print them.
// It includes combining accents, because some systems store an accent separately from its letter.
var latinWordPattern = regexp.MustCompile(`\p{Latin}[\p{Latin}\x{0300}-\x{036F}]*`)

// toUpperUnicode15 skips the letters whose capitals were added after Unicode 15, because results are stored under the lower-case letters.
func toUpperUnicode15(r rune) rune {
	if strings.ContainsRune("\u019b\u0264\ua7d3\ua7d5", r) {
		return r
	}
	return unicode.ToUpper(r)
}

// foldDots turns a dot between Han characters into the separator.
func foldDots(name []rune) []rune {
	for i, r := range name {
		if strings.ContainsRune(lookalikesOfDot, r) && isBetweenHan(name, i) {
			name[i] = middleDot
		}
	}
	return name
}

// dropPadding removes spaces between Han characters and around the separator.
func dropPadding(name []rune) []rune {
	if !slices.Contains(name, ' ') {
		return name
	}
	kept := make([]rune, 0, len(name))
	for i, r := range name {
		before, after := findNeighbours(name, i)
		isPadding := r == ' ' && (before == middleDot || after == middleDot || (isHan(before) && isHan(after)))
		if !isPadding {
			kept = append(kept, r)
		}
	}
	return kept
}

// findNeighbours returns the nearest characters before and after index that are not spaces. Either is 0 if there is none.
func findNeighbours(name []rune, index int) (before, after rune) {
	return findNeighbour(name, index, -1), findNeighbour(name, index, +1)
}

func isBetweenHan(name []rune, index int) bool {
	before, after := findNeighbours(name, index)
	return isHan(before) && isHan(after)
}

func findNeighbour(name []rune, from, step int) rune {
	for i := from + step; i >= 0 && i < len(name); i += step {
		if name[i] != ' ' {
			return name[i]
		}
	}
	return 0
}

// isHan is wider than unicode.Han, which lacks the newest extensions and the
// private-use codes under which police records hold some rare characters.
func isHan(r rune) bool {
	return (r >= 0x3400 && r <= 0x4DBF) || (r >= 0x4E00 && r <= 0x9FFF) || (r >= 0xF900 && r <= 0xFAFF) ||
		(r >= 0x20000 && r <= 0x3FFFF) || r == 0x3005 || r == 0x3007 || unicode.Is(unicode.Co, r)
}
