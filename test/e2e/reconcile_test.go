package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/reconcile"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

type reconcileOutput struct {
	reconcile.Summary

	Applied int `json:"applied"`
}

func (o reconcileOutput) listCounts() []int {
	return []int{o.Matched, o.MissingFromInvoice, o.MissingFromLedger, o.Duplicated, o.PriceDiffers}
}

func runReconcile(t *testing.T, s *systemtest.System, path string, flags ...string) (output reconcileOutput) {
	t.Helper()
	stdout, stderr, exitCode := s.RunCLI("", append([]string{"reconcile", path, "--vendor", "main", "--json"}, flags...)...)
	require.Zero(t, exitCode, stderr)
	require.NoError(t, json.Unmarshal([]byte(stdout), &output))
	return output
}

// requireSpending checks today's total in the ledger, the scorecard and the vendor's budget, and the budget of "orders".
func requireSpending(t *testing.T, s *systemtest.System, expectedTotal, expectedOrdersTotal string) {
	t.Helper()
	service := s.Service()
	today := service.Config().Calendar.Today()
	vendorSet := service.Ledger.VendorSet()
	usage, err := service.Ledger.Usage(t.Context(), today, today)
	require.NoError(t, err)
	var vendorSpending, ordersSpending budget.Spending
	require.NoError(t, service.Conn.Query(t.Context(),
		limiter.NewVendorAccount(service.Conn, "main", vendorSet).ReadSpending(t.Context(), today, &vendorSpending),
		limiter.NewClientAccount(service.Conn, "orders", vendorSet).ReadSpending(t.Context(), today, &ordersSpending)))
	require.Zero(t, usage.Total().InDoubt)
	scorecard, err := service.Ledger.Scorecard(t.Context(), today, today)
	require.NoError(t, err)
	var score ledger.Score
	for _, part := range scorecard {
		score = score.Plus(part)
	}
	require.Equal(t, expectedTotal, score.Spent.String())
	require.Zero(t, score.InDoubt)
	require.Equal(t, fmt.Sprint(expectedTotal, " ", expectedTotal, " ", expectedTotal, " ", expectedOrdersTotal, " ", expectedOrdersTotal),
		fmt.Sprint(usage.Total().Spent, vendorSpending.SpentToday, vendorSpending.SpentThisMonth,
			ordersSpending.SpentToday, ordersSpending.SpentThisMonth))
}

func TestHistory_ReconcileFindsPlantedRowsAndAppliesThemOnce(t *testing.T) {
	t.Parallel()
	vendor := systemtest.StartRealVendor(t)
	s := systemtest.Start(t, systemtest.Setup{
		Database: systemtest.StartDatabase(t).URL,
		Vendors:  []string{vendor.FormatEntry("main", systemtest.Unlimited+`, budget: {daily: "12.60"}`)},
		Orders:   `budget: {monthly: "100"}`,
	}, 1, 1)
	api := s.APIs[0]
	api.VerifyAll(systemtest.NewRequests(0, 20)...)
	for index := range 2 { // Each is billed twice, and its first call is in doubt.
		vendor.Set(simulator.Settings{Script: []simulator.Scenario{simulator.Disconnect}})
		api.VerifyAll(systemtest.NewRequest(20 + index))
	}
	api.AsLending().VerifyAll(systemtest.NewRequests(30, 18)...)
	_, err := api.Verify(t.Context(), systemtest.NewRequest(99))
	require.ErrorContains(t, err, "budget_exhausted")

	rows := vendor.InvoiceRows("0.30")
	require.Len(t, rows, 42)
	partial := runReconcile(t, s, s.WriteInvoice(rows[:20]), "--apply")
	require.Equal(t, []int{0, 2}, []int{partial.Applied, partial.InDoubtUndecided})

	// One call in doubt and two billed ones are not charged, one is charged twice, two cost less, and one is not ours.
	rows[3] = strings.Replace(rows[3], ",0.30", ",¥0.25", 1)
	rows[35] = strings.Replace(rows[35], ",0.30", ",0.10", 1)
	rows = slices.Concat(rows[:5], rows[6:20], rows[21:30], rows[31:], []string{rows[8], "not-ours,0.45", "合计,12.20"})
	path := s.WriteInvoice(rows)
	differencesPath := filepath.Join(t.TempDir(), "differences.csv")
	found := runReconcile(t, s, path, "--out", differencesPath)
	require.Equal(t, []int{37, 2, 1, 1, 2}, found.listCounts())
	require.Equal(t, []int{1, 1, 0}, []int{found.InDoubtBilled, found.InDoubtFree, found.Applied})
	differences, err := os.ReadFile(differencesPath)
	require.NoError(t, err)
	require.Equal(t, 1+8, strings.Count(string(differences), "\n"))
	require.Contains(t, string(differences), vendor.BilledCalls()[5].RequestID)

	var group sync.WaitGroup
	outputs := make([]reconcileOutput, 3)
	for index := range outputs {
		group.Go(func() { outputs[index] = runReconcile(t, s, path, "--apply") })
	}
	group.Wait()
	require.Equal(t, 6, outputs[0].Applied+outputs[1].Applied+outputs[2].Applied)
	require.Equal(t, 6, s.CountRows("SELECT COUNT(*) FROM corrections WHERE cause = 'invoice'"))
	require.Equal(t, 4, s.CountRows("SELECT COUNT(*) FROM actions WHERE action = 'reconcile'"))
	requireSpending(t, s, "11.45", "6.55")

	lines, _, _ := s.RunCLI("", "ledger", "--format", "jsonl")
	require.Contains(t, lines, `"billing":"billed","price":"0.25","charged":"0.25","was_in_doubt":false`)
	require.Equal(t, 2, strings.Count(lines, `"was_in_doubt":true`))
	table, _, _ := s.RunCLI("", "ledger")
	require.NoError(t, os.WriteFile(path, []byte(table), 0o600))
	require.Equal(t, []int{39, 0, 0, 0, 0}, runReconcile(t, s, path).listCounts())

	api.VerifyAll(systemtest.NewRequest(98)) // The corrections have freed some of the budget.
	require.Len(t, vendor.BilledCalls(), 43)
}

