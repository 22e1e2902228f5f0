package alerting

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/limiter/breaker"
	"github.com/verifyonce/verifyonce/internal/value/carrier"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

const (
	// A breaker needs five failures, and learns of a call that hangs only at its timeout. So a vendor is also down if
	// minAffectedJobs different jobs have failed or hung since its last response. Fewer may be the fault of their identities.
	minAffectedJobs = 3
	hangThreshold   = 10 * time.Second

	// standbyTimeout is how long a backup stays down with no call, once a preferred vendor takes the traffic again.
	// Only a call can close its breaker, and none may come for days.
	standbyTimeout = 15 * time.Second

	// notSentPrefix starts the code of a call that failed to connect, which no identity can cause.
	notSentPrefix = "not sent: "
)

// vendorEvidence is what the calls of one offer have shown since its last response.
type vendorEvidence struct {
	lastFailure  ledger.Call
	affectedJobs map[string]bool
	hungCount    int
	notSentCount int
}

func (f offer) hasReceived(call ledger.Call) bool {
	return call.Vendor == f.Vendor && call.Check == f.Check
}

func (o *observation) isHung(call ledger.Call) bool {
	return o.now.Sub(call.StartedAt) >= hangThreshold
}

// isSuspect reports whether the ledger's recent calls could show that the offer is down.
func (o *observation) isSuspect(f offer) bool {
	return f.breaker.Failures > 0 || slices.ContainsFunc(o.callsInFlight, o.isHung)
}

func (o *observation) collectEvidence(f offer) vendorEvidence {
	evidence := vendorEvidence{affectedJobs: map[string]bool{}}
	var lastResponseAt time.Time
	for _, call := range slices.Backward(o.recentCalls) {
		if !f.hasReceived(call) || call.Kind == outcome.Throttled || call.Kind == outcome.Abandoned {
			continue
		}
		if !call.Kind.IsFault() {
			lastResponseAt = call.FinishedAt
			break
		}
		if len(evidence.affectedJobs) == 0 {
			evidence.lastFailure = call
		}
		evidence.affectedJobs[call.Verification] = true
		if strings.HasPrefix(call.Code, notSentPrefix) {
			evidence.notSentCount++
		}
	}
	for _, call := range o.callsInFlight {
		if f.hasReceived(call) && o.isHung(call) && o.now.Sub(lastResponseAt) >= hangThreshold {
			evidence.affectedJobs[call.Verification] = true
			evidence.hungCount++
		}
	}
	return evidence
}

func (e vendorEvidence) showsOutage(f offer) bool {
	if f.breaker.Open != "" && f.breaker.Successes == 0 {
		return true
	}
	// Once routing avoids a vendor as slow, it gets too few calls to affect minAffectedJobs at a time.
	if f.Slow && f.breaker.Failures > 1 && len(e.affectedJobs) > 0 {
		return true
	}
	// The breaker counts only first attempts, so the retries of identities that failed long ago add nothing.
	// Its count fades, hence the margin.
	firstAttemptCount := f.breaker.Failures + float64(e.hungCount) + 0.5
	return e.notSentCount >= 2 || (len(e.affectedJobs) >= minAffectedJobs && firstAttemptCount >= minAffectedJobs)
}

// isIdle reports whether no job has tried to call the offer for standbyTimeout, although it could have.
func (o *observation) isIdle(f offer, evidence vendorEvidence) bool {
	return evidence.hungCount == 0 &&
		o.now.Sub(evidence.lastFailure.FinishedAt) > standbyTimeout &&
		o.monotonicNow.Sub(f.breaker.FirstProbe.NextAt) > standbyTimeout &&
		o.monotonicNow.Sub(f.breaker.RetryProbe.NextAt) > standbyTimeout
}

// getFailure returns "" if the offer's calls hang and none has failed yet.
func (e vendorEvidence) getFailure(state breaker.State) outcome.Kind {
	switch {
	case state.Open == breaker.LockedOut:
		return outcome.Locked
	case state.Open != "":
		return cmp.Or(e.lastFailure.Kind, outcome.Unavailable)
	}
	return e.lastFailure.Kind
}

// isBackup reports whether, for each carrier that the offer at index supports, routing prefers an offer that can be called.
func (o *observation) isBackup(index int, isDown []bool) bool {
	f := o.offers[index]
	hasPreferredOffer := func(network carrier.Carrier) bool {
		for otherIndex, other := range o.offers {
			isCallable := other.Check == f.Check && other.Supports(network) && !isDown[otherIndex] && other.Denied != limiter.BudgetSpent
			if isCallable && cmp.Or(o.config.Routing.Compare(other.VendorLimits, f.VendorLimits, network), otherIndex-index) < 0 {
				return true
			}
		}
		return false
	}
	for _, network := range []carrier.Carrier{carrier.Mobile, carrier.Unicom, carrier.Telecom, carrier.Broadnet} {
		if f.Supports(network) && !hasPreferredOffer(network) {
			return false
		}
	}
	return true
}

func (o *observation) listVendorConditions() (conditions []Condition) {
	evidence := make([]vendorEvidence, len(o.offers))
	isDown := make([]bool, len(o.offers))
	for index, f := range o.offers {
		evidence[index] = o.collectEvidence(f)
		isDown[index] = evidence[index].showsOutage(f)
	}
	for index, f := range o.offers {
		condition := Condition{Key: Key{Subject: f.Vendor, Check: f.Check.String()}}
		switch {
		case isDown[index] && o.isBackup(index, isDown) && o.isIdle(f, evidence[index]):
			continue
		case isDown[index]:
			condition.Name = VendorDown
			condition.Failure = evidence[index].getFailure(f.breaker)
		case f.Denied == limiter.Throttled || f.RateAllowed < f.Rate.Limit:
			condition.Name = VendorThrottling
		default:
			continue
		}
		conditions = append(conditions, condition)
	}
	return conditions
}
