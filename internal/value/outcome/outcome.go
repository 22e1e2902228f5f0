// Package outcome defines the types into which vendors' responses are translated. It is the only
// package that the code that calls vendors shares with the code that stores results.
package outcome

import (
	"slices"
	"time"
)

// Verdict is a vendor's result for an identity.
type Verdict string

// The verdicts.
const (
	Match       Verdict = "match"
	Mismatch    Verdict = "mismatch"
	NoRecord    Verdict = "no_record"
	Unsupported Verdict = "unsupported"
)

// Verdicts lists every Verdict. The order is stored, as the bits of state.VerdictSet, so a new verdict must be appended.
var Verdicts = [...]Verdict{Match, Mismatch, NoRecord, Unsupported}

// Kind classifies the outcome of a call, which determines the next step. Every Verdict is also a Kind.
type Kind string

// The kinds that are not verdicts.
const (
	Rejected    Kind = "rejected"    // The vendor rejects this input.
	Capped      Kind = "capped"      // The vendor accepts no more calls for this identity today.
	Throttled   Kind = "throttled"   // The vendor's rate limit is exceeded.
	Unavailable Kind = "unavailable" // The vendor is down, or the request was not sent.
	Locked      Kind = "locked_out"  // The vendor account is unusable: its key is wrong or it has no credit.
	Unknown     Kind = "unknown"     // No response arrived, or its code is not recognised.
	Abandoned   Kind = "abandoned"   // The worker stopped renewing its lock during the call.
)

// NotSent corrects an abandoned call whose worker reports that it was never sent. Such a call is not listed.
const NotSent = Kind("not_sent")

// Verdict returns the verdict that k represents, if any.
func (k Kind) Verdict() (Verdict, bool) {
	if slices.Contains(Verdicts[:], Verdict(k)) {
		return Verdict(k), true
	}
	return "", false
}

// IsFault reports whether the cause is the vendor, our account or the network, and not the identity.
func (k Kind) IsFault() bool {
	return k == Throttled || k == Unavailable || k == Locked || k == Unknown || k == Abandoned
}

// Billing is whether a call cost money. It is independent of Kind: some vendors
// bill "no record", and a vendor's internal error may be InDoubt.
type Billing string

// The billing states.
const (
	Billed  Billing = "billed"
	Free    Billing = "free"
	InDoubt Billing = "in_doubt"
)

// Response is the classified outcome of one call. It contains no personal data.
type Response struct {
	Kind       Kind
	Billing    Billing
	Detail     string // The field that is wrong, for a mismatch.
	Carrier    string
	Code       string // The vendor's own code, or how the connection failed.
	RequestID  string
	RetryAfter time.Duration
}
