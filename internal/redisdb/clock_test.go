package redisdb

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestClock_OffsetMovesOnlyAsFarAsSampleRequires(t *testing.T) {
	t.Parallel()
	var estimate clock
	sentAt := time.Now()
	for _, sample := range []struct {
		name                            string
		redisAhead, roundTrip, expected time.Duration // redisAhead is relative to sentAt.
	}{
		{"synchronized", time.Millisecond, 2 * time.Millisecond, 0},
		{"Redis is ahead", time.Hour, 2 * time.Millisecond, time.Hour - 2*time.Millisecond},
		{"slow request", time.Hour + time.Second, time.Second + 2*time.Millisecond, time.Hour - 2*time.Millisecond},
		{"slow reply", time.Hour, time.Second, time.Hour - 2*time.Millisecond},
		{"faster round trip", time.Hour, time.Millisecond, time.Hour - time.Millisecond},
		{"Redis is set back", -time.Minute, time.Millisecond, -time.Minute},
	} {
		estimate.observe(clockSample{redisTime: sentAt.Add(sample.redisAhead), sentAt: sentAt, receivedAt: sentAt.Add(sample.roundTrip)})
		require.Equal(t, sample.expected, estimate.getEstimate().redisOffset, sample.name)
	}
}

func TestClock_MonotonicOffsetCancelsSteps(t *testing.T) {
	t.Parallel()
	now := getLocalTime()
	newCheckpoint := func(age, offset time.Duration) clockCheckpoint {
		return clockCheckpoint{monotonicTime: now.Add(-age), monotonicOffset: offset}
	}
	running := &clockEstimate{}
	suspended := &clockEstimate{redisOffset: -time.Hour}
	for _, testCase := range []struct {
		name       string
		previous   *clockEstimate
		step       time.Duration
		checkpoint clockCheckpoint
		expected   time.Duration
	}{
		{"no step", running, 0, newCheckpoint(time.Second, 0), 0},
		{"small step", running, -time.Second, newCheckpoint(time.Second, 0), 0},
		{"step back", running, -2 * time.Minute, newCheckpoint(time.Second, 0), 2 * time.Minute},
		{"step forward", running, time.Hour, newCheckpoint(time.Second, 0), -time.Hour},
		{"another process has seen the step", running, time.Hour, newCheckpoint(0, time.Millisecond-time.Hour), time.Millisecond - time.Hour},
		{"the checkpoint is lost", running, time.Hour, clockCheckpoint{}, -time.Hour},
		{"this host was suspended", suspended, 0, newCheckpoint(time.Second, 0), 0},
		{"first process", nil, 0, clockCheckpoint{}, 0},
		{"new process after a downtime", nil, 0, newCheckpoint(time.Hour, 0), 0},
		{"new process after a known step", nil, time.Hour, newCheckpoint(time.Second, -time.Hour), -time.Hour},
		{"new process after an unknown step back", nil, -time.Hour, newCheckpoint(time.Second, 0), time.Hour - time.Second},
	} {
		var estimate clock
		estimate.estimate.Store(testCase.previous)
		estimate.observe(clockSample{redisTime: now.Add(testCase.step), sentAt: now, receivedAt: now, checkpoint: testCase.checkpoint})
		require.Equal(t, testCase.expected, estimate.getEstimate().monotonicOffset, testCase.name)
	}
}

func TestNow_AddsOffsetUnlessClockIsSet(t *testing.T) {
	t.Parallel()
	var conn Conn
	conn.clock.estimate.Store(&clockEstimate{redisOffset: time.Hour})
	earliest := getLocalTime().Add(time.Hour)
	now := conn.Now()
	require.WithinRange(t, now, earliest, getLocalTime().Add(time.Hour))
	require.Zero(t, conn.clock.overrideMillis())

	conn.SetClock(func() time.Time { return time.UnixMilli(1234) })
	require.Equal(t, time.UnixMilli(1234), conn.Now())
	require.EqualValues(t, 1234, conn.clock.overrideMillis())
}
