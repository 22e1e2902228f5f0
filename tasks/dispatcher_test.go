package tasks

import (
	"bytes"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/test/redistest"
)

// dequeueTasks runs one dequeue with maintenance, and starts no handler.
func (f *serverFixture) dequeueTasks(queue string, count int) (dequeuedCount int, hasTasks bool) {
	f.t.Helper()
	messages, hasTasks, err := f.dispatcher.dequeue(f.t.Context(), queue, count, true)
	require.NoError(f.t, err)
	return len(messages), hasTasks
}

func (f *serverFixture) setLeaseExpiry(queue, id string, expiresAt time.Time) {
	f.t.Helper()
	lease := redis.ZAddArgs{XX: true, Ch: true, Members: []redis.Z{{Member: id, Score: float64(expiresAt.Unix())}}}
	require.EqualValues(f.t, 1, f.redis.Client.ZAddArgs(f.t.Context(), queueKey(queue, "lease"), lease).Val(), "the task has a lease")
}

func TestServer_DequeuesInBatchesThatCanStartAtOnce(t *testing.T) {
	const capacity, taskCount = 64, 200
	f := newServerFixture(t, capacity)
	for index := range taskCount {
		f.enqueueTask("q", strconv.Itoa(index))
	}
	var roundTripCount atomic.Int64
	f.proxy.SetFilter(func(sent []byte) redistest.ProxyAction {
		if bytes.Contains(sent, []byte(queueKey("q", "paused"))) {
			roundTripCount.Add(1)
		}
		return redistest.Pass
	})
	f.activate("q")

	redistest.WaitUntil(t, "the queue is at capacity", func() bool { return len(f.started) == capacity })
	require.LessOrEqual(t, roundTripCount.Load(), int64(2), "one dequeue, and one more to load its script")
	require.EqualValues(t, capacity, f.redis.Client.LLen(t.Context(), queueKey("q", "active")).Val())

	startedIDs := map[string]bool{}
	for range taskCount {
		task := f.awaitStart()
		startedIDs[task.id] = true
		task.result <- nil
	}
	f.awaitDeactivation("q")
	require.Len(t, startedIDs, taskCount)
	require.Empty(t, f.started, "no task runs twice")
}

func TestServer_FullQueueBlocksNoOther(t *testing.T) {
	f := newServerFixture(t, 1)
	blocking := f.startTask("full", "first")
	f.enqueueTask("full", "second")
	f.activate("full")

	for index := range 3 {
		f.startTask("other", strconv.Itoa(index)).result <- nil
	}
	f.awaitDeactivation("other")
	require.Equal(t, asynq.TaskStatePending, f.readTask("full", "second").State)
	blocking.result <- nil
	require.Equal(t, "second", f.awaitStart().id)
}

func TestServer_EmptyQueueIsDeactivated(t *testing.T) {
	f := newServerFixture(t, 1)
	f.activate("q")
	f.awaitDeactivation("q")

	task := f.startTask("q", "task")
	require.True(t, f.isActivated("q"))
	task.result <- nil
	f.awaitDeactivation("q")
}

func TestServer_PausedQueueIsNotServed(t *testing.T) {
	f := newServerFixture(t, 1)
	f.enqueueTask("paused", "task")
	require.NoError(t, f.inspector.PauseQueue("paused"))
	dequeuedCount, hasTasks := f.dequeueTasks("paused", 1)
	require.Zero(t, dequeuedCount)
	require.True(t, hasTasks)

	f.activate("paused")
	f.startTask("other", "other task")
	require.Equal(t, asynq.TaskStatePending, f.readTask("paused", "task").State)
	require.NoError(t, f.inspector.UnpauseQueue("paused"))
	require.Equal(t, "task", f.awaitStart().id)
}

func TestServer_AbandonedLeaseBecomesPending(t *testing.T) {
	f := newServerFixture(t, 1)
	for _, id := range []string{"abandoned", "just expired", "leased", "pending"} {
		f.enqueueTask("q", id)
	}
	dequeuedCount, _ := f.dequeueTasks("q", 3)
	require.Equal(t, 3, dequeuedCount)
	f.setLeaseExpiry("q", "abandoned", time.Now().Add(-asynqLeaseDuration))
	f.setLeaseExpiry("q", "just expired", time.Now())

	f.dequeueTasks("q", 0)
	require.Equal(t, asynq.TaskStatePending, f.readTask("q", "abandoned").State)
	require.ElementsMatch(t, []string{"just expired", "leased"}, f.redis.Client.LRange(t.Context(), queueKey("q", "active"), 0, -1).Val())

	f.activate("q")
	task := f.awaitStart()
	require.Equal(t, "abandoned", task.id, "it goes before newer tasks")
	require.Zero(t, task.retryCount)
}

func TestDequeue_ScheduledTaskBecomesPendingWhenItIsDue(t *testing.T) {
	f := newServerFixture(t, 1)
	f.enqueueTask("q", "later", asynq.ProcessIn(time.Hour))
	dequeuedCount, hasTasks := f.dequeueTasks("q", 1)
	require.Zero(t, dequeuedCount)
	require.True(t, hasTasks)

	f.startTask("q", "soon", asynq.ProcessIn(time.Second))
	require.Equal(t, asynq.TaskStateScheduled, f.readTask("q", "later").State)
}

func TestDequeue_DropsATaskWhoseDataIsMissing(t *testing.T) {
	f := newServerFixture(t, 1)
	f.enqueueTask("q", "evicted")
	f.redis.Do("del", queueKey("q", "t:evicted"))
	f.startTask("q", "intact").result <- nil
	f.awaitDeactivation("q")
}
