package state

import (
	"time"

	"github.com/verifyonce/verifyonce/identity"
)

// Status is the stage that a verification has reached.
type Status string

// The statuses.
const (
	Queued    Status = "queued"
	Running   Status = "running"
	Completed Status = "completed"
	Failed    Status = "failed"
)

// Priority distinguishes a single request, for which a user waits, from an item of a batch.
type Priority string

// The priorities.
const (
	Interactive Priority = "interactive"
	Bulk        Priority = "bulk"
)

// Priorities lists them, most urgent first.
var Priorities = [...]Priority{Interactive, Bulk}

// Verification is what a requester may see of a Record.
type Verification struct {
	Result

	ID         ID
	Check      identity.Check
	Status     Status // Empty if there is no such verification.
	CreatedAt  time.Time
	FinishedAt time.Time
	RetryAt    time.Time // When a new request no longer shares its failure.

	InvalidatedAt time.Time // When its verdict was revoked.
}

// IsOpen reports whether the verification exists and has not finished.
func (v Verification) IsOpen() bool { return v.Status == Queued || v.Status == Running }

// Snapshot is one verification with its calls, apart from the rest of its identity's state.
// A verification that leaves the state is archived in this form.
type Snapshot struct {
	Record Record         `cbor:"1,keyasint"`
	Check  identity.Check `cbor:"2,keyasint,omitempty"`
	Calls  []Call         `cbor:"3,keyasint,omitempty"`

	callInFlight bool
}

// Snapshot returns the snapshot of one of the state's records.
func (s State) Snapshot(record *Record) Snapshot {
	snapshot := Snapshot{Record: *record, Check: s.Check, callInFlight: s.hasIntent()}
	for _, call := range s.Calls {
		if call.JobID == record.jobID() || call.ID == record.CallID {
			snapshot.Calls = append(snapshot.Calls, call)
		}
	}
	return snapshot
}

func (s State) hasIntent() bool { return s.Job != nil && s.Job.Intent != nil }

// Verification returns the requesters' view of the snapshot.
func (s Snapshot) Verification() Verification {
	record := &s.Record
	verification := Verification{
		Result:        record.Result,
		ID:            record.ID,
		Check:         s.Check,
		CreatedAt:     record.CreatedAt.Time(),
		FinishedAt:    record.FinishedAt.Time(),
		RetryAt:       record.RetryAt.Time(),
		InvalidatedAt: record.InvalidatedAt.Time(),
	}
	switch {
	case record.Failure != "":
		verification.Status = Failed
	case !record.IsOpen():
		verification.Status = Completed
	case s.callInFlight:
		verification.Status = Running
	default:
		verification.Status = Queued
	}
	return verification
}
