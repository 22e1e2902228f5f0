package reconcile

import (
	"cmp"
	"slices"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// An invoice covers only part of a day if it omits more of the day's billed calls than either of these allows.
const (
	maxUnlistedRun   = 10
	maxUnlistedOneIn = 5
)

// coverage tells a call that the vendor did not bill from one in a part of the period that the invoice does not cover.
// Each check is judged separately, since a vendor may bill each as a product of its own.
type coverage map[identity.Check]*checkCoverage

type checkCoverage struct {
	listedStarts map[calendar.Day][]int64
	first, last  *call // Of the listed calls.

	// These are set by setUnlisted.
	isPartial     map[calendar.Day]bool
	before, after map[outcome.Billing]bool // The billings of the unlisted calls that precede first or follow last.
}

func (c coverage) getOrCreate(check identity.Check) *checkCoverage {
	if c[check] == nil {
		c[check] = &checkCoverage{listedStarts: map[calendar.Day][]int64{}}
	}
	return c[check]
}

// addListed records a call that the invoice has a row for.
func (c coverage) addListed(listed *call) {
	own := c.getOrCreate(listed.check)
	own.listedStarts[listed.day] = append(own.listedStarts[listed.day], listed.startedAt)
	own.first, own.last = cmp.Or(own.first, listed), cmp.Or(own.last, listed)
	if listed.startedAt < own.first.startedAt {
		own.first = listed
	}
	if listed.startedAt > own.last.startedAt {
		own.last = listed
	}
}

// setUnlisted judges each day, given the calls that the invoice has no row for.
func (c coverage) setUnlisted(calls []*call) {
	byCheck := map[identity.Check][]*call{}
	for _, unlisted := range calls {
		byCheck[unlisted.check] = append(byCheck[unlisted.check], unlisted)
	}
	for check, unlisted := range byCheck {
		c.getOrCreate(check).setUnlisted(unlisted)
	}
}

func (c *checkCoverage) setUnlisted(calls []*call) {
	c.isPartial, c.before, c.after = map[calendar.Day]bool{}, map[outcome.Billing]bool{}, map[outcome.Billing]bool{}
	billedStarts := map[calendar.Day][]int64{}
	for _, unlisted := range calls {
		if unlisted.billing == outcome.Billed {
			billedStarts[unlisted.day] = append(billedStarts[unlisted.day], unlisted.startedAt)
		}
		if side := c.findSide(unlisted); side != nil {
			side[unlisted.billing] = true
		}
	}
	for day, unlistedStarts := range billedStarts {
		c.isPartial[day] = isPartialDay(c.listedStarts[day], unlistedStarts)
	}
}

// findSide returns c.before or c.after, or nil for a call between two listed ones.
func (c *checkCoverage) findSide(unlisted *call) map[outcome.Billing]bool {
	switch {
	case c.first == nil || unlisted.startedAt < c.first.startedAt:
		return c.before
	case unlisted.startedAt > c.last.startedAt:
		return c.after
	}
	return nil
}

func isPartialDay(listedStarts, unlistedStarts []int64) bool {
	slices.Sort(listedStarts)
	runLengths := map[int]int{}
	for _, startedAt := range unlistedStarts {
		position, _ := slices.BinarySearch(listedStarts, startedAt)
		runLengths[position]++
		if runLengths[position] > maxUnlistedRun {
			return true
		}
	}
	return len(unlistedStarts)*maxUnlistedOneIn > len(listedStarts)+len(unlistedStarts)
}

func (c *checkCoverage) coversDay(day calendar.Day) bool {
	return c.first != nil && day >= c.first.day && day <= c.last.day && !c.isPartial[day]
}

// mayList reports whether an unknown row may belong to a call. With no billed call to go by, any may.
func (c coverage) mayList(unlisted *call) bool {
	own := c.getOrCreate(unlisted.check)
	return own.coversDay(unlisted.day) || (own.first == nil && len(own.isPartial) == 0)
}

// decides reports whether a call's absence shows that it was not billed.
// If an invoice ends before both a billed call and one in doubt, it may have been cut off there.
func (c coverage) decides(unlisted *call) bool {
	own := c.getOrCreate(unlisted.check)
	side := own.findSide(unlisted)
	return own.coversDay(unlisted.day) && (!side[outcome.Billed] || !side[outcome.InDoubt])
}
