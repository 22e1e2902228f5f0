package state

import (
	"slices"
	"strconv"
	"time"

	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/note"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// lateReportWindow is how long the worker of an abandoned call may still report its outcome.
const lateReportWindow = 24 * time.Hour

// Call is one call to a vendor. As an intent, it has no outcome yet.
type Call struct {
	ID        string       `cbor:"1,keyasint"` // The token of the lock under which it is made.
	JobID     ID           `cbor:"2,keyasint"`
	Client    string       `cbor:"3,keyasint"` // The payer.
	Note      note.Note    `cbor:"4,keyasint,omitempty"`
	Vendor    string       `cbor:"5,keyasint"`
	Price     money.Amount `cbor:"6,keyasint,omitempty"` // What it costs if it is billed.
	Day       calendar.Day `cbor:"7,keyasint"`           // The day whose budgets it uses.
	Prepaid   bool         `cbor:"8,keyasint,omitempty"` // See Payer.Prepaid.
	StartedAt Timestamp    `cbor:"9,keyasint"`

	FinishedAt Timestamp       `cbor:"10,keyasint,omitempty"`
	Kind       outcome.Kind    `cbor:"11,keyasint,omitempty"`
	Billing    outcome.Billing `cbor:"12,keyasint,omitempty"`
	Code       string          `cbor:"13,keyasint,omitempty"`
	RequestID  string          `cbor:"14,keyasint,omitempty"`
	Carrier    string          `cbor:"15,keyasint,omitempty"`
	RetryAfter time.Duration   `cbor:"30,keyasint,omitempty"` // How long its job must not call the vendor again.

	// Erased means that the identity was erased after the call was abandoned, so a late verdict must not be stored.
	Erased bool `cbor:"16,keyasint,omitempty"`

	// SimulatedFor marks a call to a simulator with the Policy.VendorSet under which it was made. No other vendor set counts its bill.
	SimulatedFor string `cbor:"17,keyasint,omitempty"`

	// Revoked has the verdicts that an invalidation has revoked while the call could still give one to a request.
	Revoked VerdictSet `cbor:"18,keyasint,omitempty"`
	// Generation increases after each revoked call, so that an idempotent vendor does not repeat the revoked response.
	Generation int `cbor:"19,keyasint,omitempty"`
	// IsRepeat means that an idempotent vendor may respond as it did to an earlier call that is in doubt.
	IsRepeat bool `cbor:"20,keyasint,omitempty"`

	// Group is the payer's group, against whose cost limit the call counts.
	Group Group `cbor:"40,keyasint,omitempty"`
}

// IdempotencyKey is the same for all calls that an idempotent vendor may bill as one.
func (c Call) IdempotencyKey() string {
	if c.Generation == 0 {
		return string(c.JobID)
	}
	return string(c.JobID) + "-" + strconv.Itoa(c.Generation)
}

func (c Call) sharesKeyWith(other Call) bool {
	return c.JobID == other.JobID && c.Vendor == other.Vendor && c.Generation == other.Generation
}

func (c Call) hasGiven(result Result) bool {
	return c.Vendor == result.Vendor && c.Kind == outcome.Kind(result.Verdict)
}

// HasRevokedVerdict reports whether the call has given a verdict that must not be used.
func (c Call) HasRevokedVerdict() bool { return c.Revoked.Has(outcome.Verdict(c.Kind)) }

// generationAt returns the generation of the open job's next call to vendor.
func (s State) generationAt(vendor string) (generation int) {
	for _, call := range s.CallsOf(s.Job.ID) {
		if call.Vendor == vendor && call.Revoked != 0 {
			generation = max(generation, call.Generation+1)
		}
	}
	return generation
}

// findVerdictCall returns the last call of a job that has given result, or nil. It returns a revoked one only if all are revoked.
func (s State) findVerdictCall(jobID ID, result Result) (found *Call) {
	for index, call := range s.Calls {
		if call.JobID == jobID && call.hasGiven(result) && (found == nil || !call.HasRevokedVerdict()) {
			found = &s.Calls[index]
		}
	}
	return found
}

// reportDeadline returns until when an abandoned call must be remembered. It is zero for any other call.
func (c Call) reportDeadline() Timestamp {
	if c.Kind != outcome.Abandoned {
		return 0
	}
	return c.FinishedAt.Add(lateReportWindow)
}

// CallsOf returns the finished calls of a job, oldest first.
func (s State) CallsOf(jobID ID) []Call {
	var calls []Call
	for _, call := range s.Calls {
		if call.JobID == jobID {
			calls = append(calls, call)
		}
	}
	return calls
}

func (s State) findCall(id string) *Call {
	if index := slices.IndexFunc(s.Calls, func(call Call) bool { return call.ID == id }); index >= 0 {
		return &s.Calls[index]
	}
	return nil
}

// mayHaveBeenBilled reports whether any of a job's calls is billed or in doubt.
func (s State) mayHaveBeenBilled(jobID ID) bool {
	return slices.ContainsFunc(s.Calls, func(call Call) bool { return call.JobID == jobID && call.Billing != outcome.Free })
}

// hasRecordOf reports whether a verification in the state belongs to the job.
func (s State) hasRecordOf(jobID ID) bool {
	return slices.ContainsFunc(s.Records(), func(record *Record) bool { return record.jobID() == jobID })
}

// appendCall adds a finished call to the state and to the ledger.
func (t *Transition) appendCall(call Call) {
	t.state.Calls = append(t.state.Calls, call)
	t.effects.Calls = append(t.effects.Calls, call)
}

// correctCall replaces a call that is in the ledger with what is known about it now.
func (t *Transition) correctCall(recorded *Call, corrected Call) {
	t.effects.Corrections = append(t.effects.Corrections, Correction{Before: *recorded, After: corrected})
	*recorded = corrected
}

// abandonIntent records the call in flight, if there is one, as in doubt. Its worker can still correct that.
func (t *Transition) abandonIntent() {
	job := t.state.Job
	if job.Intent == nil {
		return
	}
	call := *job.Intent
	call.FinishedAt = t.now
	call.Kind = outcome.Abandoned
	call.Billing = outcome.InDoubt
	t.appendCall(call)
	job.Intent = nil
}

// pruneCalls drops the calls that no verification in the state refers to, unless a worker of their job may still report.
func (t *Transition) pruneCalls() {
	next := &t.state
	awaitsReport := map[ID]bool{}
	for _, call := range next.Calls {
		if t.now < call.reportDeadline() {
			awaitsReport[call.JobID] = true
		}
	}
	next.Calls = slices.DeleteFunc(next.Calls, func(call Call) bool {
		gaveStoredVerdict := next.Stored != nil && next.Stored.CallID == call.ID
		return !awaitsReport[call.JobID] && !next.hasRecordOf(call.JobID) && !gaveStoredVerdict
	})
}
