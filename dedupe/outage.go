package dedupe

import (
	"sync"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

const (
	outageThreshold = 3 * SweepInterval
	gracePeriod     = 4 * time.Second
)

// outageDetector notices that this process has not reached a shard for a while, or that the clock of the shard's node has stepped.
// Either may have expired the locks of live workers, so they get a grace period to renew them before their calls are abandoned.
type outageDetector struct {
	mu          sync.Mutex
	lastContact time.Time // On the node's clock.
	graceUntil  time.Time // On the monotonic clock.
}

// recordContact is called when the shard has replied with its node's time. It returns the end of the last grace period.
func (d *outageDetector) recordContact(nodeTime, monotonicNow time.Time) (graceUntil time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if nodeTime.Sub(d.lastContact).Abs() > outageThreshold {
		d.graceUntil = monotonicNow.Add(gracePeriod)
	}
	d.lastContact = nodeTime
	return d.graceUntil
}

func (s *Store) monotonicNow() state.Timestamp { return state.TimestampOf(s.conn.MonotonicNow()) }

// recordContact takes the time of a shard's node in ms, and returns the end of the shard's last grace period on Redis's clock.
func (s *Store) recordContact(shardID shard.Shard, nodeMillis int64) (graceUntil state.Timestamp) {
	now, monotonicOffset := s.conn.ReadClock()
	return state.TimestampOf(s.outages[shardID].recordContact(time.UnixMilli(nodeMillis), now.Add(monotonicOffset)).Add(-monotonicOffset))
}
