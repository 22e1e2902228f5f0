package sheet

import (
	"bufio"
	"bytes"
	"encoding/json"
	"iter"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/workbook"
)

var (
	errNotAnObject = i18n.Errorf("the line is not one JSON object")
	errRepeatedKey = i18n.Errorf("the line has a key twice")
)

// jsonLines is a file with one JSON object on each line. Its header is a synthetic record with number 0, which lists every key that
// occurs.
type jsonLines struct {
	textFile

	keys []string
}

// newJSONLines reads the whole file once, to collect its keys.
func newJSONLines(file textFile) (*jsonLines, error) {
	lines := &jsonLines{textFile: file}
	for _, err := range lines.records() {
		if err != nil {
			return nil, err
		}
	}
	return lines, nil
}

func openJSONLines(in File, options Options) (source, layout, error) {
	file, err := openText(in, options.Encoding)
	if err != nil {
		return nil, layout{}, err
	}
	lines, err := newJSONLines(file)
	if err != nil {
		return nil, layout{}, err
	}
	if lines.keys == nil {
		return nil, layout{}, i18n.Errorf(
			`has no line that is a JSON object: write one {"phone": ..., "id_number": ..., "name": ...} on each line`)
	}
	found, headerErr := selectColumns(readHeader([]record{{cells: lines.keys}}), options, false)
	if headerErr != nil {
		return nil, layout{}, headerErr
	}
	return lines, found, nil
}

func (j *jsonLines) records() iter.Seq2[record, error] { return j.iterateRecords(j.parseLines) }

func (j *jsonLines) parseLines(text *bufio.Reader, yield func(record) bool) error {
	if !yield(record{cells: j.keys}) {
		return nil
	}
	lines := j.newLineReader(text)
	for {
		line, err := lines.next()
		if err != nil {
			return err
		}
		line = bytes.TrimSpace(line)
		if len(line) > 0 && !yield(j.parseLine(string(line), lines.number)) {
			return nil
		}
		if len(j.keys) > maxColumns {
			return i18n.Errorf("has more than %d different keys", maxColumns)
		}
	}
}

func (j *jsonLines) parseLine(line string, number int) record {
	object := gjson.Parse(line)
	if !object.IsObject() || !json.Valid([]byte(line)) {
		return record{number: number, cells: []string{line}, err: errNotAnObject}
	}
	r := record{number: number, cells: make([]string, len(j.keys)), json: line}
	object.ForEach(func(key, value gjson.Result) bool {
		column := slices.Index(j.keys, key.Str)
		if column < 0 {
			column = len(j.keys)
			j.keys = append(j.keys, key.Str)
			r.cells = append(r.cells, "")
		}
		if r.cells[column] != "" {
			r.err = errRepeatedKey
		}
		r.cells[column] = value.Raw
		switch value.Type {
		case gjson.String, gjson.Null:
			r.cells[column] = value.Str
		case gjson.Number:
			r.numericColumns = append(r.numericColumns, column)
		}
		return len(j.keys) <= maxColumns
	})
	return r
}

func (j *jsonLines) value(r record, column int) workbook.Cell {
	cell := workbook.Cell{Text: r.cell(column)}
	if slices.Contains(r.numericColumns, column) {
		cell.Kind = workbook.Number
	}
	return cell
}
