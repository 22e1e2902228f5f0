package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// loadExampleVendor returns the vendor entry of docs/examples/EXAMPLE.yaml, with the simulator as its endpoint.
func loadExampleVendor(t *testing.T, example string, vendor *systemtest.Vendor) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(redistest.Root(), "docs", "examples", example+".yaml"))
	require.NoError(t, err)
	_, entry, _ := strings.Cut(string(text), "\n  - name: ")
	entry = regexp.MustCompile(`(?m)^    endpoint: .*\n`).ReplaceAllString(entry, "")
	entry = strings.NewReplacer("${VENDOR_KEY_ID}", "id", "${VENDOR_KEY}", simulator.Secret, "detailed: false",
		"detailed: true").Replace(entry)
	endpoint := vendor.URL
	if strings.Contains(entry, "kind: generic") {
		endpoint += example
	}
	return "name: " + entry + "    endpoint: " + endpoint
}

func TestExampleConfigs_EachBillsOnce(t *testing.T) {
	t.Parallel()
	for example, detail := range map[string]string{"tencent": "name", "alibaba": "name", "juhe": "name", "appcode": ""} {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			vendor := systemtest.StartVendor(t)
			s := systemtest.Start(t, systemtest.Setup{Vendors: []string{loadExampleVendor(t, example, vendor)}}, 1, 1)
			results := verifyConcurrently(t, s, systemtest.NewRequest(4), 100)
			for _, result := range results {
				require.Equal(t, client.Mismatch, result.Verdict)
				require.Equal(t, detail, result.Detail)
			}
			require.Len(t, vendor.Calls(), 1)
			require.Equal(t, simulator.NewIdentity(4).Pack(), vendor.BilledCalls()[0].Identity.Pack())
			require.Equal(t, vendor.BilledCalls()[0].RequestID, s.ReadLedger()[0].RequestID)

			s.APIs[0].VerifyAll(systemtest.NewRequests(5, 10)...)
			require.Equal(t, client.NoRecord, verifyConcurrently(t, s, newRequestWith(simulator.NoRecord, 0), 1)[0].Verdict)
			requireFailed(t, "vendor_rejected", verifyConcurrently(t, s, newRequestWith(simulator.Rejected, 0), 1)...)
			requireFailed(t, "in_doubt", verifyConcurrently(t, s, newRequestWith(simulator.UnknownCode, 0), 1)...)
			vendor.Set(simulator.Settings{Fault: simulator.NoCredit})
			requireFailed(t, "vendor_account", verifyConcurrently(t, s, systemtest.NewRequest(99), 1)...)
		})
	}
}

func TestVendorBudget_IsNeverExceeded(t *testing.T) {
	t.Parallel()
	for _, period := range []string{"daily", "monthly"} {
		t.Run(period, func(t *testing.T) {
			t.Parallel()
			s := systemtest.Start(t, systemtest.Setup{Vendor: fmt.Sprintf(`%s, budget: {%s: "3.00"}`, systemtest.Unlimited, period)}, 1, 2)
			api := s.APIs[0]
			require.Equal(t, client.NoRecord, verifyConcurrently(t, s, newRequestWith(simulator.NoRecord, 0), 1)[0].Verdict)
			budgetUsed := fmt.Sprintf(`verifyonce_budget_used_ratio{period=%q,vendor="main"}`, period)
			redistest.WaitUntil(t, "the free call's reservation is returned", func() bool { return api.ReadMetric(budgetUsed) == 0 })

			identities := systemtest.NewRequests(0, 100)
			results := api.SubmitAll(identities)
			api.AwaitAll(results)
			require.Len(t, s.Vendor.BilledCalls(), 10)
			paid := slices.IndexFunc(results, func(v client.Verification) bool { return v.Status == client.Completed })
			api.VerifyAll(identities[paid])
			rejected := slices.DeleteFunc(results, func(v client.Verification) bool { return v.Status == client.Completed })
			require.Len(t, rejected, 90)
			requireFailed(t, "budget_exhausted", rejected...)

			bulk, err := api.SubmitBatch(t.Context(), systemtest.NewRequests(200, 2))
			require.NoError(t, err)
			requireFailed(t, "budget_exhausted", verifyConcurrently(t, s, systemtest.NewRequest(200), 1)...)
			require.NoError(t, api.Refresh(t.Context(), bulk, 0))
			require.True(t, bulk[0].Pending() && bulk[1].Pending(), "bulk jobs wait for more budget, even if a single request joins them")
			require.Len(t, s.Vendor.BilledCalls(), 10)
		})
	}
}

