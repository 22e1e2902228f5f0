package state

import (
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// minRevocationTTL is longer than the usual result TTLs, which may be lengthened before an old table is imported.
const minRevocationTTL = 2 * 365 * 24 * time.Hour

// Revocation stops an import from restoring an invalidated verdict.
type Revocation struct {
	Verdict   outcome.Verdict `cbor:"1,keyasint"`
	RevokedAt Timestamp       `cbor:"2,keyasint"`
	ExpiresAt Timestamp       `cbor:"3,keyasint"`
}

// Invalidation is the output of Invalidate.
type Invalidation struct {
	WasReusable  bool // The stored result was selected, and the next request would have received it.
	CallInFlight bool // The call in flight was selected.
}

// Invalidate ends the reuse of the stored result if it is selected, and revokes the selected calls
// whose verdicts could still complete a verification. Such a job makes another call.
func (t *Transition) Invalidate(selector Selector) (invalidation Invalidation) {
	if stored := t.state.Stored; stored != nil && selector.Matches(t.state.Snapshot(stored)) {
		invalidation.WasReusable = t.freshResult() != nil
		t.RevokeVerdict(stored.Verdict)
		t.invalidateStored()
	}

	job := t.state.Job
	calls := slices.Clone(t.state.Calls)
	if t.state.hasIntent() {
		calls = append(calls, *job.Intent)
	}
	for index := range t.state.Calls {
		call := &t.state.Calls[index]
		if (call.Kind == outcome.Abandoned || t.state.findJob(call.JobID) != nil) && selector.matchesCall(*call, calls) {
			call.Revoked |= selector.verdicts()
		}
	}
	if job == nil {
		return invalidation
	}
	if job.Intent != nil && selector.matchesCall(*job.Intent, calls) {
		job.Intent.Revoked |= selector.verdicts()
		invalidation.CallInFlight = true
	}
	if call := t.state.findVerdictCall(job.ID, job.Fallback); call != nil && call.HasRevokedVerdict() {
		job.Fallback = Result{}
	}
	return invalidation
}

// HasPendingCalls reports whether a call may yet give a verification its verdict.
func (s State) HasPendingCalls() bool {
	return s.Job != nil || slices.ContainsFunc(s.Calls, func(call Call) bool { return call.Kind == outcome.Abandoned })
}

// RevokeVerdict blocks every import of verdict that was verified until now.
func (t *Transition) RevokeVerdict(verdict outcome.Verdict) {
	t.addRevocation(Revocation{Verdict: verdict, RevokedAt: t.now, ExpiresAt: t.policy.revocationExpiry(t.now)})
}

func (t *Transition) addRevocation(added Revocation) {
	index := slices.IndexFunc(t.state.Revocations, func(other Revocation) bool { return other.Verdict == added.Verdict })
	if index < 0 {
		t.state.Revocations = append(t.state.Revocations, added)
	} else if t.state.Revocations[index].RevokedAt < added.RevokedAt {
		t.state.Revocations[index] = added
	}
}

func (s State) isRevoked(verdict outcome.Verdict, verifiedAt Timestamp) bool {
	return slices.ContainsFunc(s.Revocations, func(revocation Revocation) bool {
		return revocation.Verdict == verdict && verifiedAt <= revocation.RevokedAt
	})
}

func (t *Transition) invalidateStored() {
	t.effects.Webhooks = append(t.effects.Webhooks, t.state.Stored.Invalidate(t.now)...)
	t.replaceRecord(&t.state.Stored, nil)
}

// Invalidate marks the verdict of a completed verification as revoked, and returns the webhooks that say so.
// The verification stays readable for at least ReadableFor, so that they can be delivered.
func (r *Record) Invalidate(now Timestamp) (webhooks []Webhook) {
	r.InvalidatedAt = now
	r.ExpiresAt = max(r.ExpiresAt, now)
	for _, requester := range r.Requesters {
		if requester.Notify {
			webhooks = append(webhooks, Webhook{ID: r.ID, Client: requester.Client, Invalidated: true})
		}
	}
	return webhooks
}
