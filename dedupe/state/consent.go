package state

import (
	"slices"
	"strings"

	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// vendorSeparator is a control character, which no vendor's name contains.
const vendorSeparator = "\n"

// AllowedVendors names the vendors to which a request's identity may be sent. The zero value allows every vendor.
// It is a string, so that the structs that contain it stay comparable.
type AllowedVendors string

// NewAllowedVendors allows every vendor if names is empty.
func NewAllowedVendors(names ...string) AllowedVendors {
	if len(names) == 0 {
		return ""
	}
	return AllowedVendors(strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), vendorSeparator))
}

func (a AllowedVendors) names() []string { return strings.Split(string(a), vendorSeparator) }

// Allows reports whether the identity may be sent to vendor.
func (a AllowedVendors) Allows(vendor string) bool {
	return a == "" || slices.Contains(a.names(), vendor)
}

// includes reports whether a allows every vendor that other does.
func (a AllowedVendors) includes(other AllowedVendors) bool {
	return a == "" || (other != "" && !slices.ContainsFunc(other.names(), func(vendor string) bool { return !a.Allows(vendor) }))
}

// CombineAllowedVendors returns the vendors that any of requesters allows. With no requesters, it returns the zero value.
func CombineAllowedVendors(requesters []Payer) AllowedVendors {
	var names []string
	for _, requester := range requesters {
		if requester.Vendors == "" {
			return ""
		}
		names = append(names, requester.Vendors.names()...)
	}
	return NewAllowedVendors(names...)
}

// isAllowedByAny reports whether a call to vendor is made on behalf of any of requesters.
func isAllowedByAny(requesters []Payer, vendor string) bool {
	return slices.ContainsFunc(requesters, func(requester Payer) bool { return requester.Vendors.Allows(vendor) })
}

// deferLimitedResult lets the job continue if a requester that allows further vendors has joined since the attempt was routed.
func (t *Transition) deferLimitedResult(attempt Attempt) Attempt {
	result := attempt.Result
	requesters := t.state.ActiveRequesters(t.now)
	if result.LimitedTo == "" || len(requesters) == 0 || result.LimitedTo.includes(CombineAllowedVendors(requesters)) {
		return attempt
	}
	attempt.Result = Result{}
	if result.Verdict == outcome.NoRecord {
		attempt.Fallback = result
	}
	return attempt
}

// completeWithoutCall finishes a job for which no vendor could be called. Its result costs nothing to repeat, so it is not stored.
func (t *Transition) completeWithoutCall(result Result) {
	t.archived = append(t.archived, t.finishJob(Record{Result: result, ExpiresAt: t.now})...)
}
