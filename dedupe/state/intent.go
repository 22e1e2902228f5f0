package state

import (
	"slices"

	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// IntentCommand is the input of RecordIntent.
type IntentCommand struct {
	JobID     ID
	Token     string // Of the lock. It becomes the call's id.
	HoldsLock bool
	Payer     Payer
	Quote     Quote
}

// IntentDecision is the output of RecordIntent.
type IntentDecision int

// The intent decisions.
const (
	LockLost       IntentDecision = iota // The job has finished, or belongs to another task.
	PayerChanged                         // The payer must be selected again.
	IntentRecorded                       // The call may be sent.
)

// RecordIntent records that a call is about to be sent. From then on, a crash leaves the call in doubt instead of unrecorded.
func (t *Transition) RecordIntent(command IntentCommand) IntentDecision {
	job := t.state.findJob(command.JobID)
	switch {
	case job == nil || !command.HoldsLock:
		return LockLost
	case job.hasIntent(command.Token):
		return IntentRecorded // The reply to the commit was lost.
	case job.Intent != nil:
		return LockLost
	}
	t.advance()
	if t.state.Job == nil {
		return LockLost
	}
	if !t.state.isValidPayer(command.Payer, command.Quote, t.now) {
		return PayerChanged
	}

	job.Intent = &Call{
		ID:         command.Token,
		JobID:      job.ID,
		Client:     command.Payer.Client,
		Group:      command.Payer.Group,
		Note:       command.Payer.Note,
		Prepaid:    command.Payer.Prepaid,
		Vendor:     command.Quote.Vendor,
		Price:      command.Quote.Price,
		Carrier:    command.Quote.Carrier,
		Day:        command.Quote.Day,
		StartedAt:  t.now,
		Generation: t.state.generationAt(command.Quote.Vendor),

		SimulatedFor: command.Quote.SimulatedFor,
	}
	job.Intent.IsRepeat = command.Quote.Idempotent && slices.ContainsFunc(t.state.Calls, func(call Call) bool {
		return call.Billing == outcome.InDoubt && call.sharesKeyWith(*job.Intent)
	})
	// The check timer replaces the task timers until the attempt is committed.
	job.CheckAt = t.now.Add(LockTTL)
	for _, record := range job.Records {
		for index := range record.Requesters {
			record.Requesters[index].EnqueuedAt = 0
		}
	}
	return IntentRecorded
}
