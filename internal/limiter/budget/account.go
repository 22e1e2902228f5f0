package budget

import (
	"context"
	"crypto/rand"
	_ "embed"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
)

var (
	//go:embed lua/reserve.lua
	reserveSource string
	reserveScript = redisdb.NewScript(reserveSource)

	//go:embed lua/refund.lua
	refundSource string
	refundScript = redisdb.NewScript(refundSource)

	//go:embed lua/raise.lua
	raiseSource string
	raiseScript = redisdb.NewScript(raiseSource)
)

// These say how long Redis recognises a resent refund. The first is longer than a refund is retried.
const (
	refundTokenTTL = 65 * time.Minute
	excessTokenTTL = time.Minute
)

// Account is the spending of one vendor or client, with its caps.
type Account struct {
	Conn     *redisdb.Conn
	Keyspace *redisdb.Keyspace
	Budget   Budget

	// VendorSet identifies the configured vendors. A simulator's bills count only under the set that made them,
	// so they use no real vendor's budget.
	VendorSet string
}

// getFieldSuffix returns what follows a day or a month in a field of the key "spent".
func (a Account) getFieldSuffix(simulated bool) string {
	if simulated {
		return "@" + a.VendorSet
	}
	return ""
}

// ReadSpending returns a query for the spending on day and in its month.
func (a Account) ReadSpending(ctx context.Context, day calendar.Day, into *Spending) redisdb.Query {
	suffix := a.getFieldSuffix(true)
	command := redis.NewStringSliceCmd(ctx, "hmget", a.Keyspace.Key("spent"), string(day), string(day)+suffix, day.Month(), day.Month()+suffix)
	return redisdb.Query{Command: command, Parse: func() error {
		into.SpentToday = parseAmount(command.Val()[0]) + parseAmount(command.Val()[1])
		into.SpentThisMonth = parseAmount(command.Val()[2]) + parseAmount(command.Val()[3])
		return nil
	}}
}

func parseAmount(digits string) money.Amount {
	amount, _ := strconv.ParseInt(digits, 10, 64) // A missing field is zero.
	return money.Amount(amount)
}

// Raise makes the real spending on day and in its month at least minimum.
func (a Account) Raise(ctx context.Context, day calendar.Day, minimum Spending) error {
	return a.raise(ctx, day, minimum, "")
}

// RaiseSimulated is Raise for the simulated spending.
func (a Account) RaiseSimulated(ctx context.Context, day calendar.Day, minimum Spending) error {
	return a.raise(ctx, day, minimum, a.getFieldSuffix(true))
}

func (a Account) raise(ctx context.Context, day calendar.Day, minimum Spending, suffix string) error {
	args := []any{string(day) + suffix, int64(minimum.SpentToday), day.Month() + suffix, int64(minimum.SpentThisMonth)}
	_, err := a.Keyspace.Run(ctx, raiseScript, redisdb.Durable, args...)
	return err
}

// Reservation is the price of one call, taken from an account. The zero Reservation has nothing to confirm or refund.
type Reservation struct {
	account Account
	day     calendar.Day
	charge  Charge
	token   string
	epoch   string // The redisdb.Conn.Epoch in which it was made.

	confirm   redisdb.Confirm
	confirmed bool // Otherwise its write may be lost, so Refund first checks that Redis has the token.
}

// Reserve reserves a charge for up to count calls. The caller must confirm each reservation before it sends the call.
// After an error, it returns the reservations that may have been made, which the caller must refund.
func (a Account) Reserve(ctx context.Context, day calendar.Day, charge Charge, count int) ([]Reservation, error) {
	if charge.Price == 0 {
		return make([]Reservation, count), nil
	}
	// An account with no caps is counted in case it gets some. A lost or repeated write then risks nothing.
	tokenPrefix := rand.Text()
	mode, recordedPrefix := redisdb.Volatile, ""
	if a.Budget.IsSet() {
		mode, recordedPrefix = redisdb.Durable, tokenPrefix
	}
	dailyCap, monthlyCap := a.formatCap(a.Budget.Daily, charge), a.formatCap(a.Budget.Monthly, charge)
	args := []any{string(day), day.Month(), int64(charge.Price), count, dailyCap, monthlyCap, recordedPrefix}
	args = append(args, a.getFieldSuffix(charge.Simulated), a.getFieldSuffix(true))
	reply, confirm, err := a.Keyspace.Start(context.WithoutCancel(ctx), reserveScript, mode, args...) // Or a refund could overtake it.
	if err == nil {
		count = int(reply.Int(0))
		confirm = sync.OnceValue(confirm)
	}

	epoch := a.Conn.Epoch()
	confirmed := err == nil && mode == redisdb.Volatile // It has nothing to wait for, and no recorded token.
	reservations := make([]Reservation, count)
	for index := range reservations {
		token := tokenPrefix + strconv.Itoa(index+1)
		reservations[index] = Reservation{
			account: a, day: day, charge: charge, token: token, epoch: epoch, confirm: confirm, confirmed: confirmed,
		}
	}
	return reservations, err
}

func (a Account) formatCap(limit *money.Amount, charge Charge) string {
	if limit == nil {
		return ""
	}
	usable := *limit
	if charge.Bulk {
		usable -= a.Budget.Reserve
	}
	return strconv.FormatInt(int64(usable), 10)
}

// Confirm waits until the reservation is durable, so that a restart or a failover cannot give spent money back.
func (r *Reservation) Confirm() error {
	if r.token == "" {
		return nil
	}
	err := r.confirm()
	r.confirmed = err == nil
	return err
}

// Refund returns the reservation, and retries while Redis is unavailable. Repeating it has no effect.
func (r *Reservation) Refund(ctx context.Context) error { return r.release(ctx, "") }

// Reduce refunds what a confirmed reservation has in excess of price. It may follow every call, so Redis keeps its token
// only briefly, and it is not retried. If it fails, the budget runs out early rather than late.
func (r *Reservation) Reduce(ctx context.Context, price money.Amount) error {
	if r.token == "" || price >= r.charge.Price {
		return nil
	}
	excess := *r
	excess.token += "-excess"
	excess.charge.Price -= price
	if err := excess.tryRelease(context.WithoutCancel(ctx), "", excessTokenTTL); err != nil {
		return err
	}
	r.charge.Price = price
	return nil
}

// MarkSimulated moves the reservation from the real spending to the simulated. It cannot be refunded afterwards.
func (r *Reservation) MarkSimulated(ctx context.Context) error {
	if r.charge.Simulated {
		return nil
	}
	return r.release(ctx, r.account.getFieldSuffix(true))
}

// release subtracts the reservation from its fields, and adds it to those with targetSuffix unless that is empty.
func (r *Reservation) release(ctx context.Context, targetSuffix string) error {
	if r.token == "" || r.charge.Price == 0 {
		return nil
	}
	return r.account.Conn.RetryCritical(ctx, func(ctx context.Context) error { return r.tryRelease(ctx, targetSuffix, refundTokenTTL) })
}

func (r *Reservation) tryRelease(ctx context.Context, targetSuffix string, tokenTTL time.Duration) error {
	if r.epoch != r.account.Conn.Epoch() {
		return nil // Redis may have lost the reservation, and then a refund would raise the budget.
	}
	suffix := r.account.getFieldSuffix(r.charge.Simulated)
	args := []any{string(r.day) + suffix, r.day.Month() + suffix, int64(r.charge.Price), r.token, !r.confirmed, targetSuffix}
	_, err := r.account.Keyspace.Run(ctx, refundScript, redisdb.Critical, append(args, tokenTTL.Milliseconds())...)
	return err
}
