package sheet

import (
	"cmp"
	"maps"
	"slices"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/i18n"
)

// headerSearchRows bounds the non-blank rows that may precede the header, such as titles and notes.
const headerSearchRows = 50

// layout says where the header is, and which column holds each field of the check.
type layout struct {
	header  header // Zero if there is none.
	columns map[identity.Field]int
}

// sortedColumns returns the distinct column indexes in ascending order.
func (l layout) sortedColumns() []int { return slices.Compact(slices.Sorted(maps.Values(l.columns))) }

// headerError says why the best candidate row is not a usable header.
type headerError struct {
	missingCount int // The number of the check's fields that have no column.
	cause        error
}

func (e *headerError) Error() string { return e.cause.Error() }

func (e *headerError) Unwrap() error { return e.cause }

// hasAllFields reports whether the row has every field, so that it is the header although its columns are unusable. e may be nil.
func (e *headerError) hasAllFields() bool { return e != nil && e.missingCount == 0 }

// findLayout searches the first rows of source for the header.
func findLayout(source source, options Options) (layout, error) {
	if options.NoHeader {
		return newPositionalLayout(options)
	}
	rows, readErr := readTopRows(source, headerSearchRows+1)
	found, headerErr := searchHeader(rows, options)
	switch {
	case headerErr == nil:
		return found, nil
	case readErr != nil && !headerErr.hasAllFields():
		return layout{}, readErr
	}
	return layout{}, headerErr
}

// readTopRows returns the first maxCount non-blank rows, truncated to maxColumns. With an error, it returns the rows that precede it.
func readTopRows(source source, maxCount int) (rows []record, _ error) {
	for r, err := range source.records() {
		if err != nil || len(rows) == maxCount {
			return rows, err
		}
		r.cells = r.cells[:min(len(r.cells), maxColumns)] // Table.measure rejects a wider row.
		if r.width() > 0 {
			rows = append(rows, r)
		}
	}
	return rows, nil
}

// searchHeader takes the first of rows that has every field as the header, even if its columns are ambiguous.
func searchHeader(rows []record, options Options) (layout, *headerError) {
	var closest *headerError
	for i, r := range rows {
		if r.hasIdentityNumber() {
			followsOnlyTitles := !slices.ContainsFunc(rows[:i], func(above record) bool { return above.width() > 1 })
			if followsOnlyTitles {
				closest = &headerError{missingCount: 1, cause: i18n.Errorf("seems to have no header row: add %s", options.formatNoHeaderHint())}
			}
			continue
		}
		precedesData := i+1 < len(rows) && rows[i+1].hasIdentityNumber()
		found, headerErr := selectColumns(readHeaderEndingAt(rows, i), options, precedesData)
		if headerErr != nil && !headerErr.hasAllFields() {
			if closest == nil || headerErr.missingCount < closest.missingCount {
				closest = headerErr
			}
			continue
		}

		field, pattern := options.getKeyField()
		for _, above := range rows[:i] {
			if pattern.MatchString(above.cell(found.columns[field])) {
				return found, &headerError{cause: i18n.Errorf(
					"has a person in row %d, above the header in row %d: move the header to the top", above.number, r.number)}
			}
		}
		for next := i + 1; next < len(rows) && found.header.continuesIn(rows[next], found.columns); next++ {
			found, headerErr = selectColumns(readHeaderEndingAt(rows, next), options, true)
		}
		return found, headerErr
	}
	return layout{}, cmp.Or(closest, &headerError{missingCount: len(options.Check.Fields()), cause: i18n.Errorf("has no rows")})
}

// hasIdentityNumber reports whether a cell starts with a phone or ID number. Such a row must not be taken as the header, although columns
// that are given by position would match it.
func (r record) hasIdentityNumber() bool {
	return slices.ContainsFunc(r.cells, phoneOrIDNumberPattern.MatchString)
}

// readHeaderEndingAt combines rows[last] with the rows directly above it that may be part of the header.
func readHeaderEndingAt(rows []record, last int) header {
	first := last
	for first > 0 && last-first+1 < maxHeaderRows && rows[first-1].number == rows[first].number-1 && !rows[first-1].hasIdentityNumber() {
		first--
	}
	return readHeader(rows[first : last+1])
}

func newPositionalLayout(options Options) (layout, error) {
	found := layout{columns: map[identity.Field]int{}}
	for _, field := range options.Check.Fields() {
		found.columns[field] = parseColumnIndex(options.Choice(field))
		if found.columns[field] < 0 || len(found.sortedColumns()) < len(found.columns) {
			return found, i18n.Errorf("give %s", options.formatNoHeaderHint())
		}
	}
	return found, nil
}
