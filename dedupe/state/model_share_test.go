package state_test

import (
	"slices"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func (r *request) isChargedFor(payer state.Payer) bool {
	return r.Client == payer.Client && r.Group == payer.Group
}

// checkMaxCost requires one of the payer's active requests to allow the call together with the job's earlier charges.
func (o *oracle) checkMaxCost(command state.IntentCommand, active []*request) {
	payer := command.Payer
	cost := command.Quote.Price
	for _, call := range o.calls {
		earlier := call.command.Payer
		isOwn := call.command.JobID == command.JobID && earlier.Client == payer.Client && earlier.Group == payer.Group
		if isOwn && call.entry != nil && (call.entry.Billing == outcome.Billed || (call.entry.Billing == outcome.InDoubt && !earlier.Prepaid)) {
			cost += call.entry.Price
		}
	}
	isAllowed := slices.ContainsFunc(active, func(r *request) bool { return r.isChargedFor(payer) && r.MaxCost.Allows(cost) })
	checkInvariant(isAllowed, "no cost limit is exceeded", "%+v pays %s in total", payer, cost)
}