func startTwoVendors(t *testing.T, firstKeys, extraConfig string) (_ *systemtest.System, first, second *systemtest.Vendor) {
	t.Helper()
	first = systemtest.StartVendor(t)
	second = systemtest.StartVendor(t)
	vendors := []string{first.FormatEntry("first", firstKeys), second.FormatEntry("second", systemtest.Unlimited)}
	return systemtest.Start(t, systemtest.Setup{Vendors: vendors, ExtraConfig: extraConfig}, 1, 2), first, second
}

func TestFailover_TrafficLeavesADownVendorAndReturns(t *testing.T) {
	t.Parallel()
	s, first, second := startTwoVendors(t, systemtest.Unlimited, "worker: {concurrency: 8}")
	api := s.APIs[0]
	identities := systemtest.NewRequests(0, 200)
	release := first.BlockResponses()
	results := api.SubmitAll(identities)
	first.Await(8)
	first.Stop()
	release()

	api.RequireVerdicts(identities, results)
	require.Len(t, second.BilledCalls(), len(identities))
	_, inDoubt := systemtest.RequireAccounted(t, s, mapPhonesByID(identities, results), 16, first, second)
	require.LessOrEqual(t, inDoubt, 16)

	first.Start()
	lastIdentity := len(identities)
	redistest.WaitUntil(t, "traffic returns, and closes the breaker", func() bool {
		lastIdentity++
		return api.VerifyAll(systemtest.NewRequest(lastIdentity))[0].Vendor == "first" &&
			api.ReadMetric(`verifyonce_breaker_open{vendor="first"}`) == 0
	})
	for _, result := range api.VerifyAll(systemtest.NewRequests(lastIdentity+1, 10)...) {
		require.Equal(t, "first", result.Vendor)
	}
}

func TestFailover_SilentVendorLeavesAtMostTwoCallsPerSlotInDoubt(t *testing.T) {
	t.Parallel()
	s, first, _ := startTwoVendors(t, systemtest.Unlimited+", timeout: 2s", "worker: {concurrency: 8}")
	first.Set(simulator.Settings{Fault: simulator.NoResponse})
	s.APIs[0].VerifyAll(systemtest.NewRequests(0, 300)...)
	t.Log(len(first.Calls()), "calls in doubt, of 300 identities on 16 slots")
	require.LessOrEqual(t, len(first.Calls()), 2*16)
	require.Equal(t, len(first.Calls()), countBilling(s, "in_doubt"))
}

func TestFailover_RetryOfACallInDoubtWaitsForABusyBackup(t *testing.T) {
	t.Parallel()
	first := systemtest.StartVendor(t)
	second := systemtest.StartVendor(t)
	vendors := []string{first.FormatEntry("first", systemtest.Unlimited), second.FormatEntry("second", systemtest.Unlimited)}
	api := systemtest.Start(t, systemtest.Setup{Vendors: vendors, ExtraConfig: "worker: {concurrency: 1}"}, 1, 1).APIs[0]
	first.Set(simulator.Settings{Fault: simulator.Disconnect})
	release := second.BlockResponses()
	identities := systemtest.NewRequests(0, 2)
	results := api.SubmitAll(identities[:1])
	second.Await(1) // This call holds the backup's only slot.

	results = append(results, api.SubmitAll(identities[1:])...)
	first.Await(2)
	require.NoError(t, api.Refresh(t.Context(), results[1:], 3*time.Second)) // Longer than the wait for a slot.
	release()
	api.RequireVerdicts(identities, results)
	require.Len(t, first.Calls(), 2)
}

func TestFailover_RetryOfACallInDoubtWaitsOnlyForBriefThrottling(t *testing.T) {
	t.Parallel()
	for retryAfter, expectedVendor := range map[time.Duration]string{time.Second: "first", time.Hour: "second"} {
		t.Run(fmt.Sprint("Retry-After ", retryAfter), func(t *testing.T) {
			t.Parallel()
			s, first, second := startTwoVendors(t, systemtest.Unlimited, "")
			first.Set(simulator.Settings{Script: []simulator.Scenario{simulator.Throttled}, RetryAfter: retryAfter})
			second.Set(simulator.Settings{Script: []simulator.Scenario{simulator.Disconnect}})
			require.Equal(t, expectedVendor, verifyConcurrently(t, s, systemtest.NewRequest(0), 1)[0].Vendor)
			require.Len(t, slices.Concat(first.Calls(), second.Calls()), 3)
		})
	}
}

