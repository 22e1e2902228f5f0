package dedupe_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

var (
	ordersQueue  = state.Queue{Priority: state.Interactive, Client: "orders"}
	lendingQueue = state.Queue{Priority: state.Interactive, Client: "lending"}
)

func TestSweep_LatestRequestDeadlineApplies(t *testing.T) {
	t.Parallel()
	short, long := state.Request{Deadline: 5 * time.Second}, state.Request{Deadline: 9 * time.Second}
	configured := defaultPolicy.Deadlines.Interactive
	for name, test := range map[string]struct {
		requests []state.Request
		expected time.Duration
	}{
		"one request":            {[]state.Request{short}, short.Deadline},
		"then a shorter one":     {[]state.Request{long, short}, long.Deadline},
		"then none":              {[]state.Request{short, defaultRequest}, configured},
		"after none":             {[]state.Request{defaultRequest, short}, configured},
		"another client":         {[]state.Request{short, {Client: "lending", Deadline: long.Deadline}}, long.Deadline},
		"with a bulk request":    {[]state.Request{bulkRequest, short}, short.Deadline},
		"longer than configured": {[]state.Request{{Deadline: day}}, configured},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			var id state.ID
			for _, request := range test.requests {
				id = f.admit(request).ID
			}
			f.Advance(test.expected - time.Second)
			f.sweep()
			require.True(t, f.getVerification(id).IsOpen())
			f.Advance(time.Second)
			f.sweep()
			require.Equal(t, state.DeadlineExceeded, f.getVerification(id).Failure)
			require.Empty(t, f.listKeys("deadline:interactive:*"))
		})
	}
}

func TestSweep_ReplacesTaskOnlyOnceQueueHeadIsNewer(t *testing.T) {
	f := newFixture(t)
	task := f.admit(defaultRequest).Task
	f.Advance(time.Minute)
	sweepWithHead := func(enqueuedAt state.Timestamp) []state.Task {
		result := f.sweepWithHeads(map[state.Queue]dedupe.QueueHead{ordersQueue: {EnqueuedAt: enqueuedAt}, lendingQueue: {Empty: true}})
		require.Equal(t, []state.Queue{ordersQueue}, result.Queues)
		return result.Tasks
	}
	require.Empty(t, sweepWithHead(task.EnqueuedAt))
	require.Empty(t, sweepWithHead(0))
	require.Equal(t, []state.Task{f.newTask(task.ID, state.Interactive, "orders")}, sweepWithHead(f.timestamp()))
	require.Empty(t, sweepWithHead(f.timestamp()), "it is replaced once")
}

func TestSweep_ReplacesLostTaskOfJoiningClientInItsOwnQueue(t *testing.T) {
	f := newFixture(t)
	id := f.admit(defaultRequest).ID
	f.admit(lendingRequest)
	f.Advance(4 * time.Second)
	result := f.sweepWithHeads(map[state.Queue]dedupe.QueueHead{lendingQueue: {Empty: true}})
	require.Equal(t, []state.Task{f.newTask(id, state.Interactive, "lending")}, result.Tasks)
}

func TestSweep_AbandonsNoCallDuringGracePeriodAfterOutage(t *testing.T) {
	f := newFixture(t)
	liveLock := f.acquireLock(f.admit(defaultRequest).ID)
	deadID := f.admit(newRequest(1)).ID
	f.startCall(liveLock)
	f.startCall(f.acquireLock(deadID))
	f.Advance(time.Minute)
	f.sweep()
	require.Empty(t, f.listCalls())

	unchanged, err := liveLock.Renew(t.Context())
	require.NoError(t, err)
	require.True(t, unchanged)
	for range 2 {
		f.Advance(2 * time.Second)
		f.sweep()
	}
	calls := f.listCalls()
	require.Len(t, calls, 1)
	require.EqualValues(t, deadID, calls[0].Verification)
}

func TestSweep_RepeatsWebhookUntilAcknowledged(t *testing.T) {
	f := newFixture(t)
	expected := []state.Webhook{{ID: f.verify(state.Request{Notify: true}, outcome.Match), Client: "orders"}}
	for range 3 {
		require.Equal(t, expected, f.sweep().Webhooks)
		require.Empty(t, f.sweep().Webhooks)
		f.Advance(10 * time.Minute)
	}
	require.NoError(t, f.AcknowledgeWebhook(t.Context(), expected[0]))
	require.Empty(t, f.sweep().Webhooks)
	require.Empty(t, f.listKeys("outbox"))
}

func TestSweep_DeletesTimersOfMissingState(t *testing.T) {
	f := newFixture(t)
	f.admit(defaultRequest)
	for _, key := range f.listKeys("state:*", "id:*") {
		f.redis.Do("del", key)
	}
	f.Advance(time.Hour)
	require.Empty(t, f.sweep().Tasks)
	f.requireNoJobKeys()
}
