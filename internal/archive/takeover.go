package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/internal/history"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// takeOver copies what Redis held before the database was attached: the ledger, the totals and the verifications.
// It does nothing once it has succeeded, and is safe to interrupt.
func (a *Archive) takeOver(ctx context.Context) error {
	progress, err := a.DB.ReadProgress(ctx)
	if err != nil || progress.HasTakenOver {
		return err
	}
	now := a.Conn.Now()
	first := a.Calendar.DayOf(now.Add(-a.Config().Retention))
	last := a.Calendar.DayOf(now).Add(1)
	for _, step := range []func(context.Context) error{
		a.checkAllWritersRecord,
		a.Drain, // Or an older event could overwrite what a process with no database has changed since.
		func(ctx context.Context) error { return a.copyLedger(ctx, first, last) },
		func(ctx context.Context) error { return a.copyPastTotals(ctx, first) },
		a.copyVerifications,
		a.copyRecoveryData,
	} {
		if err := step(ctx); err != nil {
			return fmt.Errorf("take over the ledger from Redis: %w", err)
		}
	}
	return a.update(ctx, func(tx *history.Tx) error {
		tx.Progress.HasTakenOver = tx.Progress.AttachmentID == progress.AttachmentID
		tx.Progress.FirstWholeDay = cmp.Or(tx.Progress.FirstWholeDay, a.Ledger.FirstWholeDay(ctx, a.LedgerRetention(), a.Calendar))
		return tx.Apply(ctx, []event.Event{a.newKeyLinkEvent()})
	})
}

// checkAllWritersRecord fails while Redis can still change with no event.
func (a *Archive) checkAllWritersRecord(ctx context.Context) error {
	format, err := a.Store.StoredFormat(ctx)
	if err != nil {
		return wrapRedisError(err)
	}
	if format != dedupe.CurrentFormat {
		return errors.New("the data in Redis has not been migrated: start an API or a worker first")
	}
	processes, err := a.Registry.List(ctx)
	for _, process := range processes {
		if _, hasDatabase := process.Sections["database"]; process.IsRunning() && !hasDatabase {
			return fmt.Errorf("the %s on %s (pid %d) runs with no database: restart it", process.Role, process.Host, process.PID)
		}
	}
	return wrapRedisError(err)
}

func (a *Archive) copyLedger(ctx context.Context, first, last calendar.Day) error {
	var events []event.Event
	flush := func() error {
		batch := events
		events = nil
		return a.update(ctx, func(tx *history.Tx) error { return tx.Apply(ctx, batch) })
	}
	for call, err := range a.Ledger.Calls(ctx, first, last) {
		if err != nil {
			return wrapRedisError(err)
		}
		if len(events) >= maxEventsPerBatch {
			if err := flush(); err != nil {
				return err
			}
		}
		events = append(events, event.Event{Call: &call})
		for _, verification := range call.OtherVerifications {
			events = append(events, event.Event{Link: new(call.LinkTo(verification))})
		}
	}
	return flush()
}

func (a *Archive) copyPastTotals(ctx context.Context, first calendar.Day) error {
	const daysPerTransaction = 10
	days, err := a.Ledger.ListDays(ctx)
	if err != nil {
		return wrapRedisError(err)
	}
	days = slices.DeleteFunc(days, func(day calendar.Day) bool { return day < first })
	for chunk := range slices.Chunk(days, daysPerTransaction) {
		if err := a.update(ctx, func(tx *history.Tx) error { return a.copyTotals(ctx, tx, listShardDays(chunk...)) }); err != nil {
			return err
		}
	}
	return nil
}

func listShardDays(days ...calendar.Day) (shardDays []ledger.ShardDay) {
	for _, day := range days {
		for shardID := range shard.Shard(shard.Count) {
			shardDays = append(shardDays, ledger.ShardDay{Shard: shardID, Day: day})
		}
	}
	return shardDays
}

// copyVerifications reads each page under the write lock, so that it cannot undo a change that is archived meanwhile.
func (a *Archive) copyVerifications(ctx context.Context) error {
	return a.Store.Export(ctx, func(read dedupe.ExportPage) error {
		return a.update(ctx, func(tx *history.Tx) error {
			events, err := read(ctx)
			if err != nil {
				return wrapRedisError(err)
			}
			return tx.Apply(ctx, events)
		})
	})
}
