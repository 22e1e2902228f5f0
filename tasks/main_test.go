package tasks

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/test/redistest"
)

func TestMain(m *testing.M) { redistest.RunWithoutLeaks(m) }

// serverFixture is an Asynq server whose handlers block until the test gives them a result.
type serverFixture struct {
	t          *testing.T
	redis      *redistest.Redis
	proxy      *redistest.Proxy // Between the server and Redis.
	conn       *redisdb.Conn
	inspector  *asynq.Inspector
	dispatcher *dispatcher
	started    chan runningTask

	activate func(queue string)
	stop     func()
}

type runningTask struct {
	id         string
	queue      string
	retryCount int
	result     chan<- error
}

func newServerFixture(t *testing.T, queueCapacity int) *serverFixture {
	t.Helper()
	t.Parallel()
	f := &serverFixture{t: t, redis: redistest.StartRedis(t), started: make(chan runningTask, 1000)}
	f.proxy = redistest.StartProxy(t, f.redis.Address, 0)
	f.conn = redistest.Dial(t, f.proxy.Address)
	f.inspector = asynq.NewInspectorFromRedisClient(f.redis.Client)
	f.dispatcher = newDispatcher(f.conn, func(string) int { return queueCapacity })

	ctx, cancel := context.WithCancel(t.Context())
	server, err := startServer(ctx, f.dispatcher, slog.New(slog.NewTextHandler(t.Output(), nil)), f)
	f.activate = func(queue string) { f.dispatcher.activate(ctx, queue) }
	f.stop = sync.OnceFunc(func() {
		cancel()
		server.stop()
	})
	t.Cleanup(f.stop)
	require.NoError(t, err)
	return f
}

func (f *serverFixture) ProcessTask(ctx context.Context, _ *asynq.Task) error {
	result := make(chan error, 1)
	task := runningTask{result: result}
	task.id, _ = asynq.GetTaskID(ctx)
	task.queue, _ = asynq.GetQueueName(ctx)
	task.retryCount, _ = asynq.GetRetryCount(ctx)
	f.started <- task
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *serverFixture) enqueueTask(queue, id string, options ...asynq.Option) {
	f.t.Helper()
	task := asynq.NewTask(TypeVerify, nil, asynq.Queue(queue), asynq.TaskID(id))
	_, err := asynq.NewClientFromRedisClient(f.redis.Client).Enqueue(task, options...)
	require.NoError(f.t, err)
}

func (f *serverFixture) awaitStart() (task runningTask) {
	f.t.Helper()
	select {
	case task = <-f.started:
	case <-time.After(redistest.Timeout):
		require.FailNow(f.t, "no task started before the timeout")
	}
	return task
}

// startTask enqueues a task, activates its queue and requires that it is the next task to start.
func (f *serverFixture) startTask(queue, id string, options ...asynq.Option) runningTask {
	f.t.Helper()
	f.enqueueTask(queue, id, options...)
	f.activate(queue)
	task := f.awaitStart()
	require.Equal(f.t, id, task.id)
	require.Equal(f.t, queue, task.queue)
	return task
}

func (f *serverFixture) readTask(queue, id string) *asynq.TaskInfo {
	f.t.Helper()
	info, err := f.inspector.GetTaskInfo(queue, id)
	require.NoError(f.t, err)
	return info
}

func (f *serverFixture) isActivated(queue string) bool {
	f.dispatcher.mu.Lock()
	defer f.dispatcher.mu.Unlock()
	return f.dispatcher.queues[queue] != nil
}

func (f *serverFixture) awaitDeactivation(queue string) {
	f.t.Helper()
	redistest.WaitUntil(f.t, "queue "+queue+" is deactivated", func() bool { return !f.isActivated(queue) })
}
