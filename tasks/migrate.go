package tasks

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed lua/delete_tasks.lua
	deleteTasksSource string
	deleteTasksScript = redis.NewScript(deleteTasksSource)
)

// DeleteLegacyTasks deletes the tasks that an earlier stored format has left. The sweeper enqueues new ones.
func (q *Queues) DeleteLegacyTasks(ctx context.Context, format int) error {
	if format == 1 {
		return q.leaveSharedQueues(ctx)
	}
	names, err := q.listRegistered(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := q.deleteTasks(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// leaveSharedQueues empties the queues of format 1, whose names had no prefix and may be shared with another application.
// If one was paused, the queues that replace it are paused too.
func (q *Queues) leaveSharedQueues(ctx context.Context) error {
	for _, kind := range kinds {
		suffixes := []string{""}
		if q.conn.IsCluster() && kind != Webhooks {
			suffixes = []string{"-0", "-1", "-2", "-3"}
		}
		for _, suffix := range suffixes {
			name := string(kind) + suffix
			if err := q.inheritPause(ctx, name, kind); err != nil {
				return err
			}
			if err := q.deleteTasks(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (q *Queues) inheritPause(ctx context.Context, legacyName string, kind Kind) error {
	paused, err := q.conn.Exists(ctx, queueKey(legacyName, "paused")).Result()
	if err != nil || paused == 0 {
		return err
	}
	for _, name := range q.configured() {
		if kindOf(name) != kind {
			continue
		}
		if err := q.conn.SetNX(ctx, queueKey(name, "paused"), q.conn.Now().Unix(), 0).Err(); err != nil {
			return err
		}
	}
	return nil
}

func (q *Queues) deleteTasks(ctx context.Context, name string) error {
	for _, set := range []string{"pending", "active", "scheduled", "retry", "archived"} {
		keys := []string{queueKey(name, set), queueKey(name, "lease")}
		var keptCount int64
		for hasMore := true; hasMore; {
			reply, err := deleteTasksScript.Run(ctx, q.conn, keys, queueKey(name, "t:"), keptCount, TypeVerify, TypeWebhook).Int64Slice()
			if err != nil {
				return fmt.Errorf("delete the tasks of queue %s: %w", name, err)
			}
			keptCount = reply[0]
			hasMore = reply[1] == 1
		}
	}
	return nil
}
