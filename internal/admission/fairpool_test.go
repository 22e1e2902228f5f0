package admission

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFairPool_PreemptsUntilSharesAreEqual(t *testing.T) {
	t.Parallel()
	pool := newFairPool[string](40)
	var (
		preempted []int
		releases  []func()
	)
	acquireAll := func(owner string, cost int) (count int) {
		for {
			index := len(releases)
			release, acquired := pool.tryAcquire(owner, cost, func() { preempted = append(preempted, index) })
			if !acquired {
				return count
			}
			releases = append(releases, release)
			count++
		}
	}
	require.Equal(t, 4, acquireAll("orders", 10))
	require.Empty(t, preempted)
	require.Equal(t, 4, acquireAll("lending", 5))
	require.Equal(t, []int{0, 1}, preempted)
	require.Zero(t, acquireAll("orders", 10))

	for _, release := range releases {
		release()
	}
	require.Equal(t, 40, acquireAll("orders", 1), "a preempted lease is released only once")
}

func TestLongPollLimiter_ListsDoNotStarveSingleRequests(t *testing.T) {
	t.Parallel()
	limiter := newLongPollLimiter(4)
	preemptedCount := 0
	tryAcquire := func(idCount int) bool {
		_, acquired := limiter.tryAcquire("orders", idCount, func() { preemptedCount++ })
		return acquired
	}
	for range 4 {
		require.True(t, tryAcquire(2))
	}
	require.False(t, tryAcquire(2))
	require.Equal(t, maxLongPollIDs-8, limiter.ids.free, "a rejected poll holds no ids")
	require.True(t, tryAcquire(1))
	require.Equal(t, 1, preemptedCount)
}
