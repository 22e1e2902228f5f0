package dedupe_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
)

func (f fixture) cancelAll(client string) (cancelledCount int) {
	f.t.Helper()
	cancelledCount, err := f.CancelAll(f.t.Context(), client)
	require.NoError(f.t, err)
	return cancelledCount
}

func TestCancel_SelectedPayerIsNotCharged(t *testing.T) {
	f := newFixture(t)
	id := f.admit(state.Request{Note: "first"}).ID
	f.admit(state.Request{Client: "lending", Note: "second"})
	lock := f.acquireLock(id)
	require.Equal(t, []state.Payer{
		{Client: "orders", Priority: state.Interactive, Note: "first"},
		{Client: "lending", Priority: state.Interactive, Note: "second"},
	}, lock.State().ActiveRequesters(f.timestamp()))

	f.cancel("orders", id)
	_, decision := f.tryIntent(lock)
	require.Equal(t, state.PayerChanged, decision)
	f.commit(lock, state.Attempt{})
	require.Equal(t, []state.Task{f.newTask(id, state.Interactive, "lending")}, f.sweep().Tasks)

	f.startCall(f.acquireLock(id))
	f.sweepPastLockTTL()
	abandoned := f.listCalls()[0]
	require.Equal(t, "lending", abandoned.Client)
	require.EqualValues(t, "second", abandoned.Note)
}

func TestCancel_DuringAbandonedCallFailsInDoubt(t *testing.T) {
	f := newFixture(t)
	id := f.admit(defaultRequest).ID
	f.startCall(f.acquireLock(id))
	f.cancel("orders", id)
	require.Equal(t, state.Running, f.getVerification(id).Status)

	f.sweepPastLockTTL()
	require.Equal(t, state.InDoubt, f.getVerification(id).Failure)
	require.Equal(t, id, f.admit(defaultRequest).ID, "a new request shares the failure and causes no call")
}

func TestCancelAll_WithdrawsOnlyRequestsOfItsClient(t *testing.T) {
	f := newFixture(t)
	sharedID := f.admit(defaultRequest).ID
	bulkID := f.admit(bulkRequest).ID
	ownID := f.admit(newRequest(1)).ID
	f.admit(lendingRequest)

	require.Equal(t, 3, f.cancelAll("orders"))
	require.Zero(t, f.cancelAll("orders"))
	require.True(t, f.getVerification(sharedID).IsOpen())
	require.Equal(t, state.Cancelled, f.getVerification(bulkID).Failure)
	require.Equal(t, state.Cancelled, f.getVerification(ownID).Failure)
}
