package reconcile

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// maxCorrectionsPerCommit bounds the time for which one commit blocks Redis.
const maxCorrectionsPerCommit = 100

var errOutdated = errors.New("a call has been corrected since the comparison")

// Apply appends the corrections of report, and returns their number. If another process has corrected a call meanwhile,
// it compares again. After an error, some corrections may have been appended, and the next Apply completes the work.
func (s *Service) Apply(ctx context.Context, caller audit.Caller, source string, report *Report) (appliedCount int, err error) {
	scope, summary := report.Scope, report.Summary()
	err = s.Audit.Write(caller, audit.Event{Action: "reconcile", Source: source},
		slog.String("vendor", scope.Vendor), slog.String("from", string(scope.From)), slog.String("to", string(scope.To)),
		slog.Int("corrections", summary.Corrections), slog.String("invoice_total", summary.InvoiceTotal.String()),
		slog.String("ledger_total", summary.LedgerTotal.String()), slog.String("corrected_total", summary.CorrectedTotal.String()))
	if err != nil {
		return 0, err
	}

	for err == nil {
		writer := correctionWriter{service: s, versions: report.versions}
		err = writer.writeAll(ctx, report)
		appliedCount += writer.committedCount
		if !errors.Is(err, errOutdated) {
			break
		}
		report, err = s.Compare(ctx, report.Invoice, scope.Vendor, scope.Period)
	}
	if budgetErr := s.AdjustBudgets(context.WithoutCancel(ctx)); err != nil || budgetErr != nil {
		return appliedCount, cmp.Or(err, budgetErr)
	}
	return appliedCount, s.Drain(ctx)
}

// correctionWriter commits corrections in batches, each on the shard of its calls.
type correctionWriter struct {
	service        *Service
	versions       [shard.Count]redisdb.Version
	batches        [shard.Count][]ledger.Correction
	committedCount int
}

// writeAll reads the calls again, because the report has only a part of each.
func (w *correctionWriter) writeAll(ctx context.Context, report *Report) error {
	if len(report.corrected) == 0 {
		return nil
	}
	planned := make(map[string]*call, len(report.corrected))
	first, last := report.corrected[0].day, report.corrected[0].day
	for _, current := range report.corrected {
		planned[current.id] = current
		first, last = min(first, current.day), max(last, current.day)
	}
	for before, err := range w.service.Calls(ctx, first, last) {
		if err != nil {
			return err
		}
		if current := planned[before.ID()]; current != nil {
			if err := w.add(ctx, before, current); err != nil {
				return err
			}
		}
	}
	for shardID := range shard.Shard(shard.Count) {
		if err := w.commit(ctx, shardID); err != nil {
			return err
		}
	}
	return nil
}

func (w *correctionWriter) add(ctx context.Context, before ledger.Call, planned *call) error {
	if planned.charge != (charge{before.Billing, before.Price}) {
		return errOutdated
	}
	after := before
	after.Billing, after.Price = planned.corrected.billing, planned.corrected.price
	after.RequestID = cmp.Or(before.RequestID, planned.requestID)

	shardID := state.ID(before.Verification).Shard()
	w.batches[shardID] = append(w.batches[shardID], ledger.NewCorrection(before, after))
	if len(w.batches[shardID]) < maxCorrectionsPerCommit {
		return nil
	}
	return w.commit(ctx, shardID)
}

func (w *correctionWriter) commit(ctx context.Context, shardID shard.Shard) error {
	batch, conn := w.batches[shardID], w.service.Conn
	if len(batch) == 0 {
		return nil
	}
	transaction := redisdb.NewTransaction()
	transaction.Expect(getVersionKey(shardID), w.versions[shardID])
	transaction.Put(getVersionKey(shardID), "", 0)
	for _, correction := range batch {
		ledger.AddCorrection(transaction, shardID, correction)
		ledger.AddAdjustment(transaction, shardID, correction)
		event.AddCorrection(transaction, shardID, correction, event.ByInvoice, conn.Now())
	}
	var committed bool
	err := redisdb.RetryBulkStep(ctx, func() (err error) { // Redis recognises a transaction that it has already committed.
		committed, err = conn.Keyspace(shardID.Prefix()).Commit(ctx, transaction, redisdb.Durable)
		return err
	})
	if err != nil {
		return err
	}
	if !committed {
		return errOutdated
	}
	w.versions[shardID], w.batches[shardID] = transaction.Version(), batch[:0]
	w.committedCount += len(batch)
	return nil
}

// AdjustBudgets brings this month's budgets up to date with all corrections, including those of an Apply that was interrupted.
func (s *Service) AdjustBudgets(ctx context.Context) error {
	today := s.Config().Calendar.DayOf(s.Conn.Now())
	accounts, err := s.Ledger.ReadAccounts(ctx, today.FirstOfMonth(), today)
	if err != nil {
		return err
	}
	for owner, days := range accounts {
		if !hasAdjustments(days) {
			continue
		}
		account := limiter.NewVendorAccount(s.Conn, owner.Vendor, owner.SimulatedFor)
		if owner.Vendor == "" {
			account = limiter.NewClientAccount(s.Conn, owner.Client, owner.SimulatedFor)
		}
		err := account.Adjust(ctx, today.Month(), owner.SimulatedFor != "", func() (map[string]budget.Adjustment, error) {
			current, err := s.Ledger.ReadAccounts(ctx, today.FirstOfMonth(), today)
			return sumAdjustments(current[owner]), err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func hasAdjustments(days map[calendar.Day]ledger.AccountDay) bool {
	for _, totals := range days {
		if totals.IsAdjusted {
			return true
		}
	}
	return false
}

// sumAdjustments returns the adjustment of each day, and of their month.
func sumAdjustments(days map[calendar.Day]ledger.AccountDay) map[string]budget.Adjustment {
	adjustments := map[string]budget.Adjustment{}
	for day, totals := range days {
		for _, period := range []string{string(day), day.Month()} {
			sum := adjustments[period]
			adjustments[period] = budget.Adjustment{Total: sum.Total + totals.Adjusted, MinSpent: sum.MinSpent + totals.MaxSpent}
		}
	}
	return adjustments
}
