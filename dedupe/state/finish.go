package state

import (
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// advance finishes the verifications that need no further call. It does nothing while a call is in flight.
func (t *Transition) advance() {
	if t.state.Job == nil || t.state.Job.Intent != nil || t.completeFromStored() {
		return
	}
	// Bulk goes first, so that an expiring interactive verification does not hand the job to an expired bulk one.
	for _, priority := range [...]Priority{Bulk, Interactive} {
		if t.state.Job != nil {
			t.failIfOverdue(priority)
		}
	}
}

func (t *Transition) failIfOverdue(priority Priority) {
	record := t.state.Job.findRecord(priority)
	switch {
	case record == nil:
	case !slices.ContainsFunc(record.Requesters, func(requester Requester) bool { return !requester.Cancelled }):
		t.fail(failure{cause: Cancelled, priority: priority, causedByRequester: true})
	case !record.hasActiveRequester(t.now):
		t.fail(failure{cause: DeadlineExceeded, priority: priority, causedByRequester: true})
	case t.now >= record.Deadline:
		t.fail(failure{cause: DeadlineExceeded, priority: priority})
	}
}

// completeFromStored completes the job with a result that an import or a late response has stored since it was opened.
func (t *Transition) completeFromStored() (completed bool) {
	job := t.state.Job
	stored := t.freshResult()
	if stored == nil || stored.ID == job.RejectedID || stored.FinishedAt < job.MinVerifiedAt {
		return false
	}
	t.countSavings(stored.Vendor, stored.Price, Call{StartedAt: t.now})
	t.wakeTasks()
	template := Record{
		Result:     stored.Result,
		Price:      stored.Price,
		CallID:     stored.CallID,
		ImportID:   stored.ImportID,
		CopiedFrom: stored.Origin(),
		ExpiresAt:  t.now,
	}
	t.archived = append(t.archived, t.finishJob(template)...)
	return true
}

// complete finishes the job with a verdict from one of its calls, which becomes the stored result.
func (t *Transition) complete(result Result, price money.Amount) {
	if result.Vendor == "" {
		t.completeWithoutCall(result)
		return
	}
	call := Call{StartedAt: t.now}
	if found := t.state.findVerdictCall(t.state.Job.ID, result); found != nil {
		call = *found
	}
	t.countSavings(result.Vendor, price, call)
	records := t.finishJob(t.newVerdictRecord(result, price, call))
	t.replaceRecord(&t.state.Stored, &records[0])
	t.archived = append(t.archived, records[1:]...)
}

// newVerdictRecord returns the fields of a record that depend on its verdict, and on the call that has given it.
func (t *Transition) newVerdictRecord(result Result, price money.Amount, call Call) Record {
	record := Record{Result: result, Price: price, CallID: call.ID}
	record.BilledNoRecord = classOf(result.Verdict) == noRecordClass && call.Billing == outcome.Billed
	record.ExpiresAt = t.now.Add(t.policy.TTLs.OfClass(record.ttlClass()))
	return record
}

// countSavings counts the requests that would have paid for a call of their own when call started, less the one that did.
func (t *Transition) countSavings(vendor string, price money.Amount, call Call) {
	payer := call.Client
	for _, record := range t.state.Job.Records {
		for _, requester := range record.Requesters {
			count := 0
			for _, share := range requester.listShares() {
				if share.isWithinDeadline(call.StartedAt) {
					count += share.RequestCount
				}
			}
			if requester.Client == payer && requester.isWithinDeadline(call.StartedAt) {
				count--
				payer = ""
			}
			if count > 0 {
				t.effects.Savings = append(t.effects.Savings, Saving{Client: requester.Client, Vendor: vendor, Price: price, RequestCount: count})
			}
		}
	}
}

// failure is the input of fail.
type failure struct {
	cause             Failure
	priority          Priority // Empty fails every verification of the job.
	causedByRequester bool
	limitedTo         AllowedVendors
	retryAt           Timestamp // If the cause is known to last beyond the failure's TTL.
}

// fail finishes one or all verifications of a job that has no call in flight.
func (t *Transition) fail(f failure) {
	job := t.state.Job
	t.wakeTasks()
	jobContinues := f.priority != "" && len(job.Records) > 1
	if job.Fallback.Verdict != "" && (!jobContinues || !f.causedByRequester) {
		t.complete(job.Fallback, 0)
		return
	}

	cause, ttl := t.classifyFailure(f)
	template := Record{
		Result:            Result{Failure: cause, LimitedTo: f.limitedTo},
		CausedByRequester: f.causedByRequester,
		RetryAt:           max(t.now.Add(ttl), f.retryAt),
		ExpiresAt:         t.now.Add(ttl),
	}
	if jobContinues {
		t.failOnePriority(f.priority, template)
		return
	}
	t.countFailure(cause, &job.Records[0])
	records := t.finishJob(template)
	if ttl > 0 {
		t.replaceRecord(&t.state.Failed, &records[0])
		records = records[1:]
	}
	t.archived = append(t.archived, records...)
}

// classifyFailure returns the failure that requesters see, and how long later requests share it.
func (t *Transition) classifyFailure(f failure) (Failure, time.Duration) {
	jobID := t.state.Job.ID
	claimsNoBill := f.cause == DeadlineExceeded || f.cause == Cancelled || f.cause == MaxCostExceeded
	switch {
	case claimsNoBill && t.state.mayHaveBeenBilled(jobID):
		return InDoubt, t.policy.TTLs.OfClass(t.state.failureClass(jobID))
	case claimsNoBill && f.causedByRequester:
		return f.cause, 0 // A new request means that a call is requested again.
	}
	return f.cause, t.policy.TTLs.OfClass(t.state.failureClass(jobID))
}

// failOnePriority fails one verification, and lets the job continue for the other.
func (t *Transition) failOnePriority(priority Priority, template Record) {
	job := t.state.Job
	record := *job.findRecord(priority)
	job.Records = slices.DeleteFunc(job.Records, func(other Record) bool { return other.Priority == priority })
	t.countFailure(template.Failure, &record)
	template.ExpiresAt = t.now
	t.archived = append(t.archived, t.finishRecord(record, template))
	if priority == Interactive {
		job.CheckAt = t.now // The bulk requesters need tasks.
	}
}

func (t *Transition) countFailure(cause Failure, record *Record) {
	t.effects.Failures = append(t.effects.Failures, FailureCount{Failure: cause, Client: record.Requesters[0].Client})
}

// finishJob removes the job, with its sealed identity, and returns its finished verifications, oldest first.
func (t *Transition) finishJob(template Record) []Record {
	t.abandonIntent()
	var finished []Record
	for _, record := range t.state.Job.Records {
		finished = append(finished, t.finishRecord(record, template))
	}
	t.state.Job = nil
	return finished
}

// finishRecord returns the finished form of an open verification. The template has the result and the fields that go with it.
func (t *Transition) finishRecord(open Record, template Record) Record {
	finished := template
	finished.ID = open.ID
	finished.JobID = open.JobID
	finished.CreatedAt = open.CreatedAt
	finished.FinishedAt = t.now
	for _, requester := range open.Requesters {
		finished.Requesters = append(finished.Requesters, Requester{
			Client: requester.Client, Note: requester.Note, Notify: requester.Notify, Shares: requester.listGroups(),
		})
		if requester.Notify {
			t.effects.Webhooks = append(t.effects.Webhooks, Webhook{ID: open.ID, Client: requester.Client})
		}
	}
	t.effects.Finished = append(t.effects.Finished, open.ID)
	return finished
}
