// Package limiter decides, for all processes at once, whether a call may be sent. Vendor combines one vendor's slots, rate,
// budget and circuit breaker into a Permit. Client combines one client's quota, budget and limit on guesses.
// Each of those concerns has a package of its own below this one.
package limiter

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/limiter/breaker"
	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/limiter/latency"
	"github.com/verifyonce/verifyonce/internal/limiter/rate"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/carrier"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// VendorLimits are the limits of one check at one vendor.
type VendorLimits struct {
	Vendor     string
	Check      identity.Check
	Price      money.Amount
	Rate       rate.Rate
	SharesRate bool          // It counts against the rate of the vendor's default check.
	Budget     budget.Budget // For all of the vendor's checks together.
	Timeout    time.Duration // Of one call, and so of a probe.
	Slots      int           // Calls in flight in each process.
	Calendar   calendar.Calendar
	VendorSet  string // See budget.Account.

	Carriers      []carrier.Carrier                // Nil means all.
	CarrierPrices map[carrier.Carrier]money.Amount // Other carriers cost Price.
	SlowThreshold time.Duration                    // See latency.NewTracker.
}

// Vendor enforces VendorLimits across all processes.
type Vendor struct {
	Limits  VendorLimits
	Latency *latency.Tracker

	conn     *redisdb.Conn
	window   rate.Window
	throttle *redisdb.Cell[rate.Throttle]
	account  budget.Account
	grants   syncutil.Batcher[grantKey, struct{}, grant]
	local    *localState
}

// localState survives a reload of the config.
type localState struct {
	breaker *breaker.Breaker // Each check has its own, because it can fail or be disabled separately.
	slots   *slots           // Asynq cannot bound the calls, because a cancelled task is finished while its call continues.

	mu     sync.Mutex
	queues map[queueKey]*tokenQueue
}

// NewVendor returns a vendor's limiter.
func NewVendor(conn *redisdb.Conn, limits VendorLimits) *Vendor {
	return newVendor(conn, limits, &localState{
		breaker: breaker.New(vendorKeyspace(conn, limits), string(limits.Check), conn.MonotonicNow),
		slots:   newSlots(limits.Slots),
		queues:  map[queueKey]*tokenQueue{},
	})
}

// WithLimits returns a limiter with new limits for the same vendor and check. The two share their slots.
func (v *Vendor) WithLimits(limits VendorLimits) *Vendor { return newVendor(v.conn, limits, v.local) }

// Account returns the vendor's spending, which all of its checks share.
func (v *Vendor) Account() budget.Account { return v.account }

func newVendor(conn *redisdb.Conn, limits VendorLimits, local *localState) *Vendor {
	keyspace := vendorKeyspace(conn, limits)
	rateName := string(limits.Check)
	if limits.SharesRate {
		rateName = string(identity.PhoneIDName)
	}
	return &Vendor{
		Limits:   limits,
		Latency:  latency.NewTracker(conn, keyspace, string(limits.Check), limits.SlowThreshold),
		conn:     conn,
		window:   rate.Window{Conn: conn, Keyspace: keyspace, Name: rateName, Rate: limits.Rate},
		throttle: redisdb.NewCell[rate.Throttle](keyspace, "throttle:"+rateName),
		account:  budget.Account{Conn: conn, Keyspace: keyspace, Budget: limits.Budget, VendorSet: limits.VendorSet},
		local:    local,
	}
}

func vendorKeyspace(conn *redisdb.Conn, limits VendorLimits) *redisdb.Keyspace {
	return conn.Keyspace("vo:{vendor:" + limits.Vendor + "}:")
}

// Request describes the call for which a permit is needed.
type Request struct {
	Client string // Whose turn it takes in the round robin.
	Bulk   bool

	Price     money.Amount // Zero if the call is prepaid.
	Payer     *Client      // Nil if no client's budget applies.
	PayerBulk bool         // The payer's own request is bulk, whatever the job's priority is.
	Simulated bool         // The vendor is known to be a simulator.

	Identity   rate.IdentityTag
	Retry      bool // See breaker.Attempt.
	LastResort bool

	WaitingSince  time.Time // Keeps its position if it is repeated.
	SlotDeadline  time.Time // When it stops waiting for a slot. Zero means never.
	TokenDeadline time.Time // When it stops waiting for the rate limit. Zero means never.
}

// Reason says why a permit is denied.
type Reason string

// The reasons.
const (
	Down               = Reason(breaker.Down)
	LockedOut          = Reason(breaker.LockedOut)
	Throttled   Reason = "throttled"
	BudgetSpent Reason = "budget_spent"
	Busy        Reason = "busy" // No slot or rate token was available in time.
)

// Denial is a decision that the vendor must not be called now. The zero Denial denies nothing.
type Denial struct {
	Reason     Reason
	RetryAfter time.Duration
}

// Decision has a Permit, or else a Denial.
type Decision struct {
	Denial

	Permit *Permit
}

// Acquire waits for a slot and a rate token, and reserves the call's price from the budgets of the vendor and the payer.
func (v *Vendor) Acquire(ctx context.Context, request Request) (Decision, error) {
	permit := &Permit{vendor: v, request: request}
	denial, err := v.getOrCreateQueue(&request).wait(ctx, &request, permit.tryGrant)
	if err == nil && denial.Reason == "" {
		denial, err = permit.reserveFromPayer(ctx)
	}
	if err == nil && denial.Reason == "" {
		return Decision{Permit: permit}, nil
	}
	permit.ReleaseSlot()
	return Decision{Denial: denial}, errors.Join(err, permit.Refund(ctx), permit.Report(ctx, outcome.Response{}))
}
