package identity

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// cleanText folds full-width forms and spaces, and removes invisible characters. NFKC is unsuitable: it turns
// ① into 1 and rewrites ideographs that registries compare by code point.
func cleanText(input string) string {
	const fullWidthOffset = '！' - '!'
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		switch {
		case r > ' ' && r < utf8.RuneSelf:
			return r
		case r >= '！' && r <= '～':
			return r - fullWidthOffset
		case unicode.IsSpace(r):
			return ' '
		case unicode.Is(unicode.Cf, r):
			return -1
		}
		return r
	}, input))
}

// wrappers are the delimiters that exporters put around a value so that a spreadsheet treats it as text.
var wrappers = []struct{ prefix, suffix string }{
	{`="`, `"`}, {`=T("`, `")`}, {`"`, `"`}, {"'", "'"}, {"`", "`"}, {"'", ""}, {"`", ""}, {"‘", ""}, {"’", ""},
}

// unwrapText removes every layer of wrappers, because a file may have been exported more than once.
func unwrapText(text string) string {
	for {
		inner, found := cutWrapper(text)
		if !found {
			return text
		}
		text = strings.TrimSpace(inner)
	}
}

// cutWrapper removes the first of wrappers that encloses text.
func cutWrapper(text string) (inner string, found bool) {
	for _, wrapper := range wrappers {
		if rest, ok := strings.CutPrefix(text, wrapper.prefix); ok && strings.HasSuffix(rest, wrapper.suffix) {
			return strings.TrimSuffix(rest, wrapper.suffix), true
		}
	}
	return text, false
}

var (
	scientificNotation = regexp.MustCompile(`^(\d)(?:\.(\d+))?[eE]\+?(\d{1,2})$`)
	errorValuePattern  = regexp.MustCompile(
		`(?i)^#(N/A|(NULL|DIV/0|VALUE|REF|NUM|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN|ERROR)!|NAME\?|GETTING_DATA|#+)$`)

	// After at most seven digits, a dot may separate the groups of a phone number, as in 1352468.0000.
	floatWithZeroFraction = regexp.MustCompile(`^(\d{8,})\.0+$`)
)

// SpreadsheetPrecision is the number of significant digits that a spreadsheet keeps.
const SpreadsheetPrecision = 15

// cleanNumber reverses a spreadsheet's formatting of a number, then drops the separators
// that users type between its groups.
func cleanNumber(input string) (string, *Cause) {
	text := unwrapText(cleanText(input))
	switch {
	case text == "":
		return "", empty
	case isDigits(text):
		return text, nil
	case isErrorValue(text):
		return "", spreadsheetError
	case strings.Contains(text, "*"):
		return "", masked
	case strings.ContainsAny(text, ".eE"):
		digits, isFloat := parseFloatDigits(text)
		if isFloat && digits == "" {
			return "", DigitsLost
		}
		if isFloat {
			return digits, nil
		}
	}
	return strings.Map(dropSeparator, text), nil
}

// parseFloatDigits returns the digits of an integer that was formatted as a float. digits is empty if any of them was lost.
func parseFloatDigits(text string) (digits string, isFloat bool) {
	if match := floatWithZeroFraction.FindStringSubmatch(text); match != nil {
		digits = match[1]
	} else if match := scientificNotation.FindStringSubmatch(text); match != nil {
		fraction := match[2]
		exponent, _ := strconv.Atoi(match[3])
		if len(fraction) >= exponent && strings.Trim(fraction[exponent:], "0") == "" {
			digits = match[1] + fraction[:exponent]
		}
	} else {
		return "", false
	}
	if len(digits) > SpreadsheetPrecision {
		return "", true
	}
	return digits, true
}

func dropSeparator(r rune) rune {
	if r == ' ' || r == '-' || r == '(' || r == ')' || (r >= '\u2010' && r <= '\u2015') {
		return -1
	}
	return r
}

func isErrorValue(text string) bool {
	return strings.HasPrefix(text, "#") && errorValuePattern.MatchString(text)
}

func isDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}
