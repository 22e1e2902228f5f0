// Package workbook reads the cells of XLSX workbooks, and adds columns to one without touching the rest.
//
// General spreadsheet libraries parse and rewrite the whole workbook, which takes gigabytes and changes
// the features that they do not support. This package copies every ZIP entry (part) unchanged, except for those
// that describe the edited sheet, which it rewrites token by token. It first converts .xls files (BIFF or HTML) to XLSX.
package workbook

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/verifyonce/verifyonce/internal/i18n"
)

// The limits of a worksheet.
const (
	MaxRows       = excelize.TotalRows
	MaxCellLength = excelize.TotalCellChars
)

// Limits bound the memory that reading a workbook takes.
type Limits struct {
	MiB   int // The maximum uncompressed size of all parts together.
	Cells int // The maximum number of non-empty cells in one sheet.
}

// DefaultLimits are for a process that reads one workbook and does nothing else.
var DefaultLimits = Limits{MiB: 256, Cells: 5_000_000}

// tooLargeError means that a workbook exceeds its Limits, and may be otherwise valid.
type tooLargeError struct{ error }

func (e tooLargeError) Unwrap() error { return e.error }

func (l Limits) newByteLimitError() error {
	return tooLargeError{i18n.Errorf("expands to more than %d MiB: save it as CSV, or split it", l.MiB)}
}

func (l Limits) newCellLimitError() error {
	return tooLargeError{i18n.Errorf("has more than %d cells: save it as CSV, or split it", l.Cells)}
}

// newDamageError wraps cause in a message for the user, unless cause is a tooLargeError.
func newDamageError(cause error) error {
	if tooLarge, ok := errors.AsType[tooLargeError](cause); ok {
		return tooLarge
	}
	return i18n.Errorf("is damaged (%w): open it in a spreadsheet program and save it again", cause)
}

// Kind is the type of a cell's value.
type Kind uint8

// The kinds of cell.
const (
	Text         Kind = iota
	Number            // Text has plain digits, whatever the cell's number format.
	Uncalculated      // A formula that was saved without its value.
)

// Cell is the value of one cell.
type Cell struct {
	Text   string
	Column uint16 // Zero-based.
	Kind   Kind

	isFormula bool
	style     uint32
}

// IsBlank reports whether the cell is empty or has only whitespace.
func (c Cell) IsBlank() bool { return strings.TrimSpace(c.Text) == "" }

// Row is a row with at least one non-empty cell.
type Row struct {
	Number int // One-based.
	Hidden bool
	Cells  []Cell // From left to right.
}

// Cell returns the cell in column, or the zero Cell if it is empty.
func (r Row) Cell(column int) Cell {
	index, found := slices.BinarySearchFunc(r.Cells, column, func(c Cell, column int) int { return int(c.Column) - column })
	if !found {
		return Cell{}
	}
	return r.Cells[index]
}

// Sheet is a worksheet's values.
type Sheet struct {
	Name   string
	Rows   []Row
	Merges []Range

	book         *Book
	tabIndex     int
	extent       Range // The bounds of all cells, including empty ones.
	columnUsages [excelize.MaxColumns]cellUsage
	tables       []table
}

// cellUsage ranks the content of a cell. A column has the highest usage of its cells.
type cellUsage uint8

const (
	usageNone cellUsage = iota
	usageFormatted
	usageWhitespace
	usageFilled
)

// Row returns the row with number, or the zero Row if it is empty.
func (s *Sheet) Row(number int) Row {
	index, found := slices.BinarySearchFunc(s.Rows, number, func(r Row, number int) int { return r.Number - number })
	if !found {
		return Row{}
	}
	return s.Rows[index]
}

// Range is a rectangle of cells with inclusive bounds. Rows are one-based, and columns are zero-based.
type Range struct{ Top, Bottom, Left, Right int }

func (r Range) String() string {
	return formatCellName(r.Left, r.Top) + ":" + formatCellName(r.Right, r.Bottom)
}

func (r Range) overlapsRows(other Range) bool { return r.Top <= other.Bottom && other.Top <= r.Bottom }

func (r Range) overlaps(other Range) bool {
	return r.overlapsRows(other) && r.Left <= other.Right && other.Left <= r.Right
}

func parseRange(ref string) (Range, error) {
	first, last, _ := strings.Cut(strings.ReplaceAll(ref, "$", ""), ":")
	left, top, err := excelize.CellNameToCoordinates(first)
	right, bottom, lastErr := excelize.CellNameToCoordinates(cmp.Or(last, first))
	if err != nil || lastErr != nil {
		return Range{}, fmt.Errorf("%.20q is not a range of cells", ref)
	}
	return Range{min(top, bottom), max(top, bottom), min(left, right) - 1, max(left, right) - 1}, nil
}

// ColumnName returns the letters of the zero-based column, such as A for 0.
func ColumnName(column int) string {
	name, _ := excelize.ColumnNumberToName(column + 1)
	return name
}

// DefaultHeader returns the name for a column that has no header.
func DefaultHeader(column int) string { return "column_" + strconv.Itoa(column+1) }

func formatCellName(column, row int) string {
	name, _ := excelize.CoordinatesToCellName(column+1, row)
	return name
}

// Book returns the workbook that the sheet is in.
func (s *Sheet) Book() *Book { return s.book }
