package tasks

import (
	"cmp"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/carrier"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

const (
	initialBackoff = 250 * time.Millisecond

	// Once one vendor has returned no_record, another is dropped after this many faults.
	maxFaultsWithFallback = 3
)

var maxBackoff = map[state.Priority]time.Duration{state.Interactive: 30 * time.Second, state.Bulk: 5 * time.Minute}

// router decides a job's next step from its calls alone, so that any worker can take over at any point.
type router struct {
	vendors        []*Vendor            // Those that the requesters allow, in order of preference.
	limitedTo      state.AllowedVendors // Set if the requesters exclude some vendor. See state.Result.LimitedTo.
	carrier        carrier.Carrier
	inDoubtRetries int
	now            state.Timestamp
}

// route is a final result, or else the vendors to try, in order, after a backoff.
type route struct {
	result   state.Result
	vendors  []*Vendor
	backoff  time.Duration
	fallback state.Result // A vendor's no_record, which becomes the result if no better one arrives.

	skipsVendors bool // Some of the router's vendors are only for other carriers.
}

func (r route) isFinal() bool { return r.result != state.Result{} }

func (r route) hasFallback() bool { return r.fallback != state.Result{} }

// declines are the responses after which the next vendor is called, least informative first.
var declines = []outcome.Kind{outcome.Kind(outcome.Unsupported), outcome.Capped, outcome.Kind(outcome.NoRecord)}

// callSummary is what a job's calls have shown.
type callSummary struct {
	result      state.Result // Set if a call has ended the job.
	fallback    state.Result
	bestDecline state.Call
	vendors     map[string]vendorSummary
	failedCount int
}

type vendorSummary struct {
	declined    bool
	failedCount int
	faultCount  int // Failures other than throttling.
}

func summarize(calls []state.Call) callSummary {
	summary := callSummary{vendors: map[string]vendorSummary{}}
	for _, call := range calls {
		vendor := summary.vendors[call.Vendor]
		rank := slices.Index(declines, call.Kind)
		_, isVerdict := call.Kind.Verdict()
		switch {
		case call.Kind == outcome.Rejected:
			return callSummary{result: cmp.Or(summary.fallback, resultOf(call))}
		case call.Billing == outcome.Billed || (isVerdict && rank < 0):
			return callSummary{result: resultOf(call)}
		case rank >= 0:
			vendor.declined = true
			if rank >= slices.Index(declines, summary.bestDecline.Kind) {
				summary.bestDecline = call
			}
			if call.Kind == outcome.Kind(outcome.NoRecord) {
				summary.fallback = resultOf(call)
			}
		default:
			summary.failedCount++
			vendor.failedCount++
			if call.Kind != outcome.Throttled {
				vendor.faultCount++
			}
		}
		summary.vendors[call.Vendor] = vendor
	}
	return summary
}

// next returns the route of a job that has made calls.
func (r router) next(calls []state.Call, priority state.Priority) route {
	calls = slices.DeleteFunc(slices.Clone(calls), state.Call.HasRevokedVerdict)
	summary := summarize(calls)
	next := route{result: summary.result, fallback: summary.fallback}
	if next.isFinal() {
		return next
	}
	if next.hasFallback() {
		next.fallback.LimitedTo = r.limitedTo
	}
	if len(r.vendors) == 0 && !next.hasFallback() { // Another worker's config may support the check.
		return route{backoff: maxBackoff[state.Interactive]}
	}

	candidates := r.filterByCarrier(calls)
	next.skipsVendors = len(candidates) < len(r.vendors)
	for _, vendor := range candidates {
		past := summary.vendors[vendor.Name]
		dropped := next.hasFallback() && past.faultCount >= maxFaultsWithFallback
		if !past.declined && !dropped && r.countBillsAtRisk(calls, vendor) <= r.inDoubtRetries {
			next.vendors = append(next.vendors, vendor)
		}
	}
	if len(next.vendors) == 0 {
		return route{result: cmp.Or(next.fallback, r.resultWithoutVendors(calls, summary))}
	}

	penalty := func(vendor *Vendor) int {
		if vendor.sharesBillWith(calls) { // Calling it again is cheaper than paying another.
			return summary.vendors[vendor.Name].failedCount - 1
		}
		return summary.vendors[vendor.Name].failedCount
	}
	slices.SortStableFunc(next.vendors, func(a, b *Vendor) int { return cmp.Compare(penalty(a), penalty(b)) })
	if retryCount := summary.failedCount - len(next.vendors); retryCount >= 0 { // Every vendor has been tried.
		next.backoff = min(initialBackoff<<min(retryCount, 16), maxBackoff[priority])
	}
	if priority == state.Bulk || !next.hasFallback() { // Otherwise the job's task must run in time to apply fallbackTimeout.
		next.backoff = max(next.backoff, r.minRetryDelay(calls, next.vendors))
	}
	return next
}

// resultWithoutVendors returns the result of a job that has no vendor left to call.
func (r router) resultWithoutVendors(calls []state.Call, summary callSummary) (result state.Result) {
	isInDoubt := slices.ContainsFunc(calls, func(call state.Call) bool { return call.Billing == outcome.InDoubt })
	hasDecline := summary.bestDecline.Kind != ""
	switch {
	case isInDoubt && !slices.Contains(declines, calls[len(calls)-1].Kind):
		return state.Result{Failure: state.InDoubt}
	case hasDecline:
		result = resultOf(summary.bestDecline)
	default:
		result = state.Result{Verdict: outcome.Unsupported, Carrier: string(r.carrier)}
	}
	result.LimitedTo = r.limitedTo
	return result
}

// minRetryDelay returns the time until the job may call any of vendors.
func (r router) minRetryDelay(calls []state.Call, vendors []*Vendor) time.Duration {
	delays := make([]time.Duration, len(vendors))
	for index, vendor := range vendors {
		delays[index] = vendor.retryDelay(calls, r.now)
	}
	return slices.Min(delays)
}

// retryDelay returns what is left of the Retry-After with which the vendor responded to the last of calls that it got.
func (v *Vendor) retryDelay(calls []state.Call, now state.Timestamp) time.Duration {
	for _, call := range slices.Backward(calls) {
		if call.Vendor == v.Name {
			return max(0, call.RetryAfter-ageOf(call, now))
		}
	}
	return 0
}

// ageOf returns the time since call finished. A call in the future is from before Redis's clock stepped back, and counts as old.
func ageOf(call state.Call, now state.Timestamp) time.Duration { return now.Sub(call.FinishedAt).Abs() }

// countBillsAtRisk counts the bills that may already exist, apart from the one that a call to candidate would cause.
func (r router) countBillsAtRisk(calls []state.Call, candidate *Vendor) (count int) {
	for index, call := range calls {
		if call.Billing != outcome.InDoubt {
			continue
		}
		sharesBill := slices.ContainsFunc(r.vendors, func(vendor *Vendor) bool {
			return vendor.Name == call.Vendor && vendor.Idempotent && (vendor == candidate || vendor.sharesBillWith(calls[:index]))
		})
		if !sharesBill || call.Revoked != 0 {
			count++
		}
	}
	return count
}

// sharesBillWith reports whether another call to the vendor would share its bill with one of calls that is in doubt.
func (v *Vendor) sharesBillWith(calls []state.Call) bool {
	return v.Idempotent && v.hasCallInDoubt(calls)
}

// mayBillAgain reports whether one of calls is in doubt at the vendor, and a further call would be billed separately.
func (v *Vendor) mayBillAgain(calls []state.Call) bool {
	return !v.Idempotent && v.hasCallInDoubt(calls)
}

func (v *Vendor) hasCallInDoubt(calls []state.Call) bool {
	return slices.ContainsFunc(calls, func(call state.Call) bool {
		return call.Vendor == v.Name && call.Billing == outcome.InDoubt && call.Revoked == 0
	})
}

func resultOf(call state.Call) state.Result {
	if verdict, ok := call.Kind.Verdict(); ok {
		return state.Result{Verdict: verdict, Vendor: call.Vendor}
	}
	switch call.Kind {
	case outcome.Rejected:
		return state.Result{Failure: state.VendorRejected}
	case outcome.Capped:
		return state.Result{Failure: state.VendorLimit}
	}
	return state.Result{Failure: state.InDoubt}
}
