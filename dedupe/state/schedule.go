package state

import (
	"strings"

	"github.com/verifyonce/verifyonce/identity"
)

// Queue identifies where one client's tasks of one priority and check wait.
type Queue struct {
	Priority Priority
	Client   string
	Check    identity.Check
}

// String returns the form that key names use.
func (q Queue) String() string {
	return strings.TrimSuffix(string(q.Priority)+":"+q.Client+"\t"+string(q.Check), "\t")
}

// ParseQueue is the inverse of Queue.String.
func ParseQueue(text string) Queue {
	priority, rest, _ := strings.Cut(text, ":")
	client, check, _ := strings.Cut(rest, "\t")
	return Queue{Priority: Priority(priority), Client: client, Check: identity.Check(check)}
}

// Task specifies an Asynq task to enqueue.
type Task struct {
	ID         ID // Of the verification at the queue's priority.
	Queue      Queue
	EnqueuedAt Timestamp // On the monotonic clock.

	// First is set for the task of the request that created the verification.
	First bool
}

// Timer says why the sweeper must apply Expire to an identity.
type Timer struct {
	Kind TimerKind

	// Queue is complete for a TaskTimer, lacks the client for a DeadlineTimer, and is zero for a CheckTimer.
	Queue Queue
}

// TimerKind distinguishes the timers.
type TimerKind int

// The timer kinds.
const (
	DeadlineTimer TimerKind = iota // Fires at an open verification's deadline.
	CheckTimer                     // Fires at Job.CheckAt.
	TaskTimer                      // Fires once its queue has moved past the time at which the task was enqueued.
)

// Timers returns the monotonic time of each of the state's timers. The store keeps its sorted sets equal to this.
func (s State) Timers() map[Timer]Timestamp {
	if s.Job == nil {
		return nil
	}
	timers := map[Timer]Timestamp{}
	if s.Job.CheckAt != 0 {
		timers[Timer{Kind: CheckTimer}] = s.Job.toMonotonic(s.Job.CheckAt)
	}
	for _, record := range s.Job.Records {
		timers[Timer{Kind: DeadlineTimer, Queue: s.queueOf(&record, "")}] = s.Job.toMonotonic(record.effectiveDeadline())
		for _, requester := range record.Requesters {
			if requester.EnqueuedAt != 0 {
				timers[Timer{Kind: TaskTimer, Queue: s.queueOf(&record, requester.Client)}] = s.Job.toMonotonic(requester.EnqueuedAt)
			}
		}
	}
	return timers
}

func (s State) queueOf(record *Record, client string) Queue {
	return Queue{Priority: record.Priority, Client: client, Check: s.Check}
}

// scheduleTask returns a task in the requester's own queue, so that it never waits behind another client's backlog.
// If the task is never enqueued or is lost, Expire replaces it.
func (t *Transition) scheduleTask(record *Record, requester *Requester) Task {
	requester.EnqueuedAt = t.now
	return Task{ID: record.ID, Queue: t.state.queueOf(record, requester.Client), EnqueuedAt: t.state.Job.toMonotonic(t.now)}
}

// ensureScheduled maintains the invariant that an open job has a task or a check timer, so that it cannot be forgotten.
func (t *Transition) ensureScheduled() {
	job := t.state.Job
	if job == nil || job.CheckAt != 0 {
		return
	}
	for _, requester := range job.findRecord(job.Priority()).Requesters {
		if requester.EnqueuedAt != 0 && requester.isActive(t.now) {
			return
		}
	}
	job.CheckAt = t.now
}
