package state

import (
	"slices"

	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/note"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// Quote describes the call for which a payer is needed.
type Quote struct {
	Vendor     string
	Price      money.Amount // The most that the call can cost.
	Carrier    string       // The expected one, until the vendor reports it.
	Day        calendar.Day
	Idempotent bool // The vendor bills a job once, however often it is called.

	SimulatedFor string // See Call.SimulatedFor. It is empty until the vendor is known to be a simulator.
}

// Payer is a requester that pays for a call, or is a candidate to.
type Payer struct {
	Client   string
	Priority Priority // Its own, which may be lower than the job's. Only an interactive payer may use its budget's reserve.
	Note     note.Note
	Group    Group
	MaxCost  CostLimit
	Vendors  AllowedVendors

	// Prepaid means that the call repeats one of this payer's that is in doubt at an idempotent vendor.
	// The two share one bill, for which the first has reserved the money, so no limit is checked again.
	Prepaid bool
}

// Denial is the reason why a requester cannot pay. When all are denied, the highest reason is reported, because
// the lower ones fail verifications that the higher ones would let wait.
type Denial int

// The denials.
const (
	NotDenied Denial = iota
	NoRequesters
	VendorNotAllowed
	OverMaxCost
	TooManyGuesses
	BudgetSpent
	ClientUnknown // The worker's config lacks the client, and there is no evidence that it was removed.
)

// PayerDecision is the output of SelectPayer.
type PayerDecision struct {
	Payer  Payer
	Denial Denial  // NotDenied if there is a Payer.
	Denied []Payer // The candidates, if all were denied.
}

// SelectPayer is the only function that decides who pays for a call: the first active requester that allows the vendor, is within
// its cost limit and is not denied by authorize, in order of arrival within the older verification and then the newer.
// authorize checks a candidate's own budget at its own priority.
func (s State) SelectPayer(quote Quote, now Timestamp, authorize func(Payer) (Denial, error)) (PayerDecision, error) {
	candidates := s.ActiveRequesters(now)
	if len(candidates) == 0 {
		return PayerDecision{Denial: NoRequesters}, nil
	}
	if !isAllowedByAny(candidates, quote.Vendor) {
		return PayerDecision{Denial: VendorNotAllowed, Denied: candidates}, nil
	}
	if payer, found := s.findPrepaidPayer(quote); found {
		return PayerDecision{Payer: payer}, nil
	}

	decision := PayerDecision{Denied: candidates}
	for _, candidate := range candidates {
		if !candidate.Vendors.Allows(quote.Vendor) {
			continue
		}
		if !s.isWithinMaxCost(candidate, quote) {
			decision.Denial = max(decision.Denial, OverMaxCost)
			continue
		}
		denial, err := authorize(candidate)
		if err != nil {
			return PayerDecision{}, err
		}
		if denial == NotDenied {
			return PayerDecision{Payer: candidate}, nil
		}
		decision.Denial = max(decision.Denial, denial)
	}
	return decision, nil
}

// ActiveRequesters returns the requesters of the open job that have neither cancelled nor passed their deadline.
// A requester is listed once for each of its active groups.
func (s State) ActiveRequesters(now Timestamp) []Payer {
	if s.Job == nil {
		return nil
	}
	var active []Payer
	for _, record := range s.Job.Records {
		for _, requester := range record.Requesters {
			for _, share := range requester.listShares() {
				if share.isActive(now) {
					payer := Payer{Client: requester.Client, Priority: record.Priority, Note: share.Note, Group: share.Group, MaxCost: share.MaxCost}
					payer.Vendors = requester.Vendors
					active = append(active, payer)
				}
			}
		}
	}
	return active
}

// isWithinMaxCost reports whether the quoted call fits in payer's cost limit, together with the earlier calls that may be billed to it.
// For a group, those include the calls of earlier jobs that the state still has, so a resent request gets no second allowance.
func (s State) isWithinMaxCost(payer Payer, quote Quote) bool {
	if !payer.MaxCost.IsSet {
		return true
	}
	cost := quote.Price
	var charged []Call
	for _, call := range s.Calls {
		isOwn := call.Client == payer.Client && call.Group == payer.Group && (payer.Group != 0 || call.JobID == s.Job.ID)
		sharesBill := call.Prepaid && slices.ContainsFunc(charged, call.sharesKeyWith)
		if isOwn && call.Billing != outcome.Free && !sharesBill {
			charged = append(charged, call)
			cost += call.Price
		}
	}
	return payer.MaxCost.Allows(cost)
}

// findPrepaidPayer returns the payer of an in-doubt call whose reservation covers the quote.
func (s State) findPrepaidPayer(quote Quote) (_ Payer, found bool) {
	if !quote.Idempotent {
		return Payer{}, false
	}
	next := Call{JobID: s.Job.ID, Vendor: quote.Vendor, Generation: s.generationAt(quote.Vendor)}
	for _, call := range s.Calls {
		if call.Billing == outcome.InDoubt && call.sharesKeyWith(next) && call.Day == quote.Day && call.Price == quote.Price {
			return Payer{Client: call.Client, Note: call.Note, Group: call.Group, Prepaid: true}, true
		}
	}
	return Payer{}, false
}

// isValidPayer reports whether a payer that SelectPayer chose on an earlier state may still be charged.
func (s State) isValidPayer(payer Payer, quote Quote, now Timestamp) bool {
	requesters := s.ActiveRequesters(now)
	if payer.Prepaid {
		current, found := s.findPrepaidPayer(quote)
		return found && current == payer && isAllowedByAny(requesters, quote.Vendor)
	}
	return s.isWithinMaxCost(payer, quote) && slices.ContainsFunc(requesters, func(requester Payer) bool {
		return payer.isSameRequester(requester) && requester.Vendors.Allows(quote.Vendor)
	})
}

func (p Payer) isSameRequester(other Payer) bool {
	return p.Client == other.Client && p.Priority == other.Priority && p.Group == other.Group && p.MaxCost == other.MaxCost
}
