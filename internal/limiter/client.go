package limiter

import (
	"context"
	"time"

	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/limiter/guess"
	"github.com/verifyonce/verifyonce/internal/limiter/rate"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

// ClientLimits are the limits of one client, over all vendors.
type ClientLimits struct {
	Name       string
	Quota      *rate.Rate
	Budget     budget.Budget
	MaxGuesses int // See guess.Counter.
	Calendar   calendar.Calendar
	VendorSet  string   // See budget.Account.
	Vendors    []string // Those to which its identities may be sent. Nil means all.
}

// Client enforces ClientLimits across all processes.
type Client struct {
	Limits  ClientLimits
	Account budget.Account // Its spending is counted only while it has a budget.

	conn    *redisdb.Conn
	guesses guess.Counter
}

// NewClient returns a client's limiter.
func NewClient(conn *redisdb.Conn, limits ClientLimits) *Client {
	keyspace := conn.Keyspace("vo:{client:" + limits.Name + "}:")
	return &Client{
		Limits:  limits,
		Account: budget.Account{Conn: conn, Keyspace: keyspace, Budget: limits.Budget, VendorSet: limits.VendorSet},
		conn:    conn,
		guesses: guess.Counter{Keyspace: keyspace, Calendar: limits.Calendar, Limit: limits.MaxGuesses},
	}
}

// QuotaKind selects a counter. Each has the size of the client's quota.
type QuotaKind string

// The quota kinds.
const (
	Submissions QuotaKind = ""
	Previews    QuotaKind = "previews:"
)

// TakeQuota grants up to count requests, and returns the time until the quota renews.
func (c *Client) TakeQuota(ctx context.Context, kind QuotaKind, count int) (granted int, renewsIn time.Duration, _ error) {
	if c.Limits.Quota == nil || count == 0 {
		return count, 0, nil
	}
	return rate.Quota{Keyspace: c.Account.Keyspace, Name: string(kind), Rate: *c.Limits.Quota}.Take(ctx, count)
}

// Spending returns zero for a client that has no budget.
func (c *Client) Spending(ctx context.Context) (spending budget.Spending, _ error) {
	if !c.Limits.Budget.IsSet() {
		return spending, nil
	}
	err := c.conn.Query(ctx, c.Account.ReadSpending(ctx, c.Limits.Calendar.DayOf(c.conn.Now()), &spending))
	return spending, err
}

// Eligibility says whether a client may pay for a call.
type Eligibility int

// The eligibilities.
const (
	Eligible Eligibility = iota
	OverBudget
	OverGuessLimit
)

// Authorize checks the client's budget and guesses, and counts the guess if it is eligible. It reserves no money.
// It comes before Vendor.Acquire, so that a call that cannot be paid for takes no rate token from other clients.
func (c *Client) Authorize(ctx context.Context, charge budget.Charge, attempt guess.Guess) (Eligibility, error) {
	ctx = context.WithoutCancel(ctx) // The caller must learn whether the guess was counted.
	spending, err := c.Spending(ctx)
	if err != nil {
		return Eligible, err
	}
	canPay := c.Limits.Budget.Affordable(spending, charge) > 0
	allowed, err := c.guesses.Check(ctx, c.conn.Now(), attempt, canPay)
	switch {
	case err != nil:
		return Eligible, err
	case !allowed:
		return OverGuessLimit, nil
	case !canPay:
		return OverBudget, nil
	}
	return Eligible, nil
}

// ReleaseGuess undoes what Authorize has counted.
func (c *Client) ReleaseGuess(ctx context.Context, attempt guess.Guess) error {
	return c.guesses.Release(context.WithoutCancel(ctx), c.conn.Now(), attempt)
}

// ResetGuesses deletes today's guesses for the phone or ID numbers with numberTags.
func (c *Client) ResetGuesses(ctx context.Context, numberTags []keyring.Tag) error {
	return c.guesses.Reset(ctx, c.conn.Now(), numberTags)
}
