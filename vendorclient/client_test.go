package vendorclient_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/test/systemtest"
	"github.com/verifyonce/verifyonce/vendorclient"
)

var (
	subject = simulator.NewIdentity(0)

	generic = vendorclient.Config{Kind: vendorclient.Generic, Idempotent: true}
	tencent = vendorclient.Config{Kind: vendorclient.Tencent, KeyID: "id", KeySecret: simulator.Secret, Detailed: true}
	alibaba = vendorclient.Config{Kind: vendorclient.Alibaba, KeyID: "id", KeySecret: simulator.Secret, Detailed: true}
)

func newClient(t *testing.T, config vendorclient.Config) *vendorclient.Client {
	t.Helper()
	clients, err := vendorclient.New(config)
	require.NoError(t, err)
	return clients[0]
}

func startVendor(t *testing.T, config vendorclient.Config, handler http.Handler) (call func() outcome.Response, server *httptest.Server) {
	t.Helper()
	server = httptest.NewServer(handler)
	t.Cleanup(server.Close)
	config.Endpoint = server.URL
	config = config.WithDefaults()
	require.NoError(t, config.Validate())
	client := newClient(t, config)
	return func() outcome.Response {
		return client.Call(t.Context(), simulator.NewIdentityFor(config.Check, simulator.Match, 0), "key")
	}, server
}

func formatOutcome(response outcome.Response) string {
	return strings.TrimSpace(fmt.Sprintf("%s %s %s", response.Kind, response.Billing, response.Detail))
}

func TestCall_ClassifiesEveryDocumentedCode(t *testing.T) {
	t.Parallel()
	for config, codesByOutcome := range map[*vendorclient.Config]map[string]string{
		&generic: {
			"match billed": "match", "mismatch billed name": "mismatch/name", "no_record free": "no_record", "unsupported free": "unsupported",
			"rejected free": "400 422", "locked_out free": "401 402 403", "throttled free": "429", "unavailable free": "503",
			"unknown in_doubt": "201 404 500 502 504 MATCH perhaps",
		},
		&tencent: {
			"match billed": "0", "mismatch billed": "-4 -4/SomethingNew", "mismatch billed other": "-4/OtherMismatch",
			"mismatch billed name": "-4/PhoneNameMismatch", "mismatch billed id_number": "-4/PhoneIdCardMismatch",
			"mismatch billed name_and_id_number": "-4/PhoneNameIdCardMismatch", "mismatch billed name_vs_id_number": "-4/NameIdCardMismatch",
			"rejected free":  "-6 -7 -8 InvalidParameter InvalidParameterValue InvalidParameter.UnsupportEncryptField",
			"no_record free": "-9", "unavailable free": "-11 InternalError", "capped free": "-12", "unsupported free": "-13",
			"throttled free":       "RequestLimitExceeded RequestLimitExceeded.UinLimitExceeded",
			"unavailable in_doubt": "FailedOperation.DecryptSystemError",
			"locked_out free": "UnauthorizedOperation.Arrears UnauthorizedOperation.Nonactivated UnauthorizedOperation.NonAuthorize " +
				"UnauthorizedOperation.ChargeStatusException AuthFailure.SignatureExpire AuthFailure.SecretIdNotFound " +
				"IpInBlacklist IpNotInWhitelist FailedOperation.StsUnAuthErrError " +
				"FailedOperation.DailyQuotaExceeded FailedOperation.MonthlyQuotaExceeded FailedOperation.TotalQuotaExceeded",
			"unknown in_doubt": "1 -1 -14 FailedOperation.UnKnown",
		},
		new(tencent.ForCheck(identity.IDName, "", vendorclient.Mapping{})): {
			"match billed": "0", "mismatch billed": "-1", "rejected free": "-2 -3", "unavailable free": "-4 -6", "no_record free": "-5",
			"capped free":     "-7",
			"locked_out free": "UnauthorizedOperation.Nonactivated", "unknown in_doubt": "1 -9 -13",
		},
		new(tencent.ForCheck(identity.PhoneName, "", vendorclient.Mapping{})): {
			"match billed": "0", "mismatch billed": "1", "no_record free": "-1", "unavailable free": "-2 -3", "rejected free": "-4 -5",
			"capped free":      "-6",
			"unsupported free": "-13", "unknown in_doubt": "-7 -9",
		},
		new(alibaba.ForCheck(identity.IDName, "", vendorclient.Mapping{})): {
			"match billed": "1/101", "mismatch billed": "2/201", "no_record free": "3/301",
		},
		new(alibaba.ForCheck(identity.PhoneName, "", vendorclient.Mapping{})): {
			"match billed": "1/101", "mismatch billed": "2/201", "no_record free": "3/301",
		},
		&alibaba: {
			"match billed": "1/101", "mismatch billed name_and_id_number": "2/201", "mismatch billed id_number": "2/202",
			"mismatch billed name": "2/203", "mismatch billed other": "2/204", "no_record free": "3/301",
			"rejected free": "400 401 MissingParameter InvalidParameter", "throttled free": "Throttling Throttling.User Throttling.Api",
			"locked_out free": "410 411 412 InvalidAccessKeyId.NotFound InvalidTimeStamp.Expired Forbidden.RAMUserAccessDenied " +
				"Forbidden.AccountAccessDenied",
			"capped free": "403 Forbidden.ExceptionRepeatedInvoke", "unavailable free": "402", "unsupported free": "405",
			"unavailable in_doubt": "500 InternalError ServiceUnavailable",
			"unknown in_doubt":     "200 0/0 4/401 SignatureNonceUsed",
		},
	} {
		vendor := simulator.New(simulator.Settings{})
		call, _ := startVendor(t, *config, vendor)
		for expected, codes := range codesByOutcome {
			for code := range strings.FieldsSeq(codes) {
				vendor.Set(simulator.Settings{Fault: simulator.Scenario(code)})
				response := call()
				calls := vendor.Calls()
				require.Equal(t, expected, formatOutcome(response), "%s %s", config.Kind, code)
				require.Equal(t, calls[len(calls)-1].RequestID, response.RequestID)
			}
		}
	}
}

