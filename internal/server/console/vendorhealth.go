package console

import (
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/internal/alerting"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/limiter"
)

const (
	sampledCallCount = 500
	maxOutcomesShown = 20
)

// vendorHealth is one check at one vendor, with its calls among the ledger's latest.
type vendorHealth struct {
	limiter.Status

	IsDown                    bool          // It has the condition alerting.VendorDown.
	Outcomes                  []ledger.Call // Oldest first.
	LastResponse, LastFailure *ledger.Call
	ConsecutiveFailures       int
	Latency                   time.Duration // The median of the responses.
}

// newVendorHealth requires recentCalls to be sorted by FinishedAt.
func newVendorHealth(status limiter.Status, recentCalls []ledger.Call, conditions []alerting.Condition) vendorHealth {
	downKey := alerting.Key{Name: alerting.VendorDown, Subject: status.Vendor, Check: status.Check.String()}
	h := vendorHealth{Status: status, IsDown: slices.ContainsFunc(conditions, func(c alerting.Condition) bool { return c.Key == downKey })}
	var latencies []time.Duration
	for _, call := range recentCalls {
		if call.Vendor != status.Vendor || call.Check != status.Check {
			continue
		}
		h.Outcomes = append(h.Outcomes, call)
		if call.Kind.IsFault() {
			h.LastFailure = &call
			h.ConsecutiveFailures++
		} else {
			h.LastResponse = &call
			h.ConsecutiveFailures = 0
			latencies = append(latencies, max(time.Millisecond, call.FinishedAt.Sub(call.StartedAt)))
		}
	}
	if latencies != nil {
		slices.Sort(latencies)
		h.Latency = latencies[len(latencies)/2]
	}
	h.Outcomes = h.Outcomes[max(0, len(h.Outcomes)-maxOutcomesShown):]
	return h
}

// IsBudgetSpent reports whether its budget allows no more calls.
func (h vendorHealth) IsBudgetSpent() bool { return h.Denied == limiter.BudgetSpent }
