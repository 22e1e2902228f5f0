package filejob

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/dedupe/state"
)

// requestState says what a job knows about its request for one identity.
type requestState int

const (
	unsent      requestState = iota // Its journal entry is empty.
	unconfirmed                     // It may have been admitted. Its entry is unconfirmedEntry.
	admitted                        // Its entry is its id.
	withdrawn                       // It must be submitted again unless it has a result. Its entry is withdrawnPrefix and its id.
)

const (
	unconfirmedEntry = "?"
	withdrawnPrefix  = "-"

	minRetryDelay = 100 * time.Millisecond
)

// batch is the state of up to client.MaxBatch consecutive identities of a job.
type batch struct {
	Options

	journal  Journal
	offset   int
	requests []client.Request // Nil if the job's table has not been read.
	items    []client.Verification
	states   []requestState
	retryAt  time.Time // When the rejected requests may be submitted again.
}

// load reads the journal. Each item that has an id is pending until it is refreshed.
func (b *batch) load(ctx context.Context, size int) error {
	entries, err := b.journal.Load(ctx, b.offset)
	b.items = make([]client.Verification, size)
	b.states = make([]requestState, size)
	for index, entry := range entries[:min(size, len(entries))] {
		id, isWithdrawn := strings.CutPrefix(entry, withdrawnPrefix)
		switch {
		case entry == unconfirmedEntry:
			b.states[index] = unconfirmed
		case isWithdrawn:
			b.setPending(index, id, withdrawn)
		case id != "":
			b.setPending(index, id, admitted)
		}
	}
	return err
}

func (b *batch) setPending(index int, id string, next requestState) {
	b.items[index] = client.Verification{ID: id, Status: client.Queued}
	b.states[index] = next
}

// save writes the batch to the journal. It completes even if ctx has ended, because cancelling needs the entries.
func (b *batch) save(ctx context.Context) error {
	entries := make([]string, len(b.items))
	for index, item := range b.items {
		switch b.states[index] {
		case unconfirmed:
			entries[index] = unconfirmedEntry
		case admitted:
			entries[index] = item.ID
		case withdrawn:
			entries[index] = withdrawnPrefix + item.ID
		case unsent:
		}
	}
	return b.journal.Save(context.WithoutCancel(ctx), b.offset, entries)
}

// selectRequests returns the requests that are in any of stages, with their indexes.
func (b *batch) selectRequests(states ...requestState) (requests []client.Request, indexes []int) {
	for index, request := range b.requests {
		if slices.Contains(states, b.states[index]) {
			requests = append(requests, request)
			indexes = append(indexes, index)
		}
	}
	return requests, indexes
}

// resolveUnconfirmed looks up the ids of the requests that a crash or a lost reply has left unconfirmed. Such a request may have no
// queued task, or may have been cancelled, so it is marked as withdrawn.
func (b *batch) resolveUnconfirmed(ctx context.Context) error {
	requests, indexes := b.selectRequests(unconfirmed)
	if requests == nil {
		return nil
	}
	ids, err := b.journal.FindAdmitted(ctx, requests)
	if err != nil {
		return err
	}
	for position, id := range ids {
		b.states[indexes[position]] = unsent
		if id != "" {
			b.setPending(indexes[position], id, withdrawn)
		}
	}
	return nil
}

// refresh updates the pending items, waiting up to wait for them to finish.
func (b *batch) refresh(ctx context.Context, wait time.Duration) error {
	if !b.hasPending() {
		return ctx.Err()
	}
	return b.Service.Refresh(ctx, b.items, wait)
}

func (b *batch) hasPending() bool { return slices.ContainsFunc(b.items, client.Verification.Pending) }

func (b *batch) hasUnconfirmed() bool { return slices.Contains(b.states, unconfirmed) }

func (b *batch) isFullyAdmitted() bool {
	return !slices.ContainsFunc(b.states, func(current requestState) bool { return current != admitted })
}

// adoptResults keeps the results that withdrawn requests have received, so that they are not paid for again.
func (b *batch) adoptResults() (isChanged bool) {
	for index, item := range b.items {
		isUnbilled := hasFailure(item, state.Cancelled, state.DeadlineExceeded, state.MaxCostExceeded)
		if b.states[index] == withdrawn && isFinished(item) && !isUnbilled {
			b.states[index] = admitted
			isChanged = true
		}
	}
	return isChanged
}

func isFinished(item client.Verification) bool {
	return item.Status == client.Completed || item.Error != nil
}

func hasFailure(item client.Verification, failures ...state.Failure) bool {
	return item.Error != nil && slices.Contains(failures, state.Failure(item.Error.Code))
}

// submit sends the requests that have not been admitted. It first journals them as unconfirmed, so that they can be found after a crash.
func (b *batch) submit(ctx context.Context) error {
	requests, indexes := b.selectRequests(unsent, unconfirmed, withdrawn)
	previousStates := slices.Clone(b.states)
	for _, index := range indexes {
		b.states[index] = unconfirmed
	}
	if err := cmp.Or(b.save(ctx), ctx.Err()); err != nil {
		b.states = previousStates
		return cmp.Or(b.save(ctx), err)
	}

	submitted, err := b.Service.TrySubmitBatch(ctx, requests)
	b.retryAt = time.Now().Add(minRetryDelay)
	for position, item := range submitted {
		index := indexes[position]
		isRejected := item.Status == "" && item.Error != nil && item.Error.Retryable
		if !isRejected {
			b.items[index] = item
			b.states[index] = admitted
			continue
		}
		if item.Error.Code == QuotaExceededCode { // After any other error, the request may have been admitted, so it stays unconfirmed.
			b.states[index] = previousStates[index]
		}
		if item.Error.RetryAt.After(b.retryAt) {
			b.retryAt = item.Error.RetryAt
		}
	}
	return cmp.Or(b.save(ctx), err)
}

// QuotaExceededCode is the error code of an item that the client's quota has rejected.
const QuotaExceededCode = "quota_exceeded"
