package latency

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/verifyonce/verifyonce/internal/redisdb"
)

const (
	// refreshInterval is the maximum age of a process's copy of the state.
	refreshInterval = 250 * time.Millisecond

	// maxSampleRate bounds each process's writes, in samples a second.
	maxSampleRate = 4
)

// Tracker is a State in Redis. It only guides routing, so it uses its last copy after an error, which the health monitor reports.
type Tracker struct {
	conn        *redisdb.Conn
	cell        *redisdb.Cell[State]
	threshold   time.Duration
	sampler     *rate.Limiter
	refreshedAt atomic.Int64 // In Unix milliseconds on the monotonic clock.
}

// NewTracker returns the tracker that is stored under name in keyspace. With a threshold of zero, it tracks nothing.
func NewTracker(conn *redisdb.Conn, keyspace *redisdb.Keyspace, name string, threshold time.Duration) *Tracker {
	return &Tracker{
		conn:      conn,
		cell:      redisdb.NewCell[State](keyspace, "latency:"+name),
		threshold: threshold,
		sampler:   rate.NewLimiter(maxSampleRate, sampleCount),
	}
}

// SlowMedian applies State.SlowMedian. In each refreshInterval, one caller reads Redis.
func (t *Tracker) SlowMedian(ctx context.Context) time.Duration {
	if t.threshold == 0 {
		return 0
	}
	now := t.conn.MonotonicNow()
	last := t.refreshedAt.Load()
	if now.Sub(time.UnixMilli(last)).Abs() >= refreshInterval && t.refreshedAt.CompareAndSwap(last, now.UnixMilli()) {
		_ = t.conn.Query(context.WithoutCancel(ctx), t.cell.Read(ctx, new(State)))
	}
	return t.cell.Cached().SlowMedian(t.threshold, now)
}

// ClaimProbe applies State.ClaimProbe, so that one request in all workers becomes each probe.
func (t *Tracker) ClaimProbe(ctx context.Context) (claimed bool) {
	if t.conn.MonotonicNow().Before(t.cell.Cached().NextProbeAt) {
		return false
	}
	err := t.cell.Update(ctx, func(state *State) { claimed = state.ClaimProbe(t.threshold, t.conn.MonotonicNow()) })
	return claimed && err == nil
}

// Measurement times one call. A nil Measurement is that of a call which is not sampled.
type Measurement struct {
	tracker *Tracker
	sample  Sample
	timer   *time.Timer
	isProbe bool
	isAdded bool // The timer has added the sample.
}

// Start is called just before a call is sent. A call that reaches the threshold is recorded at once, while it is still in flight.
func (t *Tracker) Start(ctx context.Context, isProbe bool) *Measurement {
	if t.threshold == 0 || (!isProbe && !t.sampler.Allow()) {
		return nil
	}
	startedAt := t.conn.MonotonicNow()
	timer := time.AfterFunc(t.threshold, func() {
		_ = t.cell.Update(ctx, func(state *State) { state.Add(Sample{StartedAt: startedAt, Duration: t.threshold}, t.threshold) })
	})
	return &Measurement{tracker: t, sample: Sample{StartedAt: startedAt}, timer: timer, isProbe: isProbe}
}

// Stop is called as soon as the call has returned. It does no I/O.
func (m *Measurement) Stop() {
	if m != nil {
		m.isAdded = !m.timer.Stop()
		m.sample.Duration = m.tracker.conn.MonotonicNow().Sub(m.sample.StartedAt)
	}
}

// Report records the duration of a stopped measurement. A fast fault is ignored, because it does not show that the vendor is fast.
func (m *Measurement) Report(ctx context.Context, isFault bool) {
	if m == nil || (isFault && !m.isAdded) {
		return
	}
	threshold := m.tracker.threshold
	_ = m.tracker.cell.Update(ctx, func(state *State) {
		if m.isAdded {
			state.Complete(Sample{StartedAt: m.sample.StartedAt, Duration: max(m.sample.Duration, threshold)})
			return
		}
		state.Add(m.sample, threshold)
		if m.isProbe { // The next probe follows at once, so that a vendor that has recovered gets its traffic back quickly.
			state.NextProbeAt = time.Time{}
		}
	})
}
