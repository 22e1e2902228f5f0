package admission

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
)

const testBacklogLimit = 1200

// openUntilRejected returns the number of jobs that client can open.
func openUntilRejected(b *backlog, client string, priority state.Priority) (openedCount int) {
	for ; ; openedCount++ {
		hasCapacity, release := b.reserve(state.Request{Client: client, Priority: priority}, testBacklogLimit)
		release(hasCapacity)
		if !hasCapacity {
			return openedCount
		}
	}
}

func TestBacklog_EachClientGetsAnEqualShareOfAFullBacklog(t *testing.T) {
	t.Parallel()
	b := newBacklog(func() float64 { return 1 })
	for index := range 1000 {
		require.Equal(t, testBacklogLimit/(index+1), openUntilRejected(b, strconv.Itoa(index), state.Bulk))
	}
	require.Less(t, b.overall.total, 8*testBacklogLimit)
	require.Zero(t, openUntilRejected(b, "0", state.Bulk))
	require.Equal(t, testBacklogLimit, openUntilRejected(b, "0", state.Interactive))
}

func TestBacklog_RequestThatOpensNoJobHoldsCapacityOnlyUntilItsRelease(t *testing.T) {
	t.Parallel()
	b := newBacklog(func() float64 { return 1 })
	_, release := b.reserve(state.Request{Client: "orders", Priority: state.Bulk}, testBacklogLimit)
	b.replaceCounts(map[dedupe.Owner]int{{Client: "orders", Priority: state.Bulk}: 200})
	require.Equal(t, testBacklogLimit-201, openUntilRejected(b, "orders", state.Bulk))
	release(false)
	require.Equal(t, 1, openUntilRejected(b, "orders", state.Bulk))
}

func TestBacklog_NearlyFullRedisAdmitsOnlySmallHolders(t *testing.T) {
	t.Parallel()
	for _, testCase := range []struct {
		headroom            float64
		heldCount, expected int
	}{{0.9, 1000, 818}, {0.5, 1000, 333}, {0, 1000, 0}, {0.9, 0, 0}} {
		b := newBacklog(func() float64 { return testCase.headroom })
		b.replaceCounts(map[dedupe.Owner]int{{Client: "orders", Priority: state.Bulk}: testCase.heldCount})
		require.Zero(t, openUntilRejected(b, "orders", state.Bulk), "%+v", testCase)
		require.Equal(t, testCase.expected, openUntilRejected(b, "lending", state.Interactive), "%+v", testCase)
	}
}
