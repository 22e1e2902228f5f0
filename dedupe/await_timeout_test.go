package dedupe_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// The store does not listen for results, so only the read at the timeout can find this one.
func TestAwait_ReadsAgainAtTimeoutIfNotificationIsLost(t *testing.T) {
	f := newFixture(t)
	id := f.admit(defaultRequest).ID
	verifications, err := f.Await(t.Context(), "orders", []state.ID{id}, func() context.Context {
		f.completeJob(id, outcome.Match)
		waiting, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		t.Cleanup(cancel)
		return waiting
	})
	require.NoError(t, err)
	require.Equal(t, outcome.Match, verifications[0].Verdict)
}
