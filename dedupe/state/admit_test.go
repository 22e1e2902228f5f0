package state_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func TestAdmit_FirstRequestOpensJob(t *testing.T) {
	f := newFixture(t)
	admission := f.admitInteractive("a")

	assert.Equal(t, state.New, admission.Source)
	assert.Equal(t, state.Queued, admission.Status)
	queue := state.Queue{Priority: state.Interactive, Client: "a"}
	assert.Equal(t, &state.Task{ID: admission.ID, Queue: queue, EnqueuedAt: f.now, First: true}, admission.Task)
	assert.Equal(t, map[state.Timer]state.Timestamp{
		{Kind: state.TaskTimer, Queue: queue}:                                        f.now,
		{Kind: state.DeadlineTimer, Queue: state.Queue{Priority: state.Interactive}}: f.now.Add(30 * time.Second),
	}, f.state.Timers())
	assert.Zero(t, f.state.ExpiresAt())
}

func TestAdmit_EachClientGetsOneTask(t *testing.T) {
	f := newFixture(t)
	first := f.admitBulk("a")
	repeated := f.admitBulk("a")
	other := f.admitBulk("b")

	assert.Equal(t, first.ID, repeated.ID)
	assert.Nil(t, repeated.Task)
	assert.Equal(t, first.ID, other.ID)
	assert.Equal(t, state.Joined, other.Source)
	assert.Equal(t, &state.Task{ID: first.ID, Queue: state.Queue{Priority: state.Bulk, Client: "b"}, EnqueuedAt: f.now}, other.Task)
}

func TestAdmit_InteractiveRequestPromotesBulkJob(t *testing.T) {
	f := newFixture(t)
	bulk := f.admitBulk("a")
	f.commitWithoutCall(state.Attempt{Backoff: time.Minute})
	interactive := f.admitInteractive("b")

	assert.NotEqual(t, bulk.ID, interactive.ID)
	assert.Equal(t, state.Interactive, f.state.Job.Priority())
	assert.Equal(t, state.Proceed, f.claimJob(state.ClaimCommand{ID: interactive.ID, HoldsLock: true}).Action, "the backoff has ended")
}

func TestAdmit_ReusesFreshResult(t *testing.T) {
	f := newFixture(t)
	id := f.storeMatch()
	admission := f.admitRequest(state.Request{Client: "b", Priority: state.Bulk, Notify: true})

	assert.Equal(t, id, admission.ID)
	assert.Equal(t, outcome.Match, admission.Verdict)
	assert.Equal(t, []state.RequestCount{{Source: state.Stored, Client: "b", Vendor: "main", Price: callPrice}}, f.effects.Requests)
	assert.Equal(t, []state.Webhook{{ID: id, Client: "b"}}, f.effects.Webhooks)

	f.admitBulk("b")
	assert.False(t, f.effects.StateChanged, "a known requester needs no write")
}

func TestAdmit_FreshnessBoundaries(t *testing.T) {
	for name, test := range map[string]struct {
		age, maxAge, currentTTL time.Duration
		expected                state.Source
	}{
		"before the TTL":     {age: 2*time.Hour - time.Millisecond, currentTTL: 2 * time.Hour, expected: state.Stored},
		"at the TTL":         {age: 2 * time.Hour, currentTTL: 2 * time.Hour, expected: state.New},
		"at max_age":         {age: time.Minute, maxAge: time.Minute, currentTTL: 2 * time.Hour, expected: state.Stored},
		"after max_age":      {age: time.Minute + time.Millisecond, maxAge: time.Minute, currentTTL: 2 * time.Hour, expected: state.New},
		"TTL was shortened":  {age: time.Hour, currentTTL: time.Hour, expected: state.New},
		"TTL was lengthened": {age: 2 * time.Hour, currentTTL: 3 * time.Hour, expected: state.New},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.storeMatch()
			f.advanceClock(test.age)
			f.policy.TTLs.Match = test.currentTTL
			request := state.Request{Client: "a", Priority: state.Bulk, MaxAge: test.maxAge}

			f.apply(func(transition *state.Transition) { assert.Equal(t, test.expected, transition.Preview(request)) })
			assert.False(t, f.effects.StateChanged)
			assert.Equal(t, test.expected, f.admitRequest(request).Source)
		})
	}
}

