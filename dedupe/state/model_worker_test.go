package state_test

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func (s *simulation) startTask() {
	if len(s.tasks) == 0 {
		return
	}
	task := s.tasks[0]
	s.tasks = s.tasks[1:]
	s.startProcess("worker", func(p *process) {
		for attemptAgain := true; attemptAgain; {
			w := &worker{simulation: s, process: p}
			attemptAgain = w.claimJob(task.ID) && w.makeAttempt()
		}
	})
}

func (s *simulation) renewLock(p *process) {
	if s.store.state.MayRenewLock(p.jobID, p.token, s.store.lockHolder == p.token) {
		s.logf("%s renews its lock", p.name)
		s.store.setLock(p.token, s.now)
	}
}

// worker makes one attempt in the order of package tasks. Like a real one, it decides on a view that may be stale.
type worker struct {
	*simulation

	process *process
	view    view
	calls   []state.Call // Those that the job had made when the lock was acquired.
}

func (w *worker) commit(tx transaction) {
	tx.guardsLock = true
	w.view = w.update(w.process, w.view, tx)
}

// claimJob reports false if the task ends. It never waits, so the sweeper has to continue the job.
func (w *worker) claimJob(id state.ID) bool {
	w.process.jobID = ""
	w.process.token = fmt.Sprint("token-", w.now-startTime, "-", w.store.lastVersion)
	if w.store.lockHolder == "" {
		w.store.setLock(w.process.token, w.now)
	}
	w.view = w.store.view

	command := state.ClaimCommand{ID: id, LockExpiresAt: w.view.lockExpiresAt, GraceUntil: w.graceUntil}
	var decision state.ClaimDecision
	w.commit(transaction{command: command, apply: func(c *change) {
		command.HoldsLock = c.holdsLock()
		decision = c.Claim(command)
	}})
	if decision.Action != state.Proceed {
		return false
	}
	w.process.jobID = w.view.state.Job.ID
	w.calls = w.view.state.CallsOf(w.process.jobID)
	return true
}

// makeAttempt reports whether the task makes another attempt.
func (w *worker) makeAttempt() bool {
	target, attempt := w.routeJob(w.calls)
	if target == nil {
		w.commitAttempt(attempt)
		return false
	}

	quote := state.Quote{Vendor: target.name, Price: target.price, Day: dayOf(w.now), Idempotent: target.idempotent}
	selected := w.selectPayer(quote)
	if selected.Denial != state.NotDenied {
		w.commitDenial(quote.Vendor, selected, attempt.Fallback)
		return false
	}
	refund := w.budgets.reserve(selected.Payer, quote)
	w.yieldOrStall(w.process, 3)

	attempt = state.Attempt{}
	intent := w.recordIntent(selected.Payer, quote)
	w.yieldOrStall(w.process, 12)
	if intent == state.IntentRecorded && !w.injectFault(15) { // A permit can become invalid before the call is sent.
		call := target.handleCall(*w.view.state.Job.Intent)
		w.logf("%s gets %s (%s) from %s", w.process.name, call.Kind, call.Billing, call.Vendor)
		w.oracle.checkMoney()
		w.yieldOrStall(w.process, 45)
		call.FinishedAt = w.now
		_, attempt = w.routeJob(append(w.calls, call))
		attempt.Call = &call
		attempt.Idempotent = target.idempotent
	}

	reservationInUse := w.commitAttempt(attempt)
	isFree := attempt.Call == nil || attempt.Call.Billing == outcome.Free
	if isFree && !reservationInUse && !w.oracle.isPastReportWindow(w.process.token, w.now) {
		refund()
		w.oracle.checkMoney()
	}
	return intent != state.LockLost && attempt.Result == state.Result{}
}

