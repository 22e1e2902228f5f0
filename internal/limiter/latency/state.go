// Package latency tracks whether one check at one vendor is slow. All workers share its state.
package latency

import (
	"slices"
	"time"
)

const (
	// A vendor is slow if most of its last sampleCount samples are, and at least minSlowSamples.
	sampleCount    = 8
	minSlowSamples = 3
	sampleTTL      = 10 * time.Minute

	// A slow vendor gets a probe every probeThresholds thresholds, or every maxProbeInterval if that is shorter.
	probeThresholds  = 3
	maxProbeInterval = 30 * time.Second
)

// Sample is the duration of one call. While the call is in flight, Duration is a lower bound.
type Sample struct {
	StartedAt time.Time
	Duration  time.Duration
}

// State is a pure value. The zero State is not slow.
type State struct {
	Samples     [sampleCount]Sample // In the order in which they were added, newest first.
	NextProbeAt time.Time
}

// SlowMedian returns the median duration of the recent calls if that has reached threshold, or else zero.
func (s State) SlowMedian(threshold time.Duration, now time.Time) time.Duration {
	durations := make([]time.Duration, 0, sampleCount)
	slowCount := 0
	for _, sample := range s.Samples {
		if now.Sub(sample.StartedAt) >= sampleTTL {
			continue
		}
		durations = append(durations, sample.Duration)
		if sample.Duration >= threshold {
			slowCount++
		}
	}
	if slowCount < minSlowSamples || 2*slowCount <= len(durations) {
		return 0
	}
	slices.Sort(durations)
	return durations[len(durations)/2]
}

// Add records a sample. A slow one postpones the next probe, since it has shown what the probe would.
func (s *State) Add(sample Sample, threshold time.Duration) {
	copy(s.Samples[1:], s.Samples[:])
	s.Samples[0] = sample
	if probeAt := sample.StartedAt.Add(getProbeInterval(threshold)); sample.Duration >= threshold && probeAt.After(s.NextProbeAt) {
		s.NextProbeAt = probeAt
	}
}

// Complete replaces the lower bound of a call that was added while it was in flight.
func (s *State) Complete(sample Sample) {
	if index := slices.IndexFunc(s.Samples[:], func(other Sample) bool { return other.StartedAt.Equal(sample.StartedAt) }); index >= 0 {
		s.Samples[index] = sample
	}
}

// ClaimProbe reports whether a probe is due, and then schedules the next.
func (s *State) ClaimProbe(threshold time.Duration, now time.Time) bool {
	if now.Before(s.NextProbeAt) {
		return false
	}
	s.NextProbeAt = now.Add(getProbeInterval(threshold))
	return true
}

func getProbeInterval(threshold time.Duration) time.Duration {
	return min(probeThresholds*threshold, maxProbeInterval)
}
