package workbook

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/verifyonce/verifyonce/internal/i18n"
)

// OpenHTML converts the tables of a UTF-8 HTML page to one sheet. Many systems export such a page with the extension .xls. Cells are
// read as text, so an ID number keeps the digits that a spreadsheet would lose.
func (l Limits) OpenHTML(page io.Reader) (*Book, error) {
	return l.convert(func(w *Writer) error {
		const wideColumnCount = 26
		w.StartSheet("Sheet1", false, wideColumnCount)
		t := &htmlConverter{Writer: w}
		tokens := html.NewTokenizer(page)
		tokens.SetMaxBuf(maxTokenBytes)
		for tokens.Next() != html.ErrorToken {
			if err := t.visit(tokens.Token()); err != nil {
				return err
			}
		}
		err := tokens.Err()
		switch {
		case errors.Is(err, html.ErrBufferExceeded):
			return errLongCell
		case !errors.Is(err, io.EOF):
			return err
		case t.row.Number == 0:
			return i18n.Errorf("is a web page with no table: open it in a spreadsheet program and save it as XLSX")
		}
		return t.endTable()
	})
}

var errLongCell = i18n.Errorf("has a cell of more than %d characters", MaxCellLength)

// htmlConverter writes a row for each <tr>, including those of nested tables. It tolerates missing end tags.
type htmlConverter struct {
	*Writer

	row             Row
	inRow           bool
	nextColumn      int
	lastSpannedRows [excelize.MaxColumns]int // For each column, the last row that a cell spans.
	firstMerge      int                      // The index in merges of the current table's first merge.

	cell     *Cell
	text     strings.Builder
	number   string // The x:num attribute, in which Excel saves the unformatted value.
	isScript bool
}

var (
	hiddenStyle = regexp.MustCompile(`(?i)display\s*:\s*none`)
	htmlSpace   = regexp.MustCompile(`[ \t\r\n\f]+`)
)

func (t *htmlConverter) visit(token html.Token) error {
	isStartTag := token.Type == html.StartTagToken || token.Type == html.SelfClosingTagToken
	tag := token.DataAtom
	switch {
	case token.Type == html.TextToken && t.cell != nil && !t.isScript:
		t.text.WriteString(htmlSpace.ReplaceAllString(token.Data, " "))
	case tag == atom.Script || tag == atom.Style:
		t.isScript = isStartTag
	case tag == atom.Br && t.cell != nil:
		t.text.WriteString("\n")
	case tag == atom.Table:
		return t.endTable()
	case tag == atom.Tr && isStartTag:
		return t.startRow(token)
	case tag == atom.Tr:
		return t.endRow()
	case (tag == atom.Td || tag == atom.Th) && isStartTag:
		return t.startCell(token)
	case tag == atom.Td || tag == atom.Th:
		t.endCell()
	}
	if t.text.Len() > 4*MaxCellLength {
		return errLongCell
	}
	return nil
}

func getHTMLAttribute(token html.Token, name string) string {
	for _, a := range token.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

func (t *htmlConverter) startRow(token html.Token) error {
	if err := t.endRow(); err != nil {
		return err
	}
	if t.row.Number == MaxRows {
		return i18n.Errorf("has more than %d rows: split it", MaxRows)
	}
	t.row = Row{Number: t.row.Number + 1, Hidden: hiddenStyle.MatchString(getHTMLAttribute(token, "style"))}
	t.inRow = true
	t.nextColumn = 0
	return nil
}

func (t *htmlConverter) startCell(token html.Token) error {
	t.endCell()
	if !t.inRow {
		if err := t.startRow(html.Token{}); err != nil {
			return err
		}
	}
	parseSpan := func(name string, maxSpan int) int {
		n, _ := strconv.Atoi(strings.TrimSpace(getHTMLAttribute(token, name)))
		return max(1, min(n, maxSpan))
	}
	width := parseSpan("colspan", maxMergeColumns)
	top := t.row.Number
	left := t.nextColumn
	for left < len(t.lastSpannedRows) && t.lastSpannedRows[left] >= top {
		left++
	}
	t.nextColumn = left + width
	if t.nextColumn > len(t.lastSpannedRows) {
		return i18n.Errorf("row %d has more than %d columns", top, len(t.lastSpannedRows))
	}

	covered := Range{top, top + parseSpan("rowspan", MaxRows-top+1) - 1, left, t.nextColumn - 1}
	if covered.Bottom > top || width > 1 {
		t.merges = append(t.merges, covered)
	}
	for column := left; column < t.nextColumn; column++ {
		t.lastSpannedRows[column] = covered.Bottom
	}
	t.cell = &Cell{Column: uint16(left)} //nolint:gosec // left is less than excelize.MaxColumns.
	t.number = getHTMLAttribute(token, "x:num")
	return nil
}

func (t *htmlConverter) endCell() {
	if t.cell == nil {
		return
	}
	t.cell.Text = strings.Trim(t.text.String(), " \u00a0")
	if t.number != "" && strings.Contains(t.cell.Text, "E+") {
		t.cell.Text, t.cell.Kind = formatPlainNumber(t.number)
	}
	if t.cell.Text != "" {
		t.row.Cells = append(t.row.Cells, *t.cell)
	}
	t.cell = nil
	t.text.Reset()
}

func (t *htmlConverter) endRow() error {
	t.endCell()
	if !t.inRow {
		return nil
	}
	t.inRow = false
	return t.writeRow(t.row)
}

// endTable truncates the merges whose rowspan extends below the table.
func (t *htmlConverter) endTable() error {
	for i := t.firstMerge; i < len(t.merges); i++ {
		merge := &t.merges[i]
		merge.Bottom = min(merge.Bottom, t.row.Number)
		clear(t.lastSpannedRows[merge.Left : merge.Right+1])
	}
	isSingleCell := func(merge Range) bool { return merge.Top == merge.Bottom && merge.Left == merge.Right }
	t.firstMerge += len(slices.DeleteFunc(t.merges[t.firstMerge:], isSingleCell))
	t.merges = t.merges[:t.firstMerge]
	return t.endRow()
}
