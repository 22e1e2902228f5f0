package state

import "time"

// ClaimCommand is the input of Claim.
type ClaimCommand struct {
	ID ID // The verification that the task names.

	HoldsLock     bool      // The task has acquired the identity's lock.
	LockExpiresAt Timestamp // If another task holds the lock.
	GraceUntil    Timestamp // See ExpireCommand.
}

// ClaimAction says what a task does next.
type ClaimAction int

// The claim actions.
const (
	Stop    ClaimAction = iota // The verification has finished.
	Wait                       // Another task holds the lock, or the job is backing off.
	Proceed                    // The task keeps the lock and may make one attempt.
)

// ClaimDecision is the output of Claim.
type ClaimDecision struct {
	Action ClaimAction
	Delay  time.Duration // How long to Wait.
}

// Claim decides whether a task that has tried to acquire the lock may make an attempt. If not, the lock is released.
func (t *Transition) Claim(command ClaimCommand) ClaimDecision {
	decision := t.decideClaim(command)
	t.effects.ReleaseLock = command.HoldsLock && decision.Action != Proceed
	return decision
}

func (t *Transition) decideClaim(command ClaimCommand) ClaimDecision {
	waitUntil := func(until Timestamp) ClaimDecision {
		return ClaimDecision{Action: Wait, Delay: max(time.Millisecond, until.Sub(t.now))}
	}
	job := t.state.Job
	switch {
	case !job.HasRecord(command.ID):
		return ClaimDecision{Action: Stop}
	case job.Intent == nil && t.now < job.NotBefore:
		return waitUntil(job.NotBefore)
	case !command.HoldsLock:
		return waitUntil(command.LockExpiresAt)
	case job.Intent != nil && t.now < command.GraceUntil:
		return waitUntil(command.GraceUntil)
	}

	t.abandonIntent() // Its worker has let the lock expire.
	t.advance()
	if !t.state.Job.HasRecord(command.ID) {
		return ClaimDecision{Action: Stop}
	}
	return ClaimDecision{Action: Proceed}
}

// MayRenewLock reports whether the task with token may extend its lock on a job. A lock that expired during
// an outage can be acquired again in this way, as long as the task's call has not been abandoned.
func (s State) MayRenewLock(jobID ID, token string, holdsLock bool) bool {
	job := s.findJob(jobID)
	return job != nil && (holdsLock || job.hasIntent(token))
}

// findJob returns the open job if it has id, or nil.
func (s State) findJob(id ID) *Job {
	if s.Job == nil || s.Job.ID != id {
		return nil
	}
	return s.Job
}

func (j *Job) hasIntent(token string) bool {
	return j != nil && j.Intent != nil && j.Intent.ID == token
}
