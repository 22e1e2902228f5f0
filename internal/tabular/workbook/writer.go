package workbook

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/xuri/excelize/v2"
)

const (
	schemas            = "http://schemas.openxmlformats.org/"
	mainSchema         = schemas + "spreadsheetml/2006/main"
	relationshipSchema = schemas + "officeDocument/2006/relationships"
	contentPrefix      = "application/vnd.openxmlformats-officedocument.spreadsheetml."

	relationshipContentType = "application/vnd.openxmlformats-package.relationships+xml"
)

// Writer streams a new workbook. It uses no temporary file.
type Writer struct {
	archive        *zip.Writer
	part           io.Writer
	limits         Limits // Set only by convert.
	remainingBytes int    // The number of uncompressed bytes that may still be written.
	out            xmlWriter

	tabs    []Tab
	merges  []Range // The merges of the current sheet.
	formats formats
}

// NewWriter returns a workbook with no sheet yet.
func NewWriter(out io.Writer) *Writer {
	w := &Writer{archive: newArchive(out), remainingBytes: math.MaxInt}
	w.out = newXMLWriter(writerFunc(w.writePart))
	return w
}

// convert opens, in memory, the workbook that fill writes.
func (l Limits) convert(fill func(*Writer) error) (*Book, error) {
	var converted bytes.Buffer
	w := NewWriter(&converted)
	w.limits = l
	w.remainingBytes = l.MiB << 20
	if err := fill(w); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return l.Open(converted.Bytes())
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func (w *Writer) writePart(data []byte) (int, error) {
	w.remainingBytes -= len(data)
	if w.remainingBytes < 0 {
		return 0, w.limits.newByteLimitError()
	}
	return w.part.Write(data)
}

// startPart starts the ZIP entry name. It returns no error, because w.out keeps its first error and returns it from each later write.
func (w *Writer) startPart(name string) {
	if w.out.Flush() != nil {
		return
	}
	var err error
	w.part, err = w.archive.Create(name)
	if err != nil {
		w.part = writerFunc(func([]byte) (int, error) { return 0, err })
	}
	w.out.writeRaw(xml.Header)
}

// StartSheet ends the previous sheet and starts another, whose first columnCount columns are wide enough for an ID number.
func (w *Writer) StartSheet(name string, hidden bool, columnCount int) {
	w.endSheet()
	w.tabs = append(w.tabs, Tab{name, hidden, fmt.Sprintf("worksheets/sheet%d.xml", len(w.tabs)+1)})
	w.startPart("xl/" + w.tabs[len(w.tabs)-1].part)
	w.out.writeStartTag(newElement("", "worksheet", "xmlns", mainSchema))
	w.out.writeNested("", newElement("", "cols"), newWidthElement("", 0, max(1, columnCount)-1))
	w.out.writeRaw("<sheetData>")
}

// WriteTexts adds a row in which every cell is text.
func (w *Writer) WriteTexts(number int, texts []string) error {
	row := Row{Number: number}
	for column, text := range texts[:min(len(texts), excelize.MaxColumns)] {
		if text != "" {
			row.Cells = append(row.Cells, Cell{Text: text, Column: uint16(column)})
		}
	}
	return w.writeRow(row)
}

func (w *Writer) writeRow(row Row) error {
	element := newElement("", "row", "r", strconv.Itoa(row.Number))
	if row.Hidden {
		element = withAttribute(element, "hidden", "1")
	}
	w.out.writeStartTag(element)
	for _, cell := range row.Cells {
		w.out.writeCell("", row.Number, cell)
	}
	_, err := w.out.WriteString("</row>")
	return err
}

func (w *Writer) endSheet() {
	if w.tabs == nil {
		return
	}
	w.out.writeRaw("</sheetData>")
	if len(w.merges) > 0 {
		w.out.writeRaw("<mergeCells>")
		for _, merge := range w.merges {
			w.out.writeRaw(`<mergeCell ref="`, merge.String(), `"/>`)
		}
		w.out.writeRaw("</mergeCells>")
	}
	w.out.writeRaw("</worksheet>")
	w.merges = nil
}

// Close ends the last sheet, and writes the styles, the list of sheets and the package's metadata.
func (w *Writer) Close() error {
	w.endSheet()
	w.writeStyles()
	out := w.out

	w.startPart("xl/workbook.xml")
	out.writeStartTag(newElement("", "workbook", "xmlns", mainSchema, "xmlns:r", relationshipSchema))
	out.writeRaw(`<workbookPr date1904="`, strconv.FormatBool(w.formats.uses1904Epoch), `"/><sheets>`)
	relationships := []relationship{{"styles", "styles", "styles.xml"}}
	for i, tab := range w.tabs {
		id := strconv.Itoa(i + 1)
		state := ""
		if tab.Hidden {
			state = "hidden"
		}
		out.writeNested("", newElement("", "sheet", "name", escape(tab.Name), "sheetId", id, "state", state, "r:id", "rId"+id))
		relationships = append(relationships, relationship{"rId" + id, "worksheet", tab.part})
	}
	out.writeRaw("</sheets></workbook>")
	w.writeRelationships("xl/_rels/workbook.xml.rels", relationships...)
	w.writeRelationships("_rels/.rels", relationship{"rId1", "officeDocument", "xl/workbook.xml"})

	w.startPart("[Content_Types].xml")
	out.writeStartTag(newElement("", "Types", "xmlns", schemas+"package/2006/content-types"))
	out.writeNested("", newElement("", "Default", "Extension", "rels", "ContentType", relationshipContentType))
	for _, related := range append(relationships, relationship{kind: "sheet.main", part: "workbook.xml"}) {
		out.writeNested("", newElement("", "Override", "PartName", "/xl/"+related.part, "ContentType", contentPrefix+related.kind+"+xml"))
	}
	out.writeRaw("</Types>")
	return cmp.Or(out.Flush(), w.archive.Close())
}

func (w *Writer) writeRelationships(name string, relationships ...relationship) {
	w.startPart(name)
	w.out.writeStartTag(newElement("", "Relationships", "xmlns", schemas+"package/2006/relationships"))
	for _, related := range relationships {
		typeURI := relationshipSchema + "/" + related.kind
		w.out.writeNested("", newElement("", "Relationship", "Id", related.id, "Type", typeURI, "Target", related.part))
	}
	w.out.writeRaw("</Relationships>")
}

// writeStyles writes a style sheet whose styles differ only in their number formats.
func (w *Writer) writeStyles() {
	out := w.out
	w.startPart("xl/styles.xml")
	out.writeStartTag(newElement("", "styleSheet", "xmlns", mainSchema))
	if codes := w.formats.codes; codes != nil {
		out.writeRaw("<numFmts>")
		for _, id := range slices.Sorted(maps.Keys(codes)) {
			out.writeNested("", newElement("", "numFmt", "numFmtId", strconv.Itoa(id), "formatCode", cmp.Or(codes[id], "General")))
		}
		out.writeRaw("</numFmts>")
	}
	out.writeRaw(`<fonts><font><sz val="11"/><name val="Calibri"/></font></fonts>`,
		`<fills><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>`,
		`<borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs><cellXfs><xf numFmtId="0" xfId="0"/>`)
	for _, id := range w.formats.idsByStyle {
		out.writeRaw(`<xf numFmtId="`, strconv.Itoa(id), `" xfId="0" applyNumberFormat="1"/>`)
	}
	out.writeRaw(`</cellXfs><cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`)
}
