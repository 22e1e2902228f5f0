package state_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func TestRestore_BringsEveryEarlierStateUpToDate(t *testing.T) {
	f := newFixture(t)
	earlier := []state.State{f.state}
	id := f.admitInteractive("orders").ID
	earlier = append(earlier, f.state)
	call := f.startCall("token", plainQuote)
	earlier = append(earlier, f.state)
	f.commitMatch(call)
	expected := f.state
	snapshot := expected.Snapshot(expected.FindRecord(id))

	for _, rolledBack := range append(earlier, expected) {
		f.state = rolledBack
		f.apply(func(t *state.Transition) { t.Restore(snapshot, true) })
		require.Equal(t, expected, f.state)
		require.Empty(t, f.effects.Calls, "the call is in the history already")
	}

	f.advanceClock(time.Minute)
	snapshot.Record.Invalidate(f.now)
	for _, rolledBack := range append(earlier, expected) {
		f.state = rolledBack
		f.apply(func(t *state.Transition) { t.Restore(snapshot, false) })
		require.Nil(t, f.state.Stored)
		require.Nil(t, f.state.Job)
		require.False(t, f.importVerdict(outcome.Match, time.Hour))
	}
}
