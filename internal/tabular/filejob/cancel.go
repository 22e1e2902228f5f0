package filejob

import (
	"context"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/syncutil"
)

// CancelJournal cancels the pending requests of a job with identityCount identities, the latest batch first. It needs no table, and
// does not write to the journal. It reports whether some requests have no known id, which only Job.Cancel can find.
func CancelJournal(ctx context.Context, options Options, journal Journal, identityCount int) (hasUnconfirmed bool, _ error) {
	for offset := identityCount / client.MaxBatch * client.MaxBatch; offset >= 0; offset -= client.MaxBatch {
		b := &batch{Options: options, journal: journal, offset: offset}
		if err := b.load(ctx, client.MaxBatch); err != nil {
			return false, err
		}
		if err := b.cancel(ctx); err != nil {
			return false, err
		}
		hasUnconfirmed = hasUnconfirmed || b.hasUnconfirmed()
	}
	return hasUnconfirmed, nil
}

// Cancel cancels all pending requests of the job. It does not write to the journal, so it may run while another process verifies.
func (j *Job) Cancel(ctx context.Context, journal Journal) error {
	return j.forEachJournalBatch(ctx, journal, func(ctx context.Context, b *batch) error { return b.cancel(ctx) })
}

// Drain cancels all pending requests of the job, and waits for its calls in flight. The job's results are then final.
// It journals the requests without a result as withdrawn, so that a later Verify submits them again.
func (j *Job) Drain(ctx context.Context, journal Journal) error {
	return j.forEachJournalBatch(ctx, journal, func(ctx context.Context, b *batch) error {
		if err := b.cancel(ctx); err != nil {
			return err
		}
		b.markWithdrawn()
		for b.hasPending() {
			syncutil.Sleep(ctx, minPollInterval)
			if err := b.refresh(ctx, 0); err != nil {
				return err
			}
			b.markWithdrawn()
		}
		b.adoptResults()
		j.storeResults(b)
		return b.save(ctx)
	})
}

// cancel withdraws the group's requests for the items that are still pending, and updates them.
func (b *batch) cancel(ctx context.Context) error {
	if err := b.resolveUnconfirmed(ctx); err != nil {
		return err
	}
	// Refreshing first omits the finished items, because each id that is cancelled writes a line to the audit log.
	if err := b.refresh(ctx, 0); err != nil {
		return err
	}
	if !b.hasPending() {
		return nil
	}
	return b.Service.CancelGroup(ctx, b.Group, b.items)
}

// markWithdrawn marks the cancelled and the queued items as withdrawn, so that only those with a call in flight stay pending. An item
// that is still queued after the cancellation has other requesters.
func (b *batch) markWithdrawn() {
	for index, item := range b.items {
		if item.Status == client.Queued || hasFailure(item, state.Cancelled) {
			b.items[index] = client.Verification{ID: item.ID}
			b.states[index] = withdrawn
		}
	}
}
