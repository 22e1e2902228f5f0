package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/textproto"
	"os"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

type savedResponseFlags struct {
	Response string   `placeholder:"FILE" help:"A saved response to classify: its body, or the output of curl -i. - is standard input."`
	Status   int      `placeholder:"200" help:"The response's HTTP status, if the file has only its body."`
	Header   []string `sep:"none" placeholder:"'NAME: VALUE'" help:"A header of the response. It can be repeated."`
}

type savedResponse struct {
	status int
	header http.Header
	body   []byte
}

// readResponse returns the zero savedResponse if no file is given.
func (f savedResponseFlags) readResponse() (savedResponse, error) {
	var (
		text []byte
		err  error
	)
	switch {
	case f.Response == "" && (f.Status != 0 || len(f.Header) > 0):
		return savedResponse{}, errors.New("--status and --header need --response")
	case f.Response == "":
		return savedResponse{}, nil
	case f.Status != 0 && (f.Status < 100 || f.Status > 599):
		return savedResponse{}, errors.New("--status must be from 100 to 599")
	case f.Response == "-":
		text, err = io.ReadAll(os.Stdin)
	default:
		text, err = os.ReadFile(f.Response)
	}
	if err != nil {
		return savedResponse{}, fmt.Errorf("read --response: %w", err)
	}

	response, err := parseSavedResponse(text)
	if err != nil {
		return savedResponse{}, err
	}
	response.status = cmp.Or(f.Status, response.status)
	for _, line := range f.Header {
		name, value, hasColon := strings.Cut(line, ":")
		if !hasColon || !httpguts.ValidHeaderFieldName(name) {
			return savedResponse{}, errors.New("--header must have the form 'NAME: VALUE'")
		}
		response.header.Set(name, strings.TrimSpace(value))
	}
	return response, nil
}

var statusLinePattern = regexp.MustCompile(`^\x{feff}?HTTP/[\d.]+ (\d{3})[^\n]*\n?`)

// parseSavedResponse takes the last header block, since a proxy's or an interim response may precede it.
// http.ReadResponse cannot parse it: curl saves the body decoded, but keeps Transfer-Encoding.
func parseSavedResponse(text []byte) (savedResponse, error) {
	response := savedResponse{status: http.StatusOK, header: http.Header{}, body: text}
	for match := statusLinePattern.FindSubmatch(response.body); match != nil; match = statusLinePattern.FindSubmatch(response.body) {
		reader := bufio.NewReader(bytes.NewReader(response.body[len(match[0]):]))
		header, err := textproto.NewReader(reader).ReadMIMEHeader()
		if err != nil && !errors.Is(err, io.EOF) { // err quotes the line, which may have an identity.
			return savedResponse{}, errors.New("--response has a malformed header: an empty line must separate the headers from the body")
		}
		response.status, _ = strconv.Atoi(string(match[1]))
		response.header = http.Header(header)
		response.body, _ = io.ReadAll(reader) // An in-memory read cannot fail.
	}
	return response, nil
}
