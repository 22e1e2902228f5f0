package state

import (
	"slices"
	"time"
)

// SetMonotonicOffset says what must be added to the transition's time to get the monotonic time, which never steps.
// It must come before any command. If the clock has stepped since the job was stored, the job's deadlines and timers move with it.
// That alone is no change of the state, because they stay the same on the monotonic clock.
func (t *Transition) SetMonotonicOffset(offset time.Duration) {
	t.monotonicOffset = offset
	job := t.state.Job
	if job == nil || job.MonotonicOffset == offset {
		return
	}
	shift := func(timestamps ...*Timestamp) {
		for _, timestamp := range timestamps {
			if *timestamp != 0 {
				*timestamp = timestamp.Add(job.MonotonicOffset - offset)
			}
		}
	}
	shift(&job.NotBefore, &job.CheckAt)
	for recordIndex := range job.Records {
		record := &job.Records[recordIndex]
		shift(&record.Deadline)
		for index := range record.Requesters {
			requester := &record.Requesters[index]
			shift(&requester.Deadline, &requester.EnqueuedAt)
			requester.Shares = slices.Clone(requester.Shares)
			for shareIndex := range requester.Shares {
				shift(&requester.Shares[shareIndex].Deadline)
			}
		}
	}
	job.MonotonicOffset = offset
	t.initial = t.state.clone()
}

// toMonotonic converts one of the job's timestamps to the monotonic clock.
func (j *Job) toMonotonic(timestamp Timestamp) Timestamp { return timestamp.Add(j.MonotonicOffset) }
