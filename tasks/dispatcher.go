package tasks

import (
	"context"
	_ "embed"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
)

const (
	pollInterval    = time.Second
	errorBackoff    = 500 * time.Millisecond
	maxDequeueCount = 64

	asynqLeaseDuration = 30 * time.Second
)

var (
	//go:embed lua/dequeue.lua
	dequeueSource string
	dequeueScript = redis.NewScript(dequeueSource)
)

// dispatcher feeds the tasks of any number of queues to one Asynq server. A queue has a goroutine only while it has
// tasks, and no connection of its own, so an idle client costs nothing. Each queue has its own capacity, so none blocks another.
type dispatcher struct {
	conn     *redisdb.Conn
	capacity func(queue string) int
	messages chan string // Encoded Asynq tasks, which are active in Redis.

	mu      sync.Mutex
	queues  map[string]*activeQueue
	running sync.WaitGroup
}

type activeQueue struct {
	name       string
	enqueued   syncutil.Signal
	finished   syncutil.Signal
	inProgress atomic.Int64 // Tasks that have been dequeued, and whose handlers have not returned.
}

func newDispatcher(conn *redisdb.Conn, capacity func(queue string) int) *dispatcher {
	return &dispatcher{conn: conn, capacity: capacity, messages: make(chan string), queues: map[string]*activeQueue{}}
}

// activate makes the dispatcher poll a queue now, and then until it is empty or ctx ends.
func (d *dispatcher) activate(ctx context.Context, name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if queue := d.queues[name]; queue != nil {
		queue.enqueued.Notify()
		return
	}
	queue := &activeQueue{name: name, enqueued: syncutil.NewSignal(), finished: syncutil.NewSignal()}
	d.queues[name] = queue
	d.running.Go(func() { d.serve(ctx, queue) })
}

// deactivate reports false if the queue has been activated again, or still has a task in progress.
func (d *dispatcher) deactivate(queue *activeQueue) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(queue.enqueued) > 0 || queue.inProgress.Load() > 0 {
		return false
	}
	delete(d.queues, queue.name)
	return true
}

// finishTask must be called when a task's handler has returned.
func (d *dispatcher) finishTask(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if queue := d.queues[name]; queue != nil {
		queue.inProgress.Add(-1)
		queue.finished.Notify()
	}
}

func (d *dispatcher) serve(ctx context.Context, queue *activeQueue) {
	var maintainedAt time.Time
	for ctx.Err() == nil {
		// It takes no more tasks than can start at once, because nothing renews the lease of a task that waits here.
		count := min(maxDequeueCount, d.capacity(queue.name)-int(queue.inProgress.Load()))
		if count <= 0 {
			syncutil.Await(ctx, queue.finished, pollInterval)
			continue
		}
		maintain := time.Since(maintainedAt) >= pollInterval
		messages, hasTasks, err := d.dequeue(ctx, queue.name, count, maintain)
		if err != nil {
			syncutil.Sleep(ctx, errorBackoff) // The health monitor reports the cause.
			continue
		}
		if maintain {
			maintainedAt = time.Now()
		}
		d.dispatch(ctx, queue, messages)
		if !hasTasks && d.deactivate(queue) {
			return
		}
		if len(messages) < count {
			syncutil.Await(ctx, queue.enqueued, pollInterval)
		}
	}
}

func (d *dispatcher) dequeue(ctx context.Context, name string, count int, maintain bool) (messages []string, hasTasks bool, _ error) {
	if err := d.conn.Usable(); err != nil { // Each task would only fail, and end up archived.
		return nil, false, err
	}
	var keys []string
	for _, suffix := range []string{"pending", "active", "lease", "retry", "scheduled", "paused"} {
		keys = append(keys, queueKey(name, suffix))
	}
	now := time.Now() // Asynq's times are on the local clock.
	var maintenanceTime int64
	if maintain {
		maintenanceTime = now.Unix()
	}
	args := []any{queueKey(name, "t:"), count, now.Add(asynqLeaseDuration).Unix(), maintenanceTime, now.Add(-asynqLeaseDuration).Unix()}
	values, err := dequeueScript.Run(context.WithoutCancel(ctx), d.conn, keys, args...).Slice()
	if err != nil {
		return nil, false, err
	}
	reply := redisdb.Reply(values)
	return reply[1:].Texts(), reply.Int(0) == 1, nil
}

// dispatch drops the messages if ctx ends. The sweeper replaces their tasks, and their leases expire.
func (d *dispatcher) dispatch(ctx context.Context, queue *activeQueue, messages []string) {
	queue.inProgress.Add(int64(len(messages)))
	for _, message := range messages {
		select {
		case d.messages <- message:
		case <-ctx.Done():
			return
		}
	}
}
