package invoice

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/shopspring/decimal"
	"golang.org/x/text/width"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/value/money"
)

// cleanCell removes the spaces, invisible characters and quotes that exporters put around a value.
func cleanCell(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		text = width.Fold.String(text)
	}
	text = strings.TrimFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("'`\"‘’", r) || (r >= utf8.RuneSelf && unicode.Is(unicode.Cf, r))
	})
	if inner, isFormula := strings.CutPrefix(text, `="`); isFormula {
		return cleanCell(inner)
	}
	return text
}

var (
	currencySign = regexp.MustCompile(`(?i)\p{Sc}|cny|rmb|usd|人民币|[元次条]|[\s\p{Z}]`)
	zeroWord     = regexp.MustCompile(`(?i)^([-–—]+|free|免费|不计费)$`)

	pointNumber = regexp.MustCompile(`^(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][-+]?\d\d?)?$`)
	commaNumber = regexp.MustCompile(`^(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+$`) // Such as 1.234,50.
)

// parseNumber reads a number as accountants write it, such as ¥1,234.50 or (0.30).
func parseNumber(cell string) (_ decimal.Decimal, ok bool) {
	text := strings.ReplaceAll(currencySign.ReplaceAllString(cleanCell(cell), ""), "−", "-")
	if zeroWord.MatchString(text) {
		return decimal.Zero, true
	}
	sign := ""
	for _, marks := range [][2]string{{"(", ")"}, {"-", ""}, {"", "-"}} {
		inner, hasPrefix := strings.CutPrefix(text, marks[0])
		if hasPrefix && sign == "" && strings.HasSuffix(inner, marks[1]) {
			sign = "-"
			text = strings.TrimSuffix(inner, marks[1])
		}
	}
	text = strings.TrimPrefix(text, "+")
	switch {
	case pointNumber.MatchString(text):
		text = strings.ReplaceAll(text, ",", "")
	case commaNumber.MatchString(text):
		text = strings.NewReplacer(".", "", ",", ".").Replace(text)
	default:
		return decimal.Zero, false
	}
	number, err := decimal.NewFromString(sign + text)
	return number, err == nil
}

func isNumber(cell string) bool {
	_, ok := parseNumber(cell)
	return ok
}

// parseAmount multiplies a cell by ten to the power of exponent, and rounds it to the precision of money.Amount.
func parseAmount(cell string, exponent int32) (_ money.Amount, ok bool) {
	const decimalPlaces = 6
	number, ok := parseNumber(cell)
	amount, err := money.Parse(number.Abs().Shift(exponent).StringFixed(decimalPlaces))
	return amount.Times(int64(number.Sign())), ok && err == nil
}

// unitExponents has the power of ten for each unit that a header may name: cents, and a price for 100, 1,000 or 10,000 calls.
var unitExponents = map[*regexp.Regexp]int32{
	regexp.MustCompile(`(?i)(分|[(_ ](fen|cents))( ?(/|per )[\pL\d, ]+)?\)?$`): -2,
	regexp.MustCompile(`(?i)(/|每|per) ?(百[次条]|100\b)`):                        -2,
	regexp.MustCompile(`(?i)(/|每|per) ?(千[次条]|1,?000\b)`):                     -3,
	regexp.MustCompile(`(?i)(/|每|per) ?(万[次条]|10,?000\b)`):                    -4,
}

// findUnitExponent returns the exponent for the amounts below a header such as 金额(分) or 单价(元/千次).
func findUnitExponent(header string) (sum int32) {
	for unit, exponent := range unitExponents {
		if unit.MatchString(cleanCell(header)) {
			sum += exponent
		}
	}
	return sum
}

var scientificNumber = regexp.MustCompile(`^\d([.,]\d+)?[eE]\+\d+$`)

// cleanRequestID returns "" for a placeholder, and removes the fraction of an id that was exported as a float.
func cleanRequestID(cell string) string {
	id := cleanCell(cell)
	if whole, isFloat := strings.CutSuffix(id, ".0"); isFloat && isDigits(whole) {
		return whole
	}
	if len(id) <= len("null") && (strings.Trim(id, "-/—") == "" || strings.EqualFold(id, "null") || strings.EqualFold(id, "n/a")) {
		return ""
	}
	return id
}

func isDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// getExcessDigits returns the digits of a numeric id that a spreadsheet would replace with zeros.
func getExcessDigits(id string) string {
	if len(id) <= identity.SpreadsheetPrecision || !isDigits(id) {
		return ""
	}
	return id[identity.SpreadsheetPrecision:]
}

// isProse reports whether text is a note, such as one below the table, and not an id.
func isProse(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || r >= utf8.RuneSelf }) || strings.HasSuffix(text, ":")
}

var totalsLabel = regexp.MustCompile(`(?i)^[#\s]*(\p{Han}{0,4}(合 *计|总 *计|小 *计|汇总|共计|合計|總計|总额|总金额)|(grand |sub-? ?)?totals?\b|sum\b)`)

// isTotalsLabel reports whether cell marks a totals row. It checks the first character before the slower pattern, because most cells are
// not labels.
func isTotalsLabel(cell string) bool {
	first, _ := utf8.DecodeRuneInString(cell)
	return (first >= utf8.RuneSelf || strings.ContainsRune("#GgSsTt ", first)) && totalsLabel.MatchString(cell) &&
		(isProse(cell) || !strings.ContainsAny(cell, "0123456789"))
}
