package workbook

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

var errOutOfOrder = errors.New("a row or cell reference is invalid or out of order")

// ReadSheet reads the sheet of b.Tabs[tabIndex]. With an error, it also returns the rows that precede the error.
func (b *Book) ReadSheet(tabIndex int) (*Sheet, error) {
	r := &sheetReader{Sheet: &Sheet{Name: b.Tabs[tabIndex].Name, book: b, tabIndex: tabIndex, extent: Range{Top: 1, Bottom: 1}}}
	err := b.scanPart(b.Tabs[tabIndex].part, r.visit)
	if err == nil {
		err = r.readTables()
	} else if r.row > 0 {
		err = fmt.Errorf("in row %d, %w", r.row, err)
	}
	if err != nil {
		return r.Sheet, newDamageError(err)
	}
	return r.Sheet, nil
}

// position tracks the current row and column, because the r attribute of a row or a cell is optional.
type position struct{ row, column int }

func (p *position) enterRow(element xml.StartElement) (err error) {
	next := p.row + 1
	if number := getAttribute(element, "r"); number != "" {
		next, err = strconv.Atoi(number)
	}
	if err != nil || next <= p.row || next > MaxRows {
		return errOutOfOrder
	}
	p.row = next
	p.column = -1
	return nil
}

func (p *position) enterCell(element xml.StartElement) error {
	next := p.column + 1
	if ref := getAttribute(element, "r"); ref != "" {
		number, err := excelize.ColumnNameToNumber(strings.TrimRightFunc(ref, func(r rune) bool { return r <= '9' }))
		if err != nil {
			return errOutOfOrder
		}
		next = number - 1
	}
	if next <= p.column || next >= excelize.MaxColumns {
		return errOutOfOrder
	}
	p.column = next
	return nil
}

func getStyleIndex(cell xml.StartElement) uint32 {
	style, _ := strconv.ParseUint(cmp.Or(getAttribute(cell, "s"), "0"), 10, 32)
	return uint32(style)
}

// sheetReader builds a Sheet from the tokens of its XML.
type sheetReader struct {
	*Sheet
	position

	cellCount int // Non-empty cells and merges, which Limits.Cells bounds.

	// The state of the current row.
	hidden bool
	cells  []Cell

	// The state of the current cell.
	element        xml.StartElement
	value, formula []byte
	isFormula      bool
	hasValue       bool // The cell has a <v> or an <is> element, which may be empty.
}

func (r *sheetReader) visit(s *xmlScanner, token xml.Token) error {
	switch token := token.(type) {
	case xml.StartElement:
		return r.visitStartTag(s, token)
	case xml.CharData:
		if s.isIn("c", "v") || s.isInString() {
			r.value = append(r.value, token...)
		} else if s.isIn("c", "f") {
			r.formula = append(r.formula, token...)
		}
	case xml.EndElement:
		if s.isIn("row", "c") {
			return r.endCell()
		} else if s.isIn("sheetData", "row") && len(r.cells) > 0 {
			r.Rows = append(r.Rows, Row{Number: r.row, Hidden: r.hidden, Cells: slices.Clone(r.cells)})
			r.cells = r.cells[:0]
		}
	}
	return nil
}

func (r *sheetReader) visitStartTag(s *xmlScanner, element xml.StartElement) error {
	switch {
	case s.isIn("row", "c"):
		r.element = element
		r.value = r.value[:0]
		r.formula = r.formula[:0]
		r.isFormula = false
		r.hasValue = false
		return r.enterCell(element)
	case s.isIn("c", "v"), s.isIn("c", "is"):
		r.hasValue = true
	case s.isIn("c", "f"):
		r.isFormula = true
	case s.isIn("sheetData", "row"):
		r.hidden = isTrue(getAttribute(element, "hidden")) || getAttribute(element, "ht") == "0"
		return r.enterRow(element)
	case s.isIn("mergeCells", "mergeCell"):
		if merge, err := parseRange(getAttribute(element, "ref")); err == nil { // Spreadsheet programs ignore a malformed range too.
			r.Merges = append(r.Merges, merge)
		}
		return r.countCell()
	}
	return nil
}

func (r *sheetReader) countCell() error {
	r.cellCount++
	if r.cellCount > r.book.limits.Cells {
		return r.book.limits.newCellLimitError()
	}
	return nil
}

func (r *sheetReader) endCell() error {
	cell, err := r.decodeCell()
	usage := usageFilled
	if cell.Text == "" && !cell.isFormula {
		usage = usageFormatted
	} else if cell.IsBlank() && !cell.isFormula {
		usage = usageWhitespace
	}
	r.columnUsages[r.column] = max(r.columnUsages[r.column], usage)
	r.extent.Bottom = r.row
	r.extent.Right = max(r.extent.Right, r.column)
	if err != nil || usage == usageFormatted {
		return err
	}
	r.cells = append(r.cells, cell)
	return r.countCell()
}

func (r *sheetReader) decodeCell() (Cell, error) {
	cell := Cell{Column: uint16(r.column), isFormula: r.isFormula, style: getStyleIndex(r.element)} //nolint:gosec // enterCell has checked it.
	cellType := getAttribute(r.element, "t")
	isPlaceholder := cellType != "str" && (len(r.value) == 0 || (r.book.recalculatesOnLoad && string(r.value) == "0"))
	switch {
	case r.isFormula && (!r.hasValue || isPlaceholder):
		cell.Text = "=" + string(r.formula)
		cell.Kind = Uncalculated
	case len(r.value) == 0:
	case cellType == "s":
		index, err := strconv.Atoi(strings.TrimSpace(string(r.value)))
		if err != nil || index < 0 || index >= len(r.book.sharedStrings) {
			return cell, errors.New("a cell refers to a missing shared string")
		}
		cell.Text = r.book.sharedStrings[index]
	case cellType == "b":
		cell.Text = formatBool(isTrue(string(r.value)))
	case cellType == "" || cellType == "n":
		cell.Text, cell.Kind = formatPlainNumber(string(r.value))
	default:
		cell.Text = unescape(string(r.value))
	}
	return cell, nil
}

func formatBool(value bool) string { return strings.ToUpper(strconv.FormatBool(value)) }

// table is a range that Excel sorts and filters as one.
type table struct {
	Range

	part, name string
	hasHeader  bool
	isLinked   bool // A query or an XML map determines the table's columns.
	columns    []string
	lastID     int
}

func (s *Sheet) readTables() error {
	relationships, err := s.book.readRelationships(s.book.Tabs[s.tabIndex].part)
	if err != nil {
		return err
	}
	for _, related := range relationships {
		if related.kind != "table" || slices.ContainsFunc(s.tables, func(t table) bool { return t.part == related.part }) {
			continue
		}
		t := table{part: related.part}
		if err := s.book.scanElements(related.part, t.readElement); err != nil {
			return err
		}
		s.tables = append(s.tables, t)
	}
	return nil
}

func (t *table) readElement(s *xmlScanner, element xml.StartElement) {
	switch {
	case len(s.path) == 1:
		t.Range, _ = parseRange(getAttribute(element, "ref"))
		t.name = getAttribute(element, "displayName")
		t.hasHeader = getAttribute(element, "headerRowCount") != "0"
		t.isLinked = cmp.Or(getAttribute(element, "tableType"), "worksheet") != "worksheet"
	case s.isIn("tableColumn"):
		id, _ := strconv.Atoi(getAttribute(element, "id"))
		t.columns = append(t.columns, unescape(getAttribute(element, "name")))
		t.lastID = max(t.lastID, id)
	}
}
