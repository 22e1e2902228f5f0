package alerting

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/internal/archive"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/limiter/breaker"
	"github.com/verifyonce/verifyonce/internal/monitor"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/registry"
)

const (
	// recentCallCount is the size of the ledger's sample. It only adds to what the breakers show.
	recentCallCount = 500

	maxHistoryLag = 30 * time.Second
)

// Detector reads the state that decides admission and routing. It is also a prometheus.Collector.
type Detector struct {
	Monitor monitor.Monitor
	Config  func() *config.Config // Returns the active one.
}

// observation is everything from which the conditions are computed.
type observation struct {
	monitor.State

	config       *config.Config
	now          time.Time
	monotonicNow time.Time

	memoryUsed     float64
	memoryHeadroom float64
	history        archive.Backlog    // Zero if there is no database.
	processes      []registry.Process // Those that are running.
	openByOwner    map[dedupe.Owner]int
	offers         []offer
	recentCalls    []ledger.Call // By the time at which they finished.
	callsInFlight  []ledger.Call
	verdicts       verdictState
	notifications  notifierState
}

// offer is one check at one vendor.
type offer struct {
	limiter.Status

	breaker breaker.State
}

// List returns the active conditions, the critical ones first. If Redis is unavailable, that is the only one.
func (d Detector) List(ctx context.Context) ([]Condition, error) {
	observed, err := d.observe(ctx)
	if err == nil {
		return observed.listConditions(), nil
	}
	if outage, isOutage := d.diagnoseOutage(err); isOutage {
		return []Condition{outage}, nil
	}
	return nil, err
}

// diagnoseOutage returns the condition for err, if err means that Redis is unavailable.
func (d Detector) diagnoseOutage(err error) (_ Condition, isOutage bool) {
	cause := d.Monitor.Conn.Health().Cause()
	if diagnosed, unavailable := redisdb.Diagnose(err); unavailable {
		cause = cmp.Or(cause, string(diagnosed))
	}
	return Condition{Key: Key{Name: RedisUnavailable}, Cause: cause}, cause != ""
}

func (d Detector) observe(ctx context.Context) (observation, error) {
	conn := d.Monitor.Conn
	o := observation{config: d.Config(), memoryUsed: conn.MemoryUsed(), memoryHeadroom: conn.MemoryHeadroom()}
	err := conn.Health().Err
	if err != nil {
		return o, err
	}
	if o.State, err = d.Monitor.ReadState(ctx); err != nil {
		return o, err
	}
	if o.processes, err = d.Monitor.Registry.List(ctx); err != nil {
		return o, err
	}
	o.processes = slices.DeleteFunc(o.processes, func(process registry.Process) bool { return !process.IsRunning() })
	if o.openByOwner, err = d.Monitor.Store.CountOpenByOwner(ctx); err != nil {
		return o, err
	}
	if o.verdicts, err = verdictDocument.read(ctx, conn); err != nil {
		return o, err
	}
	if o.notifications, err = notifierDocument.read(ctx, conn); err != nil {
		return o, err
	}
	if o.config.Database.IsSet() {
		if o.history, err = archive.ReadBacklog(ctx, conn); err != nil {
			return o, err
		}
	}
	err = d.observeVendors(ctx, &o)
	o.now = conn.Now()
	o.monotonicNow = conn.MonotonicNow()
	return o, err
}

func (d Detector) observeVendors(ctx context.Context, o *observation) (err error) {
	for _, vendor := range d.Monitor.Vendors() {
		index := slices.IndexFunc(o.VendorStatuses, func(status limiter.Status) bool {
			return status.Vendor == vendor.Limits.Vendor && status.Check == vendor.Limits.Check
		})
		if index < 0 {
			continue // A reload has added it since the statuses were read.
		}
		state, err := vendor.ReadBreaker(ctx)
		if err != nil {
			return fmt.Errorf("read the breaker of %s: %w", vendor.Limits.Vendor, err)
		}
		o.offers = append(o.offers, offer{Status: o.VendorStatuses[index], breaker: state})
	}
	if len(o.openByOwner) > 0 {
		if o.callsInFlight, err = d.Monitor.Store.SampleCallsInFlight(ctx); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(o.offers, o.isSuspect) {
		o.recentCalls, err = d.Monitor.Ledger.Recent(ctx, recentCallCount)
		slices.SortStableFunc(o.recentCalls, func(a, b ledger.Call) int { return a.FinishedAt.Compare(b.FinishedAt) })
	}
	return err
}

// listConditions is a pure function of the observation.
func (o *observation) listConditions() []Condition {
	conditions := slices.Concat(
		o.listSystemConditions(), o.listVendorConditions(), o.listVendorBudgetConditions(), o.listClientConditions(),
		o.listVerdictConditions(), o.listHistoryConditions(), o.listChannelConditions(),
	)
	slices.SortStableFunc(conditions, func(a, b Condition) int { return cmp.Compare(a.Severity(), b.Severity()) })
	return conditions
}

func (o *observation) listSystemConditions() (conditions []Condition) {
	if o.memoryHeadroom < 1 {
		conditions = append(conditions, Condition{Key: Key{Name: RedisFull}, Count: int(100 * o.memoryUsed)})
	}
	if o.WorkerCount == 0 {
		conditions = append(conditions, Condition{Key: Key{Name: NoWorkers}})
	}
	for _, process := range o.processes {
		if process.Role == registry.API && process.LogUnwritable {
			conditions = append(conditions, Condition{Key: Key{Name: LogUnwritable, Subject: process.String()}})
		}
	}
	for _, backlog := range o.Backlogs {
		if limit := o.config.Limits.Backlog; backlog.Count >= limit {
			conditions = append(conditions, Condition{Key: Key{Name: BacklogFull, Subject: string(backlog.Priority)}, Count: limit})
		}
	}
	for _, queue := range o.PausedQueues {
		conditions = append(conditions, Condition{Key: Key{Name: QueuePaused, Subject: queue}})
	}
	return conditions
}

func (o *observation) listHistoryConditions() []Condition {
	condition := Condition{Count: int(o.history.EventCount), Lag: o.history.Lag}
	switch {
	case o.config.Database.IsSet() && o.history.IsFull(o.config.Database.Backlog, o.memoryHeadroom):
		condition.Name = HistoryBacklogFull
	case o.history.Lag > maxHistoryLag:
		condition.Name = HistoryLagging
	default:
		return nil
	}
	return []Condition{condition}
}
