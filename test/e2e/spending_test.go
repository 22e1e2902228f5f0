package e2e

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/note"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestClientBudget_IsHardAndBlocksNoOtherClient(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Orders: `budget: {daily: "3.00"}`}, 2, 2)
	orders := s.APIs[0]
	lending := s.APIs[1].AsLending()
	identities := systemtest.NewRequests(0, 100)
	results, failed := verifyEach(t, s, identities)
	require.Len(t, s.Vendor.BilledCalls(), 10)
	require.Len(t, failed, 90)
	requireFailed(t, "budget_exhausted", failed...)
	require.Equal(t, 1.0, orders.ReadMetric(`verifyonce_client_budget_used_ratio{client="orders",period="daily"}`))

	paid := slices.IndexFunc(results, func(v client.Verification) bool { return v.Status == client.Completed })
	require.Equal(t, client.SourceStored, orders.VerifyAll(identities[paid])[0].Source)
	lending.VerifyAll(identities...)
	require.Len(t, s.Vendor.BilledCalls(), 100, "the failures were not shared")

	// The batch is larger than the workers' concurrency, so some jobs hold their locks and the others have not started.
	batch := systemtest.NewRequests(100, 400)
	waiting := submitBatch(t, orders, batch)
	redistest.WaitUntil(t, "over 100 jobs hold their locks", func() bool { return len(s.Redis.FindKeys("vo:*:lock:*")) > 100 })
	lending.VerifyAll(batch[0], batch[399])
	lending.RequireVerdicts(batch[:390], submitBatch(t, lending, batch[:390]))
	orders.RequireVerdicts(batch[:390], waiting[:390])
	require.Len(t, s.Vendor.BilledCalls(), 491)

	s.EditConfig(`"3.00"`, `"5.70"`)
	s.Reload()
	orders.RequireVerdicts(batch, waiting)
	out, _, _ := s.RunCLI("", "usage", "--by", "month,client", "--csv")
	month := s.Service().Config().Calendar.Today().Month()
	require.Regexp(t, "^month,client.*\r?\n"+month+",<b>lending</b>,.*,144.30,.*\r?\n"+month+",orders,.*,5.70,", out)
	_, failed = verifyEach(t, s, systemtest.NewRequests(500, 1))
	require.Len(t, failed, 1)
}

func TestClientBudget_NewOneCountsEarlierBillsButNotFreeCalls(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Orders: "previous_key: placeholder"}, 1, 1)
	s.APIs[0].VerifyAll(systemtest.NewRequests(0, 4)...)
	s.EditConfig("previous_key: placeholder", `budget: {monthly: "1.80"}`)
	s.Reload()
	for _, subject := range newRequestsWith(simulator.NoRecord, 0, 3) {
		result, err := s.APIs[0].Verify(newTimeoutContext(t), subject)
		require.NoError(t, err)
		require.Equal(t, client.NoRecord, result.Verdict)
		redistest.WaitUntil(t, "the reservation is refunded", func() bool {
			estimate, err := s.APIs[0].DryRun(t.Context(), systemtest.NewRequests(9, 1))
			return err == nil && estimate.BudgetLeft == "0.60"
		})
	}
	verifyEach(t, s, systemtest.NewRequests(4, 5))
	require.Len(t, s.Vendor.BilledCalls(), 6)
}

func TestBudget_BulkJobsStopExactlyAtTheReserve(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Vendor: systemtest.Unlimited + `, budget: {daily: "30.00", reserve: "6.00"}`}, 2, 2)
	for i, api := range []*systemtest.API{s.APIs[0], s.APIs[1].AsLending()} {
		submitBatch(t, api, systemtest.NewRequests(200*i, 200))
	}
	s.Vendor.Await(80)
	s.APIs[0].VerifyAll(systemtest.NewRequests(1000, 20)...)
	_, failed := verifyEach(t, s, systemtest.NewRequests(2000, 1))
	requireFailed(t, "budget_exhausted", failed[0])
	require.Len(t, s.Vendor.BilledCalls(), 100)
}

