package state_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func TestClaim_WaitsForLockAndBackoff(t *testing.T) {
	f := newFixture(t)
	id := f.admitBulk("a").ID
	decision := f.claimJob(state.ClaimCommand{ID: id, LockExpiresAt: f.now.Add(time.Second)})
	assert.Equal(t, state.ClaimDecision{Action: state.Wait, Delay: time.Second}, decision)
	assert.False(t, f.effects.ReleaseLock)

	f.commitWithoutCall(state.Attempt{Backoff: time.Minute})
	assert.Equal(t, state.ClaimDecision{Action: state.Wait, Delay: time.Minute}, f.claimJob(state.ClaimCommand{ID: id, HoldsLock: true}))
	assert.True(t, f.effects.ReleaseLock)

	f.advanceClock(time.Minute)
	assert.Equal(t, state.Proceed, f.claimJob(state.ClaimCommand{ID: id, HoldsLock: true}).Action)
	assert.Zero(t, f.effects)
}

func TestClaim_StopsForFinishedVerification(t *testing.T) {
	f := newFixture(t)
	assert.Equal(t, state.Stop, f.claimJob(state.ClaimCommand{ID: f.storeMatch(), HoldsLock: true}).Action)
	assert.True(t, f.effects.ReleaseLock)
}

func TestClaim_AbandonsCallAfterGracePeriod(t *testing.T) {
	f := newFixture(t)
	id := f.admitBulk("a").ID
	f.startCall("first", plainQuote)
	command := state.ClaimCommand{ID: id, HoldsLock: true, GraceUntil: f.now.Add(time.Second)}
	assert.Equal(t, state.Wait, f.claimJob(command).Action)
	assert.True(t, f.state.MayRenewLock(id, "first", false))

	f.advanceClock(time.Second)
	assert.Equal(t, state.Proceed, f.claimJob(command).Action)
	require.Len(t, f.effects.Calls, 1)
	assert.Equal(t, outcome.Abandoned, f.effects.Calls[0].Kind)
	assert.Equal(t, outcome.InDoubt, f.effects.Calls[0].Billing)
	assert.False(t, f.state.MayRenewLock(id, "first", false))
}

func TestRecordIntent_AllowsOneCallInFlight(t *testing.T) {
	f := newFixture(t)
	f.admitBulk("a")
	withoutLock := f.newIntentCommand("first", plainQuote)
	withoutLock.HoldsLock = false
	assert.Equal(t, state.LockLost, f.recordIntent(withoutLock))

	assert.Equal(t, state.IntentRecorded, f.recordIntent(f.newIntentCommand("first", plainQuote)))
	assert.Equal(t, state.LockLost, f.recordIntent(f.newIntentCommand("second", plainQuote)))
	assert.Equal(t, state.IntentRecorded, f.recordIntent(f.newIntentCommand("first", plainQuote)), "a resent commit is recognised")
	assert.Zero(t, f.effects)
}

func TestRecordIntent_RejectsPayerThatHasCancelled(t *testing.T) {
	f := newFixture(t)
	f.admitBulk("a")
	f.admitBulk("b")
	command := f.newIntentCommand("first", plainQuote)
	f.cancelRequests("a", "")

	assert.Equal(t, state.PayerChanged, f.recordIntent(command))
}

func TestRecordIntent_StartsNoCallAtDeadline(t *testing.T) {
	f := newFixture(t)
	id := f.admitInteractive("a").ID
	command := f.newIntentCommand("first", plainQuote)
	f.advanceClock(testPolicy.Deadlines.Interactive)

	assert.Equal(t, state.LockLost, f.recordIntent(command))
	assert.Equal(t, state.DeadlineExceeded, f.getVerification(id).Failure)
}

func TestExpire_KeepsCallOfLiveWorker(t *testing.T) {
	f := newFixture(t)
	id := f.admitInteractive("a").ID
	f.startCall("first", plainQuote)
	f.advanceClock(time.Minute)

	assert.Empty(t, f.expireJob(state.ExpireCommand{LockExpiresAt: f.now.Add(time.Second)}))
	assert.Equal(t, f.now.Add(time.Second), f.state.Timers()[state.Timer{Kind: state.CheckTimer}])
	assert.Empty(t, f.expireJob(state.ExpireCommand{GraceUntil: f.now.Add(time.Second)}))
	assert.Equal(t, state.Running, f.getVerification(id).Status)

	f.expireJob(state.ExpireCommand{})
	assert.Equal(t, state.InDoubt, f.getVerification(id).Failure, "deadline_exceeded would claim that nothing was billed")
	assert.Equal(t, f.now.Add(testPolicy.TTLs.InDoubt).Time(), f.getVerification(id).RetryAt)
}

func TestExpire_ReplacesOnlyLostTasks(t *testing.T) {
	f := newFixture(t)
	lost := *f.admitBulk("a").Task
	pending := *f.admitBulk("b").Task
	f.advanceClock(5 * time.Second)
	tasks := f.expireJob(state.ExpireCommand{LostUntil: map[state.Queue]state.Timestamp{
		lost.Queue:    lost.EnqueuedAt,
		pending.Queue: pending.EnqueuedAt - 1,
	}})

	assert.Equal(t, []state.Task{{ID: lost.ID, Queue: lost.Queue, EnqueuedAt: f.now}}, tasks)
}

func TestExpire_FailsEachPriorityAtItsOwnDeadline(t *testing.T) {
	f := newFixture(t)
	bulk := f.admitBulk("a")
	interactive := f.admitInteractive("b")

	f.advanceClock(testPolicy.Deadlines.Interactive)
	assert.Len(t, f.expireJob(state.ExpireCommand{}), 1)
	assert.Equal(t, state.DeadlineExceeded, f.getVerification(interactive.ID).Failure)
	assert.Equal(t, []state.FailureCount{{Failure: state.DeadlineExceeded, Client: "b"}}, f.effects.Failures)
	assert.True(t, f.getVerification(bulk.ID).IsOpen())

	f.advanceClock(testPolicy.Deadlines.Bulk)
	assert.Empty(t, f.expireJob(state.ExpireCommand{}))
	assert.Equal(t, state.DeadlineExceeded, f.getVerification(bulk.ID).Failure)
	assert.Empty(t, f.state.Timers())
}

func TestExpire_UsesLatestRequestDeadline(t *testing.T) {
	f := newFixture(t)
	id := f.admitRequest(state.Request{Client: "a", Priority: state.Bulk, Deadline: 2 * time.Second}).ID
	f.admitRequest(state.Request{Client: "a", Priority: state.Bulk, Deadline: time.Second})

	f.advanceClock(2*time.Second - time.Millisecond)
	f.expireJob(state.ExpireCommand{})
	assert.True(t, f.getVerification(id).IsOpen())
	f.advanceClock(time.Millisecond)
	f.expireJob(state.ExpireCommand{})
	assert.Equal(t, state.DeadlineExceeded, f.getVerification(id).Failure)
}
