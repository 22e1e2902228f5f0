package sheet

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/verifyonce/verifyonce/internal/i18n"
)

const maxLineBytes = 4 << 20

// textFile is decoded according to its byte order mark, or else with the declared encoding. The encoding of identities is never guessed,
// because a wrong guess would pay to verify corrupted names.
type textFile struct {
	file     File
	encoding encoding.Encoding
}

// encodingNames maps the encoding names of Windows, Java and Python to the WHATWG labels that htmlindex accepts.
var encodingNames = map[string]string{
	"cp936": "gbk", "ms936": "gbk", "windows-936": "gbk", "936": "gbk", "gb-18030": "gb18030", "cp54936": "gb18030", "euc-cn": "gbk",
	"cp950": "big5", "ms950": "big5", "950": "big5", "cp65001": "utf-8", "65001": "utf-8", "utf-8-sig": "utf-8",
	"utf16": "utf-16le", "utf16le": "utf-16le", "utf-16-le": "utf-16le", "utf16be": "utf-16be", "utf-16-be": "utf-16be",
}

func openText(source File, declared string) (_ textFile, err error) {
	file := textFile{source, encoding.Nop}
	if declared != "" {
		name := cmp.Or(encodingNames[strings.ReplaceAll(strings.ToLower(declared), "_", "-")], declared)
		file.encoding, err = htmlindex.Get(name)
		if err != nil {
			return file, fmt.Errorf("--encoding %s is unknown: try gb18030, big5 or utf-16le", declared)
		}
	}
	if file.encoding == simplifiedchinese.GBK { // GB18030 is a superset that also has four-byte characters.
		file.encoding = simplifiedchinese.GB18030
	}
	return file, nil
}

func (f textFile) read(consume func(*bufio.Reader) error) error {
	return f.file.withContent(maxTextBytes, func(content *io.SectionReader) error {
		decoded := transform.NewReader(bufio.NewReaderSize(content, 64<<10), unicode.BOMOverride(f.encoding.NewDecoder()))
		return consume(bufio.NewReaderSize(decoded, 64<<10))
	})
}

// iterateRecords returns an iterator that runs parse on the decoded text. parse may return io.EOF at the end of the text.
func (f textFile) iterateRecords(parse func(text *bufio.Reader, yield func(record) bool) error) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		err := f.read(func(text *bufio.Reader) error {
			return parse(text, func(r record) bool { return yield(r, nil) })
		})
		if err != nil && !errors.Is(err, io.EOF) {
			yield(record{}, err)
		}
	}
}

// NotUTF8Error means that the user must name the encoding.
type NotUTF8Error struct{ error }

func (e NotUTF8Error) Unwrap() error { return e.error }

// validateText returns an error if text, which starts in line, was not decoded correctly.
func (f textFile) validateText(text []byte, line int) error {
	switch {
	case !utf8.Valid(text):
		return NotUTF8Error{i18n.Errorf(
			"line %d is not UTF-8: if Excel on Chinese Windows saved the file, add --encoding gb18030; or save it as XLSX", line)}
	case f.encoding != encoding.Nop && bytes.Contains(text, []byte("\ufffd")):
		return i18n.Errorf("line %d does not decode with that --encoding: name the right one, or save the file as XLSX or UTF-8", line)
	case bytes.Contains(text, []byte{0, 0}) || (line == 1 && bytes.Contains(text, []byte{0})):
		return i18n.Errorf("line %d is not text: if the file is UTF-16, add --encoding utf-16le", line)
	}
	return nil
}

// validateHTML applies validateText to a whole HTML page. It reads tag by tag, because the lines may be of any length.
func (f textFile) validateHTML() error {
	return f.read(func(text *bufio.Reader) error {
		line := 1
		for {
			chunk, readErr := text.ReadSlice('>')
			if !errors.Is(readErr, bufio.ErrBufferFull) { // A full buffer may end in the middle of a character.
				if err := f.validateText(chunk, line); err != nil {
					return err
				}
				if errors.Is(readErr, io.EOF) {
					return nil
				}
				if readErr != nil {
					return readErr
				}
			}
			line += bytes.Count(chunk, []byte("\n"))
		}
	})
}

// lineReader returns validated lines, with their line terminators.
type lineReader struct {
	file    textFile
	scanner *bufio.Scanner
	number  int
}

func (f textFile) newLineReader(text *bufio.Reader) *lineReader {
	terminator := byte('\n')
	start, _ := text.Peek(text.Size())
	if !bytes.Contains(start, []byte("\r\n")) && bytes.Count(start, []byte("\r")) > bytes.Count(start, []byte("\n")) {
		terminator = '\r' // Excel's "CSV (Macintosh)".
	}
	scanner := bufio.NewScanner(text)
	scanner.Buffer(nil, maxLineBytes)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if index := bytes.IndexByte(data, terminator); index >= 0 {
			data[index] = '\n'
			return index + 1, data[:index+1], nil
		}
		if atEOF && len(data) > 0 {
			return len(data), data, nil
		}
		return 0, nil, nil
	})
	return &lineReader{file: f, scanner: scanner}
}

// next returns the next line, or io.EOF. The line is valid until the next call.
func (r *lineReader) next() ([]byte, error) {
	r.number++
	if r.scanner.Scan() {
		return r.scanner.Bytes(), r.file.validateText(r.scanner.Bytes(), r.number)
	}
	if errors.Is(r.scanner.Err(), bufio.ErrTooLong) {
		return nil, i18n.Errorf("line %d is longer than %d MiB", r.number, maxLineBytes>>20)
	}
	return nil, cmp.Or(r.scanner.Err(), io.EOF)
}
