package workbook

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
)

const (
	// New columns skip at most this many empty but formatted columns, so that the user does not have to scroll far.
	maxSkippedColumns = 50

	// A merge that reaches this column is ignored: a title may be merged across a whole row, which would leave no free column.
	maxMergeColumns = 1000
)

// ColumnAddition is a plan to add columns to a sheet.
type ColumnAddition struct {
	Range // The new cells, from the header row to the last non-empty row.

	UnextendedTable string // The name of a table that cannot be extended, so sorting it would not move the new cells.

	sheet      *Sheet
	data       Range
	headers    []string
	table      *table // The table to extend, or nil.
	gapHeaders []Cell // The headers of the columns between table and the new columns.
}

// PlanAddition finds a free column for each of headers, to the right of data. data.Top is the header row, or 0 if there is none.
func (s *Sheet) PlanAddition(data Range, headers []string) (*ColumnAddition, error) {
	a := &ColumnAddition{Range: data, sheet: s, data: data, headers: headers}
	var dataTables []table
	for _, t := range s.tables {
		if a.containsData(t.Range) {
			dataTables = append(dataTables, t)
		}
	}

	firstFree := s.width()
	a.Left = s.findFreeColumns(firstFree, firstFree+maxSkippedColumns, len(headers), usageNone)
	if a.Left < 0 || dataTables != nil { // The columns of a table are contiguous, so formatted columns are not skipped.
		a.Left = s.findFreeColumns(firstFree, excelize.MaxColumns, len(headers), usageFormatted)
	}
	if a.Left < 0 {
		return nil, errors.New("has no free columns")
	}
	a.Right = a.Left + len(headers) - 1
	for _, merge := range s.Merges {
		if merge.overlaps(a.Range) {
			return nil, fmt.Errorf("has no free columns, since %s is merged", merge)
		}
	}

	for _, t := range dataTables {
		if gapHeaders, ok := a.findGapHeaders(t); ok && a.table == nil {
			a.table = &t
			a.gapHeaders = gapHeaders
		} else {
			a.UnextendedTable = t.name
		}
	}
	return a, nil
}

// width counts the columns up to the last that is filled, merged or in a table.
func (s *Sheet) width() (width int) {
	for column, usage := range s.columnUsages {
		if usage == usageFilled {
			width = column + 1
		}
	}
	for _, merge := range s.Merges {
		if merge.Right < maxMergeColumns {
			width = max(width, merge.Right+1)
		}
	}
	for _, t := range s.tables {
		width = max(width, t.Right+1)
	}
	return width
}

// findFreeColumns returns the first column in [from, to] that starts count adjacent columns with at most maxUsage, or -1.
func (s *Sheet) findFreeColumns(from, to, count int, maxUsage cellUsage) int {
	for first := from; first <= min(to, len(s.columnUsages)-count); first++ {
		if slices.Max(s.columnUsages[first:first+count]) <= maxUsage {
			return first
		}
	}
	return -1
}

// containsData reports whether sorting r would move the data.
func (a *ColumnAddition) containsData(r Range) bool {
	return r.overlapsRows(a.data) && r.Left <= a.data.Left && r.Right >= a.data.Right
}

// extendRange returns the filter or sort range r extended to the new columns. It returns r unchanged if r does not contain the data, or if
// the result would overlap another table.
func (a *ColumnAddition) extendRange(r Range) Range {
	wider := r
	wider.Right = max(r.Right, a.Right)
	isObstacle := func(t table) bool { return t.overlaps(wider) && (a.table == nil || t.part != a.table.part) }
	if !a.containsData(r) || slices.ContainsFunc(a.sheet.tables, isObstacle) {
		return r
	}
	return wider
}

// findGapHeaders returns a header for each column between t and the new columns, and whether t can be extended to them. Excel requires a
// table's headers to be unique plain text. A missing header is generated.
func (a *ColumnAddition) findGapHeaders(t table) (gapHeaders []Cell, ok bool) {
	added := Range{t.Top, t.Bottom, t.Right + 1, a.Right}
	if t.isLinked || (t.hasHeader && t.Top != a.Top) || slices.ContainsFunc(a.sheet.Merges, added.overlaps) ||
		slices.ContainsFunc(a.sheet.tables, func(other table) bool { return other.overlaps(added) }) {
		return nil, false
	}

	names := slices.Concat(t.columns, a.headers)
	for column := added.Left; column < a.Left; column++ {
		var cell Cell
		if t.hasHeader {
			cell = a.sheet.Row(t.Top).Cell(column)
		}
		if cell.Kind != Text || cell.isFormula {
			return nil, false
		}
		name := cmp.Or(cell.Text, DefaultHeader(column))
		gapHeaders = append(gapHeaders, Cell{Text: name, Column: uint16(column)}) //nolint:gosec // column is less than a.Left.
		names = append(names, name)
	}
	distinctNames := map[string]bool{}
	for _, name := range names {
		distinctNames[strings.ToLower(name)] = true
	}
	return gapHeaders, len(distinctNames) == len(names)
}
