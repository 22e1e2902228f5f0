// Package sheet reads identities from CSV, TSV, XLSX, XLS and JSON Lines files, as office software saves them,
// and writes the same rows back with a result beside each.
package sheet

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/workbook"
)

const (
	maxRows      = 2_000_000
	maxColumns   = 1000
	maxTextBytes = 1 << 30
)

// record is the raw content of one row.
type record struct {
	number         int // The one-based row number.
	hidden         bool
	cells          []string
	json           string // The whole line, in JSON Lines.
	numericColumns []int  // The columns whose JSON value is a number.
	err            error  // Set if the row is malformed, so that its cells cannot be trusted.
}

func (r record) cell(column int) string {
	if column >= len(r.cells) {
		return ""
	}
	return r.cells[column]
}

// width returns the number of cells, excluding trailing blank ones.
func (r record) width() int {
	n := len(r.cells)
	for n > 0 && strings.TrimSpace(r.cells[n-1]) == "" {
		n--
	}
	return n
}

// source reads a file of one format. Its records can be iterated any number of times.
type source interface {
	records() iter.Seq2[record, error]
	// value returns the text and the kind of r's cell in column.
	value(r record, column int) workbook.Cell
}

// Table is a file whose columns have been found, and all of whose text can be decoded.
type Table struct {
	path   string
	format format
	check  identity.Check
	source source
	layout layout

	width         int // The number of cells in the widest row.
	height        int // The number of records.
	lastRowNumber int // The number of the last row.
	oversizedRow  int // The number of a row with a cell longer than workbook.MaxCellLength, or 0.
}

// Open opens the file at path. See File.Open.
func Open(path string, options Options) (*Table, error) { return File{Name: path}.Open(options) }

// Open finds the columns and reads the whole file once, so that any error in it is reported before money is spent.
func (f File) Open(options Options) (*Table, error) {
	t := &Table{path: f.Name, check: options.Check}
	if err := t.open(f, options); err != nil {
		return nil, i18n.Errorf("%s: %w", f.Name, err)
	}
	return t, nil
}

func (t *Table) open(file File, options Options) error {
	format, err := detectInputFormat(file)
	if err := cmp.Or(options.validate(), err); err != nil {
		return err
	}
	t.format = format
	switch {
	case isWorkbook(format):
		t.source, t.layout, err = openWorksheet(file, format, options)
	case options.Sheet != "":
		err = errors.New("only a workbook has sheets: leave out --sheet")
	case format == formatJSONLines:
		t.source, t.layout, err = openJSONLines(file, options)
	default:
		return t.openDelimited(file, options)
	}
	if err != nil {
		return err
	}
	return t.scanRecords()
}

// openDelimited opens a CSV or TSV file. If the quotes of a TSV file are invalid as CSV, it reads them as ordinary text, because
// databases and command-line tools export TSV without quoting.
func (t *Table) openDelimited(file File, options Options) (err error) {
	t.source, t.layout, err = openDelimited(file, options)
	if err == nil {
		err = t.scanRecords()
	}
	_, isQuoteError := errors.AsType[quoteError](err)
	text, isDelimited := t.source.(delimited)
	if !isQuoteError || (isDelimited && text.separator != '\t') {
		return err
	}
	text, found, unquotedErr := openUnquotedTSV(file, options)
	if unquotedErr != nil {
		return err
	}
	t.source = text
	t.layout = found
	return t.scanRecords()
}

// scanRecords reads every record to compute the table's dimensions, and checks the limits.
func (t *Table) scanRecords() error {
	t.width = 0
	t.height = 0
	t.lastRowNumber = 0
	t.oversizedRow = 0
	for r, err := range t.source.records() {
		switch {
		case err != nil:
			return err
		case r.number-t.layout.header.number > maxRows:
			return errTooManyRows
		case len(r.cells) > maxColumns:
			return newTooWideError(r.number)
		}
		t.width = max(t.width, len(r.cells))
		t.height++
		t.lastRowNumber = r.number
		for _, cell := range r.cells {
			if len(cell) > workbook.MaxCellLength && utf8.RuneCountInString(cell) > workbook.MaxCellLength {
				t.oversizedRow = r.number
			}
		}
	}
	return nil
}

var errTooManyRows = i18n.Errorf("has more than %d rows: split it", maxRows)

func newTooWideError(row int) error {
	return i18n.Errorf("row %d has more than %d columns: delete those past column %s", row, maxColumns, workbook.ColumnName(maxColumns-1))
}

// Height returns an upper bound on the number of rows that Rows yields.
func (t *Table) Height() int { return t.height }

// Width returns the number of cells in the widest row.
func (t *Table) Width() int { return t.width }

// Row is a data row. It has either an Identity or an Err, which says why the identity is invalid.
type Row struct {
	Identity identity.Identity
	Err      error
	Number   int // One-based, as a spreadsheet displays it.
	Hidden   bool

	source source
	record record
}

// Text returns a cell as it was typed. A workbook's date is given year first.
func (r Row) Text(column Column) string {
	cell := r.source.value(r.record, column.index)
	if sheet, ok := r.source.(*worksheet); ok && sheet.IsDate(cell) {
		return sheet.FormatCell(cell)
	}
	return cell.Text
}

// IsDate reports whether a cell is a workbook's date, rather than text.
func (r Row) IsDate(column Column) bool {
	sheet, isWorksheet := r.source.(*worksheet)
	return isWorksheet && sheet.IsDate(sheet.value(r.record, column.index))
}

// Cells returns the raw text of every cell. The caller must not modify the slice.
func (r Row) Cells() []string { return r.record.cells }

// Rows yields every row below the header that is not blank.
func (t *Table) Rows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for r, err := range t.source.records() {
			if err != nil {
				yield(Row{}, fmt.Errorf("%s: %w", t.path, err))
				return
			}
			if t.isData(r) && !yield(t.parseRow(r), nil) {
				return
			}
		}
	}
}

func (t *Table) isData(r record) bool {
	return r.number > t.layout.header.number && (r.width() > 0 || r.json != "")
}

func (t *Table) parseRow(r record) Row {
	subject, err := t.parseIdentity(r)
	return Row{Identity: subject, Err: err, Number: r.number, Hidden: r.hidden, source: t.source, record: r}
}

var (
	errExtraCells = i18n.Errorf(
		"the row has more cells than the header, so they may have shifted: put quotes around any cell that holds the separator")
	errUncalculated = i18n.Errorf(
		"the row has a formula that was never calculated: open the file in a spreadsheet program, save it and run again")
)

func (t *Table) parseIdentity(r record) (identity.Identity, error) {
	_, isDelimited := t.source.(delimited)
	if r.err != nil {
		return identity.Identity{}, r.err
	}
	header := t.layout.header
	if isDelimited && header.number > 0 && r.width() > len(header.names) {
		return identity.Identity{}, errExtraCells
	}

	var cellErr error
	subject, err := t.check.Parse(func(field identity.Field) string {
		cell := t.source.value(r, t.layout.columns[field])
		switch {
		case cell.Kind == workbook.Uncalculated:
			cellErr = errUncalculated
		case cell.Kind == workbook.Number && field == identity.FieldIDNumber && len(cell.Text) > identity.SpreadsheetPrecision &&
			!strings.ContainsAny(cell.Text, ".eE"):
			// One in eleven rounded ID numbers passes its checksum, and may belong to another person.
			cellErr = identity.FieldErrors{{Field: field, Cause: *identity.DigitsLost}}
		}
		return cell.Text
	}, time.Now())
	if cellErr != nil {
		return identity.Identity{}, cellErr
	}
	return subject, err
}
