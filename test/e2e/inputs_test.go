package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/verifyonce/verifyonce/test/systemtest"
)

const inputsDirectory = "testdata/inputs"

// inputCase is a line of cases.jsonl: an input that is easy to misread, the command that reads it, and the expected result.
type inputCase struct {
	Name    string                     `json:"name"`
	Kind    string                     `json:"kind"`
	File    string                     `json:"file"`
	Command []string                   `json:"command"`  // A verifyonce or curl command line.
	Config  map[string]json.RawMessage `json:"config"`   // More top-level config keys.
	ThenAsk json.RawMessage            `json:"then_ask"` // A request that is submitted after the command.
	Vendor  struct {
		ContentType string          `json:"answers_200_with_the_file_as"`
		Mapping     json.RawMessage `json:"mapping"` // If it is absent, the vendor is the simulator.
	} `json:"vendor"`
	Expected inputExpectation `json:"expected"`
}

// inputExpectation holds if all of its fields that are set hold.
type inputExpectation struct {
	AnyOf              []inputExpectation         `json:"any_of"`
	ExitCode           *int                       `json:"exit"`
	StdoutFields       map[string]json.RawMessage `json:"stdout_json"`
	OutputMatches      string                     `json:"output_matches"`
	OutputLacks        string                     `json:"output_lacks"`
	ResponseFields     map[string]json.RawMessage `json:"answer"` // Of the response to ThenAsk.
	VendorCallCount    *int                       `json:"vendor_calls"`
	VendorNames        []string                   `json:"vendor_names"`
	ContentTypeMatches string                     `json:"vendor_content_type_matches"`
}

type inputResult struct {
	exitCode                 int
	stdout, stderr, response string
	vendorCallCount          int
	vendorNames              []string
	vendorContentType        string
}

func (e inputExpectation) isMetBy(actual inputResult) bool {
	output := actual.stdout + actual.stderr
	return (e.AnyOf == nil || slices.ContainsFunc(e.AnyOf, func(choice inputExpectation) bool { return choice.isMetBy(actual) })) &&
		(e.ExitCode == nil || *e.ExitCode == actual.exitCode) &&
		hasJSONFields(actual.stdout, e.StdoutFields) &&
		regexp.MustCompile(e.OutputMatches).MatchString(output) &&
		(e.OutputLacks == "" || !strings.Contains(output, e.OutputLacks)) &&
		hasJSONFields(actual.response, e.ResponseFields) &&
		(e.VendorCallCount == nil || *e.VendorCallCount == actual.vendorCallCount) &&
		(e.VendorNames == nil || slices.Equal(e.VendorNames, actual.vendorNames)) &&
		regexp.MustCompile(e.ContentTypeMatches).MatchString(actual.vendorContentType)
}

func hasJSONFields(document string, expected map[string]json.RawMessage) bool {
	for name, value := range expected {
		if gjson.Get(document, name).Raw != string(value) {
			return false
		}
	}
	return true
}

func TestInputs_EachCaseHasItsExpectedResult(t *testing.T) {
	t.Parallel()
	decoder := json.NewDecoder(strings.NewReader(readInput(t, "cases.jsonl")))
	decoder.DisallowUnknownFields()
	casesByConfig := map[string][]inputCase{}
	caseCount := 0
	for decoder.More() {
		var c inputCase
		require.NoError(t, decoder.Decode(&c))
		key := toJSON(c.Config) + string(c.Vendor.Mapping)
		casesByConfig[key] = append(casesByConfig[key], c)
		caseCount++
	}
	require.Equal(t, 31, caseCount)

	for index, key := range slices.Sorted(maps.Keys(casesByConfig)) {
		t.Run(fmt.Sprint("config-", index), func(t *testing.T) {
			t.Parallel()
			system := startInputSystem(t, casesByConfig[key][0])
			for _, c := range casesByConfig[key] { // In sequence, so that each vendor call belongs to one case.
				t.Run(c.Name, func(t *testing.T) {
					actual := system.runCase(t, c)
					require.True(t, c.Expected.isMetBy(actual), "expected %s, got %+v", toJSON(c.Expected), actual)
				})
			}
		})
	}
}

