package workbook

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

const (
	maxTokenBytes = 1 << 20
	maxDepth      = 64
)

// xmlScanner tokenizes the XML of a part, and keeps the source bytes of the current token.
type xmlScanner struct {
	source  io.Reader
	pending []byte // The bytes that were read from source, and belong to later tokens.

	raw  []byte   // The source bytes of the current token. It is empty for the end token of <a/>.
	path []string // The names of the open elements. The last is the one that the token starts, ends or is in.
}

func (s *xmlScanner) Read(buffer []byte) (int, error) {
	if len(s.pending) > maxTokenBytes {
		return 0, errors.New("an XML token exceeds 1 MiB")
	}
	n, err := s.source.Read(buffer)
	s.pending = append(s.pending, buffer[:n]...)
	return n, err
}

// scan calls visit with each token, and stops at the first error. Malformed XML is an error.
func (s *xmlScanner) scan(visit func(xml.Token) error) error {
	decoder := xml.NewDecoder(s)
	for {
		startOffset := decoder.InputOffset()
		token, err := decoder.RawToken() // Unlike Token, it keeps prefixes.
		if errors.Is(err, io.EOF) && len(s.path) == 0 {
			return nil
		}
		if err != nil {
			return sanitizeDecoderError(err)
		}
		length := decoder.InputOffset() - startOffset
		s.raw = s.pending[:length]
		s.pending = s.pending[length:]

		start, isStart := token.(xml.StartElement)
		end, isEnd := token.(xml.EndElement)
		if isStart {
			s.path = append(s.path, start.Name.Local)
		}
		if len(s.path) > maxDepth || (isEnd && !s.isIn(end.Name.Local)) {
			return errMalformed
		}
		if err := visit(token); err != nil {
			return err
		}
		if isEnd {
			s.path = s.path[:len(s.path)-1]
		}
	}
}

var errMalformed = errors.New("its XML is not well formed")

// sanitizeDecoderError replaces a syntax error, whose message may quote a cell.
func sanitizeDecoderError(err error) error {
	syntaxErr, isSyntaxError := errors.AsType[*xml.SyntaxError](err)
	switch {
	case isSyntaxError && strings.HasPrefix(syntaxErr.Msg, "illegal character"):
		return errors.New("a cell holds a control character")
	case isSyntaxError || errors.Is(err, io.EOF):
		return errMalformed
	}
	return err
}

// isIn reports whether the path of open elements ends with names.
func (s *xmlScanner) isIn(names ...string) bool {
	return len(s.path) >= len(names) && slices.Equal(s.path[len(s.path)-len(names):], names)
}

// isInString reports whether the current token is the text of a string, excluding its phonetic guide (rPh).
func (s *xmlScanner) isInString() bool { return s.isIn("t") && !s.isIn("rPh", "t") }

func getAttribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name && a.Name.Space != "xmlns" {
			return a.Value
		}
	}
	return ""
}

// withAttribute returns a copy of element with the attribute name set to value. An empty value removes the attribute.
func withAttribute(element xml.StartElement, name, value string) xml.StartElement {
	element.Attr = slices.DeleteFunc(slices.Clone(element.Attr), func(a xml.Attr) bool { return a.Name == xml.Name{Local: name} })
	if value != "" {
		element.Attr = append(element.Attr, xml.Attr{Name: xml.Name{Local: name}, Value: value})
	}
	return element
}

// newElement takes attributes as alternating names and values. It omits those with an empty value.
func newElement(prefix, name string, attributes ...string) xml.StartElement {
	element := xml.StartElement{Name: xml.Name{Space: prefix, Local: name}}
	for pair := range slices.Chunk(attributes, 2) {
		if pair[1] != "" {
			element.Attr = append(element.Attr, xml.Attr{Name: xml.Name{Local: pair[0]}, Value: pair[1]})
		}
	}
	return element
}

func isTrue(value string) bool { return value == "1" || value == "true" }

// xmlWriter writes XML in which the Space of a name is its prefix. Write errors are deferred until Flush.
type xmlWriter struct{ *bufio.Writer }

func newXMLWriter(out io.Writer) xmlWriter { return xmlWriter{bufio.NewWriterSize(out, 64<<10)} }

func (w xmlWriter) writeRaw(texts ...string) {
	for _, text := range texts {
		_, _ = w.WriteString(text)
	}
}

func (w xmlWriter) writeName(name xml.Name) {
	if name.Space != "" {
		w.writeRaw(name.Space, ":")
	}
	w.writeRaw(name.Local)
}

func (w xmlWriter) writeText(text string) { _ = xml.EscapeText(w, []byte(text)) }

func (w xmlWriter) writeStartTag(element xml.StartElement) {
	w.writeRaw("<")
	w.writeName(element.Name)
	for _, a := range element.Attr {
		w.writeRaw(" ")
		w.writeName(a.Name)
		w.writeRaw(`="`)
		w.writeText(a.Value)
		w.writeRaw(`"`)
	}
	w.writeRaw(">")
}

func (w xmlWriter) writeEndTag(name xml.Name) {
	w.writeRaw("</")
	w.writeName(name)
	w.writeRaw(">")
}

// writeNested writes elements, each inside the previous one, with text inside the last.
func (w xmlWriter) writeNested(text string, elements ...xml.StartElement) {
	for _, element := range elements {
		w.writeStartTag(element)
	}
	w.writeText(text)
	for _, element := range slices.Backward(elements) {
		w.writeEndTag(element.Name)
	}
}

// writeCell writes the cell c of row. It writes text as an inline string, which is never rounded or evaluated.
func (w xmlWriter) writeCell(prefix string, row int, c Cell) {
	element := newElement(prefix, "c", "r", formatCellName(int(c.Column), row))
	if c.style != 0 {
		element = withAttribute(element, "s", strconv.Itoa(int(c.style)))
	}
	switch {
	case c.Text == "":
		w.writeNested("", element)
	case c.Kind == Number:
		w.writeNested(c.Text, element, newElement(prefix, "v"))
	default:
		element = withAttribute(element, "t", "inlineStr")
		w.writeNested(escape(c.Text), element, newElement(prefix, "is"), newElement(prefix, "t", "xml:space", "preserve"))
	}
}

// XLSX escapes the characters that XML cannot contain as _xHHHH_, one for each UTF-16 code unit.
var (
	escapeSequences = regexp.MustCompile(`(_x[[:xdigit:]]{4}_)+`)
	needsEscape     = regexp.MustCompile(`[\x00-\x08\x0b-\x1f\x{fffe}\x{ffff}]|_x[[:xdigit:]]{4}`)
)

func escape(text string) string {
	return needsEscape.ReplaceAllStringFunc(text, func(match string) string {
		runes := []rune(match)
		return fmt.Sprintf("_x%04X_%s", runes[0], string(runes[1:]))
	})
}

func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escapeSequences.ReplaceAllStringFunc(text, func(run string) string {
		var units []uint16
		for sequence := range slices.Chunk([]byte(run), len("_x0000_")) {
			unit, _ := strconv.ParseUint(string(sequence[2:6]), 16, 16)
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units))
	})
}
