package state_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

var noRecord = state.Result{Verdict: outcome.NoRecord, Vendor: "backup"}

// commitFallback makes a call to the vendor "backup", whose free no_record becomes the job's fallback.
func (f *fixture) commitFallback() {
	call := f.startCall("fallback", state.Quote{Vendor: noRecord.Vendor, Price: callPrice})
	command := f.newAttemptCommand(call, outcome.Kind(outcome.NoRecord), outcome.Free)
	command.Result = state.Result{}
	command.Fallback = noRecord
	f.commitAttempt(command)
}

func TestCommitAttempt_VerdictCompletesBothPriorities(t *testing.T) {
	f := newFixture(t)
	bulk := f.admitBulk("a")
	interactive := f.admitInteractive("b")
	command := f.newAttemptCommand(f.startCall("first", plainQuote), outcome.Kind(outcome.Match), outcome.Billed)
	f.commitAttempt(command)

	assert.True(t, f.effects.ReleaseLock)
	assert.Equal(t, []state.Call{*command.Call}, f.effects.Calls)
	assert.Equal(t, []state.ID{bulk.ID, interactive.ID}, f.effects.Finished)
	assert.Equal(t, outcome.Match, f.getVerification(bulk.ID).Verdict)
	assert.Equal(t, outcome.Match, f.getVerification(interactive.ID).Verdict)
	assert.Nil(t, f.state.Job, "the sealed identity is deleted with the job")
	assert.Equal(t, f.now.Add(testPolicy.TTLs.Match+state.ReadableFor), f.state.ExpiresAt())

	command.HoldsLock = false
	f.commitAttempt(command)
	assert.Zero(t, f.effects, "a resent commit has no effect")
}

func TestCommitAttempt_FallbackReplacesFailure(t *testing.T) {
	f := newFixture(t)
	id := f.admitInteractive("a").ID
	f.commitFallback()
	f.advanceClock(testPolicy.Deadlines.Interactive)
	f.expireJob(state.ExpireCommand{})

	assert.Equal(t, noRecord, f.getVerification(id).Result)
	assert.Equal(t, "fallback", f.state.Stored.CallID)
	assert.Zero(t, f.state.Stored.Price)
}

func TestCommitAttempt_ExhaustedBudgetFailsOnlyInteractiveVerification(t *testing.T) {
	f := newFixture(t)
	bulk := f.admitBulk("a")
	interactive := f.admitInteractive("a")
	f.commitWithoutCall(state.Attempt{Result: state.Result{Failure: state.BudgetExhausted}, Denied: f.selectPayer(plainQuote, denyAll).Denied})

	assert.Equal(t, state.BudgetExhausted, f.getVerification(interactive.ID).Failure)
	assert.True(t, f.getVerification(bulk.ID).IsOpen())
}

func TestCommitAttempt_DenialDoesNotFailRequesterThatJoinedLater(t *testing.T) {
	f := newFixture(t)
	id := f.admitInteractive("a").ID
	denied := f.selectPayer(plainQuote, denyAll).Denied
	f.admitInteractive("b")
	f.commitWithoutCall(state.Attempt{Result: state.Result{Failure: state.BudgetExhausted}, Denied: denied})

	assert.True(t, f.getVerification(id).IsOpen())
}

func TestCommitAttempt_ReleasingLockWakesTasksOfNewerJob(t *testing.T) {
	f := newFixture(t)
	finishedID := f.storeMatch()
	f.advanceClock(testPolicy.TTLs.Match)
	openID := f.admitBulk("a").ID
	f.commitAttempt(state.AttemptCommand{JobID: finishedID, Token: "stale", HoldsLock: true})

	assert.Equal(t, state.Effects{ReleaseLock: true, Wakeups: []state.ID{openID}}, f.effects)
}

func TestCommitAttempt_LateVerdictCompletesJobOfAnotherWorker(t *testing.T) {
	f := newFixture(t)
	id := f.admitBulk("a").ID
	first := f.startCall("first", plainQuote)
	f.abandonCall()
	second := f.startCall("second", plainQuote)

	f.commitMatch(first)
	assert.False(t, f.effects.ReleaseLock)
	assert.Equal(t, outcome.Match, f.getVerification(id).Verdict)

	f.commitOutcome(second, outcome.Kind(outcome.Mismatch), outcome.Billed)
	assert.Equal(t, outcome.Billed, f.effects.Corrections[0].After.Billing, "the ledger has both bills")
	assert.Equal(t, outcome.Match, f.admitBulk("a").Verdict)
}

