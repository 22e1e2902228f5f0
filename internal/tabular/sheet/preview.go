package sheet

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/verifyonce/verifyonce/internal/tabular/workbook"
)

// Preview is the start of a file, for a user who must choose how to read it. Stored uploads have it as JSON.
type Preview struct {
	IsText  bool     // The file is text, so Options.Encoding applies.
	Sheets  []string // The names of a workbook's sheets.
	Sheet   string   // The sheet that Rows are from.
	Letters []string // The letters of every column that an error message can name.
	Headers []string // By column. It may be shorter than Letters.
	Rows    [][]string
}

const (
	previewRowCount   = 6
	maxPreviewLength  = 24 // The maximum characters of a cell.
	noRowNumber       = math.MaxInt
	maxRowsAboveGuess = maxHeaderRows - 1
)

// Header returns the header of the column with index, or "".
func (p Preview) Header(index int) string { return record{cells: p.Headers}.cell(index) }

// Preview returns the start of a file that Open rejects. For a workbook it uses options.Sheet, or else the sheet that most resembles a
// list of identities.
func (f File) Preview(options Options) Preview {
	format, err := detectInputFormat(f)
	if err != nil {
		return Preview{}
	}
	widest := Preview{IsText: isText(format)}
	var sources []source
	if isWorkbook(format) {
		book, err := readWorkbook(f, format, options)
		if err != nil || len(book.Tabs) == 0 {
			return widest
		}
		selected := selectPreviewSheet(book, options)
		widest.Sheets = listSheetNames(book)
		widest.Sheet = selected.Name
		sources = []source{selected}
	} else if text, _ := openText(f, options.Encoding); text.encoding != nil {
		_, dataPattern := options.getKeyField()
		for _, separator := range commonSeparators {
			sources = append(sources, delimited{textFile: text, separator: separator, dataPattern: dataPattern})
		}
	}
	for _, source := range sources {
		candidate := widest.withGuessedHeader(readPreviewRows(source), options)
		if len(candidate.Letters) > len(widest.Letters) {
			widest = candidate
		}
	}
	return widest
}

// selectPreviewSheet prefers a visible sheet, then the one that lacks the fewest of the check's columns, then one with identity numbers.
func selectPreviewSheet(book *workbook.Book, options Options) (best *worksheet) {
	readSheet := func(index int) *worksheet {
		cells, _ := book.ReadSheet(index) // It has the rows before any error.
		return newWorksheet(cells)
	}
	namedIndex := slices.IndexFunc(book.Tabs, func(tab workbook.Tab) bool { return strings.EqualFold(tab.Name, options.Sheet) })
	if namedIndex >= 0 {
		return readSheet(namedIndex)
	}
	var bestRank []int
	for index, tab := range book.Tabs {
		if tab.Hidden {
			continue
		}
		candidate := readSheet(index)
		rank := []int{0, 1}
		_, err := findLayout(candidate, options)
		if headerErr, isHeaderError := errors.AsType[*headerError](err); isHeaderError {
			rank[0] = headerErr.missingCount
		}
		if slices.ContainsFunc(readPreviewRows(candidate), record.hasLongNumber) {
			rank[1] = 0
		}
		if best == nil || slices.Compare(rank, bestRank) < 0 {
			best = candidate
			bestRank = rank
		}
	}
	if best == nil {
		return readSheet(0)
	}
	return best
}

// Preview returns the first rows of the table, starting at the header.
func (t *Table) Preview() Preview {
	p := Preview{IsText: isText(t.format), Sheet: t.Origin().Sheet}
	if sheet, ok := t.source.(*worksheet); ok {
		p.Sheets = listSheetNames(sheet.Book())
	}
	header := t.layout.header
	rows := slices.DeleteFunc(readPreviewRows(t.source), func(r record) bool { return r.number < header.number })
	return p.withRows(rows, header.names, t.width, header.number+1)
}

// readPreviewRows returns the rows that are searched for the header, and previewRowCount more. It stops at an error.
func readPreviewRows(source source) []record {
	rows, _ := readTopRows(source, headerSearchRows+previewRowCount)
	return rows
}

// withGuessedHeader takes the header to be the widest of the rows above the first identity number, so that long titles do not hide it.
func (p Preview) withGuessedHeader(rows []record, options Options) Preview {
	var (
		header      record
		headerIndex int
		width       int
		firstMasked = noRowNumber
	)
	for index, r := range rows {
		width = max(width, r.width())
		if r.hasLongNumber() || options.NoHeader {
			firstMasked = min(firstMasked, r.number)
		}
		if r.number < firstMasked && r.width() > header.width() {
			header = r
			headerIndex = index
		}
	}
	return p.withRows(rows[max(0, headerIndex-maxRowsAboveGuess):], header.cells, width, firstMasked)
}

// withRows masks the rows from the number firstMasked on, and any row that has an identity number.
func (p Preview) withRows(rows []record, headers []string, width, firstMasked int) Preview {
	p.Rows = nil
	p.Letters = nil
	p.Headers = nil
	for column := range width {
		p.Letters = append(p.Letters, workbook.ColumnName(column))
	}
	for _, header := range headers {
		p.Headers = append(p.Headers, formatPreviewCell(header, longNumber.MatchString(header)))
	}
	for _, r := range rows[:min(len(rows), previewRowCount)] {
		cells := make([]string, r.width())
		for column := range cells {
			cells[column] = formatPreviewCell(r.cells[column], r.number >= firstMasked || r.hasLongNumber())
		}
		p.Rows = append(p.Rows, cells)
	}
	return p
}

var longNumber = regexp.MustCompile(`(\d[ -]?){11}`)

func (r record) hasLongNumber() bool { return slices.ContainsFunc(r.cells, longNumber.MatchString) }

// formatPreviewCell leaves enough of a masked cell to tell a name from a phone number.
func formatPreviewCell(cell string, isMasked bool) string {
	text := []rune(strings.TrimSpace(cell))
	visibleCount := min(3, (len(text)+2)/4)
	text = text[:min(len(text), maxPreviewLength)]
	for index := visibleCount; isMasked && index < len(text); index++ {
		text[index] = '*'
	}
	return string(text)
}
