package workbook

import (
	"encoding/xml"
	"slices"
	"strconv"
)

const columnWidth = "21" // In characters. It is wide enough for an ID number.

// sheetEditor puts the new columns into a sheet's XML.
type sheetEditor struct {
	*ColumnAddition
	position

	getValues func(Row) ([]string, error)
	rows      []Row  // The rows that have not been visited.
	pending   []Cell // The new cells of the current row that have not been written.

	hasWidths bool // The widths of the new columns have been written.
}

func (s *sheetEditor) visit(e *editor, token xml.Token) error {
	switch token := token.(type) {
	case xml.StartElement:
		return s.visitStartTag(e, token)
	case xml.EndElement:
		if e.isIn("sheetData", "row") {
			s.writeCells(e, token.Name.Space, s.Right)
		} else if e.isIn("cols") {
			s.writeWidths(e, token.Name.Space)
		}
	}
	return nil
}

func (s *sheetEditor) visitStartTag(e *editor, element xml.StartElement) error {
	prefix := element.Name.Space
	switch {
	case e.isIn("row", "c"):
		return s.startCell(e, element)
	case e.isIn("sheetData", "row"):
		return s.startRow(e, element)
	case e.isIn("worksheet", "dimension"): // Streaming readers ignore the cells outside this range.
		extent := s.sheet.extent
		extent.Right = max(extent.Right, s.Right)
		e.replace(withAttribute(element, "ref", extent.String()))
	case e.isIn("autoFilter"), e.isIn("sortState"):
		s.extendElement(e, element)
	case e.isIn("cols"):
		e.replace(element) // This expands <cols/>, so that children can be added.
	case e.isIn("cols", "col"):
		s.splitColumns(e, element)
	case e.isIn("sheetData") && !s.hasWidths:
		cols := newElement(prefix, "cols")
		e.writeStartTag(cols)
		s.writeWidths(e, prefix)
		e.writeEndTag(cols.Name)
	}
	return nil
}

func (s *sheetEditor) startRow(e *editor, element xml.StartElement) error {
	if err := s.enterRow(element); err != nil {
		return err
	}
	if len(s.rows) == 0 || s.rows[0].Number != s.row { // The row has only empty cells.
		return nil
	}
	row := s.rows[0]
	s.rows = s.rows[1:]
	if row.Number == s.Top {
		s.pending = s.newHeaderCells(row)
	} else if row.Number > s.Top {
		values, err := s.getValues(row)
		if err != nil {
			return err
		}
		s.pending = s.newCells(values, 0)
	}
	if len(s.pending) > 0 && getAttribute(element, "spans") != "" {
		e.replace(withAttribute(element, "spans", "")) // spans is an optional hint of the row's columns, which is now wrong.
	}
	return nil
}

// newHeaderCells returns the new cells of the header row, in the style of the data's last header.
func (s *sheetEditor) newHeaderCells(row Row) (cells []Cell) {
	style := row.Cell(s.data.Right).style
	for _, cell := range s.gapHeaders {
		if s.table.hasHeader && row.Cell(int(cell.Column)).Text == "" {
			cell.style = style
			cells = append(cells, cell)
		}
	}
	return slices.Concat(cells, s.newCells(s.headers, style))
}

func (s *sheetEditor) startCell(e *editor, element xml.StartElement) error {
	if err := s.enterCell(element); err != nil {
		return err
	}
	s.writeCells(e, element.Name.Space, s.column-1)
	if len(s.pending) > 0 && int(s.pending[0].Column) == s.column { // The existing cell is empty, so only its style is kept.
		s.pending[0].style = getStyleIndex(element)
		s.writeCells(e, element.Name.Space, s.column)
		e.dropElement()
	}
	return nil
}

func (s *sheetEditor) writeCells(e *editor, prefix string, lastColumn int) {
	for ; len(s.pending) > 0 && int(s.pending[0].Column) <= lastColumn; s.pending = s.pending[1:] {
		e.writeCell(prefix, s.row, s.pending[0])
	}
}

// splitColumns removes the new columns from span, a <col> element that may hide them. The <col> elements must stay in column order.
func (s *sheetEditor) splitColumns(e *editor, span xml.StartElement) {
	first, _ := strconv.Atoi(getAttribute(span, "min"))
	last, _ := strconv.Atoi(getAttribute(span, "max"))
	newFirst, newLast := s.Left+1, s.Right+1
	if last < newFirst {
		return
	}
	if first < newFirst {
		e.writeNested("", withAttribute(span, "max", strconv.Itoa(newFirst-1)))
	}
	s.writeWidths(e, span.Name.Space)
	if last > newLast {
		e.writeNested("", withAttribute(span, "min", strconv.Itoa(max(first, newLast+1))))
	}
	e.dropElement()
}

func (s *sheetEditor) writeWidths(e *editor, prefix string) {
	if !s.hasWidths {
		s.hasWidths = true
		e.writeNested("", newWidthElement(prefix, s.Left, s.Right))
	}
}

func newWidthElement(prefix string, left, right int) xml.StartElement {
	return newElement(prefix, "col", "min", strconv.Itoa(left+1), "max", strconv.Itoa(right+1), "width", columnWidth, "customWidth", "1")
}
