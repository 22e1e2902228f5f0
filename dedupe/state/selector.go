package state

import (
	"slices"

	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// VerdictSet has one bit for each verdict. The bits are stored.
type VerdictSet uint8

// AllVerdicts has every verdict.
const AllVerdicts = ^VerdictSet(0)

// VerdictSetOf returns the set that has only verdict. It is empty if verdict is not a verdict.
func VerdictSetOf(verdict outcome.Verdict) VerdictSet {
	index := slices.Index(outcome.Verdicts[:], verdict)
	if index < 0 {
		return 0
	}
	return 1 << index
}

// Has reports whether verdict is in the set.
func (s VerdictSet) Has(verdict outcome.Verdict) bool { return s&VerdictSetOf(verdict) != 0 }

// Selector chooses the results to invalidate. A result must satisfy every field that is set.
type Selector struct {
	Vendor   string
	Verdict  outcome.Verdict
	ImportID string
	Origins  map[Origin]bool

	// A vendor's result is in the period if any part of its call is. An imported one is if the time of its verification is.
	From Timestamp
	To   Timestamp // Required. It must not be in the future.
}

func (s Selector) verdicts() VerdictSet {
	if s.Verdict == "" {
		return AllVerdicts
	}
	return VerdictSetOf(s.Verdict)
}

func (s Selector) hasVendor(vendor string) bool { return s.Vendor == "" || s.Vendor == vendor }

// Matches reports whether a verification has a selected result, which may have been invalidated already.
func (s Selector) Matches(snapshot Snapshot) bool {
	record := &snapshot.Record
	switch {
	case !s.verdicts().Has(record.Verdict) || !s.hasVendor(record.Vendor):
		return false
	case s.ImportID != "" && s.ImportID != record.ImportID:
		return false
	case s.Origins != nil && !s.Origins[record.Origin()]:
		return false
	}
	if index := slices.IndexFunc(snapshot.Calls, func(call Call) bool { return call.ID == record.CallID }); index >= 0 {
		return s.coversResponse(snapshot.Calls[index], snapshot.Calls)
	}
	verifiedAt := record.Origin().VerifiedAt
	return s.From <= verifiedAt && verifiedAt <= s.To
}

// matchesCall reports whether a call that has completed no verification may give a selected result.
func (s Selector) matchesCall(call Call, others []Call) bool {
	awaitsReport := call.FinishedAt == 0 || call.Kind == outcome.Abandoned // Even if it is free, since it shares another call's bill.
	mayGiveVerdict := awaitsReport || call.Billing == outcome.InDoubt || s.verdicts().Has(outcome.Verdict(call.Kind))
	return mayGiveVerdict && s.ImportID == "" && s.Origins == nil && s.hasVendor(call.Vendor) && s.coversResponse(call, others)
}

// coversResponse reports whether the response to call dates from the period.
// A repeat and its original get the same response, and either may reach the vendor first.
func (s Selector) coversResponse(call Call, others []Call) bool {
	return s.overlaps(call) || slices.ContainsFunc(others, func(other Call) bool {
		return other.sharesKeyWith(call) && (call.IsRepeat || other.IsRepeat) && s.overlaps(other)
	})
}

func (s Selector) overlaps(call Call) bool {
	return call.StartedAt <= s.To && (call.FinishedAt == 0 || s.From <= call.FinishedAt)
}