func TestAdmit_SimulatedVerdictIsReusedOnlyByItsVendorSet(t *testing.T) {
	f := newFixture(t)
	f.policy.VendorSet = "simulator"
	f.admitBulk("a")
	command := f.newAttemptCommand(f.startCall("first", plainQuote), outcome.Kind(outcome.Match), outcome.Billed)
	command.Result.SimulatedFor = "simulator"
	f.commitAttempt(command)

	assert.Equal(t, state.Stored, f.admitBulk("a").Source)
	f.policy.VendorSet = "real"
	assert.Equal(t, state.New, f.admitBulk("a").Source)
}

func TestAdmit_SharesRecentFailure(t *testing.T) {
	f := newFixture(t)
	id := f.admitInteractive("a").ID
	f.commitWithoutCall(state.Attempt{Result: state.Result{Failure: state.VendorRejected}})

	shared := f.admitInteractive("b")
	assert.Equal(t, id, shared.ID)
	assert.Equal(t, state.VendorRejected, shared.Failure)

	f.advanceClock(testPolicy.TTLs.Failed)
	assert.Equal(t, state.New, f.admitInteractive("b").Source)
	assert.Equal(t, state.VendorRejected, f.getVerification(id).Failure)
}

func TestAdmit_BudgetFailureIsSharedOnlyWithItsInteractiveRequester(t *testing.T) {
	f := newFixture(t)
	f.admitInteractive("a")
	f.commitWithoutCall(state.Attempt{Result: state.Result{Failure: state.BudgetExhausted}, Denied: f.selectPayer(plainQuote, denyAll).Denied})

	f.apply(func(transition *state.Transition) {
		assert.Equal(t, state.Joined, transition.Preview(state.Request{Client: "a", Priority: state.Interactive}))
		assert.Equal(t, state.New, transition.Preview(state.Request{Client: "a", Priority: state.Bulk}))
		assert.Equal(t, state.New, transition.Preview(state.Request{Client: "b", Priority: state.Interactive}))
	})
}

func TestAdmit_ReuseOnlyOpensNoJob(t *testing.T) {
	f := newFixture(t)
	command := newAdmitCommand(state.Request{Client: "a", Priority: state.Bulk})
	command.ReuseOnly = true

	assert.Zero(t, f.admitCommand(command))
	assert.Zero(t, f.effects)
	f.admitBulk("b")
	assert.Equal(t, state.Joined, f.admitCommand(command).Source)
}

func TestAdmit_ResentRequestIsCountedOnce(t *testing.T) {
	f := newFixture(t)
	command := newAdmitCommand(state.Request{Client: "a", Priority: state.Bulk})
	command.Earlier = f.admitCommand(command)

	assert.Equal(t, command.Earlier, f.admitCommand(command))
	assert.Zero(t, f.effects)
}

func TestCancel_LastRequesterFailsVerification(t *testing.T) {
	f := newFixture(t)
	id := f.admitRequest(state.Request{Client: "a", Priority: state.Bulk, Notify: true}).ID
	f.admitBulk("b")

	assert.Equal(t, 1, f.cancelRequests("a", id))
	assert.Zero(t, f.cancelRequests("a", id))
	assert.Zero(t, f.cancelRequests("c", id))
	require.True(t, f.getVerification(id).IsOpen())

	assert.Equal(t, 1, f.cancelRequests("b", id))
	assert.Equal(t, state.Cancelled, f.getVerification(id).Failure)
	assert.Equal(t, []state.Webhook{{ID: id, Client: "a"}}, f.effects.Webhooks)
	assert.Equal(t, state.New, f.admitBulk("a").Source)
}

func TestCancel_InteractiveVerificationLeavesBulkOneOpen(t *testing.T) {
	f := newFixture(t)
	interactive := f.admitInteractive("a")
	bulk := f.admitBulk("a")
	f.cancelRequests("a", interactive.ID)

	assert.Equal(t, state.Cancelled, f.getVerification(interactive.ID).Failure)
	expected := state.Task{ID: bulk.ID, Queue: state.Queue{Priority: state.Bulk, Client: "a"}, EnqueuedAt: f.now}
	assert.Equal(t, []state.Task{expected}, f.expireJob(state.ExpireCommand{}))
}

func TestCancel_CallInFlightIsStillStored(t *testing.T) {
	f := newFixture(t)
	id := f.admitBulk("a").ID
	call := f.startCall("first", plainQuote)
	f.cancelRequests("a", "")
	assert.Equal(t, state.Running, f.getVerification(id).Status)

	f.commitMatch(call)
	assert.Equal(t, outcome.Match, f.getVerification(id).Verdict)
}
