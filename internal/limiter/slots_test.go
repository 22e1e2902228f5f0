package limiter

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// startWaiters makes count requests wait for a slot, and sends each that gets one on holders.
func startWaiters(ctx context.Context, s *slots, request Request, count int, holders chan<- *Request) {
	for range count {
		go func() {
			if acquired, _ := s.acquire(ctx, &request, time.Time{}); acquired {
				holders <- &request
			}
		}()
	}
	synctest.Wait()
}

func TestSlots_InteractiveGoesFirstAndBulkIsNotStarved(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newSlots(4)
		holders := make(chan *Request, 100)
		ctx, cancel := context.WithCancel(t.Context())
		startWaiters(ctx, s, Request{Bulk: true}, 40, holders)
		require.Len(t, holders, 3, "bulk leaves a slot free")
		startWaiters(ctx, s, Request{}, 40, holders)
		require.Len(t, holders, 4)

		grantCountsByBulk := map[bool]int{}
		for range 24 {
			holder := <-holders
			grantCountsByBulk[holder.Bulk]++
			s.release(holder)
			synctest.Wait()
		}
		require.Equal(t, map[bool]int{true: 3 + 2, false: 1 + 18}, grantCountsByBulk)

		cancel()
		synctest.Wait()
		for len(holders) > 0 {
			s.release(<-holders)
		}
		require.Equal(t, 4, s.free, "a cancelled waiter takes no slot")
	})
}

func TestSlots_ClientsAreServedRoundRobin(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newSlots(1)
		holders := make(chan *Request, 100)
		startWaiters(t.Context(), s, Request{Client: "a"}, 6, holders)
		startWaiters(t.Context(), s, Request{Client: "b"}, 3, holders)
		startWaiters(t.Context(), s, Request{Client: "c"}, 1, holders)
		var order strings.Builder
		for range 10 {
			holder := <-holders
			order.WriteString(holder.Client)
			s.release(holder)
		}
		require.Equal(t, "abcababaaa", order.String())
	})
}

func TestSlots_RequestKeepsItsPositionAfterATimeout(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newSlots(1)
		holders := make(chan *Request, 100)
		oldest := Request{WaitingSince: time.Now()}
		startWaiters(t.Context(), s, oldest, 1, holders)
		acquired, err := s.acquire(t.Context(), &oldest, time.Now().Add(time.Second))
		require.NoError(t, err)
		require.False(t, acquired)

		startWaiters(t.Context(), s, Request{WaitingSince: time.Now()}, 3, holders)
		startWaiters(t.Context(), s, oldest, 1, holders)
		s.release(<-holders)
		require.Equal(t, oldest, *<-holders)
	})
}
