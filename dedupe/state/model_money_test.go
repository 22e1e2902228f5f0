package state_test

import (
	"slices"
	"strconv"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// vendor keeps its own record of its responses and bills.
type vendor struct {
	simulation    *simulation
	name          string
	price         money.Amount
	idempotent    bool
	billsNoRecord bool

	bills     []state.Call // Each has the verdict as its Kind, even if the response was lost.
	responses map[string]state.Call
}

func newVendors(s *simulation) (vendors []*vendor) {
	for index := range pickOne(s, 1, 2) {
		vendors = append(vendors, &vendor{
			simulation:    s,
			name:          "vendor" + strconv.Itoa(index),
			price:         callPrice + money.Amount(index),
			idempotent:    pickOne(s, false, true),
			billsNoRecord: pickOne(s, false, false, true),
			responses:     map[string]state.Call{},
		})
	}
	return vendors
}

func (s *simulation) findVendor(name string) *vendor {
	return s.vendors[slices.IndexFunc(s.vendors, func(v *vendor) bool { return v.name == name })]
}

// handleCall returns call with the outcome that the worker sees.
func (v *vendor) handleCall(call state.Call) state.Call {
	s := v.simulation
	if s.injectFault(25) {
		call.Kind = pickOne(s, outcome.Throttled, outcome.Unavailable, outcome.Rejected)
		call.Billing = outcome.Free
	} else {
		call = v.verifyIdentity(call)
	}
	if s.injectFault(25) {
		call.Kind = outcome.Unknown
		call.Billing = outcome.InDoubt
	}
	v.responses[call.ID] = call
	return call
}

func (v *vendor) verifyIdentity(call state.Call) state.Call {
	call.Billing = outcome.Billed
	index := slices.IndexFunc(v.bills, func(bill state.Call) bool { return bill.IdempotencyKey() == call.IdempotencyKey() })
	if index >= 0 && v.idempotent {
		v.simulation.oracle.findCall(call.ID).repeatOf = v.bills[index].ID
		call.Kind = v.bills[index].Kind
		return call
	}
	call.Kind = outcome.Kind(pickOne(v.simulation, outcome.Match, outcome.Mismatch, outcome.NoRecord))
	if call.Kind == outcome.Kind(outcome.NoRecord) && !v.billsNoRecord {
		call.Billing = outcome.Free
		return call
	}
	v.bills = append(v.bills, call)
	return call
}

// dayOf uses short days, so that a job can span two of them.
func dayOf(at state.Timestamp) calendar.Day {
	return calendar.Day(strconv.Itoa(int(at.Sub(startTime) / (2 * time.Minute))))
}

type account struct {
	client string
	day    calendar.Day
}

type budget struct{ daily, reserve money.Amount }

func (b budget) getCap(priority state.Priority) money.Amount {
	if priority == state.Bulk {
		return b.daily - b.reserve
	}
	return b.daily
}

// budgets simulates the clients' limiters.
type budgets struct {
	simulation *simulation
	byClient   map[string]budget
	reserved   map[account]money.Amount
}

func newBudgets(s *simulation) budgets {
	const unit = callPrice + 1
	b := budgets{simulation: s, byClient: map[string]budget{}, reserved: map[account]money.Amount{}}
	for _, client := range clients {
		b.byClient[client] = pickOne(s, budget{}, budget{unit, 0}, budget{unit, unit}, budget{3 * unit, unit}, budget{99 * unit, 0})
	}
	return b
}

func (b budgets) canPay(client string, priority state.Priority, quote state.Quote) bool {
	return b.simulation.draining || b.reserved[account{client, quote.Day}]+quote.Price <= b.byClient[client].getCap(priority)
}

func (b budgets) reserve(payer state.Payer, quote state.Quote) (refund func()) {
	if payer.Prepaid {
		return func() {}
	}
	key := account{payer.Client, quote.Day}
	b.reserved[key] += quote.Price
	return func() { b.reserved[key] -= quote.Price }
}

// callRecord is what the oracle knows about a call whose intent was committed.
type callRecord struct {
	command state.IntentCommand
	entry   *state.Call // In the ledger, after corrections.

	startedAt state.Timestamp
	bulkOnly  bool // The payer has made no interactive request for the job.
	erased    bool
	revoked   state.VerdictSet
	repeatOf  string // The call whose response the vendor has repeated.
	isRepeat  bool
	key       string // Its idempotency key.
	reported  bool
}

func (o *oracle) findCall(id string) *callRecord {
	if index := slices.IndexFunc(o.calls, func(call *callRecord) bool { return call.command.Token == id }); index >= 0 {
		return o.calls[index]
	}
	return nil
}

func (o *oracle) applyLedgerEntries(c *change) {
	const invariant = "the ledger has one entry for each call"
	for _, entry := range c.effects.Calls {
		call := o.findCall(entry.ID)
		checkInvariant(call != nil && call.entry == nil, invariant, "%+v is a duplicate or has no intent", entry)
		call.entry = &entry
	}
	for _, correction := range c.effects.Corrections {
		call := o.findCall(correction.Before.ID)
		checkInvariant(call != nil && call.entry != nil, invariant, "%+v corrects no entry", correction)
		call.entry.Erased = correction.Before.Erased // The ledger does not store these.
		call.entry.Revoked = correction.Before.Revoked
		checkInvariant(*call.entry == correction.Before, invariant, "%+v does not correct %+v", correction, *call.entry)
		call.entry = &correction.After
	}
}

// checkMoney compares the vendors' bills with the ledger and with the budgets.
func (o *oracle) checkMoney() {
	billed := map[account]money.Amount{}
	billedForBulk := map[account]money.Amount{}
	for _, v := range o.vendors {
		for _, bill := range v.bills {
			key := account{bill.Client, bill.Day}
			billed[key] += bill.Price
			if o.findCall(bill.ID).bulkOnly {
				billedForBulk[key] += bill.Price
			}
			limits := o.budgets.byClient[bill.Client]
			checkInvariant(billed[key] <= o.budgets.reserved[key], "every bill has a reservation", "%+v", bill)
			checkInvariant(o.draining || billed[key] <= limits.daily, "no budget is overspent", "%+v", bill)
			checkInvariant(o.draining || billedForBulk[key] <= limits.getCap(state.Bulk), "bulk never spends a reserve", "%+v", bill)
		}
	}
	for _, call := range o.calls {
		o.checkLedgerOfJob(call.command.JobID, o.findVendor(call.command.Quote.Vendor))
	}
}

func (o *oracle) checkLedgerOfJob(jobID state.ID, v *vendor) {
	var billCount, knownCount, uncertainCount int
	for _, bill := range v.bills {
		if bill.JobID == jobID {
			billCount++
		}
	}
	for _, call := range o.calls {
		switch {
		case call.command.JobID != jobID || call.command.Quote.Vendor != v.name:
		case call.entry == nil || call.entry.Billing == outcome.InDoubt:
			uncertainCount++
		case call.entry.Billing == outcome.Billed:
			knownCount++
		}
	}
	checkInvariant(knownCount <= billCount && billCount <= knownCount+uncertainCount, "the ledger agrees with the vendor",
		"%s billed job %s %d times; the ledger has %d billed and %d in doubt", v.name, jobID, billCount, knownCount, uncertainCount)
}

// checkDenial runs when SelectPayer has found no payer in the current state.
func (o *oracle) checkDenial(quote state.Quote) {
	for _, request := range o.findActiveRequests(o.now) {
		hasPaid := slices.ContainsFunc(o.calls, func(call *callRecord) bool { return request.isChargedFor(call.command.Payer) })
		isWithinLimit := !request.MaxCost.IsSet || (!hasPaid && request.MaxCost.Allows(quote.Price))
		canPay := request.Vendors.Allows(quote.Vendor) && isWithinLimit && o.budgets.canPay(request.Client, request.Priority, quote)
		checkInvariant(!canPay, "a requester that can pay is selected", "%+v", request)
	}
}

func (o *oracle) recordIntent(c *change, command state.IntentCommand) {
	if o.findCall(command.Token) != nil {
		return
	}
	for _, other := range o.calls {
		checkInvariant(other.entry != nil || other.reported, "one call is in flight", "%s starts during %s", command.Token, other.command.Token)
	}
	checkInvariant(c.holdsLock(), "one call is in flight", "%s starts without the lock", command.Token)
	checkInvariant(!o.result.isReusable(c.now, o.minVerifiedAt), "one billed call for each fresh result", "%+v is fresh", o.result)
	o.checkPayer(c, command)

	bulkOnly := !slices.ContainsFunc(o.requests, func(r *request) bool {
		return r.jobID == command.JobID && r.Client == command.Payer.Client && r.Priority == state.Interactive
	})
	added := &callRecord{command: command, startedAt: c.now, bulkOnly: bulkOnly, key: c.next.Job.Intent.IdempotencyKey()}
	added.isRepeat = command.Quote.Idempotent && slices.ContainsFunc(o.calls, func(other *callRecord) bool {
		isInDoubt := other.entry != nil && other.entry.Billing == outcome.InDoubt
		return isInDoubt && other.key == added.key && other.command.Quote.Vendor == command.Quote.Vendor
	})
	o.calls = append(o.calls, added)
}

func (o *oracle) checkPayer(c *change, command state.IntentCommand) {
	const invariant = "the payer is an active requester"
	payer := command.Payer
	active := slices.DeleteFunc(o.findActiveRequests(c.now), func(r *request) bool { return c.now >= r.verification.deadline })
	checkInvariant(len(active) > 0, invariant, "%s has no active requester", command.Token)
	active = slices.DeleteFunc(active, func(r *request) bool { return !r.Vendors.Allows(command.Quote.Vendor) })
	checkInvariant(len(active) > 0, "an active requester allows the vendor", "%+v", command)
	if !payer.Prepaid {
		isActive := slices.ContainsFunc(active, func(r *request) bool { return r.isChargedFor(payer) && r.Priority == payer.Priority })
		checkInvariant(isActive, invariant, "%+v pays for %s", payer, command.Token)
		o.checkMaxCost(command, active)
		return
	}
	o.coverage[prepaidCall]++
	isRepeat := command.Quote.Idempotent && slices.ContainsFunc(o.calls, func(first *callRecord) bool {
		isSameCharge := first.command.JobID == command.JobID && first.command.Quote == command.Quote && first.command.Payer.Client == payer.Client
		return isSameCharge && first.entry != nil && first.entry.Billing == outcome.InDoubt
	})
	checkInvariant(isRepeat, "a prepaid call repeats one that is in doubt", "%+v", command)
}

// isPastReportWindow reports whether a call was abandoned so long ago that the state need not remember it.
func (o *oracle) isPastReportWindow(token string, now state.Timestamp) bool {
	return o.abandonedAt[token] != 0 && now >= o.abandonedAt[token].Add(24*time.Hour)
}

func (o *oracle) recordAttempt(c *change, command state.AttemptCommand) {
	call := o.findCall(command.Token)
	if c.holdsLock() {
		checkInvariant(c.effects.ReleaseLock, "an attempt releases its lock", "%s", command.Token)
		checkInvariant(c.next.Job == nil || c.effects.Wakeups != nil, "releasing the lock wakes the open job's tasks", "%s", command.Token)
	}
	if call == nil || call.reported {
		isRecordedAgain := slices.ContainsFunc(c.effects.Corrections, func(correction state.Correction) bool {
			return correction.After.ID == command.Token
		})
		checkInvariant(!isRecordedAgain, "a resent attempt is recorded once", "%+v", c.effects.Corrections)
		return
	}
	call.reported = true
	isLate := o.abandonedAt[command.Token] != 0
	if o.isPastReportWindow(command.Token, c.now) {
		return
	}

	const invariant = "a reported outcome is in the ledger"
	if command.Call == nil {
		checkInvariant(call.entry == nil || call.entry.Billing == outcome.Free, invariant, "%+v was not sent", call.entry)
		if isLate {
			o.coverage[callRetracted]++
		}
		return
	}
	checkInvariant(call.entry != nil && call.entry.Kind == command.Call.Kind, invariant, "%+v has the entry %+v", command.Call, call.entry)
	checkInvariant(command.Idempotent || call.entry.Billing == command.Call.Billing, invariant, "%+v", call.entry)
	switch {
	case command.Call.Billing != outcome.Billed:
	case call.erased:
		o.coverage[verdictErased]++
	case call.revoked.Has(outcome.Verdict(command.Call.Kind)):
		o.coverage[verdictDiscarded]++
	default:
		o.checkPaidVerdictStored(c, *command.Call)
		if isLate {
			o.coverage[lateVerdict]++
		}
	}
}

// checkSavings runs when a job completes. Each request that was active when the call started, or came later,
// would have paid for a call of its own. Exactly one of the payer's requests did pay.
func (o *oracle) checkSavings(c *change, completed []state.ID) {
	since := c.now
	payer := ""
	if c.next.Stored != nil && slices.Contains(completed, c.next.Stored.ID) {
		call := o.findCall(c.next.Stored.CallID)
		since = call.startedAt
		payer = call.command.Payer.Client
	} else if completed != nil {
		o.coverage[completedByReuse]++
	}

	difference := map[string]money.Amount{}
	for _, request := range o.requests {
		switch {
		case !slices.Contains(completed, request.verification.id) || !request.isActive(since):
		case request.Client == payer:
			payer = ""
		default:
			difference[request.Client] -= o.result.price
		}
	}
	for _, saving := range c.effects.Savings {
		difference[saving.Client] += saving.Price.Times(int64(saving.RequestCount))
	}
	for _, client := range clients {
		checkInvariant(difference[client] == 0, "saved is correct", "that of client %s is off by %s", client, difference[client])
	}
}
