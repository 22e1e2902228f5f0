package tasks

import (
	"context"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/limiter/rate"
	"github.com/verifyonce/verifyonce/internal/syncutil"
)

const (
	// failoverDelay is how long to wait for one vendor before trying the others.
	failoverDelay = time.Second

	// fallbackTimeout is how long an interactive job waits for a better result than no_record.
	fallbackTimeout = 5 * time.Second
)

// grant is everything that a call needs.
type grant struct {
	vendor *Vendor
	permit *limiter.Permit
	payer  state.Payer
	quote  state.Quote

	isLatencyProbe bool
}

// permitDecision has a grant. Otherwise it has the attempt to commit without a call, and the task's next step.
type permitDecision struct {
	grant   *grant
	attempt state.Attempt
	next    nextStep
}

// permitWait is one attempt's wait for a vendor.
type permitWait struct {
	*attempt

	router           router
	route            route
	order            latencyOrder
	startedAt        time.Time
	mayWait          bool
	isRetryWaiter    bool
	fallbackDeadline time.Time // When the route's fallback becomes the result, or zero.
}

// awaitPermit gets a permit from the first of a route's vendors that can be called.
//
// A first call may wait indefinitely, because the tasks behind it in its queue could not proceed either. A later call waits
// for something that other tasks do not need, so only a few may wait in each queue. The others back off and hold nothing.
// The same applies to a first call while the vendors for its carrier are unavailable or have no free slot,
// or while it waits because of its cost limit.
func (a *attempt) awaitPermit(ctx context.Context, r router) (permitDecision, error) {
	next := r.next(a.lock.Calls, a.lock.Priority())
	if len(next.vendors) == 0 {
		return permitDecision{attempt: next.toAttempt(), next: next.nextStep()}, nil
	}
	wait := permitWait{attempt: a, router: r, route: next, startedAt: time.Now(), mayWait: true}
	defer wait.leaveRetryWaiters()
	if len(a.lock.Calls) > 0 {
		wait.joinRetryWaiters()
		if next.hasFallback() && a.lock.Priority() == state.Interactive {
			wait.startFallbackTimer(ageOf(a.lock.Calls[0], a.now()))
		}
	}

	waitCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.settings.Active, cancel)()
	decision, err := wait.run(waitCtx)
	if settingsReplaced := waitCtx.Err() != nil && ctx.Err() == nil; err != nil && settingsReplaced {
		return permitDecision{next: attemptAgain}, nil
	}
	return decision, err
}

// startFallbackTimer counts fallbackTimeout from the end of the job's first call.
func (w *permitWait) startFallbackTimer(firstCallAge time.Duration) {
	w.fallbackDeadline = w.startedAt.Add(fallbackTimeout - firstCallAge)
}

func (w *permitWait) joinRetryWaiters() {
	if !w.isRetryWaiter {
		w.isRetryWaiter = w.addRetryWaiter(w.queue)
		w.mayWait = w.isRetryWaiter
	}
}

func (w *permitWait) leaveRetryWaiters() {
	if w.isRetryWaiter {
		w.removeRetryWaiter(w.queue)
	}
}

func (w *permitWait) run(ctx context.Context) (permitDecision, error) {
	for {
		if err := w.cancelRemovedClients(ctx); err != nil {
			return permitDecision{}, err
		}
		w.order = w.orderByLatency(ctx, w.route.vendors)
		hasAlternatives := len(w.route.vendors) > 1
		granted, denied, err := w.tryVendors(ctx, !hasAlternatives)
		if granted == nil && err == nil && hasAlternatives && !denied.hasReason(limiter.Busy) {
			granted, denied, err = w.tryVendors(ctx, true)
		}
		if granted != nil || err != nil {
			return permitDecision{grant: granted}, err
		}

		w.releaseGuess(ctx)
		if denied.payer == state.VendorNotAllowed || !slices.Equal(w.router.vendors, w.newRouter(ctx, w.lock.Calls).vendors) {
			return permitDecision{next: attemptAgain}, nil // The requesters have changed, and with them the route.
		}
		if w.mayBlockQueue(denied) {
			w.joinRetryWaiters()
		}
		if decision, decided := w.decideAfter(denied); decided {
			return decision, nil
		}
		if !syncutil.Sleep(ctx, denied.retryAfter()) {
			return permitDecision{}, ctx.Err()
		}
	}
}

