package dedupe_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/test/redistest"
)

func TestAwait_DoesNotReadEveryIDAgainWhenOneFinishes(t *testing.T) {
	f := newFixture(t)
	go f.ListenForResults(t.Context())
	lastID := f.admit(defaultRequest).ID
	ids := append(slices.Repeat([]state.ID{f.admit(newRequest(1)).ID}, 999), lastID)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var (
		hitsBefore atomic.Int64
		awaiting   errgroup.Group
	)
	countHits := func() int64 { return int64(f.redis.InfoInt("keyspace_hits")) - hitsBefore.Load() }
	waiting := make(chan struct{})
	awaiting.Go(func() error {
		_, err := f.Await(ctx, "orders", ids, func() context.Context {
			f.completeJob(lastID, outcome.Match)
			hitsBefore.Store(countHits())
			close(waiting)
			return ctx
		})
		return err
	})
	<-waiting
	const hitsPerID = 3
	redistest.WaitUntil(t, "the end of the list is read again", func() bool { return countHits() >= 9*hitsPerID })
	cancel()
	require.NoError(t, awaiting.Wait())
	require.Less(t, countHits(), int64(100*hitsPerID))
}
