package state

// Merge takes over the identity's state from its key under another secret. other must have no open job.
// The newer stored result wins, so that an older verdict can never outlive it.
func (t *Transition) Merge(other State) {
	other = other.clone()
	t.state.Check = other.Check
	t.state.Calls = append(other.Calls, t.state.Calls...)
	for _, revocation := range other.Revocations {
		t.addRevocation(revocation)
	}
	t.keepNewer(&t.state.Stored, other.Stored)
	t.keepNewer(&t.state.Failed, other.Failed)
}

func (t *Transition) keepNewer(slot **Record, candidate *Record) {
	switch {
	case candidate == nil:
	case *slot == nil || (*slot).FinishedAt < candidate.FinishedAt:
		t.replaceRecord(slot, candidate)
	default:
		t.archived = append(t.archived, *candidate)
	}
}
