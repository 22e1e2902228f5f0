package workbook

import (
	"archive/zip"
	"compress/flate"
	"encoding/xml"
	"io"
	"slices"
	"strconv"
	"strings"
)

// Write copies the workbook to out with the new columns. It calls getValues for each of the sheet's Rows below the header, in order. A
// row for which getValues returns no values is unchanged.
func (a *ColumnAddition) Write(out io.Writer, getValues func(Row) ([]string, error)) error {
	book := a.sheet.book
	archive := newArchive(out)
	edits := map[string]func(*editor, xml.Token) error{
		book.mainPart:                    a.newDefinedNamesVisitor(),
		book.Tabs[a.sheet.tabIndex].part: (&sheetEditor{ColumnAddition: a, getValues: getValues, rows: a.sheet.Rows}).visit,
	}
	if a.table != nil {
		edits[a.table.part] = a.editTable
	}
	for _, file := range book.archive.File {
		var err error
		if part := normalizePartName(file.Name); edits[part] != nil && book.parts[part] == file {
			err = book.editPart(archive, file, edits[part])
		} else if !strings.HasSuffix(file.Name, "/") { // archive/zip cannot copy some directory entries, and none is needed.
			err = archive.Copy(file)
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}

func newArchive(out io.Writer) *zip.Writer {
	archive := zip.NewWriter(out)
	archive.RegisterCompressor(zip.Deflate, func(out io.Writer) (io.WriteCloser, error) { return flate.NewWriter(out, flate.BestSpeed) })
	return archive
}

// editor copies a part. It writes the source bytes of each token after the output of the visitor, unless the visitor drops the token.
type editor struct {
	*xmlScanner
	xmlWriter

	dropped   bool // The current token is omitted.
	dropDepth int  // The depth of the element that is being omitted with its content, or 0.
	mustClose bool // The previous token was replaced with a start tag. If it was <a/>, its end token has no source bytes.
}

func (b *Book) editPart(archive *zip.Writer, file *zip.File, visit func(*editor, xml.Token) error) error {
	out, err := archive.CreateHeader(&zip.FileHeader{Name: file.Name, Method: zip.Deflate, Modified: file.Modified})
	if err != nil {
		return err
	}
	e := &editor{xmlWriter: newXMLWriter(out)}
	err = b.scanPart(normalizePartName(file.Name), func(s *xmlScanner, token xml.Token) error {
		end, isEnd := token.(xml.EndElement)
		if e.dropDepth > 0 {
			if isEnd && len(s.path) == e.dropDepth {
				e.dropDepth = 0
			}
			return nil
		}
		mustClose := e.mustClose
		e.xmlScanner = s
		e.dropped = false
		e.mustClose = false
		err := visit(e, token)
		if isEnd && mustClose {
			e.writeEndTag(end.Name)
		} else if !e.dropped {
			_, _ = e.Write(s.raw)
		}
		return err
	})
	if err != nil {
		return err
	}
	return e.Flush()
}

// replace writes the start tag of element instead of the current token.
func (e *editor) replace(element xml.StartElement) {
	e.writeStartTag(element)
	e.dropped = true
	e.mustClose = true
}

// dropElement omits the element that the current token starts, with its content.
func (e *editor) dropElement() {
	e.dropped = true
	e.dropDepth = len(e.path)
}

// extendElement extends the ref attribute of a filter, sort or table element, so that sorting moves the new cells with their rows.
func (a *ColumnAddition) extendElement(e *editor, element xml.StartElement) {
	if ref, err := parseRange(getAttribute(element, "ref")); err == nil && a.extendRange(ref) != ref {
		e.replace(withAttribute(element, "ref", a.extendRange(ref).String()))
	}
}

func (a *ColumnAddition) editTable(e *editor, token xml.Token) error {
	switch token := token.(type) {
	case xml.StartElement:
		if len(e.path) == 1 || e.isIn("autoFilter") || e.isIn("sortState") {
			a.extendElement(e, token)
		} else if e.isIn("tableColumns") {
			e.replace(withAttribute(token, "count", strconv.Itoa(a.Right-a.table.Left+1)))
		}
	case xml.EndElement:
		if e.isIn("tableColumns") {
			for i, cell := range slices.Concat(a.gapHeaders, a.newCells(a.headers, 0)) {
				name := strings.ReplaceAll(escape(cell.Text), "\n", "_x000a_")
				e.writeNested("", newElement(token.Name.Space, "tableColumn", "id", strconv.Itoa(a.table.lastID+1+i), "name", name))
			}
		}
	}
	return nil
}

// newDefinedNamesVisitor returns a visitor that extends _FilterDatabase, the defined name that duplicates the range of the sheet's filter.
func (a *ColumnAddition) newDefinedNamesVisitor() func(*editor, xml.Token) error {
	isFilter := false
	return func(e *editor, token xml.Token) error {
		switch token := token.(type) {
		case xml.StartElement:
			isFilter = strings.HasSuffix(getAttribute(token, "name"), "_FilterDatabase") &&
				getAttribute(token, "localSheetId") == strconv.Itoa(a.sheet.tabIndex)
		case xml.CharData:
			rangeOffset := strings.LastIndex(string(token), "!") + 1
			ref, err := parseRange(string(token[rangeOffset:]))
			if isFilter && err == nil && a.extendRange(ref) != ref {
				formatRef := func(column, row int) string { return "$" + ColumnName(column) + "$" + strconv.Itoa(row) }
				e.writeText(string(token[:rangeOffset]) + formatRef(ref.Left, ref.Top) + ":" + formatRef(a.extendRange(ref).Right, ref.Bottom))
				e.dropped = true
			}
		}
		return nil
	}
}

func (a *ColumnAddition) newCells(values []string, style uint32) []Cell {
	cells := make([]Cell, len(values))
	for i, value := range values {
		cells[i] = Cell{Text: value, Column: uint16(a.Left + i), style: style} //nolint:gosec // PlanAddition has checked the range.
	}
	return cells
}
