package dedupe_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// cacheMatch stores a result, and repeats its request until the store serves it from its cache.
func (f fixture) cacheMatch() state.ID {
	f.t.Helper()
	id := f.verify(defaultRequest, outcome.Match)
	for range 3 {
		require.Equal(f.t, id, f.admit(defaultRequest).ID)
	}
	return id
}

func TestCache_NeverServesResultThatAnotherProcessHasEnded(t *testing.T) {
	t.Parallel()
	for name, endResult := range map[string]func(other fixture){
		"invalidated": func(other fixture) { other.invalidate(state.Selector{Vendor: "main"}) },
		"erased":      func(other fixture) { other.erase(0) },
		"expired":     func(other fixture) { other.Advance(7 * day) },
		"replaced": func(other fixture) {
			other.Advance(time.Hour)
			other.verify(maxAgeRequest, outcome.Mismatch)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			id := f.cacheMatch()
			endResult(f.startProcessAt(f.redis.Address))
			require.NotEqual(t, id, f.admit(defaultRequest).ID)
		})
	}
}

func TestCache_AppliesEachRequestsOptionsAndCountsIt(t *testing.T) {
	f := newFixture(t)
	id := f.cacheMatch()
	f.Advance(day)
	f.admit(defaultRequest)
	require.EqualValues(t, 1, f.getUsage().ByNames("day")[ledger.Group{Day: f.today()}].Requests())

	f.admit(lendingRequest)
	require.Equal(t, state.Completed, f.getVerificationAs("lending", id).Status)
	f.admit(defaultRequest)
	f.admit(state.Request{Notify: true})
	require.Equal(t, []state.Webhook{{ID: id, Client: "orders"}}, f.sweep().Webhooks)
	f.admit(defaultRequest)
	require.Equal(t, state.New, f.admit(maxAgeRequest).Source)
}
