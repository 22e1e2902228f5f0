package tasks

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/redisdb"
)

const (
	// virtualQueue is the only queue that the Asynq server is configured with. The dispatcher serves its dequeues.
	virtualQueue = "verifyonce"

	// The dispatcher limits the tasks of each queue, so the server's own limit is out of reach.
	serverConcurrency = 1 << 17

	// Asynq requeues whatever is still running after this. It outlasts any vendor's timeout.
	shutdownTimeout = 10 * time.Minute

	// Asynq dates a task's lease from before the dequeue, so a dequeue must return long before a lease would expire.
	maxDequeueWait = asynqLeaseDuration / 3
)

// server is a worker's one Asynq server. Asynq acknowledges, retries and archives each task in the queue that its message names.
type server struct {
	*dispatcher

	asynqServer *asynq.Server
	handlers    sync.RWMutex // Asynq does not wait for the handler of a cancelled task, so each handler holds a read lock.
}

// startServer processes the tasks of activated queues. Their contexts end with ctx.
func startServer(ctx context.Context, dispatcher *dispatcher, log *slog.Logger, handler asynq.Handler) (*server, error) {
	client := serverClient{Conn: dispatcher.conn, messages: dispatcher.messages, stopped: ctx.Done()}
	s := &server{dispatcher: dispatcher, asynqServer: asynq.NewServerFromRedisClient(client, asynq.Config{
		Queues:            map[string]int{virtualQueue: 1},
		Concurrency:       serverConcurrency,
		TaskCheckInterval: 2 * time.Millisecond,
		ShutdownTimeout:   shutdownTimeout,
		RetryDelayFunc:    retryDelay,
		IsFailure:         func(err error) bool { return !wasInterrupted(err) },
		Logger:            asynqLogger{log},
		LogLevel:          asynq.WarnLevel,
		BaseContext:       newTaskContext,
		ErrorHandler: asynq.ErrorHandlerFunc(func(taskCtx context.Context, _ *asynq.Task, _ error) {
			if queue, claimed := claimTask(taskCtx); claimed {
				dispatcher.finishTask(queue)
			}
		}),
	})}
	return s, s.asynqServer.Start(asynq.HandlerFunc(func(taskCtx context.Context, task *asynq.Task) error {
		queue, claimed := claimTask(taskCtx)
		if !claimed {
			return taskCtx.Err()
		}
		defer s.finishTask(queue)
		s.handlers.RLock()
		defer s.handlers.RUnlock()
		if ctx.Err() != nil {
			return nil // Another worker's sweeper replaces it.
		}
		taskCtx, cancel := context.WithCancel(taskCtx)
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()

		err := handler.ProcessTask(taskCtx, task)
		if err != nil && ctx.Err() != nil {
			return errInterrupted
		}
		return err
	}))
}

type claimKey struct{}

func newTaskContext() context.Context {
	return context.WithValue(context.Background(), claimKey{}, new(atomic.Bool))
}

// claimTask reports whether its caller is the one that must call finishTask. That is the task's handler,
// or else the error handler, because Asynq fails a task whose context has ended without running its handler.
func claimTask(taskCtx context.Context) (queue string, claimed bool) {
	queue, _ = asynq.GetQueueName(taskCtx)
	flag, isOurs := taskCtx.Value(claimKey{}).(*atomic.Bool)
	return queue, isOurs && flag.CompareAndSwap(false, true)
}

// stop must be called after the server's context has ended, and after the last call of activate. It returns once every handler has.
func (s *server) stop() {
	s.running.Wait()
	s.asynqServer.Shutdown()
	s.handlers.Lock()
	defer s.handlers.Unlock()
}

var errInterrupted = errors.New("the worker is stopping")

// wasInterrupted reports whether a task's worker stopped or stalled. That does not use up one of its retries.
func wasInterrupted(err error) bool {
	return errors.Is(err, errInterrupted) || errors.Is(err, asynq.ErrLeaseExpired)
}

func retryDelay(retryCount int, err error, task *asynq.Task) time.Duration {
	if task.Type() == TypeWebhook && !wasInterrupted(err) {
		return webhookDelay(retryCount, err)
	}
	return 2 * time.Second
}

// serverClient is the Redis client of the Asynq server. It replies to a dequeue with the dispatcher's next message.
type serverClient struct {
	*redisdb.Conn

	messages <-chan string
	stopped  <-chan struct{}
}

var virtualPendingKey, virtualPausedKey = queueKey(virtualQueue, "pending"), queueKey(virtualQueue, "paused")

// EvalSha is how Asynq runs its scripts. The dequeue script is the one whose first keys are pending and paused.
func (c serverClient) EvalSha(ctx context.Context, hash string, keys []string, args ...any) *redis.Cmd {
	if len(keys) < 2 || keys[0] != virtualPendingKey || keys[1] != virtualPausedKey {
		return c.Conn.EvalSha(ctx, hash, keys, args...)
	}
	select {
	case message := <-c.messages:
		return redis.NewCmdResult(message, nil)
	case <-c.stopped:
	case <-time.After(maxDequeueWait):
	}
	return redis.NewCmdResult(nil, redis.Nil)
}

type asynqLogger struct{ log *slog.Logger }

func (l asynqLogger) Debug(args ...any) { l.log.Debug("asynq", "detail", fmt.Sprint(args...)) }
func (l asynqLogger) Info(args ...any)  { l.log.Info("asynq", "detail", fmt.Sprint(args...)) }
func (l asynqLogger) Warn(args ...any)  { l.log.Warn("asynq", "detail", fmt.Sprint(args...)) }
func (l asynqLogger) Error(args ...any) { l.log.Error("asynq", "detail", fmt.Sprint(args...)) }
func (l asynqLogger) Fatal(args ...any) { l.Error(args...) }
