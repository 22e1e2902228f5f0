// Package state is the state machine of one identity. It is pure: it has no Redis, no clock and no I/O.
//
// A State holds everything that decides what happens to the identity next. NewTransition starts from a State and
// the time, each method of Transition applies one command, and Transition.Finish returns the next State with the
// Effects that must be committed together with it. docs/architecture.md has the state diagram.
//
// The cbor tags are the stored format. A new optional field needs a new number and no migration. Never reuse a number.
package state

import (
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/identity"
)

// State is the value of an identity's key. The zero State stands for an identity that has no key.
type State struct {
	Check  identity.Check `cbor:"1,keyasint,omitempty"`
	Job    *Job           `cbor:"2,keyasint,omitempty"`
	Stored *Record        `cbor:"3,keyasint,omitempty"` // The completed verification that later requests reuse.
	Failed *Record        `cbor:"4,keyasint,omitempty"` // The failed verification that later requests share for a short time.

	// Calls has the finished calls of the jobs above, and of jobs whose workers may still report. The oldest is first.
	Calls []Call `cbor:"5,keyasint,omitempty"`

	Revocations []Revocation `cbor:"6,keyasint,omitempty"` // At most one for each verdict.
}

// Job is the work of getting a verdict for an identity. All open requests share it.
type Job struct {
	ID     ID     `cbor:"1,keyasint"` // That of its first verification. The ledger and idempotency keys use it.
	Sealed []byte `cbor:"2,keyasint"` // The encrypted identity.

	// Records has one open verification for each requested priority, oldest first, so that each can fail separately.
	Records []Record `cbor:"3,keyasint"`

	Intent    *Call     `cbor:"4,keyasint,omitempty"` // The call in flight.
	Fallback  Result    `cbor:"5,keyasint,omitzero"`  // A vendor's no_record verdict, which replaces any failure.
	NotBefore Timestamp `cbor:"6,keyasint,omitempty"` // The end of its backoff.
	CheckAt   Timestamp `cbor:"7,keyasint,omitempty"` // When the sweeper must next apply Expire.

	// A stored result completes the job unless it is RejectedID or was verified before MinVerifiedAt.
	RejectedID    ID        `cbor:"8,keyasint,omitzero"`  // The result that was stored when the job was opened.
	MinVerifiedAt Timestamp `cbor:"9,keyasint,omitempty"` // The strictest max_age of its requests.

	MonotonicOffset time.Duration `cbor:"30,keyasint,omitempty"` // See Transition.SetMonotonicOffset.
}

// Priority returns the most urgent priority at which the job is requested.
func (j *Job) Priority() Priority {
	if j.findRecord(Interactive) != nil {
		return Interactive
	}
	return Bulk
}

func (j *Job) findRecord(priority Priority) *Record {
	for index := range j.Records {
		if j.Records[index].Priority == priority {
			return &j.Records[index]
		}
	}
	return nil
}

// HasRecord reports whether id is one of the job's open verifications. A nil job has none.
func (j *Job) HasRecord(id ID) bool {
	return j != nil && slices.ContainsFunc(j.Records, func(record Record) bool { return record.ID == id })
}

// Records returns the verifications in the state: the open ones, the stored one and the failed one.
func (s State) Records() []*Record {
	var records []*Record
	if s.Job != nil {
		for index := range s.Job.Records {
			records = append(records, &s.Job.Records[index])
		}
	}
	for _, record := range [...]*Record{s.Stored, s.Failed} {
		if record != nil {
			records = append(records, record)
		}
	}
	return records
}

// FindRecord returns the verification with id, or nil if it is not in the state.
func (s State) FindRecord(id ID) *Record {
	for _, record := range s.Records() {
		if record.ID == id {
			return record
		}
	}
	return nil
}

// IsEmpty reports whether the state has nothing to store.
func (s State) IsEmpty() bool {
	return s.Job == nil && s.Stored == nil && s.Failed == nil && len(s.Calls) == 0 && len(s.Revocations) == 0
}

// ExpiresAt returns when the state's key may be deleted. It is zero while a job is open.
func (s State) ExpiresAt() (expiresAt Timestamp) {
	if s.Job != nil {
		return 0
	}
	for _, record := range s.Records() {
		expiresAt = max(expiresAt, record.ReadableUntil())
	}
	for _, call := range s.Calls {
		expiresAt = max(expiresAt, call.reportDeadline())
	}
	for _, revocation := range s.Revocations {
		expiresAt = max(expiresAt, revocation.ExpiresAt)
	}
	return expiresAt
}

func (s State) clone() State {
	s.Stored = s.Stored.clone()
	s.Failed = s.Failed.clone()
	s.Calls = slices.Clone(s.Calls)
	s.Revocations = slices.Clone(s.Revocations)
	if s.Job == nil {
		return s
	}
	s.Job = new(*s.Job)
	s.Job.Records = slices.Clone(s.Job.Records)
	for index := range s.Job.Records {
		s.Job.Records[index].Requesters = slices.Clone(s.Job.Records[index].Requesters)
	}
	if s.Job.Intent != nil {
		s.Job.Intent = new(*s.Job.Intent)
	}
	return s
}
