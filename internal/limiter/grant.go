package limiter

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/verifyonce/verifyonce/internal/limiter/breaker"
	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/limiter/rate"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

// grantKey has everything that a grant depends on. Concurrent requests with the same key share their round trips.
type grantKey struct {
	requester  rate.Requester
	charge     budget.Charge
	retry      bool
	lastResort bool
}

// grantStatus tags a grant.
type grantStatus int

const (
	undecided grantStatus = iota // The batch had too few tokens. The request tries again at once.
	granted
	delayed
	denied
)

// grant is the result of one request in a batch.
type grant struct {
	status grantStatus
	delay  time.Duration
	denial Denial
	err    error

	day         calendar.Day
	takenAt     time.Time
	reservation budget.Reservation
	attempt     breaker.Attempt
	breakerOpen bool
}

// conditions are the shared state that can deny a call before it takes a rate token.
type conditions struct {
	now      time.Time // On the monotonic clock.
	day      calendar.Day
	breaker  breaker.State
	throttle rate.Throttle
	spending budget.Spending
}

func (v *Vendor) readConditions(ctx context.Context) (current conditions, _ error) {
	current.now = v.conn.MonotonicNow()
	current.day = v.Limits.Calendar.DayOf(v.conn.Now())
	queries := []redisdb.Query{v.local.breaker.Read(ctx, &current.breaker), v.throttle.Read(ctx, &current.throttle)}
	if v.Limits.Budget.IsSet() {
		queries = append(queries, v.account.ReadSpending(ctx, current.day, &current.spending))
	}
	err := v.conn.Query(ctx, queries...)
	return current, err
}

var (
	busy        = Denial{Reason: Busy}
	budgetSpent = Denial{Reason: BudgetSpent, RetryAfter: time.Second}
)

// decide returns how many calls the conditions allow, or else a denial.
func (v *Vendor) decide(current conditions, key grantKey, attempt breaker.Attempt) (maxCount int, _ Denial) {
	maxCount = v.Limits.Budget.Affordable(current.spending, key.charge)
	if maxCount == 0 {
		return 0, budgetSpent
	}
	if admitted, retryAfter := current.breaker.Admit(attempt, current.now, v.Limits.Timeout); !admitted {
		return 0, Denial{Reason: Reason(current.breaker.Open), RetryAfter: retryAfter}
	}
	if pause := current.throttle.PauseLeft(current.now); pause > 0 {
		return 0, Denial{Reason: Throttled, RetryAfter: pause}
	}
	if current.breaker.Open != "" {
		return 1, Denial{}
	}
	return maxCount, Denial{}
}

// grantAll decides a batch of requests.
func (v *Vendor) grantAll(ctx context.Context, key grantKey, grants []grant) {
	current, err := v.readConditions(ctx)
	if err != nil {
		syncutil.Fill(grants, grant{err: err})
		return
	}
	attempt := breaker.Attempt{Token: rand.Text(), Retry: key.retry, LastResort: key.lastResort}
	maxCount, denial := v.decide(current, key, attempt)
	if maxCount == 0 {
		syncutil.Fill(grants, grant{status: denied, denial: denial})
		return
	}
	limit := current.throttle.Limit(current.now, v.Limits.Rate.Limit)
	tokens, err := v.window.Take(ctx, key.requester, min(len(grants), maxCount), limit)
	if tokens.Count == 0 {
		syncutil.Fill(grants, grant{status: delayed, delay: tokens.Delay, err: err})
		return
	}

	// Another process may have taken the probe or the last of the budget since the conditions were read.
	template := grant{status: granted, day: current.day, takenAt: tokens.TakenAt, attempt: attempt, breakerOpen: current.breaker.Open != ""}
	if template.breakerOpen {
		admitted, err := v.local.breaker.Admit(ctx, attempt, v.Limits.Timeout)
		if err != nil || !admitted {
			grants[0] = grant{attempt: attempt, breakerOpen: err != nil, err: err}
			return
		}
	} else if !key.retry {
		v.local.breaker.CountAttempts(tokens.Count)
	}
	reservations, err := v.account.Reserve(ctx, current.day, key.charge, tokens.Count)
	template.err = err
	for index := range tokens.Count {
		grants[index] = template
		if index < len(reservations) {
			grants[index].reservation = reservations[index]
		} else {
			grants[index].status = denied
			grants[index].denial = budgetSpent
		}
	}
}

// tryGrant makes one attempt to get a slot, a rate token and the vendor's money. A delayed request holds no slot.
func (p *Permit) tryGrant(ctx context.Context, hasMore bool) (grant, error) {
	vendor := p.vendor
	request := &p.request
	acquired, err := vendor.local.slots.acquire(ctx, request, request.SlotDeadline)
	if !acquired {
		return grant{status: denied, denial: busy}, err
	}
	p.holdsSlot = true

	key := grantKey{
		requester:  rate.Requester{Client: request.Client, Bulk: request.Bulk, WillWait: request.willWait(), HasMore: hasMore},
		charge:     budget.Charge{Price: request.Price, Bulk: request.Bulk, Simulated: request.Simulated},
		retry:      request.Retry,
		lastResort: request.LastResort,
	}
	p.grant = grant{}
	for p.grant.status == undecided && p.grant.err == nil {
		p.grant = vendor.grants.Do(key, struct{}{}, func(_ []struct{}, grants []grant) {
			vendor.grantAll(context.WithoutCancel(ctx), key, grants)
		})
	}
	if p.grant.status == delayed {
		p.ReleaseSlot()
	}
	return p.grant, p.grant.err
}
