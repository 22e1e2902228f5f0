package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

var auditedSignupPattern = regexp.MustCompile(`"action":"submit".*"purpose":"signup"`)

// readDeadlines returns when each open interactive verification fails.
func readDeadlines(t *testing.T, s *systemtest.System) (deadlines []time.Time) {
	t.Helper()
	for _, key := range s.Redis.FindKeys("vo:*:deadline:interactive:*") {
		for _, timer := range s.Redis.Client.ZRangeWithScores(t.Context(), key, 0, -1).Val() {
			deadlines = append(deadlines, time.UnixMilli(int64(timer.Score)))
		}
	}
	return deadlines
}

func TestDropIn_RequestExpiresAMinuteAfterItsLastAttempt(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{ExtraConfig: "limits: {dropin_wait: 50ms}"}, 1, 0)
	sdk := s.APIs[0].SDK()
	request := systemtest.NewRequest(0)
	var previous time.Time
	for expected, attempt := range map[string]func() string{
		"-11":                func() string { return sdk.CallTencent("PhoneVerification", systemtest.NewTencentFields(request)) },
		"ServiceUnavailable": func() string { return sdk.CallAlibaba("Mobile3MetaSimpleVerify", systemtest.NewAlibabaFields(request)) },
	} {
		started := time.Now()
		require.Equal(t, expected, attempt())
		deadlines := readDeadlines(t, s)
		require.Len(t, deadlines, 1)
		require.WithinRange(t, deadlines[0], started.Add(time.Minute-time.Second), time.Now().Add(time.Minute+time.Second))
		require.True(t, deadlines[0].After(previous), "each attempt extends the deadline")
		previous = deadlines[0]
	}
}

func TestClientDefaults_ApplyAtEveryEntryPoint(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{
		Orders: "defaults: {purpose: signup, deadline: 1s}", Admin: systemtest.FormatUsers(), ExtraConfig: "limits: {dropin_wait: 50ms}",
	}, 1, 0)
	api := s.APIs[0]
	requests := systemtest.NewRequests(0, 8)

	// No worker runs, as in an outage, until these have expired.
	require.Equal(t, "-11", api.SDK().CallTencent("PhoneVerification", systemtest.NewTencentFields(requests[0])))
	require.Equal(t, "ServiceUnavailable", api.SDK().CallAlibaba("Mobile3MetaSimpleVerify", systemtest.NewAlibabaFields(requests[1])))
	expiring := api.SubmitAll(requests[2:4])
	batch, err := api.SubmitBatch(t.Context(), requests[4:5])
	require.NoError(t, err)
	expiring = append(expiring, batch...)
	api.SignIn("ops").Post("/person", newIdentityForm(requests[5])...)
	expiredAt := time.Now().Add(2 * time.Second)

	// A request's own values take precedence, and another client has no defaults.
	requests[6].Deadline = 600
	requests[6].Purpose = "refund"
	overriding := api.SubmitAll(requests[6:7])
	joined := api.AsLending().SubmitAll(requests[3:4])
	redistest.WaitUntil(t, "the default deadlines have passed", func() bool { return time.Now().After(expiredAt) })
	s.StartWorker()
	api.AwaitAll(expiring)
	requireFailed(t, "deadline_exceeded", expiring[0], expiring[2])
	api.AwaitAll(overriding)
	api.AsLending().AwaitAll(joined)
	redistest.WaitUntil(t, "no verification is open", func() bool { return readDeadlines(t, s) == nil })
	require.Len(t, s.Vendor.Calls(), 2)
	require.Len(t, auditedSignupPattern.FindAllString(api.Log(), -1), 6)

	s.EditConfig("{purpose: signup, deadline: 1s}", "{purpose: login, deadline: 5m}")
	s.Reload()
	requests[7].Reference = "order-7"
	api.VerifyAll(requests[7])
	var notes []string
	for _, call := range s.ReadLedger() {
		notes = append(notes, string(call.Note))
	}
	require.ElementsMatch(t, []string{"", " refund", "order-7 login"}, notes)
}