func TestGuessLimit_AppliesToEachNumberAndClient(t *testing.T) {
	t.Parallel()
	backup := systemtest.StartVendor(t)
	s := systemtest.Prepare(t, systemtest.Setup{})
	s.EditConfig("vendors:", "vendors:\n  - "+backup.FormatEntry("first", systemtest.Unlimited+`, budget: {daily: "1.20"}`))
	for range 2 {
		s.StartAPI()
		s.StartWorker()
	}
	countBills := func() int { return len(s.Vendor.BilledCalls()) + len(backup.BilledCalls()) }

	onePhone := systemtest.NewRequests(0, 100)
	oneID := systemtest.NewRequests(100, 100)
	for i := range 100 {
		onePhone[i].Phone = onePhone[0].Phone
		oneID[i].IDNumber = oneID[0].IDNumber
	}
	for round, guesses := range [][]client.Request{onePhone, oneID} {
		_, failed := verifyEach(t, s, guesses)
		require.Equal(t, 10*(round+1), countBills(), "over both vendors")
		require.Len(t, failed, 90)
		requireFailed(t, "too_many_attempts", failed...)
		require.Equal(t, s.Service().Config().Calendar.NextDay(failed[0].FinishedAt).UTC(), failed[0].Error.RetryAt)
	}
	require.Equal(t, 180.0, s.APIs[0].ReadMetric(`verifyonce_failed_today{cause="too_many_attempts",client="orders"}`))

	results, _ := verifyEach(t, s, onePhone)
	rejected := onePhone[slices.IndexFunc(results, func(v client.Verification) bool { return v.Status == client.Failed })]
	s.APIs[0].AsLending().VerifyAll(rejected)
	require.Equal(t, 21, countBills(), "each client has its own count")

	_, log, exitCode := s.RunCLI(rejected.Phone, "forget", "--by", "phone")
	require.Zero(t, exitCode, log)
	s.APIs[0].VerifyAll(rejected)
}

func TestCancel_BillsNothingAndKeepsOtherClientsRequests(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 2, 0)
	count := selectSize(300, 10_000)
	orders := s.APIs[0]
	lending := s.APIs[1].AsLending()
	identities := systemtest.NewRequests(0, count)
	items := submitBatch(t, orders, identities)
	asBulk := submitBatch(t, lending, identities[:20])
	asSingle := lending.SubmitAll(identities[20:40])

	require.NoError(t, s.APIs[1].Cancel(newTimeoutContext(t), items))
	requireFailed(t, "cancelled", items[20:]...)
	s.StartWorker()
	s.StartWorker()
	lending.RequireVerdicts(identities[:40], append(asBulk, asSingle...))
	redistest.WaitUntil(t, "every task is done", func() bool { return len(s.Redis.FindKeys("asynq:*:t:*")) == 0 })
	require.Len(t, s.Vendor.Calls(), 40)
	for _, call := range s.ReadLedger() {
		require.Equal(t, lendingName, call.Client)
	}
	require.Equal(t, client.SourceNew, orders.VerifyAll(identities[50])[0].Source, "a cancellation is not shared")
}

func TestCancel_DoesNotAbortACallInFlight(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Vendor: "rate: {limit: 1, window: 1h}"}, 1, 1)
	api := s.APIs[0]
	call := newContractCaller(t, s.APIs[0])
	release := s.Vendor.BlockResponses()
	sent := api.SubmitAll(systemtest.NewRequests(0, 1))
	s.Vendor.Await(1)
	waiting := api.SubmitAll(systemtest.NewRequests(1, 3))

	require.Equal(t, client.Running, decode[client.Verification](t, call(200, "DELETE", "/"+sent[0].ID, "")).Status)
	call(404, "DELETE", "/"+waiting[0].ID, "", "Authorization", "Bearer "+systemtest.LendingKey)
	requireFailed(t, "cancelled", decode[client.Verification](t, call(200, "DELETE", "/"+waiting[0].ID, "")))
	listed := decode[client.Batch](t, call(200, "POST", "/cancel", `{"ids": ["`+waiting[1].ID+`", "nonsense"]}`)).Items
	requireFailed(t, "cancelled", listed[0])
	require.Equal(t, "not_found", listed[1].Error.Code)

	out, log, _ := s.RunCLI("", "cancel", "--client", "orders")
	require.Contains(t, out, "Cancelled 1 ", log)
	_, log, exitCode := s.RunCLI("", "cancel", "--client", "ordres")
	require.NotZero(t, exitCode)
	require.Contains(t, log, "check its spelling")
	release()
	api.RequireVerdicts(systemtest.NewRequests(0, 1), sent)
	api.AwaitAll(waiting)
	requireFailed(t, "cancelled", waiting...)
	require.Contains(t, api.Log(), `"action":"cancel","who":"orders","verification":"`+waiting[0].ID)
}

