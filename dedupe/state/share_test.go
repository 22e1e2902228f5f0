package state_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/note"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func newGroupRequest(group state.Group, maxCost state.CostLimit) state.Request {
	return state.Request{Client: "a", Priority: state.Bulk, Group: group, MaxCost: maxCost}
}

func (f *fixture) cancelGroup(group state.Group) {
	f.apply(func(t *state.Transition) { t.CancelGroup("a", group, "") })
}

func TestCancelGroup_KeepsOtherGroupsWithTheirOwnNoteAndDeadline(t *testing.T) {
	f := newFixture(t)
	id := f.admitRequest(state.Request{Client: "a", Priority: state.Bulk, Group: 1, Note: note.New("first", "")}).ID
	f.admitRequest(state.Request{Client: "a", Priority: state.Bulk, Note: note.New("second", ""), Deadline: time.Minute})
	f.cancelGroup(1)
	f.cancelGroup(1)
	require.Equal(t, "second", f.selectPayer(plainQuote, allowAll).Payer.Note.Reference())

	f.advanceClock(time.Minute)
	f.expireJob(state.ExpireCommand{})
	require.Equal(t, state.DeadlineExceeded, f.getVerification(id).Failure)
}

func TestWithdraw_KeepsOtherGroups(t *testing.T) {
	f := newFixture(t)
	first := f.admitRequest(newGroupRequest(1, state.CostLimit{}))
	f.admitRequest(newGroupRequest(2, state.CostLimit{}))
	f.apply(func(t *state.Transition) { t.Withdraw(first) })
	require.Equal(t, []state.Payer{{Client: "a", Priority: state.Bulk, Group: 2}}, f.state.ActiveRequesters(f.now))
}

func TestAdmit_BoundsTheNumberOfShares(t *testing.T) {
	f := newFixture(t)
	for group := range state.Group(100) {
		f.admitRequest(newGroupRequest(group+1, state.LimitCost(0)))
	}
	require.Len(t, f.state.Job.Records[0].Requesters[0].Shares, 33)
	require.Equal(t, state.OverMaxCost, f.selectPayer(plainQuote, allowAll).Denial)
}

func TestMaxCost_CountsCallsInDoubtAcrossACancellation(t *testing.T) {
	f := newFixture(t)
	request := newGroupRequest(1, state.LimitCost(callPrice))
	f.admitRequest(request)
	f.commitOutcome(f.startCall("free", plainQuote), outcome.Throttled, outcome.Free)
	f.commitOutcome(f.startCall("in doubt", plainQuote), outcome.Unknown, outcome.InDoubt)
	f.admitBulk("b")
	f.cancelGroup(1)
	f.admitRequest(request)
	require.Equal(t, "b", f.selectPayer(plainQuote, allowAll).Payer.Client)

	f.cancelRequests("b", "")
	require.Equal(t, state.OverMaxCost, f.selectPayer(plainQuote, allowAll).Denial)
}

func TestMaxCost_AResentRequestGetsNoSecondAllowance(t *testing.T) {
	f := newFixture(t)
	request := newGroupRequest(1, state.LimitCost(callPrice))
	id := f.admitRequest(request).ID
	f.commitMatch(f.startCall("first", plainQuote))
	require.Equal(t, id, f.state.FindGroupRecord("a", 1).ID)
	require.Nil(t, f.state.FindGroupRecord("a", 2))

	f.advanceClock(testPolicy.TTLs.Match)
	id = f.admitRequest(request).ID
	decision := f.selectPayer(plainQuote, allowAll)
	require.Equal(t, state.OverMaxCost, decision.Denial)
	f.commitWithoutCall(state.Attempt{Result: state.Result{Failure: state.MaxCostExceeded}, Denied: decision.Denied})
	require.Equal(t, state.MaxCostExceeded, f.getVerification(id).Failure)
	require.Equal(t, state.New, f.admitBulk("a").Source, "the failure is shared with no other request")
}

func TestMaxCost_AHigherLimitEndsTheBackoff(t *testing.T) {
	for name, higher := range map[string]state.CostLimit{"higher": state.LimitCost(2 * callPrice), "unlimited": {}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			claim := state.ClaimCommand{ID: f.admitRequest(newGroupRequest(1, state.LimitCost(callPrice))).ID, HoldsLock: true}
			f.commitWithoutCall(state.Attempt{Backoff: time.Minute})
			f.admitRequest(newGroupRequest(2, state.LimitCost(callPrice)))
			require.Equal(t, state.Wait, f.claimJob(claim).Action)
			f.admitRequest(newGroupRequest(3, higher))
			require.Equal(t, state.Proceed, f.claimJob(claim).Action)
		})
	}
}
