package sheet

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/tabular/workbook"
)

const (
	maxHeaderRows   = 3
	maxHeaderLength = 200 // In characters. A longer cell contains instructions, and is not classified.
)

// header is a header row combined with the rows directly above it, which may label groups of columns or single columns.
type header struct {
	number  int           // The number of its last row.
	names   []string      // By column.
	classes []columnClass // By column.
}

// readHeader combines consecutive rows into one header.
func readHeader(rows []record) header {
	h := header{number: rows[len(rows)-1].number}
	groups := make([]string, len(rows)) // For each row, the group label that extends to the current column, as a merged cell does.
	widest := slices.MaxFunc(rows, func(a, b record) int { return len(a.cells) - len(b.cells) })
	for column := range widest.cells {
		var labels []string // From the bottom up.
		for i, r := range slices.Backward(rows) {
			text := strings.TrimSpace(r.cell(column))
			switch {
			case labels == nil:
				groups[i] = ""
				if text != "" {
					labels = []string{r.cell(column)}
				}
				continue
			case text != "" && !isGroupLabel(text, column == 0 && r.width() == 1):
				groups[i] = ""
			case text != "":
				groups[i] = text
			}
			if groups[i] != "" {
				labels = append(labels, groups[i])
			}
		}
		h.addColumn(labels)
	}
	h.inheritOwners()
	return h
}

var titlePattern = regexp.MustCompile(`\d\d|[:：]|[表单册]$`)

// isGroupLabel distinguishes the label of a group of columns, such as 家长 (parent), from a title, which would give every column
// the same owner. isOnlyCell says that text is in the first cell of an otherwise blank row.
func isGroupLabel(text string, isOnlyCell bool) bool {
	const maxLength = 20
	if utf8.RuneCountInString(text) > maxLength || titlePattern.MatchString(text) {
		return false
	}
	return !isOnlyCell || thirdPartySuffixPattern.MatchString(NormalizeHeader(text))
}

// addColumn appends a column with labels, which are ordered from the bottom up. The lowest label that names a field determines
// the column's class, such as 手机号 (phone) above 本人 (self).
func (h *header) addColumn(labels []string) {
	var (
		name  string
		class columnClass
	)
	if labels != nil {
		name = labels[0]
	}
	for i, label := range labels {
		if utf8.RuneCountInString(label) > maxHeaderLength {
			continue
		}
		class = classifyHeader(label, slices.Delete(slices.Clone(labels), i, i+1)...)
		if class.field == "" {
			continue
		}
		if i > 0 && !isQualifier(labels[0]) { // Such as 手机 (phone) above 型号 (model).
			class = columnClass{}
			continue
		}
		if i > 0 {
			name = label + " " + name
		}
		break
	}
	h.names = append(h.names, name)
	h.classes = append(h.classes, class)
}

// isQualifier reports whether label only qualifies the label above it, as 必填 (required) does.
func isQualifier(label string) bool {
	text := fillerPattern.ReplaceAllString(NormalizeHeader(label), "")
	return text == "" || text == "号码" || text == "必填" || thirdPartyPattern.MatchString(text) || subjectPattern.MatchString(text)
}

var (
	// thirdPartySuffixPattern matches a header that ends with a third party: 销售 (salesperson), but not 销售额 (sales amount).
	thirdPartySuffixPattern = regexp.MustCompile(`(` + thirdPartyPattern.String() + `)(人|员|contact)?\d?$`)
	relationshipPattern     = regexp.MustCompile(`关系|關係|relation`)
)

// inheritOwners gives a column with no owner, such as 联系电话 (phone), the third party that precedes it, such as
// 紧急联系人 (emergency contact). That is only a guess, so the class is marked as inherited.
func (h *header) inheritOwners() {
	var current owner
	for column, name := range h.names {
		class := &h.classes[column]
		normalized := NormalizeHeader(name)
		switch {
		case class.field == identity.FieldName:
			current = class.owner
		case class.field == "" && !relationshipPattern.MatchString(normalized):
			current = owner{}
			if thirdPartySuffixPattern.MatchString(normalized) {
				current = parseOwner(normalized)
			}
		case class.field != "" && current.isThirdParty && class.owner == owner{} && !class.isSelf:
			class.owner = current
			class.isInherited = true
		}
	}
}

var threeDigits = regexp.MustCompile(`\d{3}`)

// continuesIn reports whether next is a further row of the header, and not a data row.
func (h header) continuesIn(next record, columns map[identity.Field]int) bool {
	if next.number != h.number+1 || slices.ContainsFunc(next.cells, threeDigits.MatchString) {
		return false
	}
	repeatsFields := true
	for field, column := range columns {
		label := next.cell(column)
		if classifyHeader(label).field == field {
			continue
		}
		if field == identity.FieldName && !isQualifier(label) {
			return false
		}
		repeatsFields = false
	}
	for column, label := range next.cells {
		if strings.TrimSpace(label) != "" && h.name(column) == "" { // The row subdivides a merged header cell.
			return true
		}
	}
	return repeatsFields
}

func (h header) name(column int) string {
	if column >= len(h.names) {
		return ""
	}
	return h.names[column]
}

func (h header) class(column int) columnClass {
	if column >= len(h.classes) {
		return columnClass{}
	}
	return h.classes[column]
}

func (h header) describeColumn(column int) string {
	return fmt.Sprintf("%s (%q)", workbook.ColumnName(column), h.name(column))
}
