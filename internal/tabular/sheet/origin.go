package sheet

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/tabular/workbook"
)

// Column describes a column that is read. Stored uploads have it as JSON.
type Column struct {
	Field          identity.Field // Empty for an Extra.
	Label          string
	Letter, Header string

	index int
}

// Origin describes the part of a file that is read. Stored uploads have it as JSON.
type Origin struct {
	Sheet     string // Empty for a text file.
	HeaderRow int    // 0 if there is none.
	Columns   []Column
}

// Origin returns the sheet, header row and columns that are read, so that the user can check them before spending money.
func (t *Table) Origin() Origin {
	origin := Origin{HeaderRow: t.layout.header.number}
	if sheet, ok := t.source.(*worksheet); ok {
		origin.Sheet = sheet.Name
	}
	for _, field := range t.check.Fields() {
		origin.Columns = append(origin.Columns, t.newColumn(field, field.Label(), t.layout.columns[field]))
	}
	return origin
}

func (t *Table) newColumn(field identity.Field, label string, index int) Column {
	return Column{field, label, workbook.ColumnName(index), t.layout.header.name(index), index}
}

// Extra describes how to find a column that is not a field of the identity.
type Extra struct {
	Label, Flag string
	Choice      string           // The flag's value.
	Headers     []*regexp.Regexp // Patterns for normalised headers. The first that matches any column is used.
	Optional    bool

	// MatchesCell, if set, finds the column by its first cells when no header matches.
	MatchesCell func(text string) bool
}

// Find returns the column that extra describes, or nil if it is optional and absent.
func (t *Table) Find(extra Extra) (*Column, error) {
	h := t.layout.header
	var predicates []func(int) bool
	for _, pattern := range extra.Headers {
		predicates = append(predicates, func(column int) bool { return pattern.MatchString(NormalizeHeader(h.names[column])) })
	}
	columns := h.findColumns(predicates...)
	if extra.Choice != "" {
		columns = h.resolveChoiceWithin(extra.Choice, t.width)
	} else if columns == nil && extra.MatchesCell != nil {
		columns = t.findColumnsByContent(extra.MatchesCell)
	}

	switch {
	case len(columns) == 1 && !slices.Contains(t.layout.sortedColumns(), columns[0]):
		return new(t.newColumn("", extra.Label, columns[0])), nil
	case len(columns) > 1:
		return nil, fmt.Errorf("%s: has more than one %s column, %w: choose with %s and a letter",
			t.path, extra.Label, h.describeColumns(columns), extra.Flag)
	case extra.Choice != "":
		return nil, fmt.Errorf("%s: has no other column %q, as given by %s", t.path, extra.Choice, extra.Flag)
	case extra.Optional:
		return nil, nil //nolint:nilnil // It may be absent.
	}
	return nil, fmt.Errorf("%s: has no %s column: choose it with %s and its letter", t.path, extra.Label, extra.Flag)
}

// FindAll returns every column whose normalised header matches pattern.
func (t *Table) FindAll(pattern *regexp.Regexp) (columns []Column) {
	for index, name := range t.layout.header.names {
		if pattern.MatchString(NormalizeHeader(name)) {
			columns = append(columns, t.newColumn("", name, index))
		}
	}
	return columns
}

// findColumnsByContent returns the columns in which at least half of the first cells that are not blank match.
func (t *Table) findColumnsByContent(matchesCell func(string) bool) (columns []int) {
	const sampleRowCount = 200
	matchCounts, cellCounts := make([]int, t.width), make([]int, t.width)
	rowCount := 0
	for r, err := range t.source.records() {
		if err != nil || rowCount == sampleRowCount { // Rows reports the error.
			break
		}
		if !t.isData(r) {
			continue
		}
		rowCount++
		for column, cell := range r.cells[:min(len(r.cells), t.width)] {
			if strings.TrimSpace(cell) != "" {
				cellCounts[column]++
			}
			if matchesCell(cell) {
				matchCounts[column]++
			}
		}
	}
	for column, matchCount := range matchCounts {
		if matchCount > 0 && 2*matchCount >= cellCounts[column] && !slices.Contains(t.layout.sortedColumns(), column) {
			columns = append(columns, column)
		}
	}
	return columns
}

// Titles returns the text of each row above the header.
func (t *Table) Titles() (titles []string) {
	for r, err := range t.source.records() {
		if err != nil || r.number >= t.layout.header.number {
			break
		}
		titles = append(titles, strings.Join(r.cells, " "))
	}
	return titles
}

// ColumnTexts yields Row.Text and Row.IsDate for one column, without parsing identities. It stops at an error, which Rows reports.
func (t *Table) ColumnTexts(column Column) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for r, err := range t.source.records() {
			row := Row{source: t.source, record: r}
			if err != nil || (t.isData(r) && !yield(row.Text(column), row.IsDate(column))) {
				return
			}
		}
	}
}
