package state

// StopSharingFailure makes the next request open a new job, if the shared failure has cause. The failure stays readable.
func (t *Transition) StopSharingFailure(cause Failure) {
	if failed := t.state.Failed; failed != nil && failed.Failure == cause {
		t.replaceRecord(&t.state.Failed, nil)
	}
}
