// Package admission is the pipeline through which every request passes: quota, capacity, admit, audit, enqueue and wait.
// An entry point only parses its protocol into items, calls the Service, and translates the results.
package admission

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
)

// Options are the dependencies of a Service.
type Options struct {
	Store          *dedupe.Store
	Ledger         *ledger.Ledger
	Enqueue        func(context.Context, state.Task) error
	MemoryHeadroom func() float64   // See redisdb.Conn.MemoryHeadroom.
	Settings       func() *Settings // Returns the active settings.
	MaxLongPolls   int
	Calendar       calendar.Calendar

	CheckHistory func() error // Fails if no more events may wait for the history database.

	Audit   *audit.Log
	Metrics prometheus.Registerer
	Log     *slog.Logger
}

// Settings are the part of the config that a Service uses.
type Settings struct {
	Checks         []identity.Check  // The checks that some vendor supports.
	Vendors        []*limiter.Vendor // In the order of the config.
	Routing        limiter.Routing
	Clients        map[string]*limiter.Client // By name.
	Defaults       map[string]Defaults        // By client name.
	MaxBacklog     int                        // The limit on open verifications of each priority.
	InDoubtRetries int
}

// Service is safe for concurrent use.
type Service struct {
	Options

	running       context.Context //nolint:containedctx // Its cancellation ends every long poll.
	backlog       *backlog
	batches       *batchLimiter
	largeRequests *batchLimiter
	longPolls     longPollLimiter

	submissionCount *prometheus.CounterVec // Every label value comes from the config or from a fixed list.
	longPollCount   prometheus.Gauge
}

// New returns a service that runs until ctx is cancelled.
func New(ctx context.Context, options Options) *Service {
	factory := promauto.With(options.Metrics)
	go options.Store.ListenForResults(ctx)
	return &Service{
		Options:       options,
		running:       ctx,
		backlog:       watchBacklog(ctx, options),
		batches:       newBatchLimiter(maxConcurrentBatches, maxBatchesPerClient),
		largeRequests: newBatchLimiter(maxLargeRequests, maxLargeRequestsPerClient),
		longPolls:     newLongPollLimiter(options.MaxLongPolls),
		submissionCount: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "verifyonce_submissions_total", Help: "Identities submitted, by the source of their result or the reason for rejection.",
		}, []string{"client", "source"}),
		longPollCount: factory.NewGauge(prometheus.GaugeOpts{
			Name: "verifyonce_held_polls", Help: "Long polls that are waiting for a result.",
		}),
	}
}

// Caller identifies the sender of a request.
type Caller = audit.Caller

// Item is one identity of a submission, or one id of a lookup.
type Item struct {
	state.Admission

	Request state.Request // Its Client is the caller's.
	Err     error         // Why the item was rejected. An entry point sets it with NewInvalid.

	UnconfirmedID state.ID // The id under which the item may have been admitted despite Err.

	MaxCost     money.Amount // Set by Preview: the most that submitting the item can cost the caller.
	isDuplicate bool         // Set by Preview: an earlier item has the same identity.

	action *event.Action // Its row in the history database, if there is one.
}

// takeQuota returns the items that the caller's quota allows, and rejects the rest.
func (s *Service) takeQuota(ctx context.Context, caller Caller, kind limiter.QuotaKind, items []*Item) ([]*Item, error) {
	client := s.Settings().Clients[caller.Client]
	if client == nil { // It has been removed since the request was authenticated.
		return items, nil
	}
	granted, renewsIn, err := client.TakeQuota(ctx, kind, len(items))
	if err != nil {
		return nil, err
	}
	for _, item := range items[granted:] {
		item.Err = &Error{Code: QuotaExceeded, RetryAfter: renewsIn}
	}
	return items[:granted], nil
}
