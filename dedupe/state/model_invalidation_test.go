package state_test

import (
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func (s *simulation) invalidateResults(p *process) {
	selector := state.Selector{
		Vendor:  pickOne(s, "", "", "vendor0", "vendor1", state.ImportedVendor),
		Verdict: pickOne(s, "", "", "", outcome.Match, outcome.NoRecord),
		To:      s.now.Add(-pickOne(s, 0, 0, 0, 5*time.Second)),
	}
	selector.From = selector.To.Add(-pickOne(s, time.Second, time.Minute, 3*time.Hour))
	s.update(p, s.store.view, transaction{
		command:  selector,
		apply:    func(c *change) { c.Invalidate(selector) },
		onCommit: func(c *change) { s.oracle.recordInvalidation(c, selector) },
	})
}

func (o *oracle) recordInvalidation(c *change, selector state.Selector) {
	verdicts := state.AllVerdicts
	if selector.Verdict != "" {
		verdicts = state.VerdictSetOf(selector.Verdict)
	}
	for _, call := range o.calls {
		if o.isCallSelected(call, selector) {
			call.revoked |= verdicts
		}
	}

	stored := c.view.state.Stored
	if stored == nil {
		return
	}
	isSelected := verdicts.Has(stored.Verdict)
	if stored.ImportID == "" {
		isSelected = isSelected && o.isCallSelected(o.findCall(stored.CallID), selector)
	} else {
		hasVendor := selector.Vendor == "" || selector.Vendor == state.ImportedVendor
		isSelected = isSelected && hasVendor && selector.From <= stored.FinishedAt && stored.FinishedAt <= selector.To
	}
	isKept := c.next.Stored != nil || c.now >= stored.ReadableUntil()
	checkInvariant(isSelected || isKept, "only selected results are invalidated", "%+v by %+v", stored, selector)
	if isSelected {
		o.coverage[resultInvalidated]++
		o.revokedAt[stored.Verdict] = c.now
		o.result = reusableResult{}
		o.invalidation = c
	}
}

// isCallSelected goes by the ledger. A repeat at an idempotent vendor and the other calls with its key select each other.
func (o *oracle) isCallSelected(call *callRecord, selector state.Selector) bool {
	if selector.Vendor != "" && selector.Vendor != call.command.Quote.Vendor {
		return false
	}
	isInPeriod := func(other *callRecord) bool {
		return other.startedAt <= selector.To && (other.entry == nil || selector.From <= other.entry.FinishedAt)
	}
	return isInPeriod(call) || slices.ContainsFunc(o.calls, func(other *callRecord) bool {
		wasSent := other.entry == nil && !other.reported || other.entry != nil && other.entry.Kind != outcome.NotSent
		sharesKey := other.key == call.key && other.command.Quote.Vendor == call.command.Quote.Vendor
		return sharesKey && (call.isRepeat || other.isRepeat) && wasSent && isInPeriod(other)
	})
}

func (o *oracle) isInvalidating(c *change, id state.ID) bool {
	return c == o.invalidation && c.view.state.Stored.ID == id
}

// checkNotRevoked also follows a response that an idempotent vendor has repeated to the call that first received it.
func (o *oracle) checkNotRevoked(stored *state.Record) {
	for call := o.findCall(stored.CallID); call != nil; call = o.findCall(call.repeatOf) {
		checkInvariant(!call.revoked.Has(stored.Verdict), "a revoked verdict is never served", "%+v from %s", stored, call.command.Token)
	}
}
