package state

import (
	"reflect"
	"time"

	"github.com/verifyonce/verifyonce/internal/value/money"
)

// Transition applies commands to a copy of a State at one instant.
type Transition struct {
	policy  Policy
	now     Timestamp
	newID   func() ID
	initial State

	state    State
	archived []Record
	effects  Effects

	monotonicOffset time.Duration
}

// NewTransition starts from current, which it never modifies. newID returns an unused id in the identity's shard.
func NewTransition(current State, policy Policy, now Timestamp, newID func() ID) *Transition {
	return &Transition{policy: policy, now: now, newID: newID, initial: current, state: current.clone()}
}

// Effects are what must be committed atomically with the next State.
type Effects struct {
	StateChanged bool
	ReleaseLock  bool // Delete the lock, which the caller holds.

	Archived []Snapshot // Finished verifications that have left the state and stay readable.
	Erased   []ID       // Verifications that must no longer be linked to the identity.
	Finished []ID       // Verifications whose long polls must be notified.
	Wakeups  []ID       // Verifications whose tasks must read the state again.
	Webhooks []Webhook

	Calls       []Call // New ledger entries.
	Corrections []Correction
	Requests    []RequestCount
	Savings     []Saving
	Failures    []FailureCount
}

// Webhook is an outbox entry: client must be told that a verification has finished, or that its verdict was revoked.
type Webhook struct {
	ID          ID
	Client      string
	Invalidated bool
}

// Correction replaces a ledger entry that was in doubt.
type Correction struct{ Before, After Call }

// RequestCount counts one admitted request. Vendor and Price are set for a stored result.
type RequestCount struct {
	Source Source
	Client string
	Vendor string
	Price  money.Amount
}

// Saving counts the requests of one client that waited for a verdict and did not pay for it.
type Saving struct {
	Client       string
	Vendor       string
	Price        money.Amount
	RequestCount int
}

// FailureCount counts one failed verification against the client that opened it.
type FailureCount struct {
	Failure Failure
	Client  string
}

// Finish returns the next state and the effects of all commands that were applied.
func (t *Transition) Finish() (State, Effects) {
	if t.archived == nil && reflect.DeepEqual(t.initial, t.state) {
		return t.initial, t.effects
	}
	t.effects.StateChanged = true
	t.ensureScheduled()
	t.state.Stored = t.dropUnreadable(t.state.Stored)
	t.state.Failed = t.dropUnreadable(t.state.Failed)
	for index := range t.archived {
		if record := t.dropUnreadable(&t.archived[index]); record != nil {
			t.effects.Archived = append(t.effects.Archived, t.state.Snapshot(record))
		}
	}
	t.pruneCalls()
	return t.state, t.effects
}

func (t *Transition) dropUnreadable(record *Record) *Record {
	if record == nil || t.now >= record.ReadableUntil() {
		return nil
	}
	return record
}

// replaceRecord stores replacement, which may be nil, in slot and archives the record that was there.
func (t *Transition) replaceRecord(slot **Record, replacement *Record) {
	if *slot != nil {
		t.archived = append(t.archived, **slot)
	}
	*slot = replacement
}

// wakeTasks notifies the tasks that hold or wait for the lock.
func (t *Transition) wakeTasks() {
	if job := t.state.Job; job != nil {
		for _, record := range job.Records {
			t.effects.Wakeups = append(t.effects.Wakeups, record.ID)
		}
	}
}
