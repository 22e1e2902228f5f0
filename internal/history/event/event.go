// Package event defines what the history database is told, and the Redis streams in which events wait for it.
// An event contains no readable identity. The cbor tags are a stored format: never reuse a number.
package event

import (
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/note"
)

// Event has exactly one of its pointers set. Every time in an event is in Unix milliseconds, on Redis's clock.
type Event struct {
	At int64 `cbor:"1,keyasint"`

	Action       *Action       `cbor:"2,keyasint,omitempty"`
	Verification *Verification `cbor:"3,keyasint,omitempty"`
	Call         *ledger.Call  `cbor:"4,keyasint,omitempty"`
	Correction   *Correction   `cbor:"5,keyasint,omitempty"`
	Link         *ledger.Link  `cbor:"6,keyasint,omitempty"`
	Erasure      *Erasure      `cbor:"7,keyasint,omitempty"`
	Markers      *Markers      `cbor:"8,keyasint,omitempty"`
	KeyLink      *keyring.Link `cbor:"9,keyasint,omitempty"`
}

// ID identifies a row. It starts with the row's time, so ids sort by time.
type ID [16]byte

// NewID returns a unique id for a row of time at.
func NewID(at time.Time) ID {
	id := FirstID(at)
	binary.BigEndian.PutUint16(id[6:], uint16(rand.Uint32())) //nolint:gosec // It must be unique, not secret.
	binary.BigEndian.PutUint64(id[8:], rand.Uint64())         //nolint:gosec // It must be unique, not secret.
	return id
}

// FirstID returns the lowest id of time at.
func FirstID(at time.Time) (id ID) {
	binary.BigEndian.PutUint64(id[:], uint64(max(0, at.UnixMilli()))<<16)
	return id
}

// Action is a client's request, or what an operator did.
type Action struct {
	ID           ID        `cbor:"1,keyasint"`
	Name         string    `cbor:"2,keyasint"`
	Client       string    `cbor:"3,keyasint,omitempty"`
	User         string    `cbor:"4,keyasint,omitempty"`
	Address      string    `cbor:"5,keyasint,omitempty"`
	ForwardedFor string    `cbor:"6,keyasint,omitempty"`
	RequestID    string    `cbor:"7,keyasint,omitempty"`
	Source       string    `cbor:"8,keyasint,omitempty"`
	Check        string    `cbor:"9,keyasint,omitempty"`
	Note         note.Note `cbor:"10,keyasint,omitempty"`
	Verification string    `cbor:"11,keyasint,omitempty"`
	Details      string    `cbor:"12,keyasint,omitempty"` // A JSON object.

	// Tags is nil for an admitted request, whose verification has them.
	Tags *keyring.FieldTags `cbor:"13,keyasint,omitempty"`

	// IsRejection means that the caller was told Source, even if a commit has recorded the same ID as admitted.
	IsRejection bool `cbor:"14,keyasint,omitempty"`
}

// Verification is the whole of one verification after a change.
type Verification struct {
	ID        string             `cbor:"1,keyasint"`
	Check     string             `cbor:"2,keyasint"`
	CreatedAt int64              `cbor:"3,keyasint"`
	Tags      *keyring.FieldTags `cbor:"4,keyasint,omitempty"` // Nil keeps the recorded ones.

	// These are set once it has finished.
	FinishedAt    int64        `cbor:"5,keyasint,omitempty"`
	ExpiresAt     int64        `cbor:"6,keyasint,omitempty"`
	InvalidatedAt int64        `cbor:"7,keyasint,omitempty"`
	Verdict       string       `cbor:"8,keyasint,omitempty"`
	Detail        string       `cbor:"9,keyasint,omitempty"`
	Failure       string       `cbor:"10,keyasint,omitempty"`
	Vendor        string       `cbor:"11,keyasint,omitempty"`
	Carrier       string       `cbor:"12,keyasint,omitempty"`
	Price         money.Amount `cbor:"13,keyasint,omitempty"`
	IsSimulated   bool         `cbor:"14,keyasint,omitempty"`
	ImportID      string       `cbor:"15,keyasint,omitempty"`
	CallID        string       `cbor:"16,keyasint,omitempty"` // The ledger.Call.ID of the call that gave the verdict.
	Snapshot      *Snapshot    `cbor:"17,keyasint,omitempty"` // Nil if its identity was erased.
}

// Snapshot is what a recovery needs to put a finished verification back into Redis.
type Snapshot struct {
	Fingerprint keyring.Fingerprint `cbor:"1,keyasint"`
	Body        []byte              `cbor:"2,keyasint"`           // In the encoding of package dedupe.
	IsStored    bool                `cbor:"3,keyasint,omitempty"` // It is the identity's stored result.
	DeleteAfter int64               `cbor:"4,keyasint"`
}

// Cause says why a call was corrected.
type Cause string

// The causes.
const (
	ByWorker  Cause = "worker" // The outcome of a call in doubt has become known.
	ByInvoice Cause = "invoice"
)

// Correction replaces a call.
type Correction struct {
	ID     ID          `cbor:"1,keyasint"`
	Cause  Cause       `cbor:"2,keyasint"`
	Before ledger.Call `cbor:"3,keyasint"`
	After  ledger.Call `cbor:"4,keyasint"`
}

// Erasure removes the tags and snapshots of some identities.
type Erasure struct {
	StartedAt int64 `cbor:"1,keyasint"` // A later verification is erased only if it is among IDs.

	IDs []string `cbor:"2,keyasint,omitempty"`

	// Identities matches the rows that have no tag but those of one element, which includes its two-field checks.
	Identities []keyring.FieldTags `cbor:"3,keyasint,omitempty"`

	// Numbers matches the rows that have the phone or ID number of one element, whatever their other tags.
	Numbers []keyring.FieldTags `cbor:"4,keyasint,omitempty"`
}

// Markers are erasure markers. They are encrypted, so that the database keeps no tag of an erased identity.
type Markers struct {
	ID     ID     `cbor:"1,keyasint"`
	Sealed []byte `cbor:"2,keyasint"`
}
