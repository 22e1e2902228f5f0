package limiter_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/limiter/rate"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func TestReport_OpenBreakerAllowsOneProbeAcrossWorkers(t *testing.T) {
	f := newFixture(t)
	worker := f.newVendor(limiter.VendorLimits{})
	otherWorker := f.newProcess(f.redis.Address).newVendor(limiter.VendorLimits{})
	for range 5 {
		worker.finishCall(worker.requirePermit(limiter.Request{}), outcome.Response{Kind: outcome.Unavailable, Billing: outcome.Free})
	}
	require.Equal(t, limiter.Down, otherWorker.readStatus().Denied)
	f.Advance(otherWorker.requireDenial(limiter.Request{}, limiter.Down))

	for range 3 {
		require.True(t, otherWorker.readStatus().BreakerOpen)
		probe := worker.requirePermit(limiter.Request{})
		otherWorker.requireDenial(limiter.Request{}, limiter.Down)
		worker.finishCall(probe, matched)
	}
	require.False(t, otherWorker.readStatus().BreakerOpen)
}

func TestReport_ConcurrentRequestsGetOneProbe(t *testing.T) {
	f := newFixture(t)
	vendor := f.newVendor(limiter.VendorLimits{})
	vendor.finishCall(vendor.requirePermit(limiter.Request{}), lockedOut)
	f.Advance(time.Second)
	require.Equal(t, 1, vendor.countConcurrentPermits(limiter.Request{}))
}

func TestReport_CountsPermitsInFlightButNoRetries(t *testing.T) {
	t.Parallel()
	for name, retry := range map[string]bool{"first attempts": false, "retries": true} {
		t.Run(name, func(t *testing.T) {
			vendor := newFixture(t).newVendor(limiter.VendorLimits{})
			var failing []*limiter.Permit
			for range 5 {
				failing = append(failing, vendor.requirePermit(limiter.Request{}))
			}
			require.Equal(t, 60, vendor.countConcurrentPermits(limiter.Request{Retry: retry}))
			for _, permit := range failing {
				vendor.finishCall(permit, outcome.Response{Kind: outcome.Unavailable, Billing: outcome.Free})
			}
			require.Equal(t, retry, vendor.readStatus().BreakerOpen)
		})
	}
}

func TestReport_LastResortSuccessEndsALockOut(t *testing.T) {
	vendor := newFixture(t).newVendor(limiter.VendorLimits{})
	vendor.finishCall(vendor.requirePermit(limiter.Request{}), lockedOut)
	vendor.requireDenial(limiter.Request{}, limiter.LockedOut)
	vendor.finishCall(vendor.requirePermit(limiter.Request{LastResort: true}), matched)
	require.False(t, vendor.readStatus().BreakerOpen)
}

func TestReport_ThrottledIdentitiesPauseEveryWorker(t *testing.T) {
	f := newFixture(t)
	worker := f.newVendor(limiter.VendorLimits{})
	otherWorker := f.newProcess(f.redis.Address).newVendor(limiter.VendorLimits{})
	response := throttled
	response.RetryAfter = 10 * time.Minute
	for _, expected := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
		for range 6 {
			worker.finishCall(worker.requirePermit(limiter.Request{}), response)
		}
		require.Equal(t, expected, otherWorker.requireDenial(limiter.Request{}, limiter.Throttled))
		f.Advance(expected + 20*time.Millisecond)
	}
	otherWorker.requirePermit(limiter.Request{})
}

func TestReport_RetriesAndRepeatedIdentitiesPauseNoOtherRequest(t *testing.T) {
	vendor := newFixture(t).newVendor(limiter.VendorLimits{})
	for _, kind := range []outcome.Kind{outcome.Unavailable, outcome.Throttled} {
		response := outcome.Response{Kind: kind, Billing: outcome.Free, RetryAfter: time.Hour}
		for index := range 20 {
			vendor.finishCall(vendor.requirePermit(limiter.Request{Retry: true}), response)
			vendor.finishCall(vendor.requirePermit(limiter.Request{Identity: rate.IdentityTag(1 + index%4)}), response)
		}
	}
	require.Empty(t, vendor.readStatus().Denied)
	require.Equal(t, highRate.Limit, vendor.readStatus().RateAllowed)
}

func TestReport_RateFallsToWhatTheVendorAcceptsAndRecovers(t *testing.T) {
	f := newFixture(t)
	vendor := f.newVendor(limiter.VendorLimits{Rate: rate.Rate{Limit: 20, Window: time.Second}})
	runOneSecond := func(acceptedCount int) (sentCount int) {
		f.Advance(1020 * time.Millisecond)
		var permits []*limiter.Permit
		for permit := vendor.tryAcquire(limiter.Request{}).Permit; permit != nil; permit = vendor.tryAcquire(limiter.Request{}).Permit {
			permits = append(permits, permit)
		}
		for index, permit := range permits {
			if index < acceptedCount {
				vendor.finishCall(permit, matched)
			} else {
				vendor.finishCall(permit, throttled)
			}
		}
		return len(permits)
	}

	var sentCounts []int
	for range 10 {
		sentCounts = append(sentCounts, runOneSecond(10))
	}
	require.Equal(t, []int{20, 20, 10, 10, 10, 11, 12, 13, 15, 10}, sentCounts)
	for range 9 {
		runOneSecond(20)
	}
	require.Equal(t, 20, runOneSecond(20))
}

func TestReport_ThrottledRetriesDoNotLowerTheRate(t *testing.T) {
	vendor := newFixture(t).newVendor(limiter.VendorLimits{})
	for range 20 {
		vendor.finishCall(vendor.requirePermit(limiter.Request{Retry: true}), throttled)
	}
	require.Equal(t, highRate.Limit, vendor.readStatus().RateAllowed)
}