func TestHistory_ReconcileLeavesAnOpenJobToItsWorker(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{
		Database: systemtest.StartDatabase(t).URL, Vendor: systemtest.Unlimited + ", idempotent: true", Orders: `budget: {daily: "100"}`,
	}, 1, 1)
	api := s.APIs[0]
	api.VerifyAll(systemtest.NewRequest(0))
	s.Vendor.Set(simulator.Settings{Script: []simulator.Scenario{simulator.Disconnect}, Fault: simulator.Throttled})
	requests := systemtest.NewRequests(1, 1)
	open := api.SubmitAll(requests)
	s.Vendor.Await(3)

	early := runReconcile(t, s, s.WriteInvoice(s.Vendor.InvoiceRows("0.30")), "--apply")
	require.Equal(t, []int{0, 1}, []int{early.Applied, early.InDoubtUndecided})
	s.Vendor.Set(simulator.Settings{})
	api.RequireVerdicts(requests, open)

	require.Equal(t, []int{0, 0, 0, 0, 2}, runReconcile(t, s, s.WriteInvoice(s.Vendor.InvoiceRows("0.40")), "--apply").listCounts())
	requireSpending(t, s, "0.80", "0.80")
}

func TestHistory_ReconcileCompletesAnInterruptedApply(t *testing.T) {
	t.Parallel()
	const callCount = 2000
	s := systemtest.Prepare(t, systemtest.Setup{Database: systemtest.StartDatabase(t).URL})
	s.RecordCalls(callCount)
	invoice := &reconcile.Invoice{}
	var rows []string
	for index := range callCount {
		invoice.Rows = append(invoice.Rows, reconcile.Row{RequestID: systemtest.RecordedRequestID(index), Amount: 200_000})
		rows = append(rows, systemtest.RecordedRequestID(index)+",0.20")
	}
	reconciler := s.Service().NewReconciler()
	today := s.Service().Config().Calendar.Today()
	report := redistest.RetryOnTimeout(t, func() (*reconcile.Report, error) {
		return reconciler.Compare(t.Context(), invoice, "main", ledger.Period{From: today, To: today})
	})

	reconciler.Calls = func(ctx context.Context, first, last calendar.Day) iter.Seq2[ledger.Call, error] {
		return func(yield func(ledger.Call, error) bool) {
			yieldedCount := 0
			for call, err := range s.Service().Calls(ctx, first, last) {
				yieldedCount++
				if yieldedCount > callCount*9/10 {
					err = io.ErrUnexpectedEOF
				}
				if !yield(call, err) {
					return
				}
			}
		}
	}
	appliedCount, err := reconciler.Apply(t.Context(), audit.Caller{User: "books"}, "test", report)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	require.Positive(t, appliedCount)

	require.Equal(t, callCount-appliedCount, runReconcile(t, s, s.WriteInvoice(rows), "--apply").Applied)
	repeatedCount, err := s.Service().NewReconciler().Apply(t.Context(), audit.Caller{User: "books"}, "test", report)
	require.NoError(t, err)
	require.Zero(t, repeatedCount, "an outdated report changes nothing")
	requireSpending(t, s, "400.00", "400.00")
}

func TestHistory_ReconcileCountsACorrectionOnceAfterARecovery(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Database: systemtest.StartDatabase(t).URL, Orders: `budget: {daily: "100"}`}, 1, 1)
	s.APIs[0].VerifyAll(systemtest.NewRequests(0, 2)...)
	require.Equal(t, 2, runReconcile(t, s, s.WriteInvoice(s.Vendor.InvoiceRows("0.40")), "--apply").Applied)

	s.Redis.Do("flushall")
	_, stderr, exitCode := s.RunCLI("", "recover", "--yes")
	require.Zero(t, exitCode, stderr)
	require.Equal(t, 2, runReconcile(t, s, s.WriteInvoice(s.Vendor.InvoiceRows("0.45")), "--apply").Applied)
	requireSpending(t, s, "0.90", "0.90")
}

func TestHistory_ReconcileErrorsNameTheirCause(t *testing.T) {
	t.Parallel()
	s := systemtest.Prepare(t, systemtest.Setup{})
	path := s.WriteInvoice([]string{"2.02701E+20,0.30"})
	requireError := func(expected string, flags ...string) {
		t.Helper()
		_, stderr, exitCode := s.RunCLI("", append([]string{"reconcile", path}, flags...)...)
		require.NotZero(t, exitCode)
		require.Contains(t, stderr, expected)
	}
	requireError("needs a history database", "--vendor", "main")
	s.EditConfig("\nsecret:", fmt.Sprintf("\ndatabase: {url: %q}\nsecret:", systemtest.StartDatabase(t).URL))
	requireError(`choose one of ["main"]`, "--vendor", "mian")
	requireError("in row 2, a spreadsheet has rounded the request id", "--vendor", "main")
	requireError("--amount-column", "--vendor", "main", "--amount-column", "price")
	requireError("--out must not be the invoice", "--vendor", "main", "--out", path)
}
