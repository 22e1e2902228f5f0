package limiter

import (
	"context"

	"github.com/verifyonce/verifyonce/internal/limiter/budget"
)

// Status is a vendor's limiter as an operator sees it.
type Status struct {
	VendorLimits
	budget.Spending // Zero unless there is a budget.

	Denied      Reason // Empty if calls can be sent.
	BreakerOpen bool
	Slow        bool // Interactive calls prefer other vendors.
	RateUsed    int  // Calls within the last window length.
	RateAllowed int  // Below the limit while the vendor keeps throttling.
}

// Status reads the limiter without changing it.
func (v *Vendor) Status(ctx context.Context) (Status, error) {
	current, err := v.readConditions(ctx)
	if err != nil {
		return Status{}, err
	}
	status := Status{
		VendorLimits: v.Limits,
		Spending:     current.spending,
		BreakerOpen:  current.breaker.Open != "",
		Slow:         v.Latency.SlowMedian(ctx) > 0,
		RateAllowed:  current.throttle.Limit(current.now, v.Limits.Rate.Limit),
	}
	switch {
	case v.Limits.Budget.Affordable(current.spending, budget.Charge{Price: v.Limits.MaxPrice()}) == 0:
		status.Denied = BudgetSpent
	case status.BreakerOpen:
		status.Denied = Reason(current.breaker.Open)
	case current.throttle.PauseLeft(current.now) > 0:
		status.Denied = Throttled
	}
	status.RateUsed, err = v.window.Used(ctx)
	return status, err
}