func TestDeadline_NoCallStartsAfterIt(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Vendor: systemtest.Unlimited + `, budget: {daily: "0"}`}, 1, 1)
	api := s.APIs[0]
	identities := systemtest.NewRequests(0, 2)
	withDeadline := slices.Clone(identities)
	withDeadline[0].Deadline = 1
	withDeadline[1].Deadline = 1
	withoutDeadline := submitBatch(t, api.AsLending(), identities[1:])
	items := submitBatch(t, api, withDeadline)
	api.AwaitAll(items[:1])
	requireFailed(t, "deadline_exceeded", items[0])

	s.EditConfig(`daily: "0"`, `daily: "9"`)
	s.Reload()
	api.AsLending().RequireVerdicts(identities[1:], withoutDeadline)
	require.Len(t, s.Vendor.Calls(), 1)
	newContractCaller(t, api)(422, "POST", "", strings.Replace(toJSON(withDeadline[0]), `"deadline":1`, `"deadline":0`, 1))
}

func TestClients_JobsOfARemovedOneAreNotBilled(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(*systemtest.System){
		"by a reload": (*systemtest.System).Reload,
		"after a kill": func(s *systemtest.System) {
			s.APIs[0].Kill()
			s.APIs[0].Start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := systemtest.Start(t, systemtest.Setup{}, 1, 0)
			identities := systemtest.NewRequests(0, 200)
			submitBatch(t, s.APIs[0].AsLending(), identities)
			shared := submitBatch(t, s.APIs[0], identities[:1])
			s.EditConfig(`  - {name: "<b>lending</b>"`, "#")
			remove(s)
			s.StartWorker()

			s.APIs[0].RequireVerdicts(identities[:1], shared)
			awaitEmptyBacklog(t, s.APIs[0], "bulk")
			require.Len(t, s.Vendor.Calls(), 1)
			require.Equal(t, "orders", s.ReadLedger()[0].Client)
			require.Equal(t, http.StatusUnauthorized,
				s.APIs[0].Call("GET", submitPath+"/x", "", "Authorization", "Bearer "+systemtest.LendingKey).Status)
		})
	}
}

func TestClients_OneKnownOnlyToTheAPIIsServedWithinItsBudget(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	s.EditConfig("{name: orders,", `{name: payouts, budget: {daily: "0.60"},`)
	s.APIs[0].Reload()
	_, failed := verifyEach(t, s, systemtest.NewRequests(0, 5))
	requireFailed(t, "budget_exhausted", failed...)
	require.Len(t, s.Vendor.BilledCalls(), 2)
}

func TestFileCommand_CtrlCCancelsUnsentRequests(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Vendor: "rate: {limit: 5, window: 1s}"}, 1, 1)
	in := filepath.Join(t.TempDir(), "in.csv")
	systemtest.WriteCustomers(t, in, selectSize(400, 2500), selectSize(400, 2500))
	file := redistest.StartProcess(t, "Expected cost", s.Binary("verifyonce"), "file", in, "-o", in+".csv", "--yes",
		"--url", s.APIs[0].URL, "--key", systemtest.OrdersKey, "--purpose", "payout")
	s.Vendor.Await(1)
	file.Signal(syscall.SIGINT)
	require.NotZero(t, file.AwaitExit())
	require.Contains(t, file.Log(), "are cancelled")

	awaitEmptyBacklog(t, s.APIs[0], "bulk")
	require.Less(t, len(s.Vendor.Calls()), 100, file.Log())
	require.Equal(t, note.New("", "payout"), s.ReadLedger()[0].Note)
}
