// Package ledger is the record of every vendor call, with the daily totals and the reports made from both.
//
// It is append-only, until old entries are trimmed. The Add functions put entries into the transaction that changes
// an identity's state, so that neither can happen without the other.
package ledger

import (
	"time"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/note"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// Call is one call to a vendor, with its corrections applied. The cbor tags are its form in a history event.
type Call struct {
	Entry        string          `cbor:"1,keyasint"` // Identifies the call within its shard.
	Verification string          `cbor:"2,keyasint"`
	Check        identity.Check  `cbor:"3,keyasint,omitempty"`
	Client       string          `cbor:"4,keyasint"` // The payer.
	Note         note.Note       `cbor:"5,keyasint,omitempty"`
	Vendor       string          `cbor:"6,keyasint"`
	Price        money.Amount    `cbor:"7,keyasint"` // What the call costs if it is billed.
	Day          calendar.Day    `cbor:"8,keyasint"`
	StartedAt    time.Time       `cbor:"9,keyasint"`
	FinishedAt   time.Time       `cbor:"10,keyasint"`
	Billing      outcome.Billing `cbor:"11,keyasint"`
	Kind         outcome.Kind    `cbor:"12,keyasint"`
	Code         string          `cbor:"13,keyasint,omitempty"`
	RequestID    string          `cbor:"14,keyasint,omitempty"`
	Carrier      string          `cbor:"15,keyasint,omitempty"`

	// WasInDoubt means that its billing became known only later, so the call may have been repeated meanwhile.
	WasInDoubt bool `cbor:"16,keyasint,omitempty"`

	// SimulatedFor identifies the vendor set under which a simulator received the call. It is empty for a real call.
	SimulatedFor string `cbor:"17,keyasint,omitempty"`

	// OtherVerifications are the further verifications that the call has served. Only a listing of calls sets them.
	OtherVerifications []string `cbor:"-"`
}

// ID is unique in the whole ledger, because a verification's first digit is its shard.
func (c Call) ID() string { return c.Verification[:1] + "-" + c.Entry }

// Ledger reads the calls and totals of all shards.
type Ledger struct {
	// VendorSet identifies the configured vendors. The totals leave out what was simulated under any other set.
	VendorSet func() string

	conn   *redisdb.Conn
	counts syncutil.Batcher[shard.Shard, Counts, redisdb.Confirm]

	// For each shard, a key that only this process writes has the version of its last commit of counts.
	countKey      string
	countVersions [shard.Count]redisdb.Version
}

// New returns the ledger that all processes share.
func New(conn *redisdb.Conn) *Ledger {
	return &Ledger{VendorSet: func() string { return "" }, conn: conn, countKey: "counted:" + string(redisdb.NewVersion())}
}

// isRetired reports whether simulatedFor names a vendor set that is no longer configured.
func (l *Ledger) isRetired(simulatedFor string) bool {
	return simulatedFor != "" && simulatedFor != l.VendorSet()
}
