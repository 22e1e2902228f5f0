package state

import "slices"

// Restore puts back a finished verification that Redis has lost, or of which Redis has an older form.
// isStored says that it was the identity's stored result.
func (t *Transition) Restore(snapshot Snapshot, isStored bool) {
	record := snapshot.Record
	t.state.Check = snapshot.Check
	t.removeRecord(record.ID)
	for _, call := range snapshot.Calls {
		if recorded := t.state.findCall(call.ID); recorded != nil {
			*recorded = call
		} else {
			t.state.Calls = append(t.state.Calls, call)
		}
		if t.state.Job.hasIntent(call.ID) {
			t.state.Job.Intent = nil
		}
	}
	if record.InvalidatedAt != 0 {
		t.addRevocation(Revocation{Verdict: record.Verdict, RevokedAt: record.InvalidatedAt, ExpiresAt: t.policy.RestorableUntil(&record)})
	}
	if isStored {
		t.keepNewer(&t.state.Stored, &record)
	} else {
		t.archived = append(t.archived, record)
	}
}

// removeRecord removes a verification without archiving it, and its job if that has no other.
func (t *Transition) removeRecord(id ID) {
	for _, slot := range [...]**Record{&t.state.Stored, &t.state.Failed} {
		if *slot != nil && (*slot).ID == id {
			*slot = nil
		}
	}
	if job := t.state.Job; job.HasRecord(id) {
		job.Records = slices.DeleteFunc(job.Records, func(record Record) bool { return record.ID == id })
		if len(job.Records) == 0 {
			t.state.Job = nil
		}
	}
}

// RestorableUntil returns when restoring a finished verification stops having any effect.
func (p Policy) RestorableUntil(record *Record) Timestamp {
	if record.InvalidatedAt == 0 {
		return record.ReadableUntil()
	}
	return max(record.ReadableUntil(), p.revocationExpiry(record.InvalidatedAt))
}

func (p Policy) revocationExpiry(revokedAt Timestamp) Timestamp {
	return revokedAt.Add(max(minRevocationTTL, p.TTLs.Max()))
}
