package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// contractCaller calls the path under submitPath, and requires expectedStatus.
type contractCaller func(expectedStatus int, method, path, body string, headers ...string) systemtest.Reply

// newContractCaller returns a function that calls api and validates each exchange against the API's OpenAPI document.
func newContractCaller(t *testing.T, api *systemtest.API) contractCaller {
	t.Helper()
	document, err := openapi3.NewLoader().LoadFromData([]byte(api.Call("GET", "/openapi.json", "", "Authorization", "").Body))
	require.NoError(t, err)
	document.Servers = nil
	router, err := legacy.NewRouter(document)
	require.NoError(t, err)

	return func(expectedStatus int, method, path, body string, headers ...string) systemtest.Reply {
		t.Helper()
		reply := api.Call(method, submitPath+path, body, headers...)
		require.Equal(t, expectedStatus, reply.Status, reply.Body)
		request, _ := http.NewRequestWithContext(t.Context(), method, submitPath+path, strings.NewReader(body))
		request.Header.Set("Content-Type", "application/json")
		route, parameters, err := router.FindRoute(request)
		require.NoError(t, err)
		options := &openapi3filter.Options{IncludeResponseStatus: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}
		input := &openapi3filter.RequestValidationInput{Request: request, Route: route, PathParams: parameters, Options: options}
		if expectedStatus < 300 {
			require.NoError(t, openapi3filter.ValidateRequest(t.Context(), input))
		}
		require.NoError(t, openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: input, Status: reply.Status, Header: reply.Header, Body: io.NopCloser(strings.NewReader(reply.Body)),
			Options: options,
		}))
		return reply
	}
}

func TestAPI_SubmitsPollsAndSharesAVerification(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Orders: "previous_key: the-old-key"}, 1, 1)
	call := newContractCaller(t, s.APIs[0])
	body := toJSON(systemtest.NewRequest(4))
	asLending := []string{"Authorization", "bearer " + systemtest.LendingKey}

	release := s.Vendor.BlockResponses()
	accepted := call(202, "POST", "", body)
	first := decode[client.Verification](t, accepted)
	require.Equal(t, client.SourceNew, first.Source)
	require.Equal(t, submitPath+"/"+first.ID, accepted.Header.Get("Location"))
	s.Vendor.Await(1)
	joined := call(202, "POST", "", body, "Prefer", "respond-async, wait=1")
	require.Equal(t, "wait=1", joined.Header.Get("Preference-Applied"))
	require.Equal(t, client.Verification{
		ID: first.ID, Check: client.PhoneIDName, Status: client.Running, Source: client.SourceJoined, CreatedAt: first.CreatedAt,
	}, decode[client.Verification](t, joined))

	release()
	final := decode[client.Verification](t, call(200, "GET", "/"+first.ID, "", "Prefer", "wait=600", "Authorization", "Bearer the-old-key"))
	require.Equal(t, client.Verification{
		ID: first.ID, Check: client.PhoneIDName, Status: client.Completed, Verdict: client.Mismatch, Detail: "name", Carrier: "china_mobile",
		Vendor: "main", Simulated: true,
		CreatedAt: first.CreatedAt, FinishedAt: final.FinishedAt,
	}, final)

	call(404, "GET", "/"+first.ID, "", asLending...)
	require.Equal(t, client.SourceStored, decode[client.Verification](t, call(200, "POST", "", body, asLending...)).Source)
	call(200, "GET", "/"+first.ID, "", asLending...)
	requireFailed(t, "vendor_rejected",
		decode[client.Verification](t, call(200, "POST", "", toJSON(newRequestWith(simulator.Rejected, 0)), "Prefer", "wait=60")))
	require.Len(t, s.Vendor.BilledCalls(), 1)
	require.Contains(t, s.APIs[0].Log(), fmt.Sprintf(`"action":"submit","who":"orders","verification":%q,"source":"new","request_id":%q`,
		first.ID, accepted.Header.Get("X-Request-Id")))
}

