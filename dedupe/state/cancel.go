package state

// Cancel withdraws a client's requests from the open verification with id, or from every open one if id is empty.
// A verification with no active requester fails unbilled, unless a call is in flight. It returns the number of
// verifications that the client had not yet cancelled.
func (t *Transition) Cancel(client string, id ID) (count int) {
	return t.cancelShares(client, id, func(Share) bool { return true })
}

// CancelGroup is Cancel for the requests of one group only. The client's other requests stay active.
func (t *Transition) CancelGroup(client string, group Group, id ID) (count int) {
	return t.cancelShares(client, id, func(share Share) bool { return share.Group == group })
}

func (t *Transition) cancelShares(client string, id ID, matches func(Share) bool) (count int) {
	job := t.state.Job
	if job == nil {
		return 0
	}
	for index := range job.Records {
		record := &job.Records[index]
		requester := record.FindRequester(client)
		if requester == nil || (id != "" && record.ID != id) {
			continue
		}
		shares := requester.listShares()
		isChanged := false
		for shareIndex, share := range shares {
			if !share.Cancelled && matches(share) {
				shares[shareIndex].cancel(t.now)
				isChanged = true
			}
		}
		if isChanged {
			requester.setShares(shares)
			count++
		}
	}
	if count > 0 {
		t.wakeTasks()
		t.advance()
	}
	return count
}
