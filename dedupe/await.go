package dedupe

import (
	"context"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/syncutil"
)

const (
	// awaitPollInterval bounds the delay that a lost notification causes.
	awaitPollInterval = 5 * time.Second

	// Reads of more than maxSmallRead ids wait for each other, so that Redis stays responsive to other requests.
	maxSmallRead            = 64
	maxConcurrentLargeReads = 4

	tailGrowthFactor = 8
)

// Await is Get, but if any verification is open it calls startWaiting, and then waits until none is open or the context that
// startWaiting has returned ends. While it waits, a verification keeps its last known status if Redis is unavailable.
func (s *Store) Await(
	ctx context.Context, client string, ids []state.ID, startWaiting func() context.Context,
) ([]state.Verification, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	// All must finish, and queues keep their order, so it is enough to watch the last one that is open.
	watched := ids[len(ids)-1]
	finished, stopWatching := s.finished.Watch(string(watched))
	defer func() { stopWatching() }()

	verifications, err := s.getWithinLimit(ctx, client, ids)
	var open []*state.Verification
	for index := range verifications {
		if verifications[index].IsOpen() {
			open = append(open, &verifications[index])
		}
	}
	if len(open) == 0 {
		return verifications, err
	}
	waiting := startWaiting()
	if waiting.Err() != nil {
		return verifications, nil
	}

	for len(open) > 0 {
		last := open[len(open)-1].ID
		if last != watched {
			stopWatching()
			watched = last
			finished, stopWatching = s.finished.Watch(string(watched))
		} else if !syncutil.Await(waiting, finished, awaitPollInterval) {
			s.refresh(ctx, client, open)
			break
		}
		open = s.refreshTail(ctx, client, open)
	}
	return verifications, nil
}

func (s *Store) getWithinLimit(ctx context.Context, client string, ids []state.ID) ([]state.Verification, error) {
	if len(ids) > maxSmallRead {
		err := s.largeReads.Acquire(ctx, 1)
		if err != nil {
			return nil, err
		}
		defer s.largeReads.Release(1)
	}
	return s.Get(ctx, client, ids...)
}

// refreshTail refreshes growing chunks from the end of open, until one has a verification that is still open. It returns those that
// may still change. So the number of reads follows the number of verifications that finish, not the number that are awaited.
func (s *Store) refreshTail(ctx context.Context, client string, open []*state.Verification) []*state.Verification {
	for chunkSize := 1; len(open) > 0; chunkSize *= tailGrowthFactor {
		start := max(0, len(open)-chunkSize)
		open = append(open[:start], s.refresh(ctx, client, open[start:])...)
		if len(open) > start {
			break
		}
	}
	return open
}

// refresh updates verifications in place, and returns those that may still change.
func (s *Store) refresh(ctx context.Context, client string, verifications []*state.Verification) (open []*state.Verification) {
	ids := make([]state.ID, len(verifications))
	for index, verification := range verifications {
		ids[index] = verification.ID
	}
	current, err := s.getWithinLimit(ctx, client, ids)
	if err != nil {
		return verifications
	}
	for index, verification := range verifications {
		if current[index].Status != "" { // Otherwise it has been erased.
			*verification = current[index]
		}
		if current[index].IsOpen() {
			open = append(open, verification)
		}
	}
	return open
}
