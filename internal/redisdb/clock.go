package redisdb

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// clockKey is a hash with the fields of a clockCheckpoint, in ms. On a cluster, its node is the one whose clock every process uses.
	clockKey = "vo:{clock}"

	// minClockStep is the smallest jump of Redis's clock that counts as a step. It exceeds Timeout, which bounds the error of a sample.
	minClockStep = 2 * time.Second
)

var processStart = time.Now()

// getLocalTime returns the host's time, less any step of its clock since the process started.
func getLocalTime() time.Time { return processStart.Round(0).Add(time.Since(processStart)) }

// clock estimates Redis's time, so that all processes agree on it whatever their hosts' clocks say.
// It also keeps the monotonic time, which is Redis's time plus an offset that cancels every step of Redis's clock.
type clock struct {
	estimate atomic.Pointer[clockEstimate] // Nil before the first sample.
	override atomic.Pointer[func() time.Time]
}

type clockEstimate struct {
	redisOffset     time.Duration // Redis's time minus the local time.
	monotonicOffset time.Duration // The monotonic time minus Redis's time.
}

// clockCheckpoint is the monotonic time that any process has last stored in Redis, with the offset that gave it.
type clockCheckpoint struct {
	monotonicTime   time.Time
	monotonicOffset time.Duration
}

// clockSample is a reply to TIME that was requested at the local time sentAt, and arrived at receivedAt.
type clockSample struct {
	redisTime, sentAt, receivedAt time.Time
	checkpoint                    clockCheckpoint
}

func (c *clock) getEstimate() clockEstimate {
	if estimate := c.estimate.Load(); estimate != nil {
		return *estimate
	}
	return clockEstimate{}
}

// observe updates the estimate. redisOffset moves only as far as needed to agree with the sample, so a slow round trip adds no error.
func (c *clock) observe(sample clockSample) {
	previous := c.estimate.Load()
	next := clockEstimate{monotonicOffset: sample.checkpoint.monotonicOffset}
	lowest := sample.redisTime.Sub(sample.receivedAt)
	highest := sample.redisTime.Sub(sample.sentAt)
	next.redisOffset = min(max(c.getEstimate().redisOffset, lowest), highest)

	// The checkpoint is a lower bound, so neither a new process nor one whose host was suspended sets the monotonic time back.
	// Only a process with an earlier estimate can tell a forward step from time that has passed.
	redisNow := sample.receivedAt.Add(next.redisOffset)
	expectedOffset := sample.checkpoint.monotonicTime.Sub(redisNow)
	if previous == nil {
		expectedOffset = max(expectedOffset, next.monotonicOffset)
	} else {
		expectedOffset = max(expectedOffset, previous.redisOffset+previous.monotonicOffset-next.redisOffset)
	}
	if (expectedOffset - next.monotonicOffset).Abs() > minClockStep {
		next.monotonicOffset = expectedOffset.Truncate(time.Millisecond)
	}
	c.estimate.Store(&next)
}

// overrideMillis returns the time that SetClock has set, or 0.
func (c *clock) overrideMillis() int64 {
	if now := c.override.Load(); now != nil {
		return (*now)().UnixMilli()
	}
	return 0
}

// ReadClock returns Redis's current time, and what must be added to it to get the monotonic time.
func (c *Conn) ReadClock() (now time.Time, monotonicOffset time.Duration) {
	if override := c.clock.override.Load(); override != nil {
		return (*override)(), 0
	}
	estimate := c.clock.getEstimate()
	return getLocalTime().Add(estimate.redisOffset), estimate.monotonicOffset
}

// Now returns Redis's current time. It is for dates, and steps when Redis's clock does.
func (c *Conn) Now() time.Time {
	now, _ := c.ReadClock()
	return now
}

// MonotonicNow returns a time that all processes share and that never steps. It is for timeouts, and is not a date.
func (c *Conn) MonotonicNow() time.Time {
	now, monotonicOffset := c.ReadClock()
	return now.Add(monotonicOffset)
}

// SetClock replaces the time that scripts, Now and MonotonicNow see, for tests. Keys still expire by Redis's own clock.
func (c *Conn) SetClock(now func() time.Time) { c.clock.override.Store(&now) }

// synchronizeClock keeps the last estimate if Redis does not reply.
func (c *Conn) synchronizeClock(ctx context.Context) {
	node, err := c.PrimaryFor(ctx, clockKey)
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	pipeline := node.Pipeline()
	stored := pipeline.HGetAll(ctx, clockKey)
	redisTime := pipeline.Time(ctx)
	sentAt := getLocalTime()
	if _, err := pipeline.Exec(ctx); err == nil {
		c.clock.observe(clockSample{redisTime: redisTime.Val(), sentAt: sentAt, receivedAt: getLocalTime(), checkpoint: parseCheckpoint(stored)})
	}
}

// parseCheckpoint takes a missing field as 0.
func parseCheckpoint(stored *redis.MapStringStringCmd) clockCheckpoint {
	timeMillis, _ := strconv.ParseInt(stored.Val()["time"], 10, 64)
	offsetMillis, _ := strconv.ParseInt(stored.Val()["offset"], 10, 64)
	return clockCheckpoint{monotonicTime: time.UnixMilli(timeMillis), monotonicOffset: time.Duration(offsetMillis) * time.Millisecond}
}

// storeClockCheckpoint ignores an error, because each running process also detects a step by itself.
func (c *Conn) storeClockCheckpoint(ctx context.Context) {
	if estimate := c.clock.estimate.Load(); estimate != nil {
		now := getLocalTime().Add(estimate.redisOffset + estimate.monotonicOffset)
		_ = c.Send(ctx, redis.NewIntCmd(ctx, "hset", clockKey, "time", now.UnixMilli(), "offset", estimate.monotonicOffset.Milliseconds()))
	}
}
