package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestSellers_EachExampleBillsOnceAndLeaksNothing(t *testing.T) {
	t.Parallel()
	for _, example := range []string{"shumai", "chuanglan", "yidun", "esign", "qiniu", "tencent-marketplace", "dytnsapi"} {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			vendor := systemtest.StartVendor(t)
			s := systemtest.Start(t, systemtest.Setup{Vendors: []string{loadExampleVendor(t, example, vendor)}}, 1, 1)
			for _, result := range verifyConcurrently(t, s, systemtest.NewRequest(0), 100) {
				require.Equal(t, client.Match, result.Verdict)
			}
			require.Len(t, vendor.Calls(), 1)
			require.Equal(t, simulator.NewIdentity(0).Pack(), vendor.BilledCalls()[0].Identity.Pack())

			require.Equal(t, client.Mismatch, verifyConcurrently(t, s, newRequestWith(simulator.WrongName, 1), 1)[0].Verdict)
			requireFailed(t, "vendor_rejected", verifyConcurrently(t, s, newRequestWith(simulator.Rejected, 2), 1)...)
			require.Len(t, vendor.BilledCalls(), 2)
			require.Equal(t, 2, countBilling(s, outcome.Billed))

			vendor.Set(simulator.Settings{Script: []simulator.Scenario{simulator.Disconnect, simulator.Redirect}})
			failed := verifyConcurrently(t, s, systemtest.NewRequest(3), 1)
			requireFailed(t, "in_doubt", failed...)
			require.Len(t, vendor.BilledCalls(), 4)
			require.Equal(t, 2, countBilling(s, outcome.InDoubt), "the ledger shows each call that the vendor received")

			worker := s.Workers[0]
			visible := worker.Log() + worker.CallAdmin("GET", "/metrics").Body + toJSON(failed) + toJSON(s.ReadLedger())
			require.Empty(t, systemtest.FindPersonalData(visible))
			require.NotContains(t, visible, simulator.Secret)
		})
	}
}

func TestSellers_AlibabasUnsupportedNumbersAreFreeAndKeepTheBreakerClosed(t *testing.T) {
	t.Parallel()
	vendor := systemtest.StartVendor(t)
	s := systemtest.Start(t, systemtest.Setup{Vendors: []string{loadExampleVendor(t, "alibaba", vendor)}}, 1, 1)
	api := s.APIs[0]
	results := api.SubmitAll(newRequestsWith(simulator.Unsupported, 0, 100))
	api.AwaitAll(results)
	for _, result := range results {
		require.Equal(t, client.Unsupported, result.Verdict)
	}
	require.Len(t, vendor.Calls(), 100)
	require.Equal(t, "200/405", s.ReadLedger()[0].Code)
	require.Zero(t, api.ReadMetric(`verifyonce_breaker_open{vendor="alibaba"}`))

	vendor.Set(simulator.Settings{Script: []simulator.Scenario{"403", "402"}})
	requireFailed(t, "vendor_limit", verifyConcurrently(t, s, systemtest.NewRequest(0), 1)...)
	api.VerifyAll(systemtest.NewRequest(1))
	require.Len(t, vendor.Calls(), 103)
	require.Len(t, vendor.BilledCalls(), 1)
	require.Zero(t, countBilling(s, outcome.InDoubt))
}

func TestVendorTest_ShowsAMaskedRequestAndClassifiesAResponseWithNoCall(t *testing.T) {
	t.Parallel()
	vendor := systemtest.StartVendor(t)
	var entries []string
	for _, example := range []string{"shumai", "appcode", "tencent", "alibaba", "dytnsapi"} {
		entries = append(entries, loadExampleVendor(t, example, vendor))
	}
	s := systemtest.Prepare(t, systemtest.Setup{Redis: redistest.FormatSingleNode(redistest.FindFreeAddress()), Vendors: entries})
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(s.ConfigPath), "credential"), []byte("short-value\n"), 0o600))
	s.EditConfig("      method: GET\n", "      method: GET\n      constants: {x: \"${file:credential}\"}\n")
	responsePath := filepath.Join(t.TempDir(), "response.txt")
	const curlOutput = "HTTP/1.1 100 Continue\r\n\r\nHTTP/2 403 \r\nx-ca-error-code: B403MQ\r\ntransfer-encoding: chunked\r\n\r\n"
	require.NoError(t, os.WriteFile(responsePath, []byte(curlOutput), 0o600))

	for _, test := range []struct {
		stdin          string
		args, expected []string
	}{
		{
			`{"code":200,"data":{"result":"1","order_no":"n-1","channel":"gdcc"}}`, []string{"shumai", "--response", "-"},
			[]string{"GET " + vendor.URL + "shumai?appid=id&idcard=119999196001010019&", "mismatch\n", "billed\n", "china_broadnet\n", "n-1\n"},
		},
		{`{"code":200,"data":{"result":"9"}}`, []string{"shumai", "--response", "-"}, []string{"200/200/9\n", "in_doubt\n", "mapping.codes"}},
		{"", []string{"marketplace", "--response", responsePath}, []string{"Authorization: MASKED\n", "403/B403MQ\n", "locked_out\n"}},
		{"", []string{"marketplace", "--response", "-", "--status", "400", "--header", "X-Ca-Error-Code: I400IP"}, []string{"rejected\n"}},
		{"", []string{"tencent", "--check", "id_name"}, []string{"IdCardVerification", `"Name":"测甲乙"`}},
		{"", []string{"alibaba", "--phone", "138 0000 0002"}, []string{"ACS3-HMAC-SHA256", "Mobile=13800000002"}},
		{"", []string{"shumai"}, []string{"&x=MASKED\n"}},
		{"", []string{"dytnsapi"}, []string{"AuthCode=MASKED&"}},
		{ // The MD5 of id&1767225600000&simulated-secret.
			"", []string{"shumai", "--show-secrets", "--time", "2026-01-01T00:00:00Z"}, []string{"sign=69e96715dd71963c5eb3c02c4a9bface"},
		},
	} {
		stdout, stderr, exitCode := s.RunCLI(test.stdin, append([]string{"vendor", "test"}, test.args...)...)
		require.Zero(t, exitCode, stderr)
		require.NotContains(t, stdout+stderr, simulator.Secret)
		for _, expected := range test.expected {
			require.Contains(t, stdout, expected)
		}
	}
	for expected, args := range map[string][]string{
		"name the vendor to test: the config has shumai, marketplace": {},
		`there is no vendor "other"`:                                  {"other"},
		"not configured for the check id_name":                        {"shumai", "--check", "id_name"},
		"read --response":                                             {"shumai", "--response", responsePath + ".absent"},
	} {
		_, stderr, exitCode := s.RunCLI("", append([]string{"vendor", "test"}, args...)...)
		require.NotZero(t, exitCode)
		require.Contains(t, stderr, expected)
	}
	require.Empty(t, vendor.Calls())
}
