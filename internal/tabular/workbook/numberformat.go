package workbook

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
	"github.com/xuri/nfp"
)

const significantDigits = 15 // The precision of a spreadsheet's numbers.

// formatPlainNumber formats a stored number without an exponent, rounded to significantDigits. It returns the kind Text if stored is not a
// finite number.
func formatPlainNumber(stored string) (string, Kind) {
	value, err := strconv.ParseFloat(stored, 64)
	magnitude := math.Abs(value)
	switch {
	case err != nil || math.IsNaN(magnitude) || math.IsInf(magnitude, 0):
		return stored, Text
	case !strings.ContainsAny(stored, ".eE") || magnitude > 1e30 || (magnitude < 1e-15 && magnitude != 0):
		return stored, Number
	}
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', significantDigits, 64), 64)
	return strconv.FormatFloat(value, 'f', -1, 64), Number
}

// formats holds the number formats of a workbook.
type formats struct {
	idsByStyle    []int          // The id of each style's number format, by style index.
	codes         map[int]string // The format codes that are not built in, by id.
	uses1904Epoch bool

	compiled map[int]numberFormat
}

// numberFormat is a compiled number format. If render is nil or returns "", the number keeps its plain digits.
type numberFormat struct {
	render func(float64) string
	isDate bool
}

func (f *formats) findFormat(cell Cell) numberFormat {
	if cell.Kind != Number || int(cell.style) >= len(f.idsByStyle) {
		return numberFormat{}
	}
	id := f.idsByStyle[cell.style]
	if _, known := f.compiled[id]; !known {
		if f.compiled == nil {
			f.compiled = map[int]numberFormat{}
		}
		f.compiled[id] = f.compile(id)
	}
	return f.compiled[id]
}

func (f *formats) define(id int, code string) {
	if f.codes == nil {
		f.codes = map[int]string{}
	}
	f.codes[id] = code
}

// FormatCell returns cell as a spreadsheet displays it, unless that would lose information: a date is complete and year first, and a number
// in scientific notation keeps its digits. So does a number whose format has a condition, and a zero that has its own section.
func (s *Sheet) FormatCell(cell Cell) string {
	render := s.book.formats.findFormat(cell).render
	if render == nil {
		return cell.Text
	}
	value, _ := strconv.ParseFloat(cell.Text, 64)
	if text := render(value); text != "" && !strings.Contains(text, "E+") && math.Abs(value) < math.Pow10(significantDigits) {
		return text
	}
	return cell.Text
}

// IsDate reports whether a cell is shown as a date or a time.
func (s *Sheet) IsDate(cell Cell) bool { return s.book.formats.findFormat(cell).isDate }

func (f *formats) compile(id int) numberFormat {
	const general, text = 0, 49
	code := f.codes[id]
	style := excelize.Style{NumFmt: id}
	parser := nfp.NumberFormatParser()
	sections := parser.Parse(code)
	// excelize renders every number that is not negative with the first section, whatever the conditions and the section for zero say.
	hasCondition := slices.ContainsFunc(sections, func(section nfp.Section) bool { return hasToken(section, nfp.TokenTypeCondition) })
	hasZeroSection := len(sections) > 2
	switch {
	case isDateOrTime(id, sections):
		return numberFormat{f.formatDate, true}
	case hasCondition:
		return numberFormat{}
	case strings.EqualFold(code, "General") || code == "@" || (code == "" && (id == general || id == text)):
		return numberFormat{}
	case code != "":
		style.CustomNumFmt = &code
	}

	// excelize can format only the value of a cell, so this uses a temporary workbook.
	const sheet, cell = "Sheet1", "A1"
	scratch := excelize.NewFile()
	styleID, _ := scratch.NewStyle(&style)
	_ = scratch.SetCellStyle(sheet, cell, cell, styleID)
	return numberFormat{render: func(value float64) string {
		if value == 0 && hasZeroSection {
			return ""
		}
		_ = scratch.SetCellFloat(sheet, cell, value, -1, 64)
		text, _ := scratch.GetCellValue(sheet, cell)
		return strings.TrimSpace(text)
	}}
}

// isDateOrTime reports whether the format with id and sections is a date or a time. A duration is neither.
func isDateOrTime(id int, sections []nfp.Section) bool {
	if len(sections) == 0 { // Built-in formats. Ids 27 to 36 and 50 to 58 depend on the locale.
		return (id >= 14 && id <= 22) || (id >= 27 && id <= 36) || id == 45 || id == 47 || (id >= 50 && id <= 58)
	}
	return hasToken(sections[0], nfp.TokenTypeDateTimes) && !hasToken(sections[0], nfp.TokenTypeElapsedDateTimes)
}

func hasToken(section nfp.Section, tokenType string) bool {
	return slices.ContainsFunc(section.Items, func(token nfp.Token) bool { return token.TType == tokenType })
}

func (f *formats) formatDate(days float64) string {
	const (
		secondsPerDay = 24 * 60 * 60
		year10000     = 2_958_466
	)
	if days < 0 || days >= year10000 {
		return ""
	}
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if f.uses1904Epoch {
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	} else if days < 61 { // Spreadsheets wrongly treat 1900 as a leap year.
		epoch = epoch.AddDate(0, 0, 1)
	}
	seconds := int64(math.Round(days * secondsPerDay))
	instant := time.Unix(epoch.Unix()+seconds, 0).UTC()
	switch {
	case days < 1:
		return instant.Format(time.TimeOnly)
	case seconds%secondsPerDay == 0:
		return instant.Format(time.DateOnly)
	}
	return instant.Format(time.DateTime)
}
