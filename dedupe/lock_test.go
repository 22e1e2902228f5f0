package dedupe_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func newListeningFixture(t *testing.T) fixture {
	t.Helper()
	f := newFixture(t)
	go f.ListenForWakeups(t.Context())
	return f
}

func (f fixture) runWithLock(id state.ID, attempt func(held context.Context, lock *dedupe.Lock)) {
	f.t.Helper()
	acquired := false
	require.NoError(f.t, f.WithLock(f.t.Context(), id, func(held context.Context, lock *dedupe.Lock) error {
		acquired = true
		attempt(held, lock)
		return nil
	}))
	require.True(f.t, acquired)
}

func TestWithLock_OneTaskWaitsAndTakesOver(t *testing.T) {
	f := newListeningFixture(t)
	id := f.admit(defaultRequest).ID
	acquired := make(chan bool, 2)
	f.runWithLock(id, func(context.Context, *dedupe.Lock) {
		ttl := f.redis.Client.PTTL(t.Context(), f.listKeys("lock:*")[0]).Val()
		require.Positive(t, ttl)
		require.LessOrEqual(t, ttl, state.LockTTL)
		for range 2 {
			go func() {
				ran := false
				assert.NoError(t, f.WithLock(t.Context(), id, func(context.Context, *dedupe.Lock) error {
					ran = true
					return nil
				}))
				acquired <- ran
			}()
		}
		require.False(t, <-acquired, "the second waiter returns at once")
	})
	require.True(t, <-acquired)
	require.Empty(t, f.listKeys("lock:*"))
}

func TestWithLock_StaleHolderCannotUseOrReleaseLock(t *testing.T) {
	f := newListeningFixture(t)
	id := f.admit(defaultRequest).ID
	var successor *dedupe.Lock
	f.runWithLock(id, func(held context.Context, stale *dedupe.Lock) {
		f.Advance(state.LockTTL)
		successor = f.acquireLock(id)

		<-held.Done()
		_, decision := f.tryIntent(stale)
		require.Equal(t, state.LockLost, decision)
		f.commit(stale, state.Attempt{Result: state.Result{Failure: state.InDoubt}})
	})
	f.startCall(successor)(outcome.Match)
	require.Equal(t, outcome.Match, f.getVerification(id).Verdict)
}

func TestWithLock_PromotionEndsContextOfBulkAttempt(t *testing.T) {
	f := newListeningFixture(t)
	f.runWithLock(f.admit(bulkRequest).ID, func(held context.Context, lock *dedupe.Lock) {
		require.Nil(t, f.admit(bulkRequest).Task)
		promotion := f.admit(defaultRequest)
		expected := f.newTask(promotion.ID, state.Interactive, "orders")
		expected.First = true
		require.Equal(t, &expected, promotion.Task)
		require.Nil(t, f.admit(defaultRequest).Task)
		<-held.Done()
		require.Equal(t, state.Interactive, lock.Priority())
	})
}

func TestWithLock_ReleasesLockAfterError(t *testing.T) {
	f := newFixture(t)
	id := f.admit(defaultRequest).ID
	errAttempt := errors.New("attempt failed")
	ctx, cancel := context.WithCancel(t.Context())
	require.ErrorIs(t, f.WithLock(ctx, id, func(context.Context, *dedupe.Lock) error {
		cancel()
		return errAttempt
	}), errAttempt)
	require.Empty(t, f.listKeys("lock:*"))
	require.Len(t, f.sweep().Tasks, 1)
}

func TestWithLock_LeavesLongBackoffToSweeper(t *testing.T) {
	f := newFixture(t)
	id := f.admit(defaultRequest).ID
	f.commit(f.acquireLock(id), state.Attempt{Backoff: time.Minute})
	require.NoError(t, f.WithLock(t.Context(), id, func(context.Context, *dedupe.Lock) error {
		return errors.New("the attempt ran during the backoff")
	}))
	require.Empty(t, f.listKeys("lock:*"))

	f.Advance(time.Minute - time.Second)
	require.Empty(t, f.sweep().Tasks)
	f.Advance(time.Second)
	require.Len(t, f.sweep().Tasks, 1)
}

func TestRenew_ExtendsLockUntilItIsReleased(t *testing.T) {
	f := newFixture(t)
	lock := f.acquireLock(f.admit(defaultRequest).ID)
	for range 3 {
		f.Advance(state.LockTTL / 2)
		unchanged, err := lock.Renew(t.Context())
		require.NoError(t, err)
		require.True(t, unchanged)
	}
	f.commit(lock, state.Attempt{})
	unchanged, err := lock.Renew(t.Context())
	require.NoError(t, err)
	require.False(t, unchanged)
	require.Empty(t, f.listKeys("lock:*"))
}
