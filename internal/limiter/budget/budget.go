// Package budget enforces the hard spending caps of a vendor or a client across all processes.
// A call's price is reserved before the call is sent, and refunded if the call was free.
package budget

import (
	"math"

	"github.com/verifyonce/verifyonce/internal/value/money"
)

// Budget has the caps. A nil cap means that there is none.
type Budget struct {
	Daily   *money.Amount `yaml:"daily"`
	Monthly *money.Amount `yaml:"monthly"`
	Reserve money.Amount  `yaml:"reserve"` // The last part of each cap, which bulk requests may not use.
}

// IsSet reports whether there is any cap.
func (b Budget) IsSet() bool { return b.Daily != nil || b.Monthly != nil }

// Spending is what has been reserved and not refunded: the calls that are billed, in doubt or in flight.
type Spending struct {
	SpentToday     money.Amount
	SpentThisMonth money.Amount
}

// Left returns what may still be spent today, if there is any cap.
func (b Budget) Left(spending Spending) (left money.Amount, capped bool) {
	if !b.IsSet() {
		return 0, false
	}
	left = math.MaxInt64
	if b.Daily != nil {
		left = *b.Daily - spending.SpentToday
	}
	if b.Monthly != nil {
		left = min(left, *b.Monthly-spending.SpentThisMonth)
	}
	return max(0, left), true
}

// LeftForBulk is Left, less the reserve.
func (b Budget) LeftForBulk(spending Spending) (left money.Amount, capped bool) {
	left, capped = b.Left(spending)
	return max(0, left-b.Reserve), capped
}

// Charge is what one call takes from a budget.
type Charge struct {
	Price money.Amount
	Bulk  bool // It may not use the reserve.

	Simulated bool // It counts only under the account's VendorSet.
}

// Affordable returns how many calls the budget still allows.
func (b Budget) Affordable(spending Spending, charge Charge) int {
	left, capped := b.Left(spending)
	if charge.Bulk {
		left, capped = b.LeftForBulk(spending)
	}
	if !capped || charge.Price == 0 {
		return math.MaxInt
	}
	return int(left / charge.Price)
}
