// Package httpbody applies what a message declares about its body: the charset and the compression. It detects no encoding.
package httpbody

import (
	"bytes"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// charsetParameter also matches in a Content-Type that mime.ParseMediaType would reject.
var charsetParameter = regexp.MustCompile(`(?i)charset\s*=\s*["']?([\w.:-]+)`)

// parseCharset returns the declared charset in lower case, or "" if the body is to be read as UTF-8.
// Latin-1 and ASCII count as UTF-8: they cannot encode a Chinese name, and many HTTP libraries declare them by default.
func parseCharset(header http.Header) string {
	match := charsetParameter.FindStringSubmatch(header.Get("Content-Type"))
	if match == nil {
		return ""
	}
	label := strings.ReplaceAll(strings.ToLower(match[1]), "_", "-")
	switch strings.ReplaceAll(label, "-", "") {
	case "utf8", "utf8mb4", "utf8sig", "iso88591", "latin1", "usascii", "ascii":
		return ""
	case "gbk", "gb2312", "xgbk", "cp936", "ms936", "windows936", "euccn": // Their superset also has the four-byte characters.
		return "gb18030"
	}
	return label
}

// DeclaresOtherCharset reports whether header declares a charset in which text, taken from the body, may differ from UTF-8.
func DeclaresOtherCharset(header http.Header, text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) && parseCharset(header) != ""
}

var compressionEncoding = regexp.MustCompile(`(?i)gzip|deflate|compress|zstd|\bbr\b`)

// IsCompressed reports whether body starts with the gzip signature, or is invalid UTF-8 and declared as compressed.
func IsCompressed(header http.Header, body []byte) bool {
	return bytes.HasPrefix(body, []byte("\x1f\x8b")) || (compressionEncoding.MatchString(header.Get("Content-Encoding")) && !utf8.Valid(body))
}

// Decode converts body to UTF-8 from the encoding of its BOM, or else from the declared charset. An unknown charset counts as UTF-8.
func Decode(header http.Header, body []byte) ([]byte, error) {
	declared, err := htmlindex.Get(parseCharset(header))
	if err != nil {
		declared = encoding.Nop
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(declared.NewDecoder()), body)
	return bytes.Trim(decoded, "\ufeff \t\r\n"), err // A PHP server sends one BOM for each source file that has one.
}