func TestDropIn_SendsOnlyCarriersThatTheSDKsList(t *testing.T) {
	t.Parallel()
	vendor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `{"Code":"200","RequestId":"1","ResultObject":{"BizCode":"1","IspName":"CBCC"}}`)
	}))
	defer vendor.Close()
	entry := fmt.Sprintf(`{name: main, kind: alibaba, endpoint: %q, key_id: id, key_secret: secret, price: "0.30"}`, vendor.URL+"/")
	api := systemtest.Start(t, systemtest.Setup{Vendors: []string{entry}}, 1, 1).APIs[0]
	request := systemtest.NewRequest(0)
	result, err := api.Verify(t.Context(), request)
	require.NoError(t, err)
	require.EqualValues(t, "china_broadnet", result.Carrier)
	require.Equal(t, "0", api.SDK().CallTencent("PhoneVerification", systemtest.NewTencentFields(request)))
	require.Equal(t, "1", api.SDK().CallAlibaba("Mobile3MetaSimpleVerify", systemtest.NewAlibabaFields(request)))
}

// Callers of the mainland product read Code from a response with HTTP 200.
func TestDropIn_AlibabaRejectionsHaveTheMainlandCodes(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{ExtraConfig: "limits: {guesses: 1, dropin_wait: 30s}"}, 1, 1)
	target, err := url.Parse(s.APIs[0].URL)
	require.NoError(t, err)
	responses := make(chan string, 1)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(response *http.Response) error {
		dump, err := httputil.DumpResponse(response, true)
		responses <- string(dump)
		return err
	}
	recorder := httptest.NewServer(proxy)
	defer recorder.Close()
	sdk := s.APIs[0].SDK()
	sdk.URL = recorder.URL
	call := func(action string, fields map[string]any) string {
		sdk.CallAlibaba(action, fields)
		return <-responses
	}
	verify := func(request client.Request) string {
		return call("Mobile3MetaSimpleVerify", systemtest.NewAlibabaFields(request))
	}

	require.Contains(t, verify(systemtest.NewRequest(0)), `"BizCode":"1"`)
	secondGuess := systemtest.NewRequest(0)
	invalid := systemtest.NewRequest(1)
	secondGuess.Name = systemtest.NewRequest(1).Name
	invalid.Phone = "138"
	for code, response := range map[string]string{
		"400": call("Mobile3MetaSimpleVerify", map[string]any{"ParamType": "normal"}),
		"401": verify(invalid),
		"403": verify(secondGuess),
		"405": verify(newRequestWith(simulator.Unsupported, 2)),
		"410": call("Id2MetaVerify", systemtest.NewAlibabaFields(systemtest.NewRequest(3))),
	} {
		require.Regexp(t, `(?s)^HTTP/1.1 200 OK.*"Code":"`+code+`"`, response)
		require.NotContains(t, response, "ResultObject")
	}

	sdk.Secret = systemtest.LendingKey
	require.Regexp(t, `"Code":"SignatureDoesNotMatch","Message":"[^"]+:[^"]+"`, verify(invalid), "the V1 SDK for Python splits at a colon")
}

func TestClientDefaults_FileRowsGetThePurposeButOutlastTheDeadline(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Orders: "defaults: {purpose: signup, deadline: 1s}", Admin: systemtest.FormatUsers()}, 1, 0)
	ops := s.APIs[0].SignIn("ops")
	content, _ := newCustomerFile(t, "in.csv", 3)
	draft := ops.Upload("in.csv", content)
	ops.StartJob(draft)
	redistest.WaitUntil(t, "the rows are submitted", func() bool { return auditedSignupPattern.MatchString(s.APIs[0].Log()) })
	expiredAt := time.Now().Add(2 * time.Second)
	redistest.WaitUntil(t, "the default deadline has passed", func() bool { return time.Now().After(expiredAt) })
	s.StartWorker()
	require.NotContains(t, ops.AwaitResults(draft).Body, "deadline")
	require.NotEmpty(t, s.Vendor.Calls())
	require.Len(t, auditedSignupPattern.FindAllString(s.APIs[0].Log(), -1), len(s.Vendor.Calls()), "no row was submitted again")
}
