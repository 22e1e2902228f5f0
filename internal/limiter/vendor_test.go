package limiter_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/limiter/rate"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/test/redistest"
)

var dailyRate = rate.Rate{Limit: 25, Window: 24 * time.Hour}

// countConcurrentPermits returns how many of 60 concurrent requests get a permit with no wait.
func (v testVendor) countConcurrentPermits(request limiter.Request) int {
	v.t.Helper()
	request.Price = price
	request.TokenDeadline = time.Now()
	var permitCount atomic.Int32
	require.NoError(v.t, syncutil.InParallel(v.t.Context(), 60, 60, func(ctx context.Context, _ int) error {
		decision, err := v.Acquire(ctx, request)
		if decision.Permit != nil {
			permitCount.Add(1)
		}
		return err
	}))
	return int(permitCount.Load())
}

func (f *fixture) isWaitingForToken(client string) bool {
	return f.redis.Client.HExists(f.t.Context(), "vo:{vendor:v}:fairness:", "i:"+client).Val()
}

func TestAcquire_ConcurrentWorkersGetExactlyTheLimit(t *testing.T) {
	f := newFixture(t)
	limits := limiter.VendorLimits{Rate: dailyRate}
	workers := []testVendor{f.newVendor(limits), f.newProcess(f.redis.Address).newVendor(limits)}
	f.redis.Do("set", "vo:{vendor:v}:count:86400000:1", 1000) // A full counter of a past window, with no TTL.

	var permitCount atomic.Int32
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		done <- syncutil.InParallel(ctx, 60, 60, func(ctx context.Context, index int) error {
			decision, err := workers[index%2].Acquire(ctx, limiter.Request{})
			if decision.Permit != nil {
				permitCount.Add(1)
			}
			return err
		})
	}()
	redistest.WaitUntil(t, "a request waits for a token", func() bool { return f.isWaitingForToken("") && permitCount.Load() >= 25 })
	cancel()
	require.ErrorIs(t, <-done, context.Canceled)
	require.EqualValues(t, 25, permitCount.Load())

	keys := f.redis.Client.Keys(t.Context(), "*:86400000:2*").Val()
	require.Len(t, keys, 2)
	for _, key := range keys {
		require.Positive(t, f.redis.Client.TTL(t.Context(), key).Val(), key)
	}
}

func TestAcquire_WaitingRequestHoldsNoSlotAndGetsTheNextToken(t *testing.T) {
	f := newFixture(t)
	vendor := f.newVendor(limiter.VendorLimits{Rate: rate.Rate{Limit: 1, Window: time.Second}, Slots: 1})
	vendor.requirePermit(limiter.Request{}).ReleaseSlot()
	decisions := make(chan limiter.Decision)
	go func() {
		decision, _ := vendor.Acquire(t.Context(), limiter.Request{Client: "orders"})
		decisions <- decision
	}()
	redistest.WaitUntil(t, "the request waits for a token", func() bool { return f.isWaitingForToken("orders") })
	vendor.requireDenial(limiter.Request{Client: "lending"}, limiter.Busy) // It would block if the only slot were taken.

	f.Advance(1020 * time.Millisecond)
	require.NotNil(t, (<-decisions).Permit)
}

func TestAcquire_ChecksShareABudgetWhoseReserveExcludesBulk(t *testing.T) {
	f := newFixture(t)
	shared := budget.Budget{Daily: new(money.Amount(100)), Reserve: 30}
	defaultCheck := f.newVendor(limiter.VendorLimits{Budget: shared})
	otherCheck := f.newVendor(limiter.VendorLimits{Check: identity.IDName, Budget: shared})
	require.Equal(t, 23, defaultCheck.countConcurrentPermits(limiter.Request{Bulk: true}))
	require.Equal(t, 10, otherCheck.countConcurrentPermits(limiter.Request{}))
	require.Equal(t, limiter.BudgetSpent, defaultCheck.readStatus().Denied)
}

func TestAcquire_EachCheckHasItsOwnBreakerAndMayShareTheRate(t *testing.T) {
	f := newFixture(t)
	defaultCheck := f.newVendor(limiter.VendorLimits{Rate: dailyRate})
	ownRate := f.newVendor(limiter.VendorLimits{Check: identity.IDName, Rate: dailyRate})
	sharedRate := f.newVendor(limiter.VendorLimits{Check: identity.PhoneName, Rate: dailyRate, SharesRate: true})

	sharedRate.finishCall(sharedRate.requirePermit(limiter.Request{}), lockedOut)
	sharedRate.requireDenial(limiter.Request{}, limiter.LockedOut)
	require.Equal(t, 24, defaultCheck.countConcurrentPermits(limiter.Request{}))
	require.Equal(t, 25, ownRate.countConcurrentPermits(limiter.Request{}))
}

func TestWithLimits_SharesTheSlots(t *testing.T) {
	vendor := newFixture(t).newVendor(limiter.VendorLimits{Slots: 1})
	permit := vendor.requirePermit(limiter.Request{})
	reloaded := testVendor{Vendor: vendor.WithLimits(vendor.Limits), t: t}
	request := limiter.Request{SlotDeadline: time.Now()}
	reloaded.requireDenial(request, limiter.Busy)

	permit.ReleaseSlot()
	permit.ReleaseSlot()
	reloaded.requirePermit(request)
	reloaded.requireDenial(request, limiter.Busy)
}
