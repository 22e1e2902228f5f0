package state_test

import (
	"math"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// oracle derives what must be true from the history of commands and from the vendors' records.
// It never reads a job's requesters, deadlines or calls from the state.
type oracle struct {
	*simulation

	requests      []*request
	verifications []*verification
	calls         []*callRecord
	abandonedAt   map[string]state.Timestamp
	webhooks      map[state.Webhook]bool

	result        reusableResult
	invalidation  *change // The last one that has invalidated the stored result.
	revokedAt     map[outcome.Verdict]state.Timestamp
	minVerifiedAt state.Timestamp // The strictest max_age that the open job has been requested with.
}

func newOracle(s *simulation) oracle {
	return oracle{
		simulation:  s,
		abandonedAt: map[string]state.Timestamp{},
		webhooks:    map[state.Webhook]bool{},
		revokedAt:   map[outcome.Verdict]state.Timestamp{},
	}
}

type request struct {
	state.Request

	verification *verification
	jobID        state.ID
	admittedAt   state.Timestamp
	activeUntil  state.Timestamp
	cancelled    bool
}

func (r *request) isActive(at state.Timestamp) bool { return at < r.activeUntil }

type verification struct {
	id       state.ID
	priority state.Priority
	deadline state.Timestamp
	final    *state.Verification // Nil while it is open.
	erased   bool
}

// reusableResult is the identity's latest verdict. The zero value means that it has none.
type reusableResult struct {
	verdict    outcome.Verdict
	verifiedAt state.Timestamp
	price      money.Amount
	callID     string // Empty if it is imported.
}

func (r reusableResult) isReusable(now, minVerifiedAt state.Timestamp) bool {
	return r.verdict != "" && now < r.verifiedAt.Add(testPolicy.TTLs.Of(r.verdict)) && r.verifiedAt >= minVerifiedAt
}

func (o *oracle) findActiveRequests(at state.Timestamp) []*request {
	return slices.DeleteFunc(slices.Clone(o.requests), func(r *request) bool { return r.verification.final != nil || !r.isActive(at) })
}

func (o *oracle) hasOpenVerification() bool {
	return slices.ContainsFunc(o.verifications, func(v *verification) bool { return v.final == nil })
}

func (o *oracle) recordAdmission(c *change, command state.AdmitCommand, admission state.Admission) {
	var minVerifiedAt state.Timestamp
	if command.MaxAge > 0 {
		minVerifiedAt = c.now.Add(-command.MaxAge)
	}
	const invariant = "a request gets the stored result exactly if it is fresh"
	isReusable := o.result.isReusable(c.now, minVerifiedAt)
	checkInvariant(isReusable == (admission.Source == state.Stored), invariant, "%+v with %+v", admission, o.result)
	checkInvariant(!isReusable || admission.Verdict == o.result.verdict, invariant, "%+v with %+v", admission, o.result)
	if admission.ID == "" {
		checkInvariant(command.ReuseOnly && !o.hasOpenVerification(), "only a request that opens a job is rejected", "%+v", command.Request)
		return
	}
	checkInvariant(admission.Source != state.New || !o.hasOpenVerification(), "open requests share one job", "%+v", admission)

	var expectedSaving money.Amount
	if isReusable {
		expectedSaving = o.result.price
	}
	counts := c.effects.Requests
	checkInvariant(len(counts) == 1 && counts[0].Price == expectedSaving, "saved is correct", "%+v, expected %s", counts, expectedSaving)

	added := &request{Request: command.Request, verification: o.getOrAddVerification(c, command.Priority, admission), admittedAt: c.now}
	if admission.IsOpen() {
		if admission.Source == state.New {
			o.minVerifiedAt = 0
		}
		o.minVerifiedAt = max(o.minVerifiedAt, minVerifiedAt)
		added.jobID = c.next.Job.ID
		o.activateRequest(added)
	}
	o.requests = append(o.requests, added)
}

func (o *oracle) getOrAddVerification(c *change, priority state.Priority, admission state.Admission) *verification {
	if index := slices.IndexFunc(o.verifications, func(v *verification) bool { return v.id == admission.ID }); index >= 0 {
		return o.verifications[index]
	}
	added := &verification{id: admission.ID, priority: priority, deadline: c.now.Add(testPolicy.Deadlines.Of(priority))}
	if !admission.IsOpen() {
		added.final = &admission.Verification
	}
	o.verifications = append(o.verifications, added)
	return added
}

// activateRequest gives a group's active requests for a verification their latest deadline, and discards its inactive ones.
func (o *oracle) activateRequest(added *request) {
	added.activeUntil = math.MaxInt64
	if added.Deadline > 0 {
		added.activeUntil = added.admittedAt.Add(added.Deadline)
	}
	for _, earlier := range o.requests {
		switch {
		case earlier.verification != added.verification || earlier.Client != added.Client || earlier.Group != added.Group:
		case earlier.isActive(added.admittedAt):
			added.activeUntil = max(added.activeUntil, earlier.activeUntil)
			earlier.activeUntil = added.activeUntil
		default:
			earlier.activeUntil = 0
		}
	}
}

// recordCancellation applies to all groups if group is zero.
func (o *oracle) recordCancellation(c *change, client string, group state.Group, id state.ID) {
	for _, r := range o.requests {
		if r.Client == client && (group == 0 || r.Group == group) && r.verification.final == nil && (id == "" || id == r.verification.id) {
			r.activeUntil = min(r.activeUntil, c.now)
			r.cancelled = true
		}
	}
}

func (o *oracle) recordImport(c *change, command state.ImportCommand) {
	const invariant = "an import restores nothing that was erased or invalidated"
	switch {
	case command.VerifiedAt <= o.store.erasedAt:
		o.coverage[importErased]++
		checkInvariant(!c.effects.StateChanged, invariant, "%+v", command)
	case command.VerifiedAt <= o.revokedAt[command.Verdict]:
		o.coverage[importRevoked]++
		checkInvariant(!c.effects.StateChanged, invariant, "%+v", command)
	case command.VerifiedAt > o.result.verifiedAt:
		o.result = reusableResult{verdict: command.Verdict, verifiedAt: command.VerifiedAt, price: command.Price}
		if !o.result.isReusable(c.now, 0) {
			o.result = reusableResult{}
		}
	}
}

func (o *oracle) recordErasure(c *change) {
	checkInvariant(len(c.next.Records()) == 0, "an erased result is never served", "%+v remains", c.next)
	o.result = reusableResult{}
	clear(o.revokedAt)
	for _, call := range o.calls {
		call.erased = true
	}
	for _, v := range o.verifications {
		v.erased = v.erased || (v.final != nil && slices.Contains(c.effects.Erased, v.id))
	}
}

// checkPaidVerdictStored allows one exception: a fresh result that was paid for or imported after the call started.
func (o *oracle) checkPaidVerdictStored(c *change, call state.Call) {
	isSuperseded := o.result.isReusable(c.now, call.StartedAt) && o.result.price > 0
	isStored := c.next.Stored != nil && c.next.Stored.CallID == call.ID
	checkInvariant(isStored || isSuperseded, "a paid verdict is stored", "%+v is paid, and %+v is stored", call, c.next.Stored)
}

func (o *oracle) checkExpiry(c *change, command state.ExpireCommand) {
	mayBeAlive := c.view.lockHolder != "" || c.now < command.GraceUntil
	checkInvariant(!mayBeAlive || c.effects.Calls == nil, "a live worker's call is not abandoned", "%+v", c.effects.Calls)
	if c.next.Job == nil || c.next.Job.Intent != nil {
		return
	}
	for _, v := range o.verifications {
		hasActiveRequest := slices.ContainsFunc(o.findActiveRequests(c.now), func(r *request) bool { return r.verification == v })
		checkInvariant(!c.next.Job.HasRecord(v.id) || (hasActiveRequest && c.now < v.deadline), "deadlines are enforced", "%s is open", v.id)
	}
}

// checkCommit has the invariants that hold after every command.
func (o *oracle) checkCommit(c *change) {
	for _, entry := range c.effects.Calls {
		if entry.Kind == outcome.Abandoned {
			o.abandonedAt[entry.ID] = c.now
		}
	}
	o.checkNewVerdict(c)
	o.checkSavings(c, o.checkVerifications(c))
	o.checkWebhooks(c)
	if c.effects.Calls != nil || c.effects.Corrections != nil {
		o.checkMoney()
	}

	hasTimer := false
	for timer := range c.next.Timers() {
		hasTimer = hasTimer || timer.Kind != state.DeadlineTimer
	}
	checkInvariant(hasTimer == o.hasOpenVerification(), "exactly an open job has a check or task timer", "%v", c.next.Timers())
}

// checkNewVerdict accepts a new stored result only if a vendor has given it since the last erasure.
func (o *oracle) checkNewVerdict(c *change) {
	stored := c.next.Stored
	if stored == nil || stored.ImportID != "" || (c.view.state.Stored != nil && c.view.state.Stored.ID == stored.ID) {
		return
	}
	response := o.findVendor(stored.Vendor).responses[stored.CallID]
	checkInvariant(response.Kind == outcome.Kind(stored.Verdict), "a verdict links to its call", "%+v links to %+v", stored, response)
	checkInvariant(!o.findCall(stored.CallID).erased, "an erased result is never served", "%+v", stored)
	o.checkNotRevoked(stored)
	o.result = reusableResult{verdict: stored.Verdict, verifiedAt: c.now, callID: stored.CallID}
	if response.Billing == outcome.Billed {
		o.result.price = response.Price
	}
}

// checkVerifications returns the verifications that the change has completed.
func (o *oracle) checkVerifications(c *change) (completed []state.ID) {
	for _, r := range o.requests {
		v := r.verification
		snapshot, found := o.store.findSnapshot(v.id)
		if !found && v.final != nil && (v.erased || o.now >= r.admittedAt.Add(24*time.Hour)) {
			continue
		}
		checkInvariant(found && snapshot.Record.FindRequester(r.Client) != nil, "a requester can read its verification", "%+v", r)
		current := snapshot.Verification()
		switch {
		case v.final != nil:
			if v.final.InvalidatedAt.IsZero() && o.isInvalidating(c, v.id) {
				v.final.InvalidatedAt = c.now.Time()
			}
			checkInvariant(current == *v.final, "a finished verification never changes", "%+v became %+v", v.final, current)
		case !current.IsOpen():
			checkInvariant(slices.Contains(c.effects.Finished, v.id), "long polls are notified", "%s", v.id)
			if current.Status == state.Completed {
				isCurrent := current.Verdict == o.result.verdict && o.result.isReusable(c.now, o.minVerifiedAt)
				checkInvariant(isCurrent, "a job completes with a fresh verdict", "%+v with %+v", current, o.result)
				completed = append(completed, v.id)
			} else {
				o.checkFailure(c, r, current.Failure)
			}
			v.final = &current
		}
	}
	return completed
}

func (o *oracle) checkFailure(c *change, first *request, failure state.Failure) {
	const invariant = "a failure has its stated cause"
	v := first.verification
	for _, r := range o.requests {
		if r.verification == v {
			isOverdue := !r.isActive(c.now) || c.now >= v.deadline
			checkInvariant(failure != state.Cancelled || r.cancelled, invariant, "%s with %+v", failure, r)
			isUnlimited := r.isActive(c.now) && !r.MaxCost.IsSet
			checkInvariant(failure != state.MaxCostExceeded || !isUnlimited, invariant, "%s with %+v", failure, r)
			checkInvariant(failure != state.DeadlineExceeded || isOverdue, invariant, "%s with %+v", failure, r)
		}
	}
	checkInvariant(failure != state.BudgetExhausted || v.priority == state.Interactive, invariant, "%s for bulk %s", failure, v.id)
	for _, seller := range o.vendors {
		isBilled := slices.ContainsFunc(seller.bills, func(bill state.Call) bool { return bill.JobID == first.jobID })
		claimsNoBill := failure == state.Cancelled || failure == state.DeadlineExceeded || failure == state.MaxCostExceeded
		checkInvariant(!claimsNoBill || !isBilled, invariant, "%s although %s was billed", failure, first.jobID)
	}
}

func (o *oracle) checkWebhooks(c *change) {
	const invariant = "exactly the requested webhooks are sent"
	for _, webhook := range c.effects.Webhooks {
		isDue := slices.ContainsFunc(o.requests, func(r *request) bool {
			return r.Notify && r.Client == webhook.Client && r.verification.id == webhook.ID && r.verification.final != nil
		})
		checkInvariant(isDue, invariant, "%+v is not due", webhook)
		o.webhooks[webhook] = true
	}
	for _, r := range o.requests {
		if r.Notify && r.verification.final != nil {
			expected := state.Webhook{ID: r.verification.id, Client: r.Client}
			checkInvariant(o.webhooks[expected], invariant, "%+v has none", r)
			expected.Invalidated = true
			checkInvariant(o.webhooks[expected] != r.verification.final.InvalidatedAt.IsZero(), invariant, "%+v", expected)
		}
	}
}

func (o *oracle) checkAllFinished() {
	checkInvariant(!o.hasOpenVerification(), "every request finishes", "%+v is open", o.store.state.Job)
	for _, call := range o.calls {
		checkInvariant(call.entry != nil || call.reported, "the ledger has one entry for each call", "%s has none", call.command.Token)
	}
	o.checkMoney()
}
