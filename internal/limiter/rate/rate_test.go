package rate_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/limiter/rate"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/test/redistest"
)

// fixture has a clock that starts at the beginning of a one-second window.
type fixture struct {
	*redistest.Clock

	t        *testing.T
	conn     *redisdb.Conn
	keyspace *redisdb.Keyspace
	rate     rate.Rate
}

func newFixture(t *testing.T, limitPerSecond int) fixture {
	t.Helper()
	t.Parallel()
	redis := redistest.StartRedis(t)
	conn := redis.Dial()
	clock := redis.SetClock(conn)
	clock.Advance(time.Second - time.Duration(clock.Now().Nanosecond()))
	limit := rate.Rate{Limit: limitPerSecond, Window: time.Second}
	return fixture{Clock: clock, t: t, conn: conn, keyspace: conn.Keyspace("{test}:"), rate: limit}
}

func (f fixture) takeTokens(requester rate.Requester, count int) rate.Grant {
	f.t.Helper()
	grant, err := rate.Window{Conn: f.conn, Keyspace: f.keyspace, Rate: f.rate}.Take(f.t.Context(), requester, count, f.rate.Limit)
	require.NoError(f.t, err)
	return grant
}

func TestWindow_LimitHoldsAcrossTheWindowEdge(t *testing.T) {
	f := newFixture(t, 5)
	f.Advance(900 * time.Millisecond)
	require.Equal(t, 5, f.takeTokens(rate.Requester{}, 9).Count)

	f.Advance(200 * time.Millisecond)
	denied := f.takeTokens(rate.Requester{}, 9)
	require.Zero(t, denied.Count)
	require.InDelta(t, 810, denied.Delay.Milliseconds(), 1, "one window length after the end of the slice")
	f.Advance(denied.Delay)
	require.Equal(t, 5, f.takeTokens(rate.Requester{}, 9).Count)
}

func TestWindow_WaitingClientKeepsItsPositionUntilItExpires(t *testing.T) {
	f := newFixture(t, 5)
	busy := rate.Requester{Client: "busy"}
	require.Equal(t, 5, f.takeTokens(busy, 9).Count)
	f.Advance(100 * time.Millisecond)
	require.Zero(t, f.takeTokens(rate.Requester{Client: "waiting", WillWait: true}, 1).Count)

	f.Advance(920 * time.Millisecond)
	require.Zero(t, f.takeTokens(busy, 9).Count)
	f.Advance(200 * time.Millisecond)
	require.Equal(t, 5, f.takeTokens(busy, 9).Count)
}

func TestWindow_WaitingClientsAreServedRoundRobin(t *testing.T) {
	f := newFixture(t, 1)
	order := ""
	for range 90 {
		for _, client := range []string{"a", "a", "b"} {
			if f.takeTokens(rate.Requester{Client: client, WillWait: true, HasMore: true}, 1).Count > 0 {
				order += client
			}
		}
		f.Advance(60 * time.Millisecond) // Within the leeway, so that neither loses its position.
	}
	require.Equal(t, "aababa", order, "a starts waiting before b does")
}

func TestWindow_BulkIsPacedAndLeavesCapacityForInteractive(t *testing.T) {
	f := newFixture(t, 100)
	bulk := rate.Requester{Bulk: true}
	require.Equal(t, 10, f.takeTokens(bulk, 100).Count)
	require.Zero(t, f.takeTokens(bulk, 100).Count)
	require.Equal(t, 90, f.takeTokens(rate.Requester{}, 100).Count)
}

func TestQuota_GrantsPartOfABatchAndRenews(t *testing.T) {
	f := newFixture(t, 4)
	quota := rate.Quota{Keyspace: f.keyspace, Rate: f.rate}
	f.Advance(300 * time.Millisecond)
	for range 2 {
		for _, expected := range []int{3, 1, 0} {
			granted, renewsIn, err := quota.Take(t.Context(), 3)
			require.NoError(t, err)
			require.Equal(t, expected, granted)
			require.Equal(t, 700*time.Millisecond, renewsIn)
		}
		f.Advance(time.Second)
	}
}