func TestAPI_RejectsBadRequestsWithTheirCause(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 0)
	call := newContractCaller(t, s.APIs[0])
	validBody := toJSON(systemtest.NewRequest(0))
	addField := func(field string) string { return validBody[:len(validBody)-1] + "," + field + "}" }

	call(401, "POST", "", validBody, "Authorization", "Bearer wrong")
	call(401, "GET", "/x", "", "Authorization", "")
	call(404, "GET", "/not-an-id", "")
	call(413, "POST", "", addField(`"x":"`+strings.Repeat("x", 100_000)+`"`))
	call(413, "POST", "/lookup", strings.Repeat(" ", 1<<20+1))
	for _, body := range []string{
		"", "[]", validBody + validBody, "phone=1", strings.Replace(validBody, "测", "\xb2\xe2", 1),
		strings.Repeat(`{"a":`, 3000),
	} {
		call(400, "POST", "", body)
	}
	for body, expected := range map[string]string{
		`{"phone":"1","id_number":119999196001010003}`: "id_number:wrong_type phone:wrong_length name:empty",
		addField(`"max_age":59,"notify":true`):         "max_age:out_of_range notify:no_webhook",
		addField(`"name":"SOMEONE ELSE"`):              "name:repeated",
		addField(`"maxage":60`):                        "body:unknown_field",
		strings.Replace(validBody, "测", `\ud800`, 1):   "name:character_lost",
	} {
		var actual []string
		for _, field := range decode[client.Problem](t, call(422, "POST", "", body)).Fields {
			actual = append(actual, field.Field+":"+field.Code)
		}
		require.Equal(t, expected, strings.Join(actual, " "))
	}
	call(422, "POST", "/batch", toJSON(map[string]any{"items": systemtest.NewRequests(0, 1001)}))
	require.Equal(t, http.StatusMethodNotAllowed, s.APIs[0].Call("PUT", submitPath, validBody).Status)
	require.Zero(t, s.APIs[0].ReadMetric(`verifyonce_backlog{priority="interactive"}`), "invalid input creates no job")

	_, err := s.APIs[0].Submit(t.Context(), client.Request{})
	var problem *client.Problem
	require.ErrorAs(t, err, &problem)
	require.Len(t, problem.Fields, 3)
}

func TestBatch_DryRunSubmissionAndLookupAgree(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Vendor: `rate: {limit: 50, window: 1s}, budget: {daily: "9.00"}`}, 1, 1)
	call := newContractCaller(t, s.APIs[0])
	s.APIs[0].VerifyAll(systemtest.NewRequest(0))
	items := []client.Request{
		systemtest.NewRequest(4),
		{Phone: "1"},
		systemtest.ReformatRequest(systemtest.NewRequest(4), 1),
		systemtest.NewRequest(0),
		systemtest.NewRequest(1),
	}

	dry := decode[client.Batch](t, call(200, "POST", "/batch", toJSON(map[string]any{"items": items, "dry_run": true})))
	require.Equal(t, &client.Estimate{
		New: 2, Duplicate: 1, Stored: 1, Invalid: 1, Cost: "0.60", MaxCost: "1.20", BudgetLeft: "8.70", Seconds: 0.04,
	}, dry.Estimate)
	require.Equal(t, client.Verification{Source: client.SourceStored}, dry.Items[3], "a dry run shows no verdict")

	release := s.Vendor.BlockResponses()
	batch := decode[client.Batch](t, call(202, "POST", "/batch", toJSON(map[string]any{"items": items}))).Items
	release()
	require.Equal(t, []client.Source{"new", "", "joined", "stored", "new"},
		[]client.Source{batch[0].Source, batch[1].Source, batch[2].Source, batch[3].Source, batch[4].Source})
	require.Equal(t, "invalid", batch[1].Error.Code)

	ids := []string{batch[4].ID, "00000000-0000-4000-8000-000000000000", batch[2].ID, "nonsense"}
	found := decode[client.Batch](t, call(200, "POST", "/lookup", toJSON(map[string]any{"ids": ids}), "Prefer", "wait=60")).Items
	require.Equal(t, client.Match, found[0].Verdict)
	require.Equal(t, "not_found", found[1].Error.Code)
	require.Equal(t, client.Mismatch, found[2].Verdict)
	require.Equal(t, "not_found", found[3].Error.Code)
	require.Len(t, s.Vendor.Calls(), 3)
}

