package dedupe

import (
	"context"
	"fmt"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/redisdb"
)

// State returns the identity's state as the lock has last seen it. It must not be modified.
func (l *Lock) State() state.State { return l.view.Load().entries[0].state }

// Priority returns the job's priority as the lock has last seen it.
func (l *Lock) Priority() state.Priority {
	if job := l.State().Job; job != nil {
		return job.Priority()
	}
	return l.priority
}

// CancelFor withdraws all of a client's requests from the job.
func (l *Lock) CancelFor(ctx context.Context, client string) error {
	result, err := l.update(ctx, redisdb.Durable, func(c *change) { c.Cancel(client, "") })
	if err != nil {
		return fmt.Errorf("cancel for a removed client: %w", err)
	}
	return result.confirm()
}

// RecordIntent durably records that a call is about to be sent. The call may be sent only if the decision is
// state.IntentRecorded, in which case it is returned without its outcome.
func (l *Lock) RecordIntent(ctx context.Context, payer state.Payer, quote state.Quote) (state.Call, state.IntentDecision, error) {
	l.intentSent = true
	var decision state.IntentDecision
	result, err := l.update(ctx, redisdb.Durable, func(c *change) {
		command := state.IntentCommand{JobID: l.JobID, Token: string(l.token), HoldsLock: l.isHeldIn(c), Payer: payer, Quote: quote}
		decision = c.RecordIntent(command)
	})
	if err == nil {
		err = result.confirm()
	}
	if err != nil {
		return state.Call{}, state.LockLost, fmt.Errorf("record the intent: %w", err)
	}
	if decision != state.IntentRecorded {
		return state.Call{}, decision, nil
	}
	return *result.next.Job.Intent, decision, nil
}

// Commit appends the attempt's call to the ledger, stores its result, releases the lock and notifies the waiters, in one
// transaction. It outlives ctx. After RecordIntent, it retries while Redis is unavailable. Only its first call has an effect.
func (l *Lock) Commit(ctx context.Context, attempt state.Attempt) (receipt state.AttemptReceipt, err error) {
	if l.committed {
		return receipt, nil
	}
	l.committed = true
	if l.intentSent {
		err = l.store.conn.RetryCritical(ctx, func(ctx context.Context) error {
			return l.commitOnce(ctx, redisdb.Critical, attempt, &receipt)
		})
	} else {
		err = l.commitOnce(context.WithoutCancel(ctx), redisdb.Durable, attempt, &receipt)
	}
	if err != nil {
		return receipt, fmt.Errorf("commit the attempt: %w", err)
	}
	if attempt.Call != nil {
		l.store.recordUseOfPreviousSecret(context.WithoutCancel(ctx), l.view.Load().entries[0].keys)
	}
	return receipt, nil
}

// commitOnce accumulates into receipt, because a commit whose reply was lost may be the one that took effect.
func (l *Lock) commitOnce(ctx context.Context, mode redisdb.Mode, attempt state.Attempt, receipt *state.AttemptReceipt) error {
	result, err := l.update(ctx, mode, func(c *change) {
		command := state.AttemptCommand{Attempt: attempt, JobID: l.JobID, Token: string(l.token), HoldsLock: l.isHeldIn(c)}
		if c.CommitAttempt(command).ReservationInUse {
			receipt.ReservationInUse = true
		}
	})
	if err != nil {
		return err
	}
	return result.confirm()
}
