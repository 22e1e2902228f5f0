package state

// Withdraw reverts the one request that got admission, because its caller is told that it was rejected. Unlike Cancel, it keeps
// the client's other requests for the verification. It does nothing if the verification has finished.
func (t *Transition) Withdraw(admission Admission) {
	if !t.state.Job.HasRecord(admission.ID) {
		return
	}
	requester := t.state.FindRecord(admission.ID).FindRequester(admission.client)
	if requester == nil {
		return
	}
	shares := requester.listShares()
	index := indexOfShare(shares, admission.group)
	if index < 0 || shares[index].Cancelled || shares[index].ReactivationCount != admission.reactivationCount {
		return // RequestCount no longer includes this request.
	}
	if shares[index].RequestCount--; shares[index].RequestCount == 0 {
		shares[index].cancel(t.now)
	}
	requester.setShares(shares)
	if !shares[index].Cancelled {
		return
	}
	if len(shares) == 1 && requester.ReactivationCount == 0 { // Otherwise another request may have set Notify.
		requester.Notify = false
	}
	t.wakeTasks()
	t.advance()
}
