package e2e

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/registry"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// getUsageColumn returns one column of `usage --by client`, by client.
func getUsageColumn(t *testing.T, s *systemtest.System, column string) map[string]string {
	t.Helper()
	output := requireCLI(t, s, "usage", "--by", "client", "--csv")
	rows, err := csv.NewReader(strings.NewReader(output)).ReadAll()
	require.NoError(t, err)
	require.Contains(t, rows[0], column)
	values := map[string]string{}
	for _, row := range rows[1:] {
		values[row[slices.Index(rows[0], "client")]] = row[slices.Index(rows[0], column)]
	}
	return values
}

func awaitLockHolder(t *testing.T, s *systemtest.System) {
	t.Helper()
	redistest.WaitUntil(t, "a task holds the lock", func() bool { return len(s.Redis.FindKeys("vo:*:lock:*")) > 0 })
}

func TestPayer_SingleRequestDoesNotSpendAnotherClientsReserve(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Lending: `budget: {daily: "0.30", reserve: "0.30"}`}, 1, 1)
	orders := s.APIs[0]
	lending := orders.AsLending()
	requests := systemtest.NewRequests(0, 1)
	bulk := submitBatch(t, lending, requests)
	awaitLockHolder(t, s)

	orders.VerifyAll(requests...)
	lending.RequireVerdicts(requests, bulk)
	require.Len(t, s.Vendor.BilledCalls(), 1)
	require.Equal(t, "orders", s.ReadLedger()[0].Client)

	lending.VerifyAll(systemtest.NewRequest(1)) // The reserve is still there for its own single request.
	require.Len(t, s.Vendor.BilledCalls(), 2)
}

func TestUsage_SavedCountsOnlyRequestsThatWouldHavePaid(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		cancelsFirst  bool
		expectedSpent map[string]string
		expectedSaved map[string]string
	}{
		"both wait": {
			expectedSpent: map[string]string{"orders": "0.30", lendingName: "0.00"},
			expectedSaved: map[string]string{"orders": "0.00", lendingName: "0.30"},
		},
		"the first requester cancels": {
			cancelsFirst:  true,
			expectedSpent: map[string]string{"orders": "0.00", lendingName: "0.30"},
			expectedSaved: map[string]string{"orders": "0.00", lendingName: "0.00"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := systemtest.Start(t, systemtest.Setup{}, 1, 0)
			orders := s.APIs[0]
			lending := orders.AsLending()
			requests := systemtest.NewRequests(0, 1)
			opened := orders.SubmitAll(requests)
			joined := lending.SubmitAll(requests)
			if test.cancelsFirst {
				require.NoError(t, orders.Cancel(newTimeoutContext(t), opened))
			}
			s.StartWorker()

			lending.RequireVerdicts(requests, joined)
			require.Len(t, s.Vendor.BilledCalls(), 1)
			require.Equal(t, test.expectedSpent, getUsageColumn(t, s, "spent"))
			require.Equal(t, test.expectedSaved, getUsageColumn(t, s, "saved"))
		})
	}
}

func TestImport_CompletesOpenRequestsWithNoBill(t *testing.T) {
	t.Parallel()
	for name, workerCount := range map[string]int{"queued": 0, "waiting for a budget": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := systemtest.Start(t, systemtest.Setup{Orders: `budget: {daily: "0"}`}, 1, workerCount)
			api := s.APIs[0]
			requests := systemtest.NewRequests(0, 2)
			requests[1].MaxAge = 60 // The imported result is too old for this one.
			items := submitBatch(t, api, requests)
			if workerCount > 0 {
				awaitLockHolder(t, s)
			}

			rows := formatCallLogRow(requests[0], "一致", time.Hour) + formatCallLogRow(requests[1], "一致", time.Hour)
			output, log, _ := s.RunCLI("", "import", writeCallLog(t, rows), "--yes")
			require.Contains(t, output, "Stored 2 ", log)
			s.EditConfig(`daily: "0"`, `daily: "9"`)
			s.Reload()
			s.StartWorker()

			api.RequireVerdicts(requests, items)
			require.Equal(t, []string{"imported", "main"}, []string{items[0].Vendor, items[1].Vendor})
			require.Len(t, s.Vendor.Calls(), 1)
		})
	}
}