func TestCall_CloudsApplyModeCarrierAndCredentials(t *testing.T) {
	t.Parallel()
	for _, config := range []vendorclient.Config{tencent, alibaba} {
		vendor := simulator.New(simulator.Settings{Fault: simulator.WrongName})
		config.Detailed = false
		call, _ := startVendor(t, config, vendor)
		response := call()
		require.Equal(t, "mismatch billed", formatOutcome(response), "the simple mode has no detail")
		require.Equal(t, "china_mobile", response.Carrier)

		config.KeySecret = "wrong"
		call, _ = startVendor(t, config, vendor)
		require.Equal(t, outcome.Locked, call().Kind)
	}
}

func TestCall_NeverSendsARequestTwice(t *testing.T) {
	t.Parallel()
	for _, config := range []vendorclient.Config{generic, tencent, alibaba} {
		for _, fault := range []simulator.Scenario{simulator.Disconnect, simulator.Redirect, simulator.NoResponse} {
			t.Run(string(config.Kind)+" "+string(fault), func(t *testing.T) {
				t.Parallel()
				// net/http resends only on a connection that has been used before.
				vendor := simulator.New(simulator.Settings{Script: []simulator.Scenario{simulator.Match, fault}})
				withTimeout := config
				withTimeout.Timeout = 3 * time.Second
				call, _ := startVendor(t, withTimeout, vendor)
				require.Equal(t, "match billed", formatOutcome(call()))
				require.Equal(t, "unknown in_doubt", formatOutcome(call()))
				require.Len(t, vendor.Calls(), 2)
			})
		}
	}
}

func TestCall_AnUnsentRequestIsFree(t *testing.T) {
	t.Parallel()
	for _, config := range []vendorclient.Config{generic, tencent, alibaba} {
		call, server := startVendor(t, config, http.NotFoundHandler())
		server.Close()
		require.Equal(t, outcome.Response{Kind: outcome.Unavailable, Billing: outcome.Free, Code: "not sent: connection refused"}, call())
	}
}

func TestCall_ClassifiesMalformedAndEchoingReplies(t *testing.T) {
	t.Parallel()
	echoingBody := fmt.Sprintf(`{"verdict":"mismatch","billed":true,"detail":%q,"carrier":%q,"request_id":"for-%s"}`,
		subject.Name, subject.IDNumber, subject.Phone)
	for body, expected := range map[string]outcome.Response{
		`{"verdict":"match","billed":true`:       {Kind: "unknown", Billing: "in_doubt", Code: "200"},
		`<html>match</html>`:                     {Kind: "unknown", Billing: "in_doubt", Code: "200"},
		`{"verdict":"match/or not"}`:             {Kind: "unknown", Billing: "in_doubt", Code: "200/(hidden)"},
		`{"verdict":"` + subject.Phone + `"}`:    {Kind: "unknown", Billing: "in_doubt", Code: "200/(hidden)"},
		`{"verdict":"match","billed":false}`:     {Kind: "match", Billing: "free", Code: "200/match"},
		`{"verdict":"no_record","billed":true}`:  {Kind: "no_record", Billing: "billed", Code: "200/no_record"},
		`{"verdict":"no_record","billed":"yes"}`: {Kind: "no_record", Billing: "free", Code: "200/no_record"},
		echoingBody:                              {Kind: "mismatch", Billing: "billed", Code: "200/mismatch"},
	} {
		call, _ := startVendor(t, generic, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
		require.Equal(t, expected, call(), body)
	}
}

func TestCall_SendsHeadersAndAppliesConfiguredCodes(t *testing.T) {
	t.Parallel()
	config := generic
	headers := make(chan http.Header, 1)
	config.Token = "token"
	config.Mapping.Codes = []vendorclient.Rule{{Code: "5*", Means: outcome.Throttled, Billing: outcome.Free}}
	call, _ := startVendor(t, config, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		headers <- r.Header
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(http.StatusBadGateway)
	}))
	require.Equal(t, outcome.Response{Kind: outcome.Throttled, Billing: outcome.Free, Code: "502", RetryAfter: 7 * time.Second}, call())
	sent := <-headers
	require.Equal(t, "Bearer token", sent.Get("Authorization"))
	require.Equal(t, "key", sent.Get("Idempotency-Key"))
}

