package limiter

import (
	"context"
	"errors"
	"time"

	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/limiter/rate"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// A call whose token is older than this could reach the vendor in a burst with later ones.
const maxTokenAge = 100 * time.Millisecond

// Permit allows one call, which must be sent at once. Its holder must call Report and ReleaseSlot,
// and Refund if the call was free or was not sent.
type Permit struct {
	vendor           *Vendor
	request          Request
	grant            grant
	payerReservation budget.Reservation
	holdsSlot        bool
}

// Day returns the day whose budgets the call uses.
func (p *Permit) Day() calendar.Day { return p.grant.day }

// reserveFromPayer comes after the wait for a rate token, so that a waiting request holds no money.
// It confirms both reservations outside the token queue, so that a slow disk blocks no other request.
func (p *Permit) reserveFromPayer(ctx context.Context) (Denial, error) {
	if payer := p.request.Payer; payer != nil && payer.Limits.Budget.IsSet() {
		charge := budget.Charge{Price: p.request.Price, Bulk: p.request.PayerBulk, Simulated: p.request.Simulated}
		reservations, err := payer.Account.Reserve(ctx, p.grant.day, charge, 1)
		if len(reservations) == 0 {
			return busy, nil // Other calls have taken the last of it. The next attempt selects a payer again.
		}
		p.payerReservation = reservations[0]
		if err != nil {
			return Denial{}, err
		}
	}
	return Denial{}, errors.Join(p.grant.reservation.Confirm(), p.payerReservation.Confirm())
}

// Refresh reports whether the call may still be sent. If the permit has been delayed, it checks the conditions again and moves
// the rate token to the present. It never waits, because the intent is recorded and a crash meanwhile would count as a call.
func (p *Permit) Refresh(ctx context.Context) (valid bool, _ error) {
	vendor := p.vendor
	if vendor.conn.MonotonicNow().Sub(p.grant.takenAt) < maxTokenAge {
		return true, nil
	}
	current, err := vendor.readConditions(ctx)
	if err != nil || current.throttle.PauseLeft(current.now) > 0 || (current.breaker.Open != "" && !p.grant.breakerOpen) {
		return false, err
	}
	moved, err := vendor.window.Move(ctx, p.grant.takenAt)
	p.grant.takenAt = current.now
	return moved, err
}

// ReleaseSlot is safe to repeat.
func (p *Permit) ReleaseSlot() {
	if p.holdsSlot {
		p.holdsSlot = false
		p.vendor.local.slots.release(&p.request)
	}
}

// Refund returns the call's price to both budgets. It retries while Redis is unavailable, and is safe to repeat.
func (p *Permit) Refund(ctx context.Context) error {
	return errors.Join(p.payerReservation.Refund(ctx), p.grant.reservation.Refund(ctx))
}

// Reduce lowers both reservations to the price that was billed.
func (p *Permit) Reduce(ctx context.Context, price money.Amount) error {
	return errors.Join(p.payerReservation.Reduce(ctx, price), p.grant.reservation.Reduce(ctx, price))
}

// MarkSimulated makes both reservations simulated, for a vendor that only its response has shown to be a simulator.
func (p *Permit) MarkSimulated(ctx context.Context) error {
	return errors.Join(p.payerReservation.MarkSimulated(ctx), p.grant.reservation.MarkSimulated(ctx))
}

// Report tells the breaker and the adaptive rate how the call went. The zero Response stands for a call that was not sent.
func (p *Permit) Report(ctx context.Context, response outcome.Response) error {
	attempt := p.grant.attempt
	if !p.grant.breakerOpen && p.vendor.throttle.Cached().HasRejected(p.request.Identity) {
		attempt.Retry = true // A new job for the same identity says as little about the vendor as a retry does.
	}
	reportToBreaker := func(ctx context.Context) error {
		return p.vendor.local.breaker.Report(ctx, attempt, p.grant.breakerOpen, response)
	}
	throttleErr := p.reportToThrottle(context.WithoutCancel(ctx), response)
	if p.grant.breakerOpen { // Until a probe has reported, no other is sent.
		return errors.Join(throttleErr, p.vendor.conn.RetryCritical(ctx, reportToBreaker))
	}
	return errors.Join(throttleErr, reportToBreaker(context.WithoutCancel(ctx)))
}

// reportToThrottle ignores the rejection of a retry, so that an identity that is always rejected cannot slow other requests.
func (p *Permit) reportToThrottle(ctx context.Context, response outcome.Response) error {
	vendor := p.vendor
	if response.Kind != "" && !response.Kind.IsFault() && vendor.throttle.Cached().CountsAccepted() {
		return vendor.throttle.Update(ctx, (*rate.Throttle).RecordAccepted)
	}
	throttled := response.Kind == outcome.Throttled
	if p.request.Retry || (!throttled && RetryAfterOf(response) == 0) {
		return nil
	}

	used, err := vendor.window.Used(ctx)
	if err != nil {
		return err
	}
	rejection := rate.Rejection{
		Identity: p.request.Identity, Throttled: throttled, RetryAfter: RetryAfterOf(response), TakenAt: p.grant.takenAt, Used: used,
	}
	return vendor.throttle.Update(ctx, func(throttle *rate.Throttle) {
		throttle.RecordRejection(vendor.conn.MonotonicNow(), rejection, vendor.Limits.Rate)
	})
}

// RetryAfterOf returns how long response asks us to wait, as far as that is honoured.
func RetryAfterOf(response outcome.Response) time.Duration {
	if response.Kind != outcome.Throttled && response.Kind != outcome.Unavailable {
		return 0
	}
	return min(response.RetryAfter, rate.MaxRetryAfter)
}