func TestPayer_RepeatAtAnIdempotentVendorIsChargedToTheFirst(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Vendor: systemtest.Unlimited + ", idempotent: true", Lending: `budget: {daily: "0"}`}, 1, 1)
	orders := s.APIs[0]
	lending := orders.AsLending()
	requests := systemtest.NewRequests(0, 1)
	s.Vendor.Set(simulator.Settings{Script: []simulator.Scenario{simulator.Disconnect}})
	release := s.Vendor.BlockResponses()
	opened := orders.SubmitAll(requests)
	s.Vendor.Await(1)
	joined := lending.SubmitAll(requests)
	require.NoError(t, orders.Cancel(newTimeoutContext(t), opened))
	release()

	lending.RequireVerdicts(requests, joined)
	require.Len(t, s.Vendor.Calls(), 2)
	require.Len(t, s.Vendor.BilledCalls(), 1)
	require.Equal(t, map[string]string{"orders": "0.30", lendingName: "0.00"}, getUsageColumn(t, s, "spent"))
}

func TestGuessLimit_IgnoresUnbilledFailures(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{ExtraConfig: "limits: {guesses: 2}"}, 1, 1)
	s.Vendor.Set(simulator.Settings{Script: slices.Repeat([]simulator.Scenario{simulator.Rejected}, 3)})
	requests := systemtest.NewRequests(0, 6)
	var results []string
	for _, request := range requests {
		request.Phone = requests[0].Phone
		verification := verifyConcurrently(t, s, request, 1)[0]
		if verification.Status == client.Failed {
			results = append(results, verification.Error.Code)
		} else {
			results = append(results, string(verification.Verdict))
		}
	}
	require.Equal(t, []string{"vendor_rejected", "vendor_rejected", "vendor_rejected", "match", "match", "too_many_attempts"}, results)
	require.Len(t, s.Vendor.BilledCalls(), 2)
}

func TestClients_JobsOfOneKnownOnlyToTheAPISurviveItsRestart(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	api := s.APIs[0]
	s.EditConfig("{name: orders,", "{name: payouts,")
	api.Reload()
	release := s.Vendor.BlockResponses()
	requests := systemtest.NewRequests(0, 600)
	items := submitBatch(t, api, requests)
	s.Vendor.Await(1)

	api.Kill()
	redistest.WaitUntil(t, "the API's heartbeat has expired", func() bool {
		processes, err := s.Service().Registry.List(t.Context())
		isRunningAPI := func(process registry.Process) bool { return process.Role == registry.API && process.IsRunning() }
		return err == nil && !slices.ContainsFunc(processes, isRunningAPI)
	})
	release()
	s.Vendor.Await(len(requests))
	api.Start()
	api.RequireVerdicts(requests, items)
	require.Len(t, s.Vendor.BilledCalls(), len(requests))
}

func TestReload_ReportsARenamedVendorAndARemovedCheck(t *testing.T) {
	t.Parallel()
	const extraCheck = `, checks: {id_name: {price: "0.20"}}`
	s := systemtest.Start(t, systemtest.Setup{Vendor: `rate: {limit: 1, window: 24h}, budget: {daily: "30.00"}` + extraCheck}, 1, 1)
	api := s.APIs[0]
	api.VerifyAll(systemtest.NewRequest(0))
	s.Workers[0].Kill()
	twoFields := systemtest.NewRequest(1)
	twoFields.Check = client.IDName
	twoFields.Phone = ""
	submitBatch(t, api, []client.Request{twoFields})

	s.EditConfig(extraCheck, "")
	s.EditConfig(`name: "main"`, `name: "renamed"`)
	require.Contains(t, api.Reload(), "was reloaded")
	doctorOutput := runDoctor(s)
	for _, output := range []string{api.Log(), doctorOutput} {
		require.Regexp(t, `vendor main:? has spent 0.30 since`, output)
		require.Regexp(t, `check id_name:? has 1 open verification`, output)
	}
}
