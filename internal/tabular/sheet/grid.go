package sheet

import (
	"bufio"
	"cmp"
	"errors"
	"iter"
	"regexp"

	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/workbook"
)

// GridOptions say how to read a table that lists no identities, such as an invoice.
type GridOptions struct {
	Encoding string `placeholder:"NAME" help:"Encoding of a text file that has no byte order mark, such as big5 (default: UTF-8, or else gb18030)."`
	Sheet    string `placeholder:"NAME" help:"Worksheet to read (default: the one with the columns)."`
	NoHeader bool   `help:"The file has no header row. Give every column by letter or number."`
}

// Grid is a table that lists no identities. The caller finds its columns in Header.
type Grid struct {
	Header GridHeader
	Sheet  string   // Empty for a text file.
	Sheets []string // The names of all sheets of the workbook.

	// TiedSheet is another sheet whose header has the same score, if there is one.
	TiedSheet string

	source source
	score  int
}

// GridHeader is a row that may be the header.
type GridHeader struct {
	Number int      // 0 if the table has none.
	Names  []string // Empty strings if the table has none.
}

// Select returns the columns whose header, letter or number is choice.
func (h GridHeader) Select(choice string) []int {
	return header{names: h.Names}.resolveChoiceWithin(choice, len(h.Names))
}

// amountCell is the dataPattern of a Grid. It detects rows that a stray quote has joined into one cell.
var amountCell = regexp.MustCompile(`^[^\pL\d]{0,3}\d+\.\d+\r?(\n|$)`)

// OpenGrid takes the row with the highest score as the header, from every separator or visible sheet. The first wins a tie.
func (f File) OpenGrid(options GridOptions, scoreHeader func(GridHeader) int) (*Grid, error) {
	candidates, err := f.listGrids(options)
	var best *Grid
	for _, candidate := range candidates {
		readErr := candidate.findHeader(options.NoHeader, scoreHeader)
		err = cmp.Or(err, readErr)
		switch {
		case candidate.Header.Names == nil:
		case best == nil || candidate.score > best.score:
			best = candidate
		case candidate.score == best.score && candidate.Sheet != "":
			best.TiedSheet = cmp.Or(best.TiedSheet, candidate.Sheet)
		case candidate.score == best.score && len(candidate.Header.Names) > len(best.Header.Names):
			best = candidate
		}
	}
	if best == nil || (best.score == 0 && err != nil) {
		return nil, cmp.Or(err, i18n.Errorf("has no rows"))
	}
	return best, nil
}

// listGrids returns a Grid for each candidate separator or sheet.
func (f File) listGrids(options GridOptions) (grids []*Grid, _ error) {
	format, err := detectInputFormat(f)
	switch {
	case err != nil:
		return nil, err
	case isWorkbook(format):
		return f.listSheetGrids(format, options)
	case options.Sheet != "":
		return nil, i18n.Errorf("is not a workbook, so it has no sheet %q", options.Sheet)
	}
	text, err := openText(f, options.Encoding)
	if err != nil {
		return nil, err
	}
	if options.Encoding == "" && !text.isUTF8() { // Nothing is paid for a garbled cell here, so guessing is safe.
		text.encoding = simplifiedchinese.GB18030
	}
	if format == formatJSONLines {
		lines, err := newJSONLines(text)
		if err != nil {
			return nil, err
		}
		return []*Grid{{source: lines}}, nil
	}

	for _, separator := range cmp.Or(text.readDeclaredSeparator(), commonSeparators) {
		grids = append(grids, &Grid{source: delimited{textFile: text, separator: separator, dataPattern: amountCell}})
	}
	return grids, nil
}

func (f textFile) isUTF8() bool {
	err := f.read(func(text *bufio.Reader) (err error) {
		for lines := f.newLineReader(text); err == nil; {
			_, err = lines.next()
		}
		return err
	})
	_, isOtherEncoding := errors.AsType[NotUTF8Error](err)
	return !isOtherEncoding
}

func (f File) listSheetGrids(format format, options GridOptions) (grids []*Grid, _ error) {
	book, err := readWorkbook(f, format, Options{Encoding: options.Encoding})
	if err != nil {
		return nil, err
	}
	names := listSheetNames(book)
	for index, tab := range book.Tabs {
		if !isCandidateTab(tab, options.Sheet) {
			continue
		}
		cells, err := book.ReadSheet(index)
		if err != nil {
			return nil, i18n.Errorf("sheet %q %w", tab.Name, err)
		}
		grids = append(grids, &Grid{Sheet: tab.Name, Sheets: names, source: newWorksheet(cells)})
	}
	if grids == nil {
		return nil, i18n.Errorf("has no sheet %q with any rows; it has %q", options.Sheet, names)
	}
	return grids, nil
}

func (g *Grid) findHeader(hasNoHeader bool, scoreHeader func(GridHeader) int) error {
	_, isJSON := g.source.(*jsonLines)
	rowCount := 0
	for r, err := range g.source.records() {
		if err != nil || rowCount > headerSearchRows {
			return err
		}
		if r.width() == 0 {
			continue
		}
		rowCount++
		candidate := GridHeader{Number: r.number, Names: r.cells[:min(len(r.cells), maxColumns)]}
		if hasNoHeader {
			candidate = GridHeader{Names: make([]string, len(candidate.Names))}
		}
		score := scoreHeader(candidate)
		if score > g.score || (g.score == 0 && len(candidate.Names) > len(g.Header.Names)) {
			g.Header = candidate
			g.score = score
		}
		if isJSON { // Only its first record has the keys.
			break
		}
	}
	return nil
}

// GridRow is a row below the header.
type GridRow struct {
	Number int   // One-based, as a spreadsheet displays it.
	Err    error // Set if the row is malformed, so that its cells cannot be trusted.

	source source
	record record
}

// Cells returns the raw text of every cell. The caller must not modify the slice.
func (r GridRow) Cells() []string { return r.record.cells }

// Cell returns the value of a column. A workbook's date is text, year first. A merged cell counts only in its first row.
func (r GridRow) Cell(column int) workbook.Cell {
	sheet, isWorksheet := r.source.(*worksheet)
	if !isWorksheet {
		return workbook.Cell{Text: r.record.cell(column)}
	}
	cell := sheet.Row(r.Number).Cell(column)
	if sheet.IsDate(cell) {
		return workbook.Cell{Text: sheet.FormatCell(cell)}
	}
	return cell
}

// Label is the text of a column that describes the row. A merged cell counts in each of its rows.
func (r GridRow) Label(column int) string {
	return Row{source: r.source, record: r.record}.Text(Column{index: column})
}

// Rows yields every row below the header that is not blank.
func (g *Grid) Rows() iter.Seq2[GridRow, error] {
	_, isDelimited := g.source.(delimited)
	return func(yield func(GridRow, error) bool) {
		for r, err := range g.source.records() {
			if err == nil && r.number-g.Header.Number > maxRows {
				err = errTooManyRows
			}
			if err != nil {
				yield(GridRow{}, err)
				return
			}
			if isDelimited && r.width() > len(g.Header.Names) {
				r.err = errExtraCells
			}
			if r.number > g.Header.Number && r.width() > 0 && !yield(GridRow{r.number, r.err, g.source, r}, nil) {
				return
			}
		}
	}
}
