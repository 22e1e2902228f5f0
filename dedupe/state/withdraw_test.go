package state_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
)

func (f *fixture) withdrawRequest(admission state.Admission) {
	f.apply(func(t *state.Transition) { t.Withdraw(admission) })
}

func (f *fixture) listActiveClients() (clients []string) {
	for _, requester := range f.state.ActiveRequesters(f.now) {
		clients = append(clients, requester.Client)
	}
	return clients
}

func TestWithdraw_OnlyRequestEndsJobWithNoWebhook(t *testing.T) {
	f := newFixture(t)
	f.withdrawRequest(f.admitRequest(state.Request{Client: "orders", Priority: state.Interactive, Notify: true}))
	require.Nil(t, f.state.Job)
	require.Empty(t, f.effects.Webhooks)
	require.Equal(t, state.New, f.admitInteractive("orders").Source)
}

func TestWithdraw_KeepsEveryOtherRequest(t *testing.T) {
	f := newFixture(t)
	first := f.admitInteractive("orders")
	second := f.admitInteractive("orders")
	bulk := f.admitBulk("orders")
	f.admitInteractive("lending")

	f.withdrawRequest(bulk)
	f.withdrawRequest(first)
	require.Equal(t, []string{"orders", "lending"}, f.listActiveClients())
	f.withdrawRequest(second)
	require.Equal(t, []string{"lending"}, f.listActiveClients())
}

func TestWithdraw_KeepsRequestThatFollowsItsDeadline(t *testing.T) {
	f := newFixture(t)
	expired := f.admitRequest(state.Request{Client: "orders", Priority: state.Interactive, Deadline: time.Second})
	f.advanceClock(time.Second)
	retry := f.admitInteractive("orders")

	f.withdrawRequest(expired)
	require.Equal(t, []string{"orders"}, f.listActiveClients())
	f.withdrawRequest(retry)
	require.Nil(t, f.state.Job)
}

func TestWithdraw_KeepsWebhookOfCancelledRequest(t *testing.T) {
	f := newFixture(t)
	id := f.admitInteractive("lending").ID
	f.admitRequest(state.Request{Client: "orders", Priority: state.Interactive, Notify: true})
	f.cancelRequests("orders", id)
	f.withdrawRequest(f.admitInteractive("orders"))

	f.cancelRequests("lending", id)
	require.Equal(t, []state.Webhook{{ID: id, Client: "orders"}}, f.effects.Webhooks)
}

func TestWithdraw_IgnoresFinishedVerification(t *testing.T) {
	f := newFixture(t)
	cancelled := f.admitInteractive("orders")
	f.cancelRequests("orders", cancelled.ID)
	f.admitInteractive("orders")
	f.withdrawRequest(cancelled)
	require.False(t, f.effects.StateChanged)
}