func TestFailover_DependsOnTheFirstVendorsResponse(t *testing.T) {
	t.Parallel()
	s, first, second := startTwoVendors(t, systemtest.Unlimited, "in_doubt_retries: 0")
	for index, test := range []struct {
		scenario  simulator.Scenario
		failsOver bool
	}{
		{simulator.WrongName, false}, {simulator.Rejected, false}, {simulator.Disconnect, false},
		{simulator.NoRecord, true}, {simulator.Unsupported, true}, {simulator.Unavailable, true}, {simulator.NoCredit, true},
	} {
		first.Set(simulator.Settings{Fault: test.scenario})
		before := len(second.Calls())
		result := verifyConcurrently(t, s, systemtest.NewRequest(5*index), 1)[0]
		require.Len(t, first.Calls(), index+1, test.scenario)
		require.Equal(t, test.failsOver, len(second.Calls()) > before, test.scenario)
		require.Equal(t, test.failsOver, result.Vendor == "second", test.scenario)
	}
}

func TestLedger_AndUsageEqualTheVendorsBill(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 2)
	api := s.APIs[0]
	s.Vendor.Set(simulator.Settings{Script: []simulator.Scenario{simulator.Unavailable, simulator.Throttled}})
	release := s.Vendor.BlockResponses()
	identities := systemtest.NewRequests(0, 40)
	requests := slices.Concat(identities, identities[:10],
		[]client.Request{newRequestWith(simulator.NoRecord, 0), newRequestWith(simulator.Rejected, 0)})
	results := api.SubmitAll(requests)
	release()
	api.AwaitAll(results)
	api.VerifyAll(identities[:5]...)
	require.Equal(t, http.StatusUnprocessableEntity, api.Call(http.MethodPost, submitPath, `{}`).Status)

	text, stderr, exitCode := s.RunCLI("", "ledger")
	require.Zero(t, exitCode, stderr)
	require.Equal(t, "\ufeff"+text, api.CallAdmin("GET", "/ledger.csv").Body)
	billedInLedger := map[string]bool{}
	billedByVendor := map[string]bool{}
	rows := systemtest.ParseCSV(t, text)
	for _, row := range rows {
		billedInLedger[row["vendor_request_id"]] = row["billing"] == "billed" && row["charged"] == "0.30"
	}
	for _, call := range s.Vendor.Calls() {
		billedByVendor[call.RequestID] = call.Billed
	}
	require.Len(t, rows, 44)
	require.Equal(t, billedByVendor, billedInLedger)

	text, _, _ = s.RunCLI("", "usage", "--by", "client", "--csv")
	require.Equal(t, []map[string]string{{
		"day": "", "client": "orders", "vendor": "", "requests": "58", "joined": "10", "stored": "5", "invalid": "1",
		"billed": "40", "in_doubt": "0", "spent": "12.00", "saved": "4.50", "simulated": "true",
	}}, systemtest.ParseCSV(t, text))
}

// Each code goes through the SDK, the simulator and the worker, and is then read back from the ledger.
func TestLedger_RecordsEachCloudResultCode(t *testing.T) {
	t.Parallel()
	for example, codes := range map[string]map[simulator.Scenario]string{
		"tencent": {
			"0":   "match billed",
			"-4":  "mismatch billed",
			"-7":  "rejected free",
			"-9":  "no_record free",
			"-12": "capped free",
			"-13": "unsupported free",
			"-5":  "unknown in_doubt",
		},
		"alibaba": {
			"1/101": "match billed", "2/204": "mismatch billed", "3/301": "no_record free", "401": "rejected free", "418": "unknown in_doubt",
		},
	} {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			vendor := systemtest.StartVendor(t)
			s := systemtest.Start(t, systemtest.Setup{
				Vendors: []string{loadExampleVendor(t, example, vendor)}, ExtraConfig: "in_doubt_retries: 0",
			}, 1, 1)
			for code, expected := range codes {
				vendor.Set(simulator.Settings{Fault: code})
				result := verifyConcurrently(t, s, systemtest.NewRequest(len(vendor.Calls())), 1)[0]
				history, err := s.Service().Store.Inspect(t.Context(), state.ID(result.ID))
				require.NoError(t, err)
				require.Len(t, history.Calls, 1)
				require.Equal(t, expected, fmt.Sprintf("%s %s", history.Calls[0].Kind, history.Calls[0].Billing), code)
				verdict, _ := history.Calls[0].Kind.Verdict()
				require.EqualValues(t, verdict, result.Verdict, code)
			}
		})
	}
}