func readInput(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(inputsDirectory, name))
	require.NoError(t, err)
	return string(content)
}

// inputSystem is shared by the cases that have the same config.
type inputSystem struct {
	*systemtest.System

	stub *stubVendor
}

func startInputSystem(t *testing.T, c inputCase) inputSystem {
	t.Helper()
	var setup systemtest.Setup
	for key, value := range c.Config {
		setup.ExtraConfig += fmt.Sprintf("%s: %s\n", key, value)
	}
	stub := &stubVendor{}
	if c.Vendor.Mapping != nil {
		server := httptest.NewServer(stub)
		t.Cleanup(server.Close)
		setup.Vendors = []string{fmt.Sprintf(`{name: main, kind: generic, endpoint: %q, price: "0.30", %s, mapping: %s}`,
			server.URL, systemtest.Unlimited, c.Vendor.Mapping)}
	}
	system := systemtest.Prepare(t, setup)
	system.UseDefaultCalendar()
	system.StartAPI()
	system.StartWorker()
	return inputSystem{system, stub}
}

func (s inputSystem) runCase(t *testing.T, c inputCase) (actual inputResult) {
	t.Helper()
	earlierCallCount := len(s.Vendor.Calls())
	s.stub.setReply(c.Vendor.ContentType, readInput(t, c.File))
	if c.Command[0] == "curl" {
		actual.stdout = s.sendCurlRequest(t, c.Command[1:])
	} else {
		args := slices.Clone(c.Command[1:])
		args[slices.Index(args, c.File)] = filepath.Join(inputsDirectory, c.File)
		for index := range args {
			args[index] = strings.Replace(args[index], "$OUT", t.TempDir(), 1)
		}
		actual.stdout, actual.stderr, actual.exitCode = s.RunCLI("", args...)
	}
	if c.ThenAsk != nil {
		actual.response = s.APIs[0].Call("POST", submitPath, string(c.ThenAsk), "Prefer", "wait=30").Body
	}

	for _, call := range s.Vendor.Calls()[earlierCallCount:] {
		actual.vendorNames = append(actual.vendorNames, call.Identity.Name)
	}
	contentTypes := s.stub.getRequestContentTypes()
	actual.vendorCallCount = len(actual.vendorNames) + len(contentTypes)
	actual.vendorContentType = strings.Join(contentTypes, "\n")
	return actual
}

// sendCurlRequest sends the POST that the arguments of curl describe, and returns the response body.
func (s inputSystem) sendCurlRequest(t *testing.T, args []string) string {
	t.Helper()
	var (
		path, body string
		headers    []string
	)
	for index, arg := range args {
		switch {
		case strings.HasPrefix(arg, "$VERIFYONCE_URL"):
			path = strings.TrimPrefix(arg, "$VERIFYONCE_URL")
		case arg == "-H":
			header := strings.Replace(args[index+1], "$VERIFYONCE_KEY", systemtest.OrdersKey, 1)
			headers = append(headers, strings.SplitN(header, ": ", 2)...)
		case arg == "--data-binary":
			body = args[index+1]
		}
	}
	if strings.HasPrefix(body, "@") {
		body = readInput(t, body[1:])
	}
	return systemtest.Fetch(t.Context(), t, "POST", s.APIs[0].URL+path, body, headers...).Body
}

// stubVendor responds to every call with a fixed body.
type stubVendor struct {
	mutex               sync.Mutex
	contentType, body   string
	requestContentTypes []string // One for each call since setReply.
}

func (v *stubVendor) setReply(contentType, body string) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.contentType = contentType
	v.body = body
	v.requestContentTypes = nil
}

func (v *stubVendor) getRequestContentTypes() []string {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	return slices.Clone(v.requestContentTypes)
}

func (v *stubVendor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if r.Method == http.MethodPost {
		v.requestContentTypes = append(v.requestContentTypes, r.Header.Get("Content-Type"))
	}
	w.Header().Set("Content-Type", v.contentType)
	_, _ = io.WriteString(w, v.body)
}
