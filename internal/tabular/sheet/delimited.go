package sheet

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/workbook"
)

// delimited is a CSV or TSV file.
type delimited struct {
	textFile

	separator   rune
	dataPattern *regexp.Regexp // It matches a cell that every data row has.

	isUnquoted bool // A quote is ordinary text, and no cell has a separator or a line break.
}

const commonSeparators = ",\t;|，"

// separatorLine matches a first line such as sep=; which tells Excel the separator and is not a row.
var separatorLine = regexp.MustCompile(`(?i)^"?sep=([^"\r\n])[",;\t ]*\r?\n?$`)

// readDeclaredSeparator returns the separator of the file's separatorLine, or "".
func (f textFile) readDeclaredSeparator() (separator string) {
	_ = f.read(func(text *bufio.Reader) error { // Reading the records returns the same error.
		firstLine, err := text.ReadSlice('\n')
		if groups := separatorLine.FindSubmatch(firstLine); groups != nil {
			separator = string(groups[1])
		}
		return err
	})
	return separator
}

// openDelimited uses the first separator with which a header is found.
func openDelimited(in File, options Options) (source, layout, error) {
	file, err := openText(in, options.Encoding)
	if err != nil {
		return nil, layout{}, err
	}

	var (
		closest  *headerError
		quoteErr error
	)
	_, dataPattern := options.getKeyField()
	for _, separator := range file.readDeclaredSeparator() + commonSeparators {
		candidate := delimited{textFile: file, separator: separator, dataPattern: dataPattern}
		found, err := candidate.findLayout(options)
		headerErr, isHeaderError := errors.AsType[*headerError](err)
		_, isQuoteError := errors.AsType[quoteError](err)
		switch {
		case isQuoteError: // A wrong separator can cause it, so the others are tried.
			quoteErr = cmp.Or(quoteErr, err)
		case !isHeaderError || headerErr.hasAllFields():
			return candidate, found, err
		case closest == nil || headerErr.missingCount < closest.missingCount:
			closest = headerErr
		}
	}
	if quoteErr != nil && (closest == nil || closest.missingCount > 1) {
		return nil, layout{}, quoteErr
	}
	return nil, layout{}, closest
}

func openUnquotedTSV(in File, options Options) (delimited, layout, error) {
	file, err := openText(in, options.Encoding)
	if err != nil {
		return delimited{}, layout{}, err
	}
	text := delimited{textFile: file, separator: '\t', isUnquoted: true}
	found, err := text.findLayout(options)
	return text, found, err
}

func (d delimited) findLayout(options Options) (layout, error) {
	found, err := findLayout(d, options)
	if err == nil && options.NoHeader {
		err = d.checkWidth(found)
	}
	return found, err
}

// checkWidth validates the separator of a file without a header: the first row must have all the selected columns.
func (d delimited) checkWidth(found layout) error {
	for r, err := range d.records() {
		if err != nil || len(r.cells) > slices.Max(found.sortedColumns()) {
			return err
		}
		break
	}
	return &headerError{missingCount: len(found.columns), cause: i18n.Errorf("has fewer columns in its first row than were chosen")}
}

func (d delimited) records() iter.Seq2[record, error] {
	if d.isUnquoted {
		return d.iterateRecords(d.parseUnquoted)
	}
	return d.iterateRecords(d.parseCSV)
}

func (d delimited) parseCSV(text *bufio.Reader, yield func(record) bool) error {
	lines := &csvInput{lines: d.newLineReader(text), quotes: newQuoteNormalizer(d.separator), separator: []byte(string(d.separator))}
	reader := csv.NewReader(lines)
	reader.Comma = d.separator
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = true // Exporters write ="123" with no quotes around it.

	lineBreakCount := 0 // The line breaks inside cells, which do not start a row in a spreadsheet.
	for {
		cells, err := reader.Read()
		if err != nil {
			return err
		}
		lines.separatorCount = 0
		line, _ := reader.FieldPos(0)
		r := record{number: line - lineBreakCount, cells: cells}
		for _, cell := range cells {
			if d.containsRows(cell, len(cells)) {
				return quoteError(line)
			}
			lineBreakCount += strings.Count(cell, "\n")
		}
		if !yield(r) {
			return nil
		}
	}
}

// parseUnquoted yields a record for each line that is not empty.
func (d delimited) parseUnquoted(text *bufio.Reader, yield func(record) bool) error {
	lines := d.newLineReader(text)
	for {
		line, err := lines.next()
		if err != nil {
			return err
		}
		line = bytes.TrimRight(line, "\r\n")
		if len(line) == 0 || (lines.number == 1 && separatorLine.Match(line)) {
			continue
		}
		cells := strings.SplitN(string(line), string(d.separator), maxColumns+1)
		if !yield(record{number: lines.number, cells: cells}) {
			return nil
		}
	}
}

// containsRows reports whether cell seems to contain data rows, because it extends from one stray quote to another.
func (d delimited) containsRows(cell string, columnCount int) bool {
	_, laterLines, hasLines := strings.Cut(cell, "\n")
	separator := string(d.separator)
	return hasLines && strings.Count(cell, separator) >= columnCount-1 &&
		slices.ContainsFunc(strings.Split(laterLines, separator), d.dataPattern.MatchString)
}

func (delimited) value(r record, column int) workbook.Cell {
	return workbook.Cell{Text: r.cell(column)}
}

// csvInput is the input of encoding/csv. It blanks the separatorLine, normalises quotes and bounds the separators of a record.
type csvInput struct {
	lines   *lineReader
	quotes  *quoteNormalizer
	pending []byte

	separator      []byte
	separatorCount int // In the current record.
}

// maxSeparators allows for separators inside cells. Without this limit, a row with millions would take gigabytes before it was rejected
// for its width.
const maxSeparators = 100 * maxColumns

func (c *csvInput) Read(buffer []byte) (int, error) {
	for len(c.pending) == 0 {
		line, err := c.readLine()
		if err != nil {
			return 0, err
		}
		c.separatorCount += bytes.Count(line, c.separator)
		if c.separatorCount > maxSeparators {
			return 0, newTooWideError(c.lines.number)
		}
		c.pending = line
	}
	n := copy(buffer, c.pending)
	c.pending = c.pending[n:]
	return n, nil
}

func (c *csvInput) readLine() ([]byte, error) {
	line, err := c.lines.next()
	switch {
	case errors.Is(err, io.EOF):
		return nil, cmp.Or(c.quotes.checkClosed(), err)
	case err != nil:
		return nil, err
	case c.lines.number == 1 && separatorLine.Match(line):
		return []byte("\n"), nil
	}
	return c.quotes.normalizeLine(line, c.lines.number)
}
