package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/redisdb"
)

const (
	// enqueuedChannel carries the name of a queue that has a new task.
	enqueuedChannel = "vo:enqueued"

	// Asynq retries a verification's task only after a Redis error. The sweeper replaces it if that fails too.
	verifyRetries = 2

	// Every registered queue costs Redis commands in each scrape of the metrics, so a large config's idle queues are not registered.
	maxPreregisteredQueues = 100
)

// Queues enqueues tasks and describes the queues.
type Queues struct {
	conn       *redisdb.Conn
	client     *asynq.Client
	inspector  *asynq.Inspector
	configured func() []string
}

// NewQueues takes a function that returns the queue names of the active config.
func NewQueues(conn *redisdb.Conn, configured func() []string) *Queues {
	return &Queues{
		conn:       conn,
		client:     asynq.NewClientFromRedisClient(conn),
		inspector:  asynq.NewInspectorFromRedisClient(conn),
		configured: configured,
	}
}

// Inspector returns Asynq's view of the queues.
func (q *Queues) Inspector() *asynq.Inspector { return q.inspector }

// Enqueue adds a verification's task. Its first task has the verification's id, by which it can be found in asynqmon.
// Any other has an id of its own, because a lost task may still occupy the first and a worker tracks its tasks by id alone.
func (q *Queues) Enqueue(ctx context.Context, task state.Task) error {
	name := nameOf(task.Queue)
	taskID := string(task.ID)
	if !task.First {
		taskID += "-" + strconv.FormatInt(int64(task.EnqueuedAt), 36) + "-" + checksum(name)
	}
	content := payload{ID: task.ID, Client: task.Queue.Client}
	return q.enqueue(ctx, name, taskID, newTask(TypeVerify, content, task.EnqueuedAt, verifyRetries))
}

func (q *Queues) enqueueWebhook(ctx context.Context, webhook state.Webhook) error {
	name := QueueName(Webhooks, webhook.Client)
	task := newTask(TypeWebhook, payload(webhook), state.TimestampOf(q.conn.MonotonicNow()), len(webhookDelays))
	taskID := string(webhook.ID) + "-" + checksum(name)
	if webhook.Invalidated {
		taskID += "-invalidated"
	}
	return q.enqueue(ctx, name, taskID, task)
}

func (q *Queues) enqueue(ctx context.Context, name, taskID string, task *asynq.Task) error {
	_, err := q.client.EnqueueContext(ctx, task, asynq.Queue(name), asynq.TaskID(taskID))
	if errors.Is(err, asynq.ErrTaskIDConflict) {
		return nil // It is there already.
	}
	if err != nil {
		return fmt.Errorf("enqueue: %w", err)
	}
	_ = q.conn.Announce(ctx, queueKey(name, "pending"), enqueuedChannel, name) // Workers also poll.
	return nil
}

// Register lists the configured queues in asynqmon before they have a task, so that they can be paused.
// If that fails, each is listed by its first task.
func (q *Queues) Register(ctx context.Context) {
	if names := q.configured(); len(names) <= maxPreregisteredQueues {
		q.conn.SAdd(ctx, registeredQueuesKey, names)
	}
}

// listRegistered returns our queues, sorted, and none of another application.
func (q *Queues) listRegistered(ctx context.Context) ([]string, error) {
	names, err := q.conn.SMembers(ctx, registeredQueuesKey).Result()
	names = slices.DeleteFunc(names, func(name string) bool { return kindOf(name) == "" })
	slices.Sort(names)
	return names, err
}

// groupByNode groups queue names by the primary that holds them, so that an unavailable node fails only its own group.
func (q *Queues) groupByNode(ctx context.Context, names []string) map[*redis.Client][]string {
	groups := map[*redis.Client][]string{}
	for _, name := range names {
		if node, err := q.conn.PrimaryFor(ctx, queueKey(name, "pending")); err == nil {
			groups[node] = append(groups[node], name)
		}
	}
	return groups
}

// filterQueues returns those of names for which any of Asynq's keys with suffixes exists.
func (q *Queues) filterQueues(ctx context.Context, names []string, suffixes ...string) (matching []string, _ error) {
	queries := make([]redisdb.Query, len(names))
	for index, name := range names {
		words := []any{"exists"}
		for _, suffix := range suffixes {
			words = append(words, queueKey(name, suffix))
		}
		command := redis.NewIntCmd(ctx, words...)
		queries[index] = redisdb.Query{Command: command, Parse: func() error {
			if command.Val() > 0 {
				matching = append(matching, name)
			}
			return nil
		}}
	}
	err := q.conn.Query(ctx, queries...)
	return matching, err
}

// unregisterUnused removes the empty queues of removed clients and checks from asynqmon and from the metrics.
func (q *Queues) unregisterUnused(ctx context.Context) error {
	names, err := q.listRegistered(ctx)
	if err != nil {
		return err
	}
	configured := slices.Sorted(slices.Values(q.configured()))
	names = slices.DeleteFunc(names, func(name string) bool {
		_, isConfigured := slices.BinarySearch(configured, name)
		return isConfigured
	})
	inUse, err := q.filterQueues(ctx, names, "pending", "active", "retry", "scheduled", "archived", "paused")
	unused := slices.DeleteFunc(names, func(name string) bool { return slices.Contains(inUse, name) })
	if err != nil || len(unused) == 0 {
		return err
	}
	return q.conn.SRem(ctx, registeredQueuesKey, unused).Err()
}

func (q *Queues) readHead(ctx context.Context, name string) dedupe.QueueHead {
	// It asks for more than one, because Asynq skips a task whose data is missing.
	oldest, err := q.inspector.ListPendingTasks(name, asynq.PageSize(3))
	if errors.Is(err, asynq.ErrQueueNotFound) {
		q.conn.SAdd(ctx, registeredQueuesKey, name) // Asynq's client registers a queue only once in each process.
	}
	if err != nil || len(oldest) == 0 {
		return dedupe.QueueHead{Empty: err == nil}
	}
	return dedupe.QueueHead{EnqueuedAt: parseEnqueuedAt(oldest[0].Headers)}
}

// Status describes what needs an operator's attention.
type Status struct {
	PausedQueues    []string
	FailingWebhooks int // Those that have failed and will be retried.
}

// Status avoids Asynq's own summary of a queue, which measures its memory. That is slow, and some providers forbid it.
func (q *Queues) Status(ctx context.Context) (status Status, _ error) {
	names, err := q.listRegistered(ctx)
	if err != nil {
		return status, err
	}
	if status.PausedQueues, err = q.filterQueues(ctx, names, "paused"); err != nil {
		return status, err
	}
	var queries []redisdb.Query
	for _, name := range names {
		if kindOf(name) != Webhooks {
			continue
		}
		command := redis.NewIntCmd(ctx, "zcard", queueKey(name, "retry"))
		queries = append(queries, redisdb.Query{Command: command, Parse: func() error {
			status.FailingWebhooks += int(command.Val())
			return nil
		}})
	}
	err = q.conn.Query(ctx, queries...)
	return status, err
}

// CountWorkers returns the number of worker processes that have sent a heartbeat in the last few seconds.
func (q *Queues) CountWorkers() (count int, _ error) {
	servers, err := q.inspector.Servers()
	for _, server := range servers {
		if _, isOurs := server.Queues[virtualQueue]; isOurs {
			count++
		}
	}
	return count, err
}
