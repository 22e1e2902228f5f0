package sheet

import (
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/workbook"
)

// selectColumns finds the column of each field of the check in h. precedesData says that data rows directly follow h:
// only then may a column that the user has given by position have a blank header.
func selectColumns(h header, options Options, precedesData bool) (layout, *headerError) {
	found := layout{header: h, columns: map[identity.Field]int{}}
	var errs []error
	for _, field := range options.Check.Fields() {
		v := vocabularies[field]
		choice := options.Choice(field)
		label := i18n.Text(field.Label())
		columns := h.resolveChoice(choice, precedesData)
		if choice == "" {
			columns = h.findCandidates(field, options)
		}
		switch {
		case len(columns) == 0 && choice != "":
			errs = append(errs, i18n.Errorf("has no column %q, as given by %s", choice, v.flag))
			continue
		case len(columns) == 0:
			errs = append(errs, i18n.Errorf("has no %s column: give one the header %s, or choose it with %s and its letter",
				label, v.example, v.flag))
			continue
		case len(columns) > 1:
			errs = append(errs, i18n.Errorf("has more than one %s column, %s: choose with %s and a letter",
				label, h.describeColumns(columns), v.flag))
		}
		found.columns[field] = columns[0]
	}

	switch {
	case errs != nil:
		return found, &headerError{missingCount: len(options.Check.Fields()) - len(found.columns), cause: i18n.Join(errs...)}
	case len(found.sortedColumns()) < len(found.columns):
		return found, &headerError{cause: i18n.Errorf("has one column chosen for two fields")}
	case found.hasConflictingOwners(options):
		var flags []string
		for _, field := range options.Check.Fields() {
			flags = append(flags, vocabularies[field].flag+" "+workbook.ColumnName(found.columns[field]))
		}
		return found, &headerError{cause: i18n.Errorf(
			"has columns that may be about different people, %s: choose one person's, or confirm these with %s",
			h.describeColumns(found.sortedColumns()), strings.Join(flags, " "))}
	}
	return found, nil
}

// describeColumns describes two or more columns. It returns an error value, so that it is translated with the error that includes it.
func (h header) describeColumns(columns []int) error {
	described := make([]string, len(columns))
	for i, column := range columns {
		described[i] = h.describeColumn(column)
	}
	return i18n.Errorf("%s and %s", strings.Join(described[:len(columns)-1], ", "), described[len(columns)-1])
}

// findColumns returns the columns that satisfy the first of predicates that any column satisfies.
func (h header) findColumns(predicates ...func(column int) bool) (columns []int) {
	for _, predicate := range predicates {
		for column := range h.names {
			if predicate(column) {
				columns = append(columns, column)
			}
		}
		if columns != nil {
			break
		}
	}
	return columns
}

// resolveChoice returns the columns whose header is choice, or else the column whose letter or number it is.
func (h header) resolveChoice(choice string, allowsBlankHeader bool) []int {
	if choice == "" {
		return nil
	}
	byHeader := h.findColumns(
		func(column int) bool { return strings.TrimSpace(h.names[column]) == choice },
		func(column int) bool {
			return NormalizeHeader(h.names[column]) == NormalizeHeader(choice) && NormalizeHeader(choice) != ""
		})
	column := parseColumnIndex(choice)
	if byHeader == nil && column >= 0 && (h.name(column) != "" || (allowsBlankHeader && column <= len(h.names))) {
		return []int{column}
	}
	return byHeader
}

// resolveChoiceWithin is like resolveChoice, but accepts the position of any of the first columnCount columns, even with no header.
func (h header) resolveChoiceWithin(choice string, columnCount int) []int {
	columns := h.resolveChoice(choice, false)
	index := parseColumnIndex(choice)
	if columns == nil && index >= 0 && index < columnCount {
		return []int{index}
	}
	return columns
}

// findCandidates returns the columns whose header names field. It omits third parties' columns if that leaves one column that clearly
// belongs to the subject.
func (h header) findCandidates(field identity.Field, options Options) []int {
	all := h.findColumns(
		func(column int) bool { return h.classes[column].field == field },
		func(column int) bool {
			fallback := vocabularies[field].fallbackHeader
			return fallback != "" && NormalizeHeader(h.names[column]) == fallback
		})

	var selectedOwners []owner
	for _, other := range options.Check.Fields() {
		for _, column := range h.resolveChoice(options.Choice(other), false) {
			selectedOwners = append(selectedOwners, h.class(column).owner)
		}
	}
	subjectColumns := slices.DeleteFunc(slices.Clone(all), func(column int) bool {
		class := h.classes[column]
		return class.owner.isThirdParty && !class.isInherited && !slices.Contains(selectedOwners, class.owner)
	})
	if len(subjectColumns) == 1 && slices.Contains([]string{"", "客户", "员工"}, h.classes[subjectColumns[0]].owner.word) {
		return subjectColumns
	}
	return all
}

// hasConflictingOwners reports whether an automatically selected column names an owner that conflicts with another selected column.
func (l layout) hasConflictingOwners(options Options) bool {
	for field, column := range l.columns {
		columnOwner := l.header.class(column).owner
		if columnOwner == (owner{}) || options.Choice(field) != "" {
			continue
		}
		isLikelySubject := !columnOwner.isThirdParty && (field == identity.FieldName || subjectPattern.MatchString(columnOwner.word))
		for _, otherColumn := range l.columns {
			if other := l.header.class(otherColumn).owner; other != columnOwner && (other != owner{} || !isLikelySubject) {
				return true
			}
		}
	}
	return false
}

// parseColumnIndex returns the zero-based index of a column's letter or one-based number, or -1.
func parseColumnIndex(choice string) int {
	number, err := strconv.Atoi(choice)
	if err != nil {
		number, _ = excelize.ColumnNameToNumber(choice)
	}
	return max(0, number) - 1
}
