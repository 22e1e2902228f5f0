package tasks

import (
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/redisdb"
)

// QueueSummary describes one queue.
type QueueSummary struct {
	Name      string
	Kind      Kind
	IsPaused  bool
	TaskCount int64 // Pending, active or waiting for a retry.
}

// List returns the registered queues, sorted by name.
func (q *Queues) List(ctx context.Context) ([]QueueSummary, error) {
	names, err := q.listRegistered(ctx)
	if err != nil {
		return nil, err
	}
	summaries := make([]QueueSummary, len(names))
	var queries []redisdb.Query
	for index, name := range names {
		summary := &summaries[index]
		summary.Name = name
		summary.Kind = kindOf(name)
		addQuery := func(commandName, suffix string, store func(int64)) {
			command := redis.NewIntCmd(ctx, commandName, queueKey(name, suffix))
			queries = append(queries, redisdb.Query{Command: command, Parse: func() error {
				store(command.Val())
				return nil
			}})
		}
		addTasks := func(count int64) { summary.TaskCount += count }
		addQuery("exists", "paused", func(count int64) { summary.IsPaused = count > 0 })
		addQuery("llen", "pending", addTasks)
		addQuery("llen", "active", addTasks)
		addQuery("zcard", "retry", addTasks)
	}
	return summaries, q.conn.Query(ctx, queries...)
}

// SetPaused pauses or resumes a queue. Unlike Asynq's inspector, it succeeds if the queue is in that state already.
func (q *Queues) SetPaused(ctx context.Context, name string, isPaused bool) error {
	if isPaused {
		return q.conn.Set(ctx, queueKey(name, "paused"), q.conn.Now().Unix(), 0).Err()
	}
	return q.conn.Del(ctx, queueKey(name, "paused")).Err()
}
