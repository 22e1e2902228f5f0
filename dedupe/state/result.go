package state

import "github.com/verifyonce/verifyonce/internal/value/outcome"

// Result is a verdict or a failure. The zero Result is neither.
type Result struct {
	Verdict outcome.Verdict `cbor:"1,keyasint,omitempty"`
	Detail  string          `cbor:"2,keyasint,omitempty"`
	Carrier string          `cbor:"3,keyasint,omitempty"`
	Vendor  string          `cbor:"4,keyasint,omitempty"`
	Failure Failure         `cbor:"5,keyasint,omitempty"`

	// SimulatedFor marks a simulator's verdict with the Policy.VendorSet under which it was given. No other vendor set reuses it.
	SimulatedFor string `cbor:"6,keyasint,omitempty"`

	// LimitedTo marks a result that another vendor might have improved, had the requesters allowed it.
	// A request that allows other vendors does not share it.
	LimitedTo AllowedVendors `cbor:"40,keyasint,omitempty"`
}

// Failure is the reason why a verification finished without a verdict.
type Failure string

// The failures.
const (
	DeadlineExceeded Failure = "deadline_exceeded"
	InDoubt          Failure = "in_doubt"
	Forgotten        Failure = "forgotten"
	Cancelled        Failure = "cancelled"
	VendorRejected   Failure = "vendor_rejected"
	VendorLimit      Failure = "vendor_limit"
	VendorAccount    Failure = "vendor_account"
	BudgetExhausted  Failure = "budget_exhausted"
	TooManyAttempts  Failure = "too_many_attempts"
	MaxCostExceeded  Failure = "max_cost_exceeded"
)

// Failures lists every Failure.
var Failures = [...]Failure{
	DeadlineExceeded, InDoubt, Forgotten, Cancelled, VendorRejected, VendorLimit, VendorAccount, BudgetExhausted, TooManyAttempts,
	MaxCostExceeded,
}

// Explain says what happened, and whether submitting again later can help.
func (f Failure) Explain() (message string, retryable bool) {
	switch f {
	case DeadlineExceeded:
		return "No vendor could be called before the deadline. Nothing was billed.", true
	case InDoubt:
		return "A call was sent but no usable response arrived, so it may have been billed. Submitting again may be billed too.", true
	case Forgotten:
		return "An operator erased this identity while it was being verified.", false
	case Cancelled:
		return "The verification was cancelled before a call was sent. Nothing was billed.", true
	case VendorRejected:
		return "The vendor rejected this input.", false
	case VendorLimit:
		return "The vendor's daily limit of calls for this identity is reached.", true
	case VendorAccount:
		return "The vendor account is unusable: its key is wrong or its credit is used up.", true
	case BudgetExhausted:
		return "This client's budget or every vendor's budget is spent.", true
	case TooManyAttempts:
		return "This client has tried too many different identities with this phone or ID number today. Nothing was billed.", true
	case MaxCostExceeded:
		return "A call would cost more than the confirmed maximum. Nothing was billed. Verify it again to confirm the current cost.", false
	}
	return string(f), false
}

// Retryable reports whether submitting again later can help.
func (f Failure) Retryable() bool {
	_, retryable := f.Explain()
	return retryable
}

// isInteractiveOnly reports whether a bulk verification waits for the cause to pass instead of failing.
func (f Failure) isInteractiveOnly() bool { return f == BudgetExhausted || f == VendorAccount }
