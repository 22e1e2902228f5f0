package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/verifyonce/verifyonce/internal/httpbody"
)

const (
	maxSingleBodyBytes = 16 << 10
	maxBatchBodyBytes  = 1 << 20
)

// checkQuery rejects a query, because an option such as dry_run would be ignored there.
// A GET changes nothing, so it may have parameters that are not options, such as a cache buster.
func (c call) checkQuery() error {
	if c.URL.RawQuery == "" {
		return nil
	}
	query := c.URL.Query()
	if c.Method != http.MethodGet || query.Has("wait") || slices.ContainsFunc(optionFields, query.Has) {
		return errQuery
	}
	return nil
}

// readBody returns the request's JSON object, which must hold all of its options.
func (c call) readBody(limit int64) (gjson.Result, error) {
	if err := c.checkQuery(); err != nil {
		return gjson.Result{}, err
	}
	if c.ContentLength > limit {
		return gjson.Result{}, newTooLargeProblem(limit)
	}
	body, err := io.ReadAll(http.MaxBytesReader(c.writer, c.Body, limit))
	if _, isOverLimit := errors.AsType[*http.MaxBytesError](err); isOverLimit {
		return gjson.Result{}, newTooLargeProblem(limit)
	}
	if err != nil {
		return gjson.Result{}, errIncompleteBody
	}
	return parseBody(c.Header, body)
}

// parseBody checks the encoding itself, because a JSON decoder would replace bad bytes silently.
func parseBody(header http.Header, body []byte) (gjson.Result, error) {
	body, hasBOM := bytes.CutPrefix(body, []byte("\ufeff"))
	parsed := gjson.ParseBytes(body)
	switch {
	case httpbody.IsCompressed(header, body):
		return gjson.Result{}, errCompressed
	case !utf8.Valid(body), bytes.HasPrefix(body, []byte("{\x00")), bytes.HasPrefix(body, []byte("\x00{")): // The last two are UTF-16.
		return gjson.Result{}, errNotUTF8
	case !parsed.IsObject() || !json.Valid(body):
		return gjson.Result{}, newNotJSONProblem(describeNonObject(body))
	case !hasBOM && httpbody.DeclaresOtherCharset(header, parsed.Raw):
		return gjson.Result{}, errOtherCharset
	}
	return parsed, nil
}

// describeNonObject explains why body is not one JSON object, without quoting it.
func describeNonObject(body []byte) string {
	decoder := json.NewDecoder(bytes.NewReader(body))
	var first json.RawMessage
	err := decoder.Decode(&first)
	syntaxError, isSyntaxError := errors.AsType[*json.SyntaxError](err)
	switch {
	case errors.Is(err, io.EOF):
		return "it is empty"
	case !bytes.ContainsRune(body, '{') && bytes.ContainsRune(body, '='):
		return "it is a form"
	case isSyntaxError:
		return fmt.Sprintf("it has a syntax error near byte %d", syntaxError.Offset)
	case err != nil:
		return "it ends before the JSON does"
	case first[0] == '"':
		return "it is a JSON string: encode the object only once"
	case first[0] == '[':
		return `it is an array: a batch has the form {"items": [...]}, and a lookup {"ids": [...]}`
	case first[0] == '{':
		return fmt.Sprintf("more text follows the object at byte %d", decoder.InputOffset())
	}
	return "it is another JSON value"
}
