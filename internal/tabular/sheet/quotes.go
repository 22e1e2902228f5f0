package sheet

import (
	"bytes"
	"slices"

	"github.com/verifyonce/verifyonce/internal/i18n"
)

// quoteNormalizer preprocesses CSV lines for encoding/csv. Exporters put spaces and tabs around a quoted cell, which encoding/csv would
// read as part of an unquoted cell, or as a sign that the quoted cell continues.
type quoteNormalizer struct {
	separator []byte
	padding   string

	openLineNumber int // The line number at which the unclosed quoted cell starts, or 0.
	openBytes      int // The size of that cell so far.
	output         []byte
}

func newQuoteNormalizer(separator rune) *quoteNormalizer {
	if separator == '\t' {
		return &quoteNormalizer{separator: []byte{'\t'}, padding: " "}
	}
	return &quoteNormalizer{separator: []byte(string(separator)), padding: " \t"}
}

// normalizeLine returns line with the padding of each quoted cell moved inside its quotes. The result is valid until the next call.
func (n *quoteNormalizer) normalizeLine(line []byte, lineNumber int) ([]byte, error) {
	if n.openLineNumber == 0 && bytes.IndexByte(line, '"') < 0 {
		return line, nil
	}
	n.output = n.output[:0]
	for len(line) > 0 {
		if n.openLineNumber == 0 {
			text := bytes.TrimLeft(line, n.padding)
			if !bytes.HasPrefix(text, []byte(`"`)) {
				line = n.copyCell(line)
				continue
			}
			n.openLineNumber = lineNumber
			n.openBytes = 0
			n.output = append(n.output, '"')
			n.output = append(n.output, line[:len(line)-len(text)]...)
			line = text[1:]
		}

		inside, after, hasQuote := bytes.Cut(line, []byte(`"`))
		n.output = append(n.output, inside...)
		n.openBytes += len(inside)
		if !hasQuote {
			n.protectCRLF()
			break
		}
		if bytes.HasPrefix(after, []byte(`"`)) { // An escaped quote.
			n.output = append(n.output, `""`...)
			line = after[1:]
			continue
		}
		rest := bytes.TrimLeft(after, n.padding)
		if len(bytes.TrimRight(rest, "\r\n")) > 0 && !bytes.HasPrefix(rest, n.separator) {
			return nil, n.checkClosed()
		}
		n.output = append(n.output, after[:len(after)-len(rest)]...)
		n.output = append(n.output, '"')
		n.openLineNumber = 0
		line = n.copyCell(rest)
	}
	if n.openBytes > maxLineBytes {
		return nil, n.checkClosed()
	}
	return n.output, nil
}

// protectCRLF keeps a CRLF at the end of the output, by adding the CR that encoding/csv removes from the end of each line.
func (n *quoteNormalizer) protectCRLF() {
	if bytes.HasSuffix(n.output, []byte("\r\n")) {
		n.output = slices.Insert(n.output, len(n.output)-1, '\r')
	}
}

// copyCell copies line to the output through its first separator, and returns the rest.
func (n *quoteNormalizer) copyCell(line []byte) []byte {
	_, rest, _ := bytes.Cut(line, n.separator)
	n.output = append(n.output, line[:len(line)-len(rest)]...)
	return rest
}

// checkClosed returns a quoteError if a quoted cell is open. A lenient parser would silently make the following rows part of that cell.
func (n *quoteNormalizer) checkClosed() error {
	if n.openLineNumber == 0 {
		return nil
	}
	return quoteError(n.openLineNumber)
}

// quoteError is the line number at which a quoted cell starts that is not closed correctly.
type quoteError int

func (line quoteError) Error() string { return line.Unwrap().Error() }

func (line quoteError) Unwrap() error {
	return i18n.Errorf(`line %d has a cell that opens with a quote and does not close with one: close it, and write any quote inside as ""`,
		int(line))
}
