package admission

import (
	"context"
	"time"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/value/carrier"
	"github.com/verifyonce/verifyonce/internal/value/money"
)

// Estimate is the expected cost and duration of a bulk submission.
type Estimate struct {
	New, Duplicate, Stored, Invalid int
	Unchecked                       int // The part of New that exceeded the preview quota. Such an item may have a stored result.

	Cost       money.Amount  // At the first vendor of each item's route.
	MaxCost    money.Amount  // At the highest price, with every retry of a call in doubt billed. It includes the identities with open jobs.
	BudgetLeft *money.Amount // For bulk requests, today. Nil unless the client, or every vendor that could be called, has a budget.

	Time        time.Duration // At the rates of those first vendors.
	BacklogTime time.Duration // The part of Time that is spent behind earlier jobs.
}

// ToAPI returns the estimate as clients see it.
func (e Estimate) ToAPI() *client.Estimate {
	converted := &client.Estimate{
		New:            e.New,
		Unchecked:      e.Unchecked,
		Duplicate:      e.Duplicate,
		Stored:         e.Stored,
		Invalid:        e.Invalid,
		Cost:           e.Cost.String(),
		MaxCost:        e.MaxCost.String(),
		Seconds:        e.Time.Round(time.Millisecond).Seconds(),
		BacklogSeconds: e.BacklogTime.Round(time.Millisecond).Seconds(),
	}
	if e.BudgetLeft != nil {
		converted.BudgetLeft = e.BudgetLeft.String()
	}
	return converted
}

func (s *Service) computeEstimate(ctx context.Context, caller Caller, items []Item) (estimate Estimate, _ error) {
	if err := s.addVendorCosts(ctx, &estimate, s.Settings().getAllowedVendors(caller.Client), items); err != nil {
		return estimate, err
	}
	payer := s.Settings().Clients[caller.Client]
	if payer == nil {
		return estimate, nil
	}
	spending, err := payer.Spending(ctx)
	remaining, hasBudget := payer.Limits.Budget.LeftForBulk(spending)
	if hasBudget && (estimate.BudgetLeft == nil || remaining < *estimate.BudgetLeft) {
		estimate.BudgetLeft = &remaining
	}
	return estimate, err
}

// routeKey has the inputs that determine a new job's route, apart from its client.
type routeKey struct {
	check   identity.Check
	carrier carrier.Carrier
}

func newRouteKey(subject identity.Identity) routeKey {
	return routeKey{check: subject.Check, carrier: carrier.OfPhone(subject.Phone)}
}

// countItems sets the item counts of e, and returns the number of jobs that each requested route needs.
func (e *Estimate) countItems(items []Item) map[routeKey]int {
	jobCounts := map[routeKey]int{}
	for _, item := range items {
		jobCount := 0
		switch {
		case Classify(item.Err).Code == QuotaExceeded:
			e.Unchecked++
			jobCount = 1
		case item.Source == state.New:
			jobCount = 1
		case item.Source == state.Joined:
			e.Duplicate++
		case item.Source == state.Stored:
			e.Stored++
		default:
			e.Invalid++
		}
		e.New += jobCount
		jobCounts[newRouteKey(item.Request.Identity)] += jobCount
	}
	return jobCounts
}

// addVendorCosts sets the counts, costs, times and vendor budget of estimate, from the first vendor of each item's route.
func (s *Service) addVendorCosts(ctx context.Context, estimate *Estimate, allowed state.AllowedVendors, items []Item) error {
	settings := s.Settings()
	callCounts := map[*limiter.Vendor]int{}
	callable := map[*limiter.Vendor]bool{}
	maxCosts := map[routeKey]money.Amount{}
	for key, jobCount := range estimate.countItems(items) {
		vendors := settings.listVendors(allowed, key.check)
		first := settings.findFirstVendor(vendors, key.carrier)
		if first == nil {
			continue // The jobs complete as unsupported, without a call.
		}
		var maxPrice money.Amount
		for _, vendor := range vendors { // A ported number can reach any of them.
			maxPrice = max(maxPrice, vendor.Limits.MaxPrice())
			if vendor.Limits.Supports(key.carrier) {
				callable[vendor] = true
			}
		}
		callCounts[first] += jobCount
		estimate.Cost += first.Limits.PriceFor(key.carrier).Times(int64(jobCount))
		maxCosts[key] = maxPrice.Times(int64(1 + settings.InDoubtRetries))
	}
	for _, item := range selectItems(items, (*Item).mayBeCharged) {
		item.MaxCost = maxCosts[newRouteKey(item.Request.Identity)]
		estimate.MaxCost += item.MaxCost
	}
	estimate.addTimes(callCounts, s.backlog.countOpen(state.Bulk))
	return estimate.addVendorBudgets(ctx, callable)
}

// addTimes assumes that the vendors of one check are called in parallel.
func (e *Estimate) addTimes(callCounts map[*limiter.Vendor]int, backlogCount int) {
	timeByCheck := map[identity.Check]time.Duration{}
	for vendor, callCount := range callCounts {
		limits := vendor.Limits
		timeByCheck[limits.Check] = max(timeByCheck[limits.Check], limits.Rate.TimeFor(callCount))
		e.BacklogTime = max(e.BacklogTime, limits.Rate.TimeFor(backlogCount))
	}
	e.Time = e.BacklogTime
	for _, duration := range timeByCheck {
		e.Time += duration
	}
}

// addVendorBudgets sets BudgetLeft if every one of vendors has a budget.
func (e *Estimate) addVendorBudgets(ctx context.Context, vendors map[*limiter.Vendor]bool) error {
	remainingByName := map[string]money.Amount{} // A vendor's checks share its budget.
	for vendor := range vendors {
		status, err := vendor.Status(ctx)
		remaining, hasBudget := status.Budget.LeftForBulk(status.Spending)
		if err != nil || !hasBudget {
			return err
		}
		remainingByName[status.Vendor] = remaining
	}
	var total money.Amount
	for _, remaining := range remainingByName {
		total += remaining
	}
	if len(remainingByName) > 0 {
		e.BudgetLeft = &total
	}
	return nil
}
