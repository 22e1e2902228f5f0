package state_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

func TestSetMonotonicOffset_DeadlineIgnoresClockSteps(t *testing.T) {
	t.Parallel()
	const openedAt = state.Timestamp(1_800_000_000_000)
	for _, step := range []time.Duration{-3 * time.Hour, -2 * time.Minute, 0, 3 * time.Hour} {
		newTransition := func(current state.State, elapsed, step time.Duration) *state.Transition {
			policy := state.Policy{Deadlines: state.Deadlines{Interactive: time.Minute}}
			transition := state.NewTransition(current, policy, openedAt.Add(elapsed+step), func() state.ID { return state.NewID(shard.Shard(0)) })
			transition.SetMonotonicOffset(-step)
			return transition
		}
		opening := newTransition(state.State{}, 0, 0)
		request := state.Request{Client: "orders", Priority: state.Interactive, Deadline: 30 * time.Second}
		opening.Admit(state.AdmitCommand{Request: request, Seal: func(state.ID) []byte { return nil }})
		opened, _ := opening.Finish()

		early := newTransition(opened, 29*time.Second, step)
		require.Empty(t, early.Expire(state.ExpireCommand{}))
		shifted, effects := early.Finish()
		require.False(t, effects.StateChanged, step)
		require.Equal(t, opened.Timers(), shifted.Timers(), step)

		due := newTransition(opened, 30*time.Second, step)
		due.Expire(state.ExpireCommand{})
		_, effects = due.Finish()
		require.Equal(t, []state.FailureCount{{Failure: state.DeadlineExceeded, Client: "orders"}}, effects.Failures, step)
	}
}
