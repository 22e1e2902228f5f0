package alerting

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/syncutil"
)

const (
	evaluationInterval = 2 * time.Second

	// shutdownGrace is how long a stopping process lets its deliveries finish, so that the next leader does not repeat them.
	shutdownGrace = 3 * time.Second
)

// notifier is one process's part in sending notifications.
type notifier struct {
	Detector

	log    *slog.Logger
	self   member
	outage outageReporter

	sending      sync.WaitGroup
	mu           sync.Mutex
	results      []deliveryResult // Those that are not yet recorded in the shared state.
	localResults []deliveryResult // Those that are not yet recorded by the outageReporter.
}

// RunNotifier sends notifications until ctx ends. Every API and worker runs it, and each event is sent by one of them.
func (d Detector) RunNotifier(ctx context.Context, log *slog.Logger) {
	host, _ := os.Hostname()
	self := member{Host: host, PID: os.Getpid()}
	n := &notifier{Detector: d, log: log, self: self, outage: outageReporter{self: self}}
	lingering, release := syncutil.Linger(ctx, shutdownGrace)
	defer release()
	for running := true; running; running = syncutil.Sleep(ctx, evaluationInterval) {
		if cfg := d.Config(); len(cfg.Notifications) > 0 {
			n.runOnce(lingering, cfg)
		}
	}
	n.sending.Wait()
	if len(d.Config().Notifications) > 0 {
		n.resign(context.WithoutCancel(ctx))
	}
}

func (n *notifier) readClock() instant {
	wall, offset := n.Monitor.Conn.ReadClock()
	return instant{wall: wall, monotonic: wall.Add(offset)}
}

func (n *notifier) runOnce(ctx context.Context, cfg *config.Config) {
	err := n.synchronize(ctx, cfg)
	var active []Condition
	if err != nil && ctx.Err() == nil {
		if outage, isOutage := n.diagnoseOutage(err); isOutage {
			active = append(active, outage)
		} else {
			n.log.Error("the conditions could not be evaluated", "error", err)
		}
	}

	now := n.readClock()
	n.outage.local.setChannels(now, cfg.Notifications)
	n.mu.Lock()
	n.outage.local.recordResults(now.monotonic, n.localResults)
	n.localResults = nil
	n.mu.Unlock()
	n.logEvents(n.outage.advance(now, active, isProcessAlive))
	n.startDeliveries(ctx, n.outage.local.claimDeliveries(now.monotonic, cfg.Notifications, cfg.Calendar), &n.localResults)
}

// evaluation is what the leader reads before it changes the shared state.
type evaluation struct {
	conditions []Condition
	members    []member
	summary    summary // Zero unless a channel needs it.
}

// synchronize stores this process's results in the shared state. The leader also evaluates the conditions and starts deliveries.
func (n *notifier) synchronize(ctx context.Context, cfg *config.Config) error {
	conn := n.Monitor.Conn
	if err := conn.Health().Err; err != nil {
		return err
	}
	current, err := notifierDocument.read(ctx, conn)
	if err != nil {
		return err
	}
	var evaluated *evaluation
	if current.isLeaseAvailable(n.self, conn.MonotonicNow()) {
		if evaluated, err = n.readEvaluation(ctx, cfg); err != nil {
			return err
		}
	}

	var events []event
	var deliveries []delivery
	results := n.copyResults()
	committed, err := notifierDocument.update(ctx, conn, func(shared *notifierState) error {
		now := n.readClock()
		shared.recordResults(now.monotonic, results)
		events, deliveries = nil, nil
		isLeader := evaluated != nil && shared.acquireLease(n.self, now.monotonic)
		if isLeader || shared.Outboxes == nil {
			shared.setChannels(now, cfg.Notifications)
		}
		if n.outage.end != nil {
			shared.enqueueOutageEnd(now.monotonic, n.outage.startedAt, *n.outage.end)
		}
		if isLeader {
			events = evaluated.applyTo(shared, now, cfg)
			deliveries = shared.claimDeliveries(now.monotonic, cfg.Notifications, cfg.Calendar)
		}
		return nil
	})
	if err != nil {
		return err
	}
	n.mu.Lock()
	n.results = n.results[len(results):]
	n.mu.Unlock()
	n.outage.end = nil
	n.outage.members = append([]member{committed.Leader}, committed.Members...)
	n.logEvents(events)
	n.startDeliveries(ctx, deliveries, &n.results)
	return nil
}

func (n *notifier) readEvaluation(ctx context.Context, cfg *config.Config) (*evaluation, error) {
	observed, err := n.observe(ctx)
	if err != nil {
		return nil, err
	}
	evaluated := &evaluation{conditions: observed.listConditions()}
	for _, process := range observed.processes {
		evaluated.members = append(evaluated.members, member{Host: process.Host, PID: process.PID})
	}
	yesterday := cfg.Calendar.DayOf(observed.now).Add(-1)
	for _, target := range cfg.Notifications {
		if observed.notifications.isSummaryDue(target, cfg.Calendar.In(observed.now), yesterday) {
			evaluated.summary, err = readSummary(ctx, n.Monitor.Ledger, yesterday)
			evaluated.summary.ConditionCount = len(evaluated.conditions)
			break
		}
	}
	return evaluated, err
}

// applyTo returns the starts and ends that it has enqueued.
func (e *evaluation) applyTo(shared *notifierState, now instant, cfg *config.Config) []event {
	shared.Members = e.members
	events := shared.evaluate(now, e.conditions)
	for _, target := range cfg.Notifications {
		if e.summary.Day != "" && shared.isSummaryDue(target, cfg.Calendar.In(now.wall), e.summary.Day) {
			shared.enqueueSummary(now.wall, target, e.summary)
		}
	}
	return events
}

func (n *notifier) logEvents(events []event) {
	for _, e := range events {
		attributes := []any{"condition", e.Condition.Name, "subject", e.Condition.Subject, "check", e.Condition.Check}
		if e.Type == conditionStarted {
			n.log.Warn("a condition has started", attributes...)
		} else {
			n.log.Info("a condition has ended", attributes...)
		}
	}
}

func (n *notifier) copyResults() []deliveryResult {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.results)
}

// startDeliveries sends concurrently, so that a channel that hangs delays no other. It appends each outcome to results.
func (n *notifier) startDeliveries(ctx context.Context, deliveries []delivery, results *[]deliveryResult) {
	for _, d := range deliveries {
		n.sending.Go(func() {
			err := d.target.Send(ctx, d.message)
			if name := FormatChannelName(d.index, d.target); err == nil {
				n.log.Info("sent a notification", "channel", name, "events", len(d.message.Events))
			} else {
				n.log.Warn("a notification was not delivered, and will be retried", "channel", name, "error", err)
			}
			n.mu.Lock()
			defer n.mu.Unlock()
			*results = append(*results, deliveryResult{channelID: d.target.ID(), message: d.message, err: err})
		})
	}
}

// resign stores the last results and releases the lease. If it fails, the lease and the deliveries time out.
func (n *notifier) resign(ctx context.Context) {
	_, _ = notifierDocument.update(ctx, n.Monitor.Conn, func(shared *notifierState) error {
		shared.recordResults(n.Monitor.Conn.MonotonicNow(), n.copyResults())
		if shared.Leader == n.self {
			shared.LeaseUntil = time.Time{}
		}
		return nil
	})
}
