package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/note"
)

// ReadableFor is how long a verification stays readable after its id could last be given to a request.
const ReadableFor = 24 * time.Hour

// Record is the stored form of one verification.
type Record struct {
	Result // Zero while it is open.

	ID         ID          `cbor:"7,keyasint"`
	JobID      ID          `cbor:"8,keyasint,omitzero"` // Set only if it differs from ID.
	Requesters []Requester `cbor:"9,keyasint,omitempty"`
	CreatedAt  Timestamp   `cbor:"10,keyasint"`

	// These are set while it is open.
	Priority Priority  `cbor:"11,keyasint,omitempty"`
	Deadline Timestamp `cbor:"12,keyasint,omitempty"` // From the config.

	// These are set once it has finished.
	FinishedAt Timestamp `cbor:"13,keyasint,omitempty"`
	ExpiresAt  Timestamp `cbor:"14,keyasint,omitempty"` // When later requests stop getting it.

	// These are set once it has failed.
	RetryAt           Timestamp `cbor:"15,keyasint,omitempty"`
	CausedByRequester bool      `cbor:"16,keyasint,omitempty"` // Such a failure is shared with no other client.

	// These are set once it has completed.
	Price          money.Amount `cbor:"17,keyasint,omitempty"` // What the verdict cost, and so what each reuse saves.
	CallID         string       `cbor:"18,keyasint,omitempty"` // The call that gave the verdict.
	ImportID       string       `cbor:"19,keyasint,omitempty"` // The import that gave the verdict.
	InvalidatedAt  Timestamp    `cbor:"20,keyasint,omitempty"` // When the verdict was revoked.
	BilledNoRecord bool         `cbor:"21,keyasint,omitempty"` // See ResultTTLs.BilledNoRecord.
	ImportedAt     Timestamp    `cbor:"22,keyasint,omitempty"`
	CopiedFrom     Origin       `cbor:"23,keyasint,omitzero"` // Set if a stored result has completed the verification.
}

// Origin says where a verdict was first stored.
type Origin struct {
	ID         ID        `cbor:"1,keyasint"` // Of the job, or of the imported verification.
	VerifiedAt Timestamp `cbor:"2,keyasint"`
}

// Origin is the same for all verifications that have received one result.
func (r *Record) Origin() Origin {
	return cmp.Or(r.CopiedFrom, Origin{ID: r.jobID(), VerifiedAt: r.FinishedAt})
}

// Requester is a client that has requested a verification, and so may read it.
type Requester struct {
	Client string    `cbor:"1,keyasint"`
	Note   note.Note `cbor:"2,keyasint,omitempty"`
	Notify bool      `cbor:"3,keyasint,omitempty"` // It has requested a webhook.

	// These are set while the verification is open.
	RequestCount int       `cbor:"4,keyasint,omitempty"`
	Deadline     Timestamp `cbor:"5,keyasint,omitempty"` // No call may start for it after this. Cancelling sets it too.
	Cancelled    bool      `cbor:"6,keyasint,omitempty"`
	EnqueuedAt   Timestamp `cbor:"7,keyasint,omitempty"` // When its task was enqueued, if the task may still be in its queue.

	ReactivationCount int `cbor:"8,keyasint,omitempty"` // How often RequestCount was reset after a cancellation or a deadline.

	// Shares is set if any request has a group or a cost limit. The fields above are then its summary. It is never modified in place.
	Shares []Share `cbor:"40,keyasint,omitempty"`

	Vendors AllowedVendors `cbor:"41,keyasint,omitempty"` // Of its latest request.
}

// isActive reports whether the requester still requests a call.
func (r *Requester) isActive(now Timestamp) bool { return !r.Cancelled && r.isWithinDeadline(now) }

func (r *Requester) isWithinDeadline(at Timestamp) bool { return r.Deadline == 0 || at < r.Deadline }

// IsOpen reports whether the verification has not finished.
func (r *Record) IsOpen() bool { return r.FinishedAt == 0 }

// ReadableUntil returns when a finished verification is deleted.
func (r *Record) ReadableUntil() Timestamp { return r.ExpiresAt.Add(ReadableFor) }

// FindRequester returns nil if client has never requested the verification.
func (r *Record) FindRequester(client string) *Requester {
	for index := range r.Requesters {
		if r.Requesters[index].Client == client {
			return &r.Requesters[index]
		}
	}
	return nil
}

func (r *Record) getOrAddRequester(client string) *Requester {
	if requester := r.FindRequester(client); requester != nil {
		return requester
	}
	r.Requesters = append(r.Requesters, Requester{Client: client})
	return &r.Requesters[len(r.Requesters)-1]
}

func (r *Record) hasActiveRequester(now Timestamp) bool {
	return slices.ContainsFunc(r.Requesters, func(requester Requester) bool { return requester.isActive(now) })
}

// effectiveDeadline returns the earlier of the config's deadline and the last requester's.
func (r *Record) effectiveDeadline() Timestamp {
	var last Timestamp
	for _, requester := range r.Requesters {
		last = max(last, cmp.Or(requester.Deadline, r.Deadline))
	}
	return min(last, r.Deadline)
}

func (r *Record) jobID() ID { return cmp.Or(r.JobID, r.ID) }

func (r *Record) clone() *Record {
	if r == nil {
		return nil
	}
	cloned := *r
	cloned.Requesters = slices.Clone(r.Requesters)
	return &cloned
}
