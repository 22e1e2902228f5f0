package tasks

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/test/redistest"
)

// These tests pin what server.go and lua/dequeue.lua assume of Asynq's internals, so that an incompatible upgrade fails here.

func (f *serverFixture) awaitState(task runningTask, expected asynq.TaskState) (info *asynq.TaskInfo) {
	f.t.Helper()
	redistest.WaitUntil(f.t, "the task's state is "+expected.String(), func() bool {
		info = f.readTask(task.queue, task.id)
		return info.State == expected
	})
	return info
}

func TestServer_InterceptsEveryDequeueOfAsynq(t *testing.T) {
	f := newServerFixture(t, 1)
	f.proxy.SetFilter(func(sent []byte) redistest.ProxyAction {
		if bytes.Contains(sent, []byte(virtualPausedKey)) {
			t.Error("a dequeue of the virtual queue reached Redis")
		}
		return redistest.Pass
	})
	f.startTask("a", "first")
	f.startTask("b", "second")
	f.stop()
}

func TestServer_AcknowledgesATaskInItsOwnQueue(t *testing.T) {
	f := newServerFixture(t, 1)
	task := f.startTask("q", "task")
	info := f.readTask("q", "task")
	require.Equal(t, asynq.TaskStateActive, info.State)
	require.False(t, info.IsOrphaned)

	task.result <- nil
	f.awaitDeactivation("q")
	require.Zero(t, f.redis.Client.Exists(t.Context(), queueKey("q", "t:task"), queueKey("q", "active"), queueKey("q", "lease")).Val())
	require.Equal(t, "1", f.redis.Client.Get(t.Context(), queueKey("q", "processed")).Val())
	require.Empty(t, f.redis.Client.Keys(t.Context(), queueKey(virtualQueue, "*")).Val())
}

func TestServer_RetriesAndArchivesATaskInItsOwnQueue(t *testing.T) {
	f := newServerFixture(t, 1)
	f.startTask("q", "task", asynq.MaxRetry(1)).result <- errors.New("first error")

	retried := f.awaitStart()
	require.Equal(t, "q", retried.queue)
	require.Equal(t, 1, retried.retryCount)
	require.Equal(t, "first error", f.readTask("q", "task").LastErr)

	retried.result <- errors.New("second error")
	require.Equal(t, "second error", f.awaitState(retried, asynq.TaskStateArchived).LastErr)
	f.awaitDeactivation("q")
}

func TestServer_RenewsALeaseInTheTasksOwnQueue(t *testing.T) {
	f := newServerFixture(t, 1)
	f.startTask("q", "task")
	expiresAt := time.Now()
	f.setLeaseExpiry("q", "task", expiresAt)
	redistest.WaitUntil(t, "the lease is renewed", func() bool {
		return f.redis.Client.ZScore(t.Context(), queueKey("q", "lease"), "task").Val() > float64(expiresAt.Unix())
	})
	require.Empty(t, f.started)
}

func TestServer_CancelledTaskReleasesItsCapacity(t *testing.T) {
	f := newServerFixture(t, 1)
	task := f.startTask("q", "cancelled", asynq.MaxRetry(0))
	redistest.WaitUntil(t, "the task is archived", func() bool {
		require.NoError(t, f.inspector.CancelProcessing(task.id)) // It is lost if the server has not yet subscribed.
		return f.readTask("q", task.id).State == asynq.TaskStateArchived
	})
	f.startTask("q", "next")
}

func TestServer_StoppingUsesUpNoRetry(t *testing.T) {
	f := newServerFixture(t, 1)
	f.startTask("q", "task")
	f.stop()
	info := f.readTask("q", "task")
	require.Equal(t, asynq.TaskStateRetry, info.State)
	require.Zero(t, info.Retried)
}

func TestServer_IsCountedAsAWorker(t *testing.T) {
	f := newServerFixture(t, 1)
	queues := NewQueues(f.conn, nil)
	countWorkers := func() int {
		count, err := queues.CountWorkers()
		require.NoError(t, err)
		return count
	}
	redistest.WaitUntil(t, "the server has sent a heartbeat", func() bool { return countWorkers() == 1 })
	f.stop()
	require.Zero(t, countWorkers())
}

func TestServer_ATaskThatAsynqSkipsReleasesItsCapacity(t *testing.T) {
	f := newServerFixture(t, 1)
	f.enqueueTask("q", "expired", asynq.Deadline(time.Now().Add(-time.Hour)), asynq.MaxRetry(0))
	f.startTask("q", "next")
}