// mayBlockQueue reports whether other tasks in the queue might get a permit that this job cannot.
func (w *permitWait) mayBlockQueue(denied denials) bool {
	waitsForCarrier := w.route.skipsVendors && denied.vendors != nil
	isOverMaxCost := slices.Contains(denied.clientsOverMaxCost, w.queueClient)
	return (waitsForCarrier || isOverMaxCost) && !denied.hasReason(limiter.Throttled)
}

func (w *permitWait) tryVendors(ctx context.Context, lastResort bool) (_ *grant, denied denials, _ error) {
	for index, vendor := range w.order.vendors {
		if denied.hasBriefDenial() && vendor.mayBillAgain(w.lock.Calls) {
			continue // A short wait is better than risking a second call in doubt at the same vendor.
		}
		if delay := vendor.retryDelay(w.lock.Calls, w.now()); delay > 0 {
			denied.vendors = append(denied.vendors, limiter.Denial{Reason: limiter.Throttled, RetryAfter: delay})
			continue
		}
		quote := w.newQuote(vendor)
		selected, payerLimiter, err := w.selectPayer(ctx, quote)
		if err != nil {
			return nil, denied, err
		}
		if selected.Denial != state.NotDenied {
			denied.addPayerDenial(selected, quote)
			continue
		}

		request := w.newRequest(vendor, index == 0 && w.order.avoided == nil, lastResort)
		request.Simulated = quote.SimulatedFor != ""
		if !selected.Payer.Prepaid {
			request.Price = quote.Price
			request.Payer = payerLimiter
			request.PayerBulk = selected.Payer.Priority == state.Bulk
		}
		decision, err := vendor.Limiter.Acquire(ctx, request)
		if err != nil {
			return nil, denied, err
		}
		if decision.Permit != nil {
			quote.Day = decision.Permit.Day()
			if avoided := w.order.avoided; avoided != nil && avoided != vendor {
				w.metrics.slowFailovers.WithLabelValues(avoided.Name).Inc()
			}
			isProbe := vendor == w.order.probed
			return &grant{vendor: vendor, permit: decision.Permit, payer: selected.Payer, quote: quote, isLatencyProbe: isProbe}, denied, nil
		}
		denied.vendors = append(denied.vendors, decision.Denial)
	}
	return nil, denied, nil
}

func (w *permitWait) newQuote(vendor *Vendor) state.Quote {
	return state.Quote{
		Vendor:       vendor.Name,
		Price:        vendor.Limits.MaxPrice(),
		Carrier:      string(w.router.carrier),
		Day:          w.Calendar.DayOf(w.Conn.Now()),
		Idempotent:   vendor.Idempotent,
		SimulatedFor: w.settings.Vendors.getSimulatedFor(vendor),
	}
}

func (w *permitWait) newRequest(vendor *Vendor, preferred, lastResort bool) limiter.Request {
	request := limiter.Request{
		Client:       w.queueClient,
		Bulk:         w.lock.Priority() == state.Bulk,
		Identity:     rate.IdentityTag(w.lock.IdentityTag()),
		Retry:        w.hasCalled(vendor),
		LastResort:   lastResort && !w.route.hasFallback(),
		WaitingSince: w.startedAt,
	}
	// Waiting for the preferred vendor's rate limit never triggers failover. Waiting for a slot does, for interactive jobs only.
	// Such a job also stops waiting if other tasks may need its handler, or if a new requester may allow more vendors.
	now := time.Now()
	switch {
	case !w.mayWait:
		request.SlotDeadline = now
		request.TokenDeadline = now
	case !preferred || !w.fallbackDeadline.IsZero():
		request.SlotDeadline = now.Add(failoverDelay)
		request.TokenDeadline = request.SlotDeadline
	case !request.Bulk && (len(w.route.vendors) > 1 || w.route.skipsVendors || w.router.limitedTo != ""):
		request.SlotDeadline = now.Add(failoverDelay)
	}
	return request
}

