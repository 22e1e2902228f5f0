package sheet

import (
	"archive/zip"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/workbook"
)

// format is a file format. Its value is the phrase that error messages use, and a key of the translation catalogue.
type format = i18n.Text

const (
	formatCSV       format = "plain text"
	formatTSV       format = "text with tabs"
	formatJSONLines format = "JSON Lines"
	formatJSON      format = "a JSON document"
	formatXLSX      format = "an XLSX workbook"
	formatXLS       format = "an Excel 97-2003 workbook"
	formatHTML      format = "a web page"
)

type extensionFormat struct {
	extension string
	format    format
}

// extensions lists the valid pairs. The first entry of a format has its usual extension, and the first entry of an extension has the
// format in which it is written.
var extensions = []extensionFormat{
	{".csv", formatCSV}, {".tsv", formatTSV}, {".txt", formatCSV}, {".tsv", formatCSV}, {".xlsx", formatXLSX},
	{".xls", formatXLS}, {".xls", formatHTML}, {".jsonl", formatJSONLines}, {".ndjson", formatJSONLines},
}

func isWorkbook(f format) bool { return f == formatXLSX || f == formatXLS || f == formatHTML }

// isText reports whether Options.Encoding applies to the format.
func isText(f format) bool { return f != formatXLSX && f != formatXLS }

func getExtension(path string) string { return strings.ToLower(filepath.Ext(path)) }

func getOutputFormat(path string) (format, error) {
	index := slices.IndexFunc(extensions, func(entry extensionFormat) bool { return entry.extension == getExtension(path) })
	if index < 0 || extensions[index].format == formatXLS {
		return "", fmt.Errorf("%s: the output's name must end in .csv, .tsv, .txt, .xlsx or .jsonl", path)
	}
	return extensions[index].format, nil
}

// detectInputFormat returns the format of the file's content, or an error if that is unsupported or does not match the extension.
func detectInputFormat(file File) (format, error) {
	detected, err := detectFormat(file)
	if err != nil {
		return "", err
	}
	extension := getExtension(file.Name)
	switch {
	case slices.Contains(extensions, extensionFormat{extension, detected}):
		return detected, nil
	case detected == formatCSV && slices.Contains(extensions, extensionFormat{extension, formatJSONLines}):
		return formatJSONLines, nil // The first line may be the only malformed one.
	case detected == formatXLS: // Encrypted workbooks and other Office documents have the same container. Renaming would not help.
		_, err := readWorkbook(file, detected, Options{})
		if errors.Is(err, workbook.ErrPassword) || errors.Is(err, workbook.ErrNotAWorkbook) {
			return "", err
		}
	}
	if index := slices.IndexFunc(extensions, func(entry extensionFormat) bool { return entry.format == detected }); index >= 0 {
		return "", i18n.Errorf("is %s: rename it to end in %s", detected, extensions[index].extension)
	}
	return "", i18n.Errorf("is %s, which cannot be read: save the list as XLSX or CSV", detected)
}

// signatures are matched in order against the start of the decoded text, after any byte order mark.
var signatures = []struct {
	start  *regexp.Regexp
	format format
}{
	{regexp.MustCompile(`^7z\x{fffd}{2}'|^BZh\d1AY&SY|^\x{fffd}7zXZ\x00|^\(\x{fffd}/\x{fffd}`), "a compressed archive"},
	{regexp.MustCompile(`^SQLite format 3\x00|^PAR1\x15|^PGDMP`), "a database file"},
	{regexp.MustCompile(`(?im)^(INSERT INTO|CREATE TABLE|DROP TABLE) .*[(;]|\A-- (MySQL|MariaDB) dump`), "an SQL dump"},
	{regexp.MustCompile(`^\s*\{(.*[\[{:])?\s*\n\s*["{\[]|^\s*\{.*,\s*\n\s*"`), formatJSON}, // Its first object spans lines.
	{regexp.MustCompile(`^\s*\{\s*"`), formatJSONLines},
	{regexp.MustCompile(`^\s*\[\s*(\{|\[\s*")`), "a JSON array"},
	{regexp.MustCompile(`(?i)^\s*MIME-Version:`), "a web archive (MHTML)"},
	{regexp.MustCompile(`(?s)^\s*<.*<(\w+:)?Workbook\s`), "an Excel 2003 XML spreadsheet"},
	{regexp.MustCompile(`(?is)^\s*(<.*)?<(!doctype html|html|head|meta|body|style|table)[\s>]`), formatHTML},
	{regexp.MustCompile(`^\s*<\?xml`), "an XML document"},
}

var unsupportedFormats = map[string]format{
	"application/pdf": "a PDF", "application/x-gzip": "a gzip archive", "application/x-rar-compressed": "a RAR archive",
	"image/png": "a picture", "image/jpeg": "a picture",
}

func detectFormat(file File) (detected format, _ error) {
	err := textFile{file, encoding.Nop}.read(func(text *bufio.Reader) error {
		start, _ := text.Peek(2048)
		mediaType := http.DetectContentType(start)
		switch {
		case strings.HasPrefix(string(start), "\xd0\xcf\x11\xe0"):
			detected = formatXLS
		case mediaType == "application/zip":
			return file.withContent(maxTextBytes, func(archive *io.SectionReader) error {
				detected = detectArchiveFormat(archive)
				return nil
			})
		case unsupportedFormats[mediaType] != "":
			detected = unsupportedFormats[mediaType]
		default:
			detected = detectTextFormat(start)
		}
		return nil
	})
	return detected, err
}

func detectTextFormat(start []byte) format {
	for _, signature := range signatures {
		if !signature.start.Match(start) {
			continue
		}
		if signature.format == formatJSONLines && isRecordWrapper(start) {
			return formatJSON
		}
		return signature.format
	}
	return formatCSV
}

var nestedRecords = regexp.MustCompile(`^.*":\s*\[\s*[{\[]`)

// isRecordWrapper reports whether JSON starts with an object such as {"data": [{…}, {…}]}, which holds records and is none itself.
func isRecordWrapper(start []byte) bool {
	start = bytes.TrimSpace(start)
	if !nestedRecords.Match(start) {
		return false
	}
	for key := range gjson.ParseBytes(start).Map() {
		field := classifyHeader(key).field
		if field == identity.FieldPhone || field == identity.FieldIDNumber {
			return false
		}
	}
	return !bytes.Contains(start, []byte("\n{"))
}

func detectArchiveFormat(content *io.SectionReader) format {
	archive, err := zip.NewReader(content, content.Size())
	if err != nil {
		return "a workbook or ZIP archive that is cut short or damaged"
	}
	hasEntry := func(prefix string) bool {
		return slices.ContainsFunc(archive.File, func(f *zip.File) bool { return strings.HasPrefix(strings.ToLower(f.Name), prefix) })
	}
	switch {
	case hasEntry("xl/workbook.bin"):
		return "a binary workbook (XLSB)"
	case hasEntry("xl/vbaproject"):
		return "a workbook with macros (XLSM)"
	case hasEntry("word/"):
		return "a Word document"
	case hasEntry("mimetype"):
		return "an OpenDocument file"
	case hasEntry("xl"), hasEntry("/xl"):
		return formatXLSX
	}
	return "a ZIP archive"
}
