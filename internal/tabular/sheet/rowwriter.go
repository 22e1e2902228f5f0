package sheet

import (
	"bufio"
	"errors"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/verifyonce/verifyonce/internal/excelcsv"
	"github.com/verifyonce/verifyonce/internal/tabular/workbook"
)

// rowWriter writes a new file row by row. results is nil for a title, a note or a blank row.
type rowWriter interface {
	write(r record, results []string) error
	close() error
}

func (o *Output) newWriter(out io.Writer, inputs, results []string) rowWriter {
	switch o.format {
	case formatXLSX:
		book := workbook.NewWriter(out)
		book.StartSheet("Sheet1", false, len(inputs)+len(results))
		return &workbookWriter{book: book, width: len(inputs), resultCount: len(results)}
	case formatJSONLines:
		return jsonWriter{bufio.NewWriter(out), inputs, results}
	}
	separator := ','
	if o.format == formatTSV {
		separator = '\t'
	}
	buffered := bufio.NewWriterSize(out, 64<<10)
	_, _ = buffered.WriteString(excelcsv.BOM) // encoding/csv reuses this buffer, so it reports any error.
	return csvWriter{excelcsv.NewWriter(buffered, separator), len(inputs), len(results)}
}

type csvWriter struct {
	out                *excelcsv.Writer
	width, resultCount int
}

func (w csvWriter) write(r record, results []string) error {
	return w.out.Write(joinCells(r, w.width, w.resultCount, results)...)
}

func (w csvWriter) close() error { return w.out.Flush() }

// workbookWriter writes the rows of a text file to a new workbook.
type workbookWriter struct {
	book                         *workbook.Writer
	width, resultCount, rowCount int
}

func (w *workbookWriter) write(r record, results []string) error {
	w.rowCount++
	return w.book.WriteTexts(w.rowCount, joinCells(r, w.width, w.resultCount, results))
}

func (w *workbookWriter) close() error { return w.book.Close() }

// joinCells returns the cells of r padded to width, followed by results padded to resultCount.
func joinCells(r record, width, resultCount int, results []string) []string {
	cells := make([]string, width+resultCount)
	copy(cells[:width], r.cells)
	copy(cells[width:], results)
	return cells
}

// jsonWriter writes JSON Lines. It adds the results to each input object, and converts the rows of other formats to objects.
type jsonWriter struct {
	out        *bufio.Writer
	keys       []string // The keys of the input's columns.
	resultKeys []string
}

func (w jsonWriter) write(r record, results []string) error {
	if results == nil {
		return nil
	}
	var members []string
	switch {
	case r.json != "":
		if inside := r.json[1 : len(r.json)-1]; strings.TrimSpace(inside) != "" {
			members = append(members, inside)
		}
	case errors.Is(r.err, errNotAnObject):
		members = append(members, formatMember("line", r.cells[0]))
	default:
		for column, key := range w.keys {
			members = append(members, formatMember(key, r.cell(column)))
		}
	}
	for i, result := range results {
		members = append(members, formatMember(w.resultKeys[i], result))
	}
	_, err := w.out.WriteString("{" + strings.Join(members, ",") + "}\n")
	return err
}

func (w jsonWriter) close() error { return w.out.Flush() }

func formatMember(key, value string) string {
	return string(gjson.AppendJSONString(append(gjson.AppendJSONString(nil, key), ':'), value))
}
