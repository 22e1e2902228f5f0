package breaker

import (
	"time"

	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// Fault is how a class of failures affects the breaker.
type Fault struct {
	cause       Cause
	opensAtOnce bool
	free        bool          // Such a call costs nothing.
	allowance   int           // See State.Allowance.
	minInterval time.Duration // Between probes.
	maxInterval time.Duration
}

var (
	freeFault     = Fault{cause: Down, free: true, allowance: 100, minInterval: time.Second, maxInterval: 10 * time.Second}
	costlyFault   = Fault{cause: Down, allowance: 20, minInterval: 5 * time.Second, maxInterval: 2 * time.Minute}
	freeLockOut   = Fault{cause: LockedOut, opensAtOnce: true, allowance: 100, minInterval: time.Second, maxInterval: 10 * time.Second}
	costlyLockOut = Fault{cause: LockedOut, opensAtOnce: true, minInterval: 5 * time.Second, maxInterval: 2 * time.Minute}
)

// faultOf reports false for a response that says nothing against the vendor's health. Throttling is left to package rate.
func faultOf(response outcome.Response) (_ Fault, isFault bool) {
	costly := response.Billing == outcome.InDoubt
	switch {
	case !response.Kind.IsFault():
		return Fault{}, false
	case response.Kind == outcome.Locked && costly:
		return costlyLockOut, true
	case response.Kind == outcome.Locked:
		return freeLockOut, true
	case costly:
		return costlyFault, true
	}
	return freeFault, response.Kind != outcome.Throttled
}

func (f Fault) scheduleProbe(interval time.Duration, now time.Time) Probe {
	interval = min(max(interval, f.minInterval), f.maxInterval)
	return Probe{Interval: interval, NextAt: now.Add(interval)}
}
