package tasks

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hibiken/asynq"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

const (
	webhookConcurrency = 16 // For each client.

	// The registered queues are scanned for tasks whose notification was lost, or that were enqueued by hand.
	scanInterval  = time.Second
	scanBatchSize = 500
)

// Options are the dependencies of a Worker.
type Options struct {
	Conn        *redisdb.Conn
	Store       *dedupe.Store
	Ledger      *ledger.Ledger
	Queues      *Queues
	Settings    func() *Settings // Returns the active ones.
	Concurrency int              // Calls in flight to each vendor, for each check.
	Calendar    calendar.Calendar
	Metrics     prometheus.Registerer
	Log         *slog.Logger
}

// Worker processes one process's share of the tasks.
type Worker struct {
	Options

	metrics    *metrics
	dispatcher *dispatcher
}

// NewWorker returns a worker that does nothing until Run is called.
func NewWorker(options Options) *Worker {
	worker := &Worker{Options: options, metrics: newMetrics(options.Metrics)}
	worker.dispatcher = newDispatcher(options.Conn, worker.queueCapacity)
	return worker
}

// MaxLockWaiters returns how many duplicate tasks may wait for locks in a worker with concurrency.
func MaxLockWaiters(concurrency int) int { return max(1, concurrency/4) }

// maxRetryWaiters is how many tasks of one queue may wait for a second or later call.
func (w *Worker) maxRetryWaiters() int { return max(1, w.Concurrency/2) }

// queueCapacity lets one queue fill every vendor's slots while more of its tasks wait for a retry or a lock.
func (w *Worker) queueCapacity(name string) int {
	if kindOf(name) == Webhooks {
		return webhookConcurrency
	}
	return w.Settings().Vendors.maxPerCheck*w.Concurrency + w.maxRetryWaiters() + MaxLockWaiters(w.Concurrency)
}

// Run processes tasks until ctx ends. It then starts no new call, and returns once every call in flight is stored.
func (w *Worker) Run(ctx context.Context) error {
	mux := asynq.NewServeMux()
	mux.Handle(TypeVerify, newVerifier(w))
	mux.Handle(TypeWebhook, &webhookSender{Worker: w})
	server, err := startServer(ctx, w.dispatcher, w.Log, mux)
	if err != nil {
		return fmt.Errorf("start the Asynq server: %w", err)
	}
	defer server.stop()

	var background sync.WaitGroup
	defer background.Wait()
	rescan := syncutil.NewSignal()
	background.Go(func() { w.Store.ListenForWakeups(ctx) })
	background.Go(func() { w.runSweeper(ctx) })
	background.Go(func() {
		w.Conn.Listen(ctx, enqueuedChannel, func(name string) { w.dispatcher.activate(ctx, name) }, rescan.Notify)
	})
	w.Log.Info("worker is ready", "concurrency", w.Concurrency)
	var registered []string
	for ctx.Err() == nil {
		if names, err := w.Queues.listRegistered(ctx); err == nil { // On a cluster, only the list's own node may be unavailable.
			registered = names
		}
		w.scanQueues(ctx, registered, rescan)
		syncutil.Await(ctx, rescan, scanInterval)
	}
	return nil
}

// scanQueues activates those of names that have tasks. It ignores errors, which the health monitor reports.
func (w *Worker) scanQueues(ctx context.Context, names []string, rescan syncutil.Signal) {
	for batch := range slices.Chunk(names, scanBatchSize) {
		var scans sync.WaitGroup
		for _, group := range w.Queues.groupByNode(ctx, batch) {
			scans.Go(func() {
				nonEmpty, _ := w.Queues.filterQueues(ctx, group, "pending", "active", "retry", "scheduled")
				for _, name := range nonEmpty {
					w.dispatcher.activate(ctx, name)
				}
			})
		}
		scans.Wait()
		if len(batch) == scanBatchSize && !syncutil.Await(ctx, rescan, scanInterval) {
			return
		}
	}
}
