package state

import (
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// Attempt is what a task achieved while it held the lock. The zero Attempt only releases the lock.
type Attempt struct {
	Call       *Call // The intent with its outcome, or nil if no call was sent.
	Idempotent bool  // See Quote.

	Result   Result        // Zero if another attempt is needed.
	Fallback Result        // See Job.Fallback.
	Backoff  time.Duration // Before the next attempt.

	// These are set if Result is a failure because no requester could pay.
	Denied  []Payer
	RetryAt Timestamp
}

// AttemptCommand is the input of CommitAttempt.
type AttemptCommand struct {
	Attempt

	JobID     ID
	Token     string
	HoldsLock bool
}

// AttemptReceipt is the output of CommitAttempt.
type AttemptReceipt struct {
	// ReservationInUse means that a prepaid call relies on this attempt's reservation, which must not be refunded.
	ReservationInUse bool
}

// CommitAttempt releases the lock, appends the call to the ledger and stores its result.
// The task may be late: its call may have been abandoned, and its job may have finished or belong to another task.
// A paid verdict is stored even then, but only the task that owns the job may fail it or set its backoff.
func (t *Transition) CommitAttempt(command AttemptCommand) AttemptReceipt {
	t.effects.ReleaseLock = command.HoldsLock
	job := t.state.findJob(command.JobID)
	if job == nil && command.HoldsLock {
		t.wakeTasks() // Those of a newer job may be waiting for the lock.
	}
	ownsJob := job.hasIntent(command.Token) || (job != nil && job.Intent == nil && command.HoldsLock)
	recorded := t.state.findCall(command.Token)
	wasAbandoned := recorded != nil && recorded.Kind == outcome.Abandoned
	if !wasAbandoned && (recorded != nil || !t.state.hasRecordOf(command.JobID)) {
		return AttemptReceipt{} // The attempt is committed already, or its job finished before it had an intent.
	}

	receipt := AttemptReceipt{ReservationInUse: wasAbandoned && t.hasPrepaidRepeat(*recorded)}
	erased := wasAbandoned && recorded.Erased
	intent := recorded
	if job.hasIntent(command.Token) {
		intent = job.Intent
	}
	if command.Call != nil && intent != nil {
		command.Call = new(*command.Call)
		command.Call.Revoked = intent.Revoked // The worker has a copy from before any invalidation.
	}
	if ownsJob {
		job.Intent = nil
	}
	t.recordCall(command, recorded)
	if job != nil {
		command.Attempt = t.deferLimitedResult(command.Attempt)
	}
	command.Result = t.dropIfRevoked(command, command.Result)
	command.Fallback = t.dropIfRevoked(command, command.Fallback)

	hasVerdict := command.Result.Verdict != ""
	switch {
	case hasVerdict && job != nil && (ownsJob || command.Call != nil):
		if !ownsJob || t.hasSeveralRequesters() {
			t.wakeTasks()
		}
		t.complete(command.Result, command.billedPrice())
	case hasVerdict && command.Call != nil && command.Call.Kind == outcome.Kind(command.Result.Verdict) && !erased:
		t.storeLateVerdict(command)
	case ownsJob:
		t.failOrBackOff(command.Attempt)
	}
	t.advance()
	return receipt
}

// dropIfRevoked returns the zero Result if the call that has given result is revoked, so that the job makes another attempt.
func (t *Transition) dropIfRevoked(command AttemptCommand, result Result) Result {
	call := command.Call
	if call == nil || !call.hasGiven(result) {
		call = t.state.findVerdictCall(command.JobID, result)
	}
	if call != nil && call.HasRevokedVerdict() {
		return Result{}
	}
	return result
}

func (a Attempt) billedPrice() money.Amount {
	if a.Call == nil || a.Call.Billing != outcome.Billed {
		return 0
	}
	return a.Call.Price
}

func (t *Transition) hasSeveralRequesters() bool {
	records := t.state.Job.Records
	return len(records) > 1 || len(records[0].Requesters) > 1
}

// hasPrepaidRepeat reports whether a repeat of original has been, or may yet be, billed.
func (t *Transition) hasPrepaidRepeat(original Call) bool {
	calls := t.state.CallsOf(original.JobID)
	if job := t.state.findJob(original.JobID); job != nil && job.Intent != nil {
		calls = append(calls, *job.Intent)
	}
	// The one bill is recorded for the first call that reports it. The vendor may have dated it by a repeat, on the repeat's day.
	isBilledOnAnotherDay := slices.ContainsFunc(calls, func(call Call) bool {
		return call.sharesKeyWith(original) && call.Billing == outcome.Billed && call.Day != original.Day
	})
	return slices.ContainsFunc(calls, func(call Call) bool {
		return call.Prepaid && call.sharesKeyWith(original) && (call.Billing != outcome.Free || isBilledOnAnotherDay)
	})
}

// recordCall appends the attempt's call to the ledger, or corrects its entry if it was abandoned.
func (t *Transition) recordCall(command AttemptCommand, abandoned *Call) {
	if command.Call == nil {
		if abandoned != nil {
			t.retractCall(abandoned)
		}
		return
	}
	call := *command.Call
	if command.Idempotent {
		t.mergeIdempotentBills(&call)
	}
	if abandoned != nil {
		t.correctCall(abandoned, call)
	} else {
		t.appendCall(call)
	}
}

// retractCall removes an abandoned call whose worker reports that it was never sent.
func (t *Transition) retractCall(abandoned *Call) {
	retracted := *abandoned
	retracted.Kind = outcome.NotSent
	retracted.Billing = outcome.Free
	t.correctCall(abandoned, retracted)
	t.state.Calls = slices.DeleteFunc(t.state.Calls, func(call Call) bool { return call.ID == retracted.ID })
}

// mergeIdempotentBills makes a job's first known bill at an idempotent vendor its only one.
func (t *Transition) mergeIdempotentBills(call *Call) {
	var siblings []*Call
	for index := range t.state.Calls {
		other := &t.state.Calls[index]
		if other.ID != call.ID && other.sharesKeyWith(*call) {
			siblings = append(siblings, other)
		}
	}
	if slices.ContainsFunc(siblings, func(other *Call) bool { return other.Billing == outcome.Billed }) {
		call.Billing = outcome.Free
	}
	if call.Billing != outcome.Billed {
		return
	}
	for _, other := range siblings {
		if other.Billing == outcome.InDoubt {
			resolved := *other
			resolved.Billing = outcome.Free
			t.correctCall(other, resolved)
		}
	}
}

// storeLateVerdict stores a verdict whose job has finished. A finished verification never changes, so the verdict gets a new one.
func (t *Transition) storeLateVerdict(command AttemptCommand) {
	if t.isSuperseded(*command.Call) {
		return
	}
	record := t.newVerdictRecord(command.Result, command.billedPrice(), *command.Call)
	record.ID = t.newID()
	record.JobID = command.JobID
	record.CreatedAt = t.now
	record.FinishedAt = t.now
	t.replaceRecord(&t.state.Stored, &record)
}

// isSuperseded reports whether a fresh result has been stored since call started.
// A free verdict, such as the job's fallback, does not supersede a billed one.
func (t *Transition) isSuperseded(call Call) bool {
	stored := t.freshResult()
	if stored == nil || stored.FinishedAt < call.StartedAt {
		return false
	}
	return call.Billing != outcome.Billed || stored.Price > 0 || stored.Vendor == ImportedVendor
}

// failOrBackOff handles an attempt that has no verdict.
func (t *Transition) failOrBackOff(attempt Attempt) {
	job := t.state.Job
	if attempt.Fallback.Verdict != "" {
		job.Fallback = attempt.Fallback
	}
	job.NotBefore = t.now.Add(attempt.Backoff)
	job.CheckAt = job.NotBefore
	if t.completeFromStored() {
		return
	}

	f := failure{cause: attempt.Result.Failure, causedByRequester: attempt.Denied != nil, retryAt: attempt.RetryAt}
	f.limitedTo = attempt.Result.LimitedTo
	if f.cause.isInteractiveOnly() {
		f.priority = Interactive
	}
	appliesToJob := f.priority == "" || job.findRecord(f.priority) != nil
	if f.cause != "" && appliesToJob && !t.hasUntriedPayer(attempt.Denied) {
		t.fail(f)
	} else {
		t.wakeTasks()
	}
}

// hasUntriedPayer reports whether a requester has joined since the others were denied.
func (t *Transition) hasUntriedPayer(denied []Payer) bool {
	return denied != nil && slices.ContainsFunc(t.state.ActiveRequesters(t.now), func(candidate Payer) bool {
		return !slices.ContainsFunc(denied, candidate.isSameRequester)
	})
}
