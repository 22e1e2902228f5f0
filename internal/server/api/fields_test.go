package api

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/dedupe/state"
)

// withFields returns validItem with more fields.
func withFields(fields string) string { return strings.TrimSuffix(validItem, "}") + "," + fields + "}" }

// formatFieldErrors returns "FIELD:CODE" for each invalid field.
func formatFieldErrors(err error) string {
	if err == nil {
		return ""
	}
	var causes []string
	for _, field := range toProblem(err).Fields {
		causes = append(causes, field.Field+":"+field.Code)
	}
	return strings.Join(causes, " ")
}

func TestReadItem_ReportsEveryInvalidField(t *testing.T) {
	t.Parallel()
	for body, expected := range map[string]string{
		`[]`:                                          "item:wrong_type",
		withFields(`"Notify":true`):                   "body:unknown_field",
		withFields(`"name":"测丙丁"`):                    "name:repeated",
		withFields(`"check":"face"`):                  "check:unknown_check",
		withFields(`"check":1`):                       "check:wrong_type",
		withFields(`"check":"id_name"`):               "phone:unused_field",
		withFields(`"max_age":59.9`):                  "max_age:out_of_range",
		withFields(`"max_age":"60"`):                  "max_age:out_of_range",
		withFields(`"deadline":0`):                    "deadline:out_of_range",
		withFields(`"notify":"true"`):                 "notify:wrong_type",
		withFields(`"notify":true`):                   "notify:no_webhook",
		withFields(`"reference":"a b"`):               "reference:not_a_token",
		withFields(`"purpose":"tel-138-0000-0001"`):   "purpose:personal_data",
		withFields(`"group":"甲"`):                     "group:not_a_token",
		withFields(`"max_cost":0.6`):                  "max_cost:wrong_type",
		withFields(`"max_cost":"-1"`):                 "max_cost:out_of_range",
		withFields(`"max_cost":"0.0000001"`):          "max_cost:out_of_range",
		withFields(`"deadline":-1,"reference":"a b"`): "deadline:out_of_range reference:not_a_token",

		strings.Replace(validItem, `"13800000001"`, "13800000001", 1): "phone:wrong_type",

		withFields(`"max_age":60,"deadline":0.001,"notify":false,"max_cost":"0"`):      "",
		withFields(`"check":null,"max_age":null,"notify":null,"reference":null`):       "",
		`{"check":"id_name","phone":"","id_number":"119999196001010019","name":"测甲乙"}`: "",
	} {
		item := readItem(gjson.Parse(body), state.Request{}, &Client{})
		require.Equal(t, expected, formatFieldErrors(item.Err), body)
	}
}

func TestReadBatch_ItemsInheritAndOverrideOptions(t *testing.T) {
	t.Parallel()
	override := withFields(`"max_age":1e999,"deadline":0.5,"notify":false,"reference":"own","group":"other"`)
	body := `{"dry_run":true,"max_age":60,"deadline":30,"notify":true,"reference":"shared","purpose":"signup","group":"run",
		"items":[` + validItem + "," + override + ",null]}"
	items, dryRun, err := readBatch(gjson.Parse(body), &Client{HasWebhook: true})
	require.NoError(t, err)
	require.True(t, dryRun)
	require.Len(t, items, 3)
	require.Equal(t, "item:wrong_type", formatFieldErrors(items[2].Err), "an invalid item does not reject the batch")

	for index, expected := range []struct {
		maxAge, deadline time.Duration
		notify           bool
		reference, group string
	}{
		{time.Minute, 30 * time.Second, true, "shared", "run"},
		{10 * 365 * 24 * time.Hour, 500 * time.Millisecond, false, "own", "other"},
	} {
		request := items[index].Request
		reference, purpose := request.Note.Split()
		require.NoError(t, items[index].Err)
		require.Equal(t, state.Bulk, request.Priority)
		require.Equal(t, expected.maxAge, request.MaxAge)
		require.Equal(t, expected.deadline, request.Deadline)
		require.Equal(t, expected.notify, request.Notify)
		require.Equal(t, state.NewGroup(expected.group), request.Group)
		require.Equal(t, expected.reference, reference)
		require.Equal(t, "signup", purpose)
	}
}

func TestReadBatch_RejectsAnInvalidEnvelope(t *testing.T) {
	t.Parallel()
	withItemCount := func(count int) string { return `{"items":[` + strings.Repeat("0,", count-1) + "0]}" }
	for body, expected := range map[string]string{
		`{}`:                            "items:wrong_type",
		`{"items":{}}`:                  "items:wrong_type",
		`{"items":[],"dry_run":"true"}`: "dry_run:wrong_type",
		`{"items":[],"dryrun":true}`:    "body:unknown_field",

		`{"reference":"13800000001","items":[` + withFields(`"reference":"own"`) + `]}`: "reference:personal_data",

		withItemCount(client.MaxBatch + 1): "items:too_many",
		withItemCount(client.MaxBatch):     "",
	} {
		_, _, err := readBatch(gjson.Parse(body), &Client{})
		require.Equal(t, expected, formatFieldErrors(err), "%.80s", body)
	}
}

func TestReadBody_EnforcesTheSizeLimit(t *testing.T) {
	t.Parallel()
	const limit = len(validItem)
	read := func(request *http.Request) error {
		_, err := call{Request: request, writer: httptest.NewRecorder()}.readBody(int64(limit))
		return err
	}
	require.NoError(t, read(httptest.NewRequest("POST", "/", strings.NewReader(validItem))))
	for _, contentLength := range []int{limit + 1, -1} {
		request := httptest.NewRequest("POST", "/", strings.NewReader(validItem+" "))
		request.ContentLength = int64(contentLength)
		require.Equal(t, http.StatusRequestEntityTooLarge, toProblem(read(request)).Status)
	}
	require.ErrorIs(t, read(httptest.NewRequest("POST", "/", iotest.TimeoutReader(strings.NewReader("{")))), errIncompleteBody)
	require.ErrorIs(t, read(httptest.NewRequest("POST", "/?dry_run=true", strings.NewReader(validItem))), errQuery)
}

func TestCheckQuery_AllowsOnlyAGetWithoutOptions(t *testing.T) {
	t.Parallel()
	for requestLine, isAllowed := range map[string]bool{
		"GET /": true, "GET /?_=1": true, "DELETE /": true, "GET /?wait=10": false, "GET /?max_age=60": false, "DELETE /?_=1": false,
	} {
		method, target, _ := strings.Cut(requestLine, " ")
		err := call{Request: httptest.NewRequest(method, target, nil)}.checkQuery()
		require.Equal(t, isAllowed, err == nil, requestLine)
	}
}

func TestPreferredWait_ReadsTheFirstWaitPreference(t *testing.T) {
	t.Parallel()
	for lines, expectedSeconds := range map[string]int{
		"": 0, "wait=10": 10, `respond-async, WAIT = "5"; a=b`: 5, "respond-async\nwait=3\nwait=9": 3,
		"wait=61": 60, "wait=99999999999999999999": 60, "wait=-1": 0, "wait=soon, wait=5": 0,
	} {
		request := &http.Request{Header: http.Header{"Prefer": strings.Split(lines, "\n")}}
		require.Equal(t, time.Duration(expectedSeconds)*time.Second, call{Request: request}.preferredWait(), lines)
	}
}