// callWithReply makes a call about name to a vendor that responds with status, body and header, which has pairs of name and value.
func callWithReply(t *testing.T, config vendorclient.Config, name string, status int, body string, header ...string) outcome.Response {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	defer server.Close()
	config.Endpoint = server.URL
	client := newClient(t, config.WithDefaults())
	renamed := subject
	renamed.Name = name
	return client.Call(t.Context(), renamed, "key")
}

func TestReply_KnownValuesAreNotRedactedForContainingTheName(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"ISMA", "MATCH", "NAME", "UMBER", "CHINA"} {
		require.Equal(t, outcome.Response{
			Kind: "mismatch", Billing: "billed", Code: "200/mismatch", Detail: "name_and_id_number", Carrier: "china_mobile",
		},
			callWithReply(t, generic, name, 200, `{"verdict":"mismatch","detail":"name_and_id_number","carrier":"china_mobile"}`), name)
	}
	response := callWithReply(t, tencent, "LIMI", 200, `{"Response":{"Error":{"Code":"RequestLimitExceeded"}}}`)
	require.Equal(t, outcome.Response{Kind: outcome.Throttled, Billing: outcome.Free, Code: "200/(hidden)"}, response)
}

func TestReply_CodesMayBeWordsInAnyScript(t *testing.T) {
	t.Parallel()
	config := vendorclient.Config{Mapping: vendorclient.Mapping{Reply: vendorclient.ReplyMapping{Code: []string{"msg"}},
		Codes: []vendorclient.Rule{
			{Code: "200/一致", Means: "match", Billing: "billed"}, {Code: "200/不一致", Means: "mismatch", Billing: "billed"},
			{Code: "200/查无*", Means: "no_record", Billing: "free"},
		}}}
	for message, expected := range map[string]string{
		"一致": "match billed 200/一致", "不一致": "mismatch billed 200/不一致", "基本一致": "unknown in_doubt 200/(hidden)",
		"查无/" + subject.Name: "no_record free 200/(hidden)",
	} {
		response := callWithReply(t, config, subject.Name, 200, `{"msg":"`+message+`"}`)
		require.Equal(t, expected, formatOutcome(response)+" "+response.Code)
	}
}

func TestAlibaba_RetryHeaderIsInMillisecondsAndMeansThrottling(t *testing.T) {
	t.Parallel()
	for _, code := range []string{"Throttling.User", "SomethingNew"} {
		response := callWithReply(t, alibaba, subject.Name, 400, `{"Code":"`+code+`"}`, "x-acs-retry-after", "1500")
		require.Equal(t, outcome.Response{
			Kind: outcome.Throttled, Billing: outcome.Free, Code: "400/" + code, RetryAfter: 1500 * time.Millisecond,
		}, response)
	}
}

func TestExamples_JuheAndAppcodeClassifyTheirCodes(t *testing.T) {
	t.Parallel()
	type reply struct {
		status        int
		body, gateway string
	}
	for example, replies := range map[string]map[reply]string{
		"juhe": {
			{200, `{"error_code":0,"result":{"res":0}}`, ""}:                "mismatch billed",
			{200, `{"error_code":0,"result":{"res":0,"rescode":"21"}}`, ""}: "mismatch billed name",
			{200, `{"error_code":0,"result":{"res":2,"rescode":"22"}}`, ""}: "mismatch billed id_number",
			{200, `{"error_code":0,"result":[]}`, ""}:                       "unknown in_doubt",
			{200, `{"error_code":220803}`, ""}:                              "no_record free",
			{200, `{"error_code":220801}`, ""}:                              "unavailable free",
			{200, `{"error_code":220802}`, ""}:                              "unavailable free",
			{200, `{"error_code":220804}`, ""}:                              "unavailable free",
			{200, `{"error_code":10012}`, ""}:                               "locked_out free",
			{200, `{"error_code":10014}`, ""}:                               "unavailable in_doubt",
		},
		"appcode": {
			{200, `{"code":"0","result":{"res":"3"}}`, ""}:  "no_record billed",
			{200, `{"code":"0","result":{"res":"-1"}}`, ""}: "unknown in_doubt",
			{400, "", "A400AC"}:                             "locked_out free", {403, "", "B403MQ"}: "locked_out free",
			{401, "", ""}:       "locked_out free",
			{400, "", "I400IP"}: "rejected free", {400, `{"code":"400"}`, ""}: "rejected free", {429, "", "T429ID"}: "throttled free",
			{504, "", "D504TO"}: "unavailable free", {500, "", ""}: "unavailable free", {404, "", "I404NF"}: "unavailable free",
		},
	} {
		config := loadExample(t, example, systemtest.Secret)[0]
		for r, expected := range replies {
			response := callWithReply(t, config, subject.Name, r.status, r.body, "X-Ca-Error-Code", r.gateway)
			require.Equal(t, expected, formatOutcome(response), r)
		}
	}
}