func TestCommitAttempt_LateFailureDoesNotFailJob(t *testing.T) {
	f := newFixture(t)
	id := f.admitBulk("a").ID
	call := f.startCall("first", plainQuote)
	f.abandonCall()
	command := f.newAttemptCommand(call, outcome.Rejected, outcome.Free)
	command.Result.Failure = state.VendorRejected
	f.commitAttempt(command)

	assert.True(t, f.getVerification(id).IsOpen())
	assert.Equal(t, *command.Call, f.effects.Corrections[0].After)
}

func TestCommitAttempt_LateVerdictAfterFailureGetsNewVerification(t *testing.T) {
	f := newFixture(t)
	id := f.admitInteractive("a").ID
	call := f.startCall("first", plainQuote)
	f.advanceClock(time.Hour)
	f.abandonCall()
	f.commitMatch(call)

	assert.Equal(t, state.InDoubt, f.getVerification(id).Failure)
	admission := f.admitInteractive("a")
	assert.NotEqual(t, id, admission.ID)
	assert.Equal(t, outcome.Match, admission.Verdict)
}

func TestCommitAttempt_LatePaidVerdictReplacesFreeFallback(t *testing.T) {
	f := newFixture(t)
	id := f.admitInteractive("a").ID
	f.commitFallback()
	call := f.startCall("paid", plainQuote)
	f.advanceClock(time.Minute)
	f.abandonCall()
	require.Equal(t, noRecord, f.getVerification(id).Result)
	f.commitMatch(call)

	assert.Equal(t, noRecord, f.getVerification(id).Result)
	assert.Equal(t, outcome.Match, f.admitInteractive("a").Verdict)
}

func TestCommitAttempt_LateCallWithoutVerdictDoesNotRenewFallback(t *testing.T) {
	f := newFixture(t)
	f.admitInteractive("a")
	f.commitFallback()
	call := f.startCall("rejected", plainQuote)
	f.advanceClock(time.Minute)
	f.abandonCall()
	f.advanceClock(testPolicy.TTLs.NoRecord)
	command := f.newAttemptCommand(call, outcome.Rejected, outcome.Free)
	command.Result = noRecord
	f.commitAttempt(command)

	assert.Equal(t, state.New, f.admitInteractive("a").Source)
}

func TestCommitAttempt_RetractsAbandonedCallThatWasNotSent(t *testing.T) {
	f := newFixture(t)
	f.admitBulk("a")
	call := f.startCall("first", plainQuote)
	f.abandonCall()
	f.commitAttempt(state.AttemptCommand{JobID: call.JobID, Token: call.ID})

	assert.Equal(t, outcome.NotSent, f.effects.Corrections[0].After.Kind)
	assert.Equal(t, outcome.Free, f.effects.Corrections[0].After.Billing)
	assert.Empty(t, f.state.Calls)
}

func TestCommitAttempt_KeepsReservationIfTheBillMayDateFromItsDay(t *testing.T) {
	f := newFixture(t)
	f.admitBulk("a")
	yesterday := f.startCall("yesterday", idempotentQuote)
	f.abandonCall()
	nextDayQuote := idempotentQuote
	nextDayQuote.Day = nextDayQuote.Day.Add(1)
	today := f.startCall("today", nextDayQuote)
	f.abandonCall()
	assert.True(t, f.startCall("repeat", nextDayQuote).Prepaid)
	f.abandonCall()

	f.commitMatch(yesterday)
	assert.True(t, f.commitOutcome(today, outcome.Throttled, outcome.Free).ReservationInUse)
}

func TestCommitAttempt_KeepsReservationThatPrepaidCallUses(t *testing.T) {
	for name, test := range map[string]struct {
		quote    state.Quote
		expected bool
	}{
		"idempotent vendor": {idempotentQuote, true},
		"plain vendor":      {plainQuote, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.admitBulk("a")
			first := f.startCall("first", test.quote)
			f.abandonCall()
			f.startCall("repeat", test.quote)

			assert.Equal(t, test.expected, f.commitOutcome(first, outcome.Throttled, outcome.Free).ReservationInUse)
		})
	}
}
