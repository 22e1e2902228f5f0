// Package breaker is the circuit breaker of one check at one vendor, which all workers share.
//
// It counts only each identity's first attempt, so that the retries of identities that always fail cannot affect other requests.
package breaker

import (
	"math"
	"time"
)

const (
	// The failure ratio covers the last maxSampleSize first attempts. Older ones fade, down to minSampleSize.
	maxSampleSize  = 100
	minSampleSize  = 10
	sampleHalfLife = 30 * time.Second

	minFailures     = 4.5 // Five, less what may have faded.
	maxFailureRatio = 1.0 / 3

	successesToClose = 3
)

// Cause says why a breaker is open.
type Cause string

// The causes.
const (
	Down      Cause = "down"
	LockedOut Cause = "locked_out"
)

// Attempt describes a call.
type Attempt struct {
	Token      string // Identifies it, in case it becomes a probe.
	Retry      bool   // The vendor has been called for this identity before.
	LastResort bool   // No other vendor can be called now.
}

// State is a breaker. It is a pure value, and the zero State is closed.
type State struct {
	Attempts      float64
	Failures      float64
	LastAttemptAt time.Time

	Open      Cause // Empty while it is closed.
	Successes int   // Consecutive ones since it opened.

	// While it is open, first attempts and retries each get one probe at a time.
	FirstProbe, RetryProbe Probe

	// Allowance is how many more identities with no other vendor may be tried while it is open.
	// If the faults are free, their retries may be sent too, and each success restores FreeAllowance.
	Allowance     int
	FreeAllowance int
}

// Probe is the schedule of one class of probes.
type Probe struct {
	Token    string // Of the probe in flight.
	NextAt   time.Time
	Interval time.Duration
}

func (s *State) probeFor(attempt Attempt) *Probe {
	if attempt.Retry {
		return &s.RetryProbe
	}
	return &s.FirstProbe
}

// Admit decides whether a call may be sent. If it may not, Admit returns the time until the next probe.
// timeout is that of the call, after which a probe that has not reported is replaced.
func (s *State) Admit(attempt Attempt, now time.Time, timeout time.Duration) (admitted bool, retryAfter time.Duration) {
	probe := s.probeFor(attempt)
	switch {
	case s.Open == "":
	case !now.Before(probe.NextAt):
		probe.Token = attempt.Token
		probe.NextAt = now.Add(timeout + time.Second)
	case !attempt.LastResort || s.Allowance == 0 || (attempt.Retry && s.FreeAllowance == 0):
		return false, probe.NextAt.Sub(now)
	case !attempt.Retry:
		s.Allowance--
	}
	return true, 0
}

// CountAttempts adds first attempts that were sent while the breaker was closed to the sample.
func (s *State) CountAttempts(count int, now time.Time) {
	if count == 0 {
		return
	}
	added := min(float64(count), maxSampleSize)
	faded := s.Attempts * math.Pow(0.5, now.Sub(s.LastAttemptAt).Seconds()/sampleHalfLife.Seconds())
	kept := min(s.Attempts, maxSampleSize-added, max(minSampleSize-added, faded))
	if s.Failures > 0.01 {
		s.Failures *= kept / s.Attempts
	} else {
		s.Failures = 0
	}
	s.Attempts = kept + added
	s.LastAttemptAt = now
}

// isSaturated reports whether counting more successful attempts would change nothing.
func (s *State) isSaturated(now time.Time) bool {
	return s.Open == "" && s.Failures == 0 && s.Attempts == maxSampleSize && now.Sub(s.LastAttemptAt) < 100*time.Millisecond
}

// RecordSuccess records a call to which the vendor has responded.
func (s *State) RecordSuccess(attempt Attempt, now time.Time) {
	if s.Open == "" {
		return
	}
	s.Successes++
	if s.Open == LockedOut || s.Successes >= successesToClose {
		*s = State{}
		return
	}
	s.Allowance = max(s.Allowance, s.FreeAllowance)
	s.ReleaseProbe(attempt, now)
}

// ReleaseProbe lets the next probe be sent at once, if attempt is the probe in flight.
func (s *State) ReleaseProbe(attempt Attempt, now time.Time) {
	if probe := s.probeFor(attempt); probe.Token == attempt.Token {
		probe.Token = ""
		probe.NextAt = now
	}
}

// RecordFailure records a call that failed through no fault of its identity.
func (s *State) RecordFailure(attempt Attempt, fault Fault, now time.Time) {
	if s.Open == "" {
		s.recordFailureWhileClosed(attempt, fault, now)
		return
	}
	if probe := s.probeFor(attempt); probe.Token == attempt.Token {
		*probe = fault.scheduleProbe(2*probe.Interval, now)
	}
	if !attempt.Retry || fault.opensAtOnce {
		s.open(fault, min(s.Allowance, fault.allowance))
	}
}

func (s *State) recordFailureWhileClosed(attempt Attempt, fault Fault, now time.Time) {
	if attempt.Retry {
		return
	}
	s.Failures++
	s.Attempts = max(s.Attempts, s.Failures)
	if fault.opensAtOnce || s.Failures >= max(minFailures, maxFailureRatio*s.Attempts) {
		s.FirstProbe = fault.scheduleProbe(0, now)
		s.RetryProbe = s.FirstProbe
		s.open(fault, fault.allowance)
	}
}

func (s *State) open(fault Fault, allowance int) {
	s.Open = fault.cause
	s.Successes = 0
	s.Allowance = allowance
	s.FreeAllowance = 0
	if fault.free {
		s.FreeAllowance = fault.allowance
	}
}
