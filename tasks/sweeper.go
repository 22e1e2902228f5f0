package tasks

import (
	"context"
	"errors"
	"time"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/syncutil"
)

const (
	trimInterval = time.Minute

	parallelEnqueues    = 200 // They share round trips.
	parallelInspections = 8   // Each takes a connection.
)

// runSweeper enqueues a task wherever one was lost or a worker died, until ctx ends. Asynq would take minutes to notice.
func (w *Worker) runSweeper(ctx context.Context) {
	var (
		queues    []state.Queue
		failing   bool
		trimmedAt time.Time
	)
	for ctx.Err() == nil {
		nextSweepAt := time.Now().Add(dedupe.SweepInterval)
		result, err := w.sweep(ctx, queues)
		queues = result.Queues
		if err == nil && time.Since(trimmedAt) > trimInterval {
			trimmedAt = time.Now()
			err = w.trim(ctx)
		}
		if err != nil && !failing && ctx.Err() == nil {
			w.Log.Warn("sweeps are failing", "error", err)
		}
		failing = err != nil
		if failing || !result.HasMore {
			syncutil.Sleep(ctx, time.Until(nextSweepAt))
		}
	}
}

// sweep checks for lost tasks in queues, which the previous sweep has found in use.
func (w *Worker) sweep(ctx context.Context, queues []state.Queue) (dedupe.SweepResult, error) {
	result, sweepErr := w.Store.Sweep(ctx, w.readHeads(ctx, queues))
	for _, queue := range result.Queues {
		w.dispatcher.activate(ctx, nameOf(queue))
	}
	w.metrics.replacements.Add(float64(len(result.Tasks)))
	taskErr := syncutil.InParallel(ctx, parallelEnqueues, len(result.Tasks), func(ctx context.Context, index int) error {
		return w.Queues.Enqueue(ctx, result.Tasks[index])
	})
	return result, errors.Join(sweepErr, taskErr, w.enqueueWebhooks(ctx, result.Webhooks))
}

func (w *Worker) readHeads(ctx context.Context, queues []state.Queue) map[state.Queue]dedupe.QueueHead {
	heads := make([]dedupe.QueueHead, len(queues))
	_ = syncutil.InParallel(ctx, parallelInspections, len(queues), func(ctx context.Context, index int) error {
		heads[index] = w.Queues.readHead(ctx, nameOf(queues[index]))
		return ctx.Err()
	})
	headsByQueue := make(map[state.Queue]dedupe.QueueHead, len(queues))
	for index, queue := range queues {
		headsByQueue[queue] = heads[index]
	}
	return headsByQueue
}

func (w *Worker) enqueueWebhooks(ctx context.Context, webhooks []state.Webhook) error {
	cleared := map[string]bool{}
	for _, webhook := range webhooks {
		if !cleared[webhook.Client] { // An archived task would keep its id, and so block its replacement.
			cleared[webhook.Client] = true
			_, _ = w.Queues.inspector.DeleteAllArchivedTasks(QueueName(Webhooks, webhook.Client))
		}
	}
	return syncutil.InParallel(ctx, parallelEnqueues, len(webhooks), func(ctx context.Context, index int) error {
		return w.Queues.enqueueWebhook(ctx, webhooks[index])
	})
}

func (w *Worker) trim(ctx context.Context) error {
	return errors.Join(
		w.Ledger.Trim(ctx, w.Conn.Now().Add(-w.Settings().LedgerRetention)),
		w.Store.TrimIndex(ctx),
		w.Queues.unregisterUnused(ctx),
	)
}