// decideAfter reports false if the task should keep its lock and try the vendors again.
func (w *permitWait) decideAfter(denied denials) (_ permitDecision, decided bool) {
	isQueueClient := func(payer state.Payer) bool { return payer.Client == w.queueClient }
	result := w.finalResult(denied, w.lock.Priority())
	switch {
	case denied.payer == state.NoRequesters:
		return permitDecision{next: attemptAgain}, true // The commit fails the job, unless a client has requested it again.
	case result != state.Result{}:
		result.LimitedTo = w.router.limitedTo
		final := state.Attempt{Result: result, Denied: denied.payers}
		if result.Failure == state.TooManyAttempts {
			final.RetryAt = state.TimestampOf(w.Calendar.NextDay(w.Conn.Now()))
		}
		return permitDecision{attempt: final, next: endTask}, true
	case !w.mayWait:
		return permitDecision{attempt: state.Attempt{Fallback: w.route.fallback, Backoff: w.backoff()}, next: attemptAgain}, true
	case denied.payers != nil && !slices.ContainsFunc(denied.payers, isQueueClient):
		return permitDecision{next: endTask}, true // It must wait for the payers' money in their own queues.
	}
	return permitDecision{}, false
}

// finalResult returns the zero Result if waiting can help. A bulk job waits even for tomorrow's budget.
func (w *permitWait) finalResult(denied denials, priority state.Priority) state.Result {
	passesSoon := denied.hasReason(limiter.Busy, limiter.Throttled)
	fallbackIsDue := !w.fallbackDeadline.IsZero() && time.Now().After(w.fallbackDeadline)
	switch {
	case w.route.hasFallback() && (!passesSoon || fallbackIsDue):
		return w.route.fallback
	case denied.payer == state.TooManyGuesses && denied.vendors == nil: // Otherwise a requester that allows another vendor may pay.
		return state.Result{Failure: state.TooManyAttempts}
	case denied.payer == state.OverMaxCost && denied.vendors == nil: // Otherwise a vendor within the limit may become available.
		return state.Result{Failure: state.MaxCostExceeded}
	case priority == state.Bulk || passesSoon || denied.hasReason(limiter.Down) || denied.payer == state.ClientUnknown:
		return state.Result{}
	case denied.hasReason(limiter.LockedOut):
		return state.Result{Failure: state.VendorAccount}
	}
	return state.Result{Failure: state.BudgetExhausted}
}

// backoff grows with the time waited, so that a long outage causes little work and a short one little delay.
func (w *permitWait) backoff() time.Duration {
	if !w.fallbackDeadline.IsZero() {
		return min(failoverDelay, time.Until(w.fallbackDeadline))
	}
	var waited time.Duration
	if len(w.lock.Calls) > 0 {
		waited = ageOf(w.lock.Calls[0], w.now())
	} else if job := w.lock.State().Job; job != nil {
		waited = w.now().Sub(job.Records[0].CreatedAt)
	}
	return min(max(failoverDelay, waited/4), maxBackoff[w.lock.Priority()])
}

// denials say why none of a route's vendors could be called.
type denials struct {
	vendors []limiter.Denial
	payer   state.Denial  // Set if no requester could pay for some vendor.
	payers  []state.Payer // Those requesters.

	clientsOverMaxCost []string // Of those requesters, the clients with a cost limit below that vendor's price.
}

func (d *denials) addPayerDenial(decision state.PayerDecision, quote state.Quote) {
	d.payer = max(d.payer, decision.Denial)
	d.payers = decision.Denied
	for _, payer := range decision.Denied {
		if !payer.MaxCost.Allows(quote.Price) {
			d.clientsOverMaxCost = append(d.clientsOverMaxCost, payer.Client)
		}
	}
}

func (d denials) hasReason(reasons ...limiter.Reason) bool {
	return slices.ContainsFunc(d.vendors, func(denial limiter.Denial) bool { return slices.Contains(reasons, denial.Reason) })
}

// hasBriefDenial reports whether some vendor is only busy, or stops throttling within failoverDelay.
func (d denials) hasBriefDenial() bool {
	return slices.ContainsFunc(d.vendors, func(denial limiter.Denial) bool {
		return denial.Reason == limiter.Busy || (denial.Reason == limiter.Throttled && denial.RetryAfter <= failoverDelay)
	})
}

// retryAfter is short, because another task's probe may close a breaker at any time.
func (d denials) retryAfter() time.Duration {
	delay := failoverDelay / 2
	for _, denial := range d.vendors {
		delay = min(delay, denial.RetryAfter)
	}
	return delay
}
