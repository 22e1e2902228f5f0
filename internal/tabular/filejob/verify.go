package filejob

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/syncutil"
)

const (
	progressInterval = time.Second
	minPollInterval  = progressInterval / 2 // It applies if the server has no capacity for long polls.

	// CancelTimeout is how long an interrupted job keeps trying to cancel its requests.
	CancelTimeout = 30 * time.Second
)

var (
	// ErrNotCancelled means that an interrupted job has left requests that may still be billed.
	ErrNotCancelled = errors.New("the queued requests could not be cancelled")

	// ErrSuspended is a context's cancellation cause that leaves the requests queued, because another process will continue the job.
	ErrSuspended = errors.New("the job is suspended")
)

// ProgressFunc receives the number of identities that have finished since its last call, and how many of those were new.
// It is called from several goroutines.
type ProgressFunc func(doneCount, newCount int)

// Verify submits every identity that has no result, and waits for all results. If ctx ends, it cancels the pending requests.
func (j *Job) Verify(ctx context.Context, journal Journal, reportProgress ProgressFunc) error {
	var hasCancelFailed atomic.Bool
	err := j.forEachJournalBatch(ctx, journal, func(batchCtx context.Context, b *batch) error {
		err := j.verifyBatch(batchCtx, b, reportProgress)
		if err != nil && ctx.Err() != nil && !errors.Is(context.Cause(ctx), ErrSuspended) {
			cancelCtx, stop := syncutil.Linger(ctx, CancelTimeout)
			defer stop()
			if b.cancel(cancelCtx) != nil || b.hasUnconfirmed() { // NoJournal cannot find the ids of unconfirmed requests.
				hasCancelFailed.Store(true)
			}
		}
		return err
	})
	if hasCancelFailed.Load() {
		return ErrNotCancelled
	}
	return err
}

// verifyBatch alternates between submitting and polling, so that progress is reported while a quota rejects part of the batch.
func (j *Job) verifyBatch(ctx context.Context, b *batch, reportProgress ProgressFunc) error {
	if err := cmp.Or(b.resolveUnconfirmed(ctx), b.refresh(ctx, 0)); err != nil {
		return err
	}
	nextPollAt := time.Now()
	for {
		if b.adoptResults() {
			if err := b.save(ctx); err != nil {
				return err
			}
		}
		if !b.isFullyAdmitted() && !time.Now().Before(b.retryAt) {
			if err := b.submit(ctx); err != nil {
				return err
			}
		}
		reportProgress(j.storeResults(b))
		if b.isFullyAdmitted() && !b.hasPending() {
			return nil
		}

		syncutil.Sleep(ctx, time.Until(nextPollAt))
		nextPollAt = time.Now().Add(minPollInterval)
		if err := b.refresh(ctx, progressInterval); err != nil {
			return err
		}
	}
}

// Collect reads the current results of the requests in the journal, and submits nothing.
func (j *Job) Collect(ctx context.Context, journal Journal) error {
	return j.forEachJournalBatch(ctx, journal, func(ctx context.Context, b *batch) error {
		err := b.refresh(ctx, 0)
		for index, item := range b.items {
			if b.states[index] == withdrawn && hasFailure(item, state.Cancelled) { // The row then reports the cancellation as its error.
				b.states[index] = admitted
			}
		}
		j.storeResults(b)
		return err
	})
}

// forEachJournalBatch discards the job's results, loads each batch from journal and calls process with it concurrently.
func (j *Job) forEachJournalBatch(ctx context.Context, journal Journal, process func(context.Context, *batch) error) error {
	j.results = make([]storedResult, len(j.identities))
	return j.forEachBatch(ctx, func(ctx context.Context, offset int, requests []client.Request) error {
		b := &batch{Options: j.options, journal: journal, offset: offset, requests: requests}
		if err := b.load(ctx, len(requests)); err != nil {
			return err
		}
		return process(ctx, b)
	})
}
