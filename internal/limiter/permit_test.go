package limiter_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/limiter/rate"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/test/redistest"
)

var onePerMinute = rate.Rate{Limit: 1, Window: time.Minute}

func refreshPermit(t *testing.T, permit *limiter.Permit) (valid bool) {
	t.Helper()
	valid, err := permit.Refresh(t.Context())
	require.NoError(t, err)
	return valid
}

func TestRefresh_MovesTheTokenOfADelayedPermit(t *testing.T) {
	f := newFixture(t)
	vendor := f.newVendor(limiter.VendorLimits{Rate: onePerMinute})
	permit := vendor.requirePermit(limiter.Request{})
	f.Advance(40 * time.Second)
	require.True(t, refreshPermit(t, permit))
	require.Equal(t, 1, vendor.readStatus().RateUsed)
	f.Advance(40 * time.Second)
	require.Equal(t, 1, vendor.readStatus().RateUsed, "the token counts from the refresh")
}

func TestRefresh_NeverWaitsForAnotherToken(t *testing.T) {
	f := newFixture(t)
	vendor := f.newVendor(limiter.VendorLimits{Rate: onePerMinute})
	permit := vendor.requirePermit(limiter.Request{})
	f.Advance(62 * time.Second)
	vendor.requirePermit(limiter.Request{})
	require.False(t, refreshPermit(t, permit))
	require.Equal(t, 1, vendor.readStatus().RateUsed)
}

func TestRefresh_FailsIfTheVendorHasBecomeUnavailable(t *testing.T) {
	t.Parallel()
	for name, response := range map[string]outcome.Response{"open breaker": lockedOut, "throttled": throttled} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			vendor := f.newVendor(limiter.VendorLimits{})
			permit := vendor.requirePermit(limiter.Request{})
			for vendor.readStatus().Denied == "" {
				vendor.finishCall(vendor.requirePermit(limiter.Request{}), response)
			}
			f.Advance(200 * time.Millisecond)
			require.False(t, refreshPermit(t, permit))
		})
	}
}

func TestRefund_CountsOnceAndReportRefundsNothing(t *testing.T) {
	vendor := newFixture(t).newVendor(limiter.VendorLimits{Budget: newDailyBudget(10)})
	vendor.finishCall(vendor.requirePermit(limiter.Request{}), matched)
	vendor.finishCall(vendor.requirePermit(limiter.Request{}), outcome.Response{Kind: outcome.Unknown, Billing: outcome.InDoubt})
	last := vendor.requirePermit(limiter.Request{})
	vendor.requireDenial(limiter.Request{}, limiter.BudgetSpent)

	require.NoError(t, last.Refund(t.Context()))
	require.NoError(t, last.Refund(t.Context()))
	vendor.requirePermit(limiter.Request{})
	vendor.requireDenial(limiter.Request{}, limiter.BudgetSpent)
}

func TestRefund_RetriesUntilRedisIsAvailable(t *testing.T) {
	f := newFixture(t)
	vendor := f.newVendor(limiter.VendorLimits{Budget: newDailyBudget(price)})
	permit := vendor.requirePermit(limiter.Request{})
	f.redis.Kill()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	refunded := make(chan error)
	go func() { refunded <- permit.Refund(cancelled) }()
	_, err := vendor.Status(t.Context())
	require.Error(t, err)

	f.redis.Start()
	require.NoError(t, <-refunded)
	vendor.requirePermit(limiter.Request{})
}

func TestAcquire_RefundsAReservationWhoseRepliesAreLost(t *testing.T) {
	f := newFixture(t)
	proxy := redistest.StartProxy(t, f.redis.Address, 0)
	vendor := f.newProcess(proxy.Address).newVendor(limiter.VendorLimits{Budget: newDailyBudget(100), Slots: 1})
	vendor.finishCall(vendor.requirePermit(limiter.Request{}), matched)

	today := []byte(calendar.Default().DayOf(f.Now())) // Only the budget's scripts take the day.
	lostCount := 0
	proxy.SetFilter(func(sent []byte) redistest.ProxyAction {
		if lostCount < 2 && bytes.Contains(sent, []byte("evalsha")) && bytes.Contains(sent, today) {
			lostCount++
			return redistest.LoseReply
		}
		return redistest.Pass
	})
	decision, err := vendor.Acquire(t.Context(), limiter.Request{Price: price})
	require.Error(t, err)
	require.Nil(t, decision.Permit)
	require.Equal(t, price, vendor.readStatus().SpentToday)
	vendor.requirePermit(limiter.Request{SlotDeadline: time.Now()})
}

func TestAcquire_ChargesThePayerAtItsOwnPriority(t *testing.T) {
	f := newFixture(t)
	vendor := f.newVendor(limiter.VendorLimits{})
	payer := f.newClient(limiter.ClientLimits{Budget: budget.Budget{Daily: new(2 * price), Reserve: price}})
	bulkPayer := limiter.Request{Payer: payer, PayerBulk: true} // The job itself is interactive.
	interactivePayer := limiter.Request{Payer: payer}

	vendor.requirePermit(bulkPayer)
	vendor.requireDenial(bulkPayer, limiter.Busy)
	last := vendor.requirePermit(interactivePayer)
	vendor.requireDenial(interactivePayer, limiter.Busy)

	require.NoError(t, last.Refund(t.Context()))
	require.NoError(t, last.Refund(t.Context()))
	vendor.requirePermit(interactivePayer)
	vendor.requireDenial(interactivePayer, limiter.Busy)
}

func TestAcquire_RefundsTheVendorIfThePayerIsOverBudget(t *testing.T) {
	t.Parallel()
	for name, vendorBudget := range map[string]budget.Budget{"capped": newDailyBudget(100), "uncapped": {}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			vendor := f.newVendor(limiter.VendorLimits{Budget: vendorBudget})
			request := limiter.Request{Payer: f.newClient(limiter.ClientLimits{Budget: newDailyBudget(price)})}
			vendor.requirePermit(request)
			vendor.requireDenial(request, limiter.Busy)

			reloaded := f.newVendor(limiter.VendorLimits{Budget: newDailyBudget(100)})
			require.Equal(t, price, reloaded.readStatus().SpentToday)
		})
	}
}

func TestAcquire_PrepaidCallNeedsNoBudget(t *testing.T) {
	vendor := newFixture(t).newVendor(limiter.VendorLimits{Budget: newDailyBudget(price)})
	vendor.requirePermit(limiter.Request{})
	decision, err := vendor.Acquire(t.Context(), limiter.Request{Price: 0})
	require.NoError(t, err)
	require.NotNil(t, decision.Permit)
	require.NoError(t, decision.Permit.Refund(t.Context()))
	require.Equal(t, price, vendor.readStatus().SpentToday)
}
