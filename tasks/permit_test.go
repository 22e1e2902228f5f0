package tasks

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func TestPermitWait_NoRecordBecomesTheVerdictAfterFiveSeconds(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		noRecord := state.Result{Verdict: outcome.NoRecord, Vendor: "main"}
		wait := permitWait{route: route{fallback: noRecord}, startedAt: time.Now()}
		wait.startFallbackTimer(2 * time.Second)
		denyWith := func(reason limiter.Reason) denials { return denials{vendors: []limiter.Denial{{Reason: reason}}} }
		require.Equal(t, noRecord, wait.finalResult(denyWith(limiter.Down), state.Interactive), "a backup that is down is not awaited")

		synctest.Sleep(3*time.Second - time.Millisecond)
		require.Zero(t, wait.finalResult(denyWith(limiter.Busy), state.Interactive))
		require.Equal(t, time.Millisecond, wait.backoff())
		synctest.Sleep(2 * time.Millisecond)
		require.Equal(t, noRecord, wait.finalResult(denyWith(limiter.Busy), state.Interactive))
	})
}

func TestDenials_HasBriefDenial(t *testing.T) {
	t.Parallel()
	for denial, expected := range map[limiter.Denial]bool{
		{Reason: limiter.Busy}:                                   true,
		{Reason: limiter.Throttled, RetryAfter: time.Second}:     true,
		{Reason: limiter.Throttled, RetryAfter: 2 * time.Second}: false,
		{Reason: limiter.Down, RetryAfter: time.Second}:          false,
		{Reason: limiter.LockedOut, RetryAfter: time.Second}:     false,
		{Reason: limiter.BudgetSpent, RetryAfter: time.Second}:   false,
	} {
		require.Equal(t, expected, denials{vendors: []limiter.Denial{denial}}.hasBriefDenial(), denial)
	}
}

func TestPermitWait_AJobOverItsMaxCostMayBlockOnlyItsOwnQueue(t *testing.T) {
	t.Parallel()
	candidates := []state.Payer{
		{Client: "below", MaxCost: state.LimitCost(2)}, {Client: "equal", MaxCost: state.LimitCost(3)}, {Client: "unlimited"},
	}
	var denied denials
	denied.addPayerDenial(state.PayerDecision{Denial: state.BudgetSpent, Denied: candidates}, state.Quote{Price: 3})
	for client, expected := range map[string]bool{"below": true, "equal": false, "unlimited": false} {
		wait := permitWait{attempt: &attempt{queueClient: client}}
		require.Equal(t, expected, wait.mayBlockQueue(denied), client)
	}
}
