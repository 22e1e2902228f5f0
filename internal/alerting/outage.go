package alerting

import (
	"errors"
	"slices"
	"syscall"
	"time"
)

// deputyDelay is when a process on a second host repeats the report of an outage, in case the leader's host has failed too.
const deputyDelay = 45 * time.Second

// outageReporter announces that Redis is unavailable. Processes cannot coordinate then, so each decides alone, from the
// membership that it has read last, whether it is the one to report. Its state is in memory.
type outageReporter struct {
	self    member
	members []member // The leader comes first.
	tracker tracker
	local   notifierState // Only its outboxes are used.

	startedAt time.Time // Of the outage that has been announced last, on the monotonic clock.
	start     *event    // Waits for sendAt, if this process is to report.
	sendAt    time.Time
	end       *event // Waits to be stored in the shared state.
}

// isProcessAlive reports whether a process on this host exists.
func isProcessAlive(pid int) bool { return !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }

// getReportDelay selects the first live process on the leader's host, and the first one on the next host as its deputy.
func (r *outageReporter) getReportDelay(isAlive func(pid int) bool) (_ time.Duration, isSelected bool) {
	var hosts []string
	for _, candidate := range append(slices.Clone(r.members), r.self) {
		if !slices.Contains(hosts, candidate.Host) {
			hosts = append(hosts, candidate.Host)
		}
		if candidate == r.self {
			break
		}
		if candidate.Host == r.self.Host && isAlive(candidate.PID) {
			return 0, false
		}
	}
	rank := slices.Index(hosts, r.self.Host)
	return time.Duration(rank) * deputyDelay, rank <= 1
}

// advance takes the outage, or no condition if Redis is available. It returns the events that this process has observed.
func (r *outageReporter) advance(now instant, active []Condition, isAlive func(pid int) bool) []event {
	events := r.tracker.advance(now, active)
	for _, e := range events {
		if e.Type == conditionEnded {
			r.end = &e
			r.start = nil
			r.local.Outboxes = nil // The end also says when the outage started.
			continue
		}
		r.startedAt = now.monotonic
		r.end = nil
		if delay, isSelected := r.getReportDelay(isAlive); isSelected {
			r.start = &e
			r.sendAt = now.monotonic.Add(delay)
		}
	}
	if r.start != nil && len(active) > 0 && !now.monotonic.Before(r.sendAt) {
		r.local.broadcast(*r.start)
		r.start = nil
	}
	return events
}
