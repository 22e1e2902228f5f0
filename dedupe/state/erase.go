package state

// Erase removes every verification from the state. An open one fails as Forgotten and stays readable
// for its requesters, with no link to the identity. Effects.Erased lists them all.
func (t *Transition) Erase() {
	for _, record := range t.state.Records() {
		t.effects.Erased = append(t.effects.Erased, record.ID)
	}
	if t.state.Job != nil {
		t.wakeTasks()
		t.archived = append(t.archived, t.finishJob(Record{Result: Result{Failure: Forgotten}, ExpiresAt: t.now})...)
	}
	t.state.Stored = nil
	t.state.Failed = nil
	t.state.Revocations = nil // The erasure marker blocks every import that they block.

	// Abandoned calls stay, so that a late report corrects the ledger.
	for index := range t.state.Calls {
		t.state.Calls[index].Erased = true
	}
}