func TestPriority_InteractiveJobsOvertakeBulk(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Vendor: "rate: {limit: 5, window: 1s}"}, 1, 1)
	api := s.APIs[0]
	backlog := systemtest.NewRequests(0, 1500)
	bulk, err := api.SubmitBatch(t.Context(), backlog)
	require.NoError(t, err)
	s.Vendor.Await(3)

	// These are a new identity, one whose bulk task is waiting for a permit, and one at the end of the queue.
	earlierCount := len(s.Vendor.Calls()) // Calls start while the batch is still being submitted.
	results := api.VerifyAll(systemtest.NewRequest(5000), backlog[earlierCount+90], backlog[1499])
	require.Equal(t, client.SourceJoined, results[2].Source)
	item, err := api.Get(t.Context(), bulk[1499].ID)
	require.NoError(t, err)
	require.Equal(t, results[2].FinishedAt, item.FinishedAt, "one call completes both")
	require.Less(t, len(s.Vendor.Calls()), earlierCount+80)

	api.SubmitAll(systemtest.NewRequests(6000, 200))
	callCount := len(s.Vendor.Calls())
	s.Vendor.Await(callCount + 35)
	isBulk := func(call simulator.Call) bool { return !strings.Contains(call.Identity.Phone[4:8], "0006") }
	callsUnderLoad := s.Vendor.Calls()[callCount+10 : callCount+35]
	require.True(t, slices.ContainsFunc(callsUnderLoad, isBulk), "bulk jobs are not starved")
	require.Greater(t, len(slices.DeleteFunc(callsUnderLoad, isBulk)), 17, "interactive jobs have priority")
	replacementCount := s.Workers[0].ReadMetric("verifyonce_replacement_tasks_total")
	require.GreaterOrEqual(t, replacementCount, 0.0, "the series exists")
	require.Less(t, replacementCount, 10.0, "a task that waits in a long queue is not replaced")
}

func TestQuota_LimitsSubmissionsAcrossAPIs(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Orders: "quota: {limit: 3, window: 24h}"}, 2, 0)
	call := newContractCaller(t, s.APIs[1])
	first := s.APIs[0].SubmitAll(systemtest.NewRequests(0, 1))[0]
	batch := decode[client.Batch](t, call(202, "POST", "/batch", toJSON(map[string]any{"items": systemtest.NewRequests(1, 3)}))).Items
	require.True(t, batch[1].Pending())
	require.Equal(t, "quota_exceeded", batch[2].Error.Code)

	call(429, "POST", "", toJSON(systemtest.NewRequest(0)))
	call(200, "GET", "/"+first.ID, "")
	call(202, "POST", "", toJSON(systemtest.NewRequest(0)), "Authorization", "Bearer "+systemtest.LendingKey)
	s.Redis.Kill()
	call(503, "GET", "/"+first.ID, "")
}

func TestTLS_IsServedByEveryListener(t *testing.T) {
	t.Parallel()
	cert, key := redistest.WriteCertificate(t)
	s := systemtest.Start(t, systemtest.Setup{ExtraConfig: fmt.Sprintf("tls: {cert_file: %q, key_file: %q}", cert, key)}, 1, 1)
	pem, err := os.ReadFile(cert)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pem)

	secure := client.New(strings.Replace(s.APIs[0].URL, "http", "https", 1), systemtest.OrdersKey)
	secure.HTTP.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}
	result, err := secure.Verify(newTimeoutContext(t), systemtest.NewRequest(0))
	require.NoError(t, err)
	require.Equal(t, client.Match, result.Verdict)
	require.Equal(t, http.StatusBadRequest, s.Workers[0].CallAdmin("GET", "/healthz").Status, "plain HTTP is rejected")
}