// routeJob returns the vendor to call next, or nil and an attempt with the job's result.
func (w *worker) routeJob(calls []state.Call) (*vendor, state.Attempt) {
	const maxCallsInDoubt = 3
	var attempt state.Attempt
	remaining := slices.Clone(w.vendors)
	inDoubtCount := 0
	for _, call := range slices.DeleteFunc(slices.Clone(calls), state.Call.HasRevokedVerdict) {
		verdict, isVerdict := call.Kind.Verdict()
		result := state.Result{Verdict: verdict, Vendor: call.Vendor}
		switch {
		case verdict == outcome.NoRecord && call.Billing == outcome.Free:
			attempt.Fallback = result
			remaining = slices.DeleteFunc(remaining, func(v *vendor) bool { return v.name == call.Vendor })
		case isVerdict:
			return nil, state.Attempt{Result: result}
		case call.Kind == outcome.Rejected:
			return nil, state.Attempt{Result: cmp.Or(attempt.Fallback, state.Result{Failure: state.VendorRejected})}
		case call.Billing == outcome.InDoubt:
			inDoubtCount++
		}
	}
	if !w.injectFault(50) { // Otherwise the route is from before the requesters changed.
		allowed := state.CombineAllowedVendors(w.view.state.ActiveRequesters(w.now))
		remaining = slices.DeleteFunc(remaining, func(v *vendor) bool { return !allowed.Allows(v.name) })
	}
	if len(remaining) == 0 || inDoubtCount >= maxCallsInDoubt {
		return nil, state.Attempt{Result: cmp.Or(attempt.Fallback, state.Result{Failure: state.InDoubt})}
	}
	attempt.Backoff = pickOne(w.simulation, 0, 0, 0, 2*time.Second)
	return pickOne(w.simulation, remaining...), attempt
}

func (w *worker) selectPayer(quote state.Quote) state.PayerDecision {
	decision, _ := w.view.state.SelectPayer(quote, w.now, func(candidate state.Payer) (state.Denial, error) {
		if w.budgets.canPay(candidate.Client, candidate.Priority, quote) {
			return state.NotDenied, nil
		}
		return state.BudgetSpent, nil
	})
	if decision.Denial != state.NotDenied && w.view.version == w.store.version {
		w.oracle.checkDenial(quote)
	}
	return decision
}

func (w *worker) commitDenial(vendor string, selected state.PayerDecision, fallback state.Result) {
	attempt := state.Attempt{Denied: selected.Denied}
	if selected.Denial == state.VendorNotAllowed {
		w.coverage[vendorNotAllowed]++
	}
	if selected.Denial == state.BudgetSpent {
		w.coverage[payersDenied]++
		if w.view.state.Job.Priority() == state.Interactive {
			attempt.Result.Failure = state.BudgetExhausted
		}
		attempt.Result = cmp.Or(fallback, attempt.Result)
	}
	if selected.Denial == state.OverMaxCost {
		w.coverage[costLimitReached]++
		attempt.Result = cmp.Or(fallback, state.Result{Failure: state.MaxCostExceeded})
	}
	// A real worker also tries the vendors that the other requesters allow, before it fails the job.
	needsOtherVendor := func(payer state.Payer) bool { return !payer.Vendors.Allows(vendor) }
	if attempt.Result.Failure != "" && slices.ContainsFunc(selected.Denied, needsOtherVendor) {
		attempt.Result = fallback
	}
	w.commitAttempt(attempt)
}

func (w *worker) recordIntent(payer state.Payer, quote state.Quote) (decision state.IntentDecision) {
	command := state.IntentCommand{JobID: w.process.jobID, Token: w.process.token, Payer: payer, Quote: quote}
	w.commit(transaction{
		command: command,
		apply: func(c *change) {
			command.HoldsLock = c.holdsLock()
			decision = c.RecordIntent(command)
		},
		onCommit: func(c *change) {
			switch decision {
			case state.IntentRecorded:
				w.oracle.recordIntent(c, command)
			case state.PayerChanged:
				w.coverage[payerChanged]++
			}
		},
	})
	return decision
}

func (w *worker) commitAttempt(attempt state.Attempt) (reservationInUse bool) {
	command := state.AttemptCommand{Attempt: attempt, JobID: w.process.jobID, Token: w.process.token}
	w.commit(transaction{
		command: command,
		apply: func(c *change) {
			command.HoldsLock = c.holdsLock()
			reservationInUse = c.CommitAttempt(command).ReservationInUse || reservationInUse
		},
		onCommit: func(c *change) { w.oracle.recordAttempt(c, command) },
	})
	return reservationInUse
}
