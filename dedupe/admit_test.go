package dedupe_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func TestAdmit_ReusesEachVerdictForItsTTL(t *testing.T) {
	t.Parallel()
	for verdict, ttl := range map[outcome.Verdict]time.Duration{"match": 7 * day, "mismatch": day, "unsupported": time.Hour} {
		t.Run(string(verdict), func(t *testing.T) {
			f := newFixture(t)
			id := f.verify(defaultRequest, verdict)
			require.Nil(t, f.loadStates()[f.listKeys("state:*")[0]].Job, "the sealed identity is deleted")
			f.Advance(ttl - time.Minute)
			require.Equal(t, id, f.admit(defaultRequest).ID)
			f.Advance(time.Minute)
			require.Equal(t, state.New, f.previewSource(defaultRequest))

			f.Advance(state.ReadableFor - time.Minute)
			require.Equal(t, verdict, f.getVerification(id).Verdict)
			require.NoError(t, f.TrimIndex(t.Context()))
			require.Len(t, f.listKeys("index"), 1)
			f.Advance(time.Minute)
			require.NoError(t, f.TrimIndex(t.Context()))
			require.Empty(t, f.listKeys("state:*", "id:*", "index"))
		})
	}
}

func TestAdmit_ShorterTTLsApplyToStoredResults(t *testing.T) {
	f := newFixture(t)
	f.verify(defaultRequest, outcome.Match)
	f.failInDoubt(f.admit(newRequest(1)).ID)
	f.Advance(10 * time.Minute)
	require.Equal(t, state.Stored, f.admit(defaultRequest).Source)
	require.Equal(t, state.InDoubt, f.admit(newRequest(1)).Failure, "in_doubt has a longer TTL than other failures")

	f.settings.Policy.TTLs.Match = 5 * time.Minute
	f.settings.Policy.TTLs.InDoubt = 5 * time.Minute
	require.Equal(t, state.New, f.previewSource(defaultRequest))
	require.Equal(t, state.New, f.admit(newRequest(1)).Source)
	f.verify(defaultRequest, outcome.Mismatch)
	require.Equal(t, outcome.Mismatch, f.admit(defaultRequest).Verdict)
}

func TestAdmit_MaxAgeOpensJobAndKeepsOlderResultUntilItCompletes(t *testing.T) {
	f := newFixture(t)
	firstID := f.verify(defaultRequest, outcome.Match)
	require.Equal(t, state.Stored, f.admit(maxAgeRequest).Source)

	f.Advance(time.Hour)
	second := f.admit(maxAgeRequest)
	require.Equal(t, state.New, second.Source)
	require.Equal(t, state.Joined, f.admit(maxAgeRequest).Source)
	require.Equal(t, firstID, f.admit(defaultRequest).ID)
	f.completeJob(second.ID, outcome.Mismatch)
	require.Equal(t, outcome.Mismatch, f.admit(defaultRequest).Verdict)
	require.Equal(t, outcome.Match, f.getVerification(firstID).Verdict)
}

func TestAdmit_JoiningClientGetsOneTaskInItsOwnQueue(t *testing.T) {
	f := newFixture(t)
	id := f.admit(defaultRequest).ID
	require.Equal(t, new(f.newTask(id, state.Interactive, "lending")), f.admit(lendingRequest).Task)
	require.Nil(t, f.admit(lendingRequest).Task)
}

func TestAdmit_ReuseOnlyOpensNoJob(t *testing.T) {
	f := newFixture(t)
	admission, err := f.Admit(t.Context(), withDefaults(defaultRequest), dedupe.AdmitOptions{ReuseOnly: true})
	require.NoError(t, err)
	require.Zero(t, admission)
	require.Empty(t, f.listKeys("state:*", "id:*"))

	id := f.admit(lendingRequest).ID
	admission, err = f.Admit(t.Context(), withDefaults(defaultRequest), dedupe.AdmitOptions{ReuseOnly: true})
	require.NoError(t, err)
	require.Equal(t, id, admission.ID)
}

func TestAdmit_NeverReusesResultOfAnotherCheck(t *testing.T) {
	f := newFixture(t)
	otherRequest := newRequest(0)
	otherRequest.Identity.Check = "another"
	f.verify(defaultRequest, outcome.Match)
	require.Equal(t, identity.Check("another"), f.getVerification(f.verify(otherRequest, outcome.Mismatch)).Check)
	require.Equal(t, outcome.Match, f.admit(defaultRequest).Verdict)
	require.Equal(t, outcome.Mismatch, f.admit(otherRequest).Verdict)

	calls := f.listCalls()
	require.ElementsMatch(t, []identity.Check{identity.PhoneIDName, "another"}, []identity.Check{calls[0].Check, calls[1].Check})
	group := ledger.Group{Day: f.today(), Client: "orders", Vendor: "main", Check: "another"}
	require.Equal(t, ledger.Totals{Stored: 1, Billed: 1, Spent: callPrice, Saved: callPrice}, f.getUsage()[group])
}

func TestAdmit_ReusesSimulatedVerdictOnlyUnderSameVendorSet(t *testing.T) {
	f := newFixture(t)
	f.verify(newRequest(1), outcome.Match)
	simulated := state.Result{Verdict: outcome.Match, Vendor: "main", SimulatedFor: defaultPolicy.VendorSet}
	f.commit(f.acquireLock(f.admit(defaultRequest).ID), state.Attempt{Result: simulated})
	require.Equal(t, state.Stored, f.admit(defaultRequest).Source)

	f.settings.Policy.VendorSet = "changed"
	require.Equal(t, state.New, f.admit(defaultRequest).Source)
	require.Equal(t, state.Stored, f.admit(newRequest(1)).Source)
}

func TestAdmit_DenialIsSharedOnlyWithDeniedClient(t *testing.T) {
	f := newFixture(t)
	denial := state.Attempt{
		Result: state.Result{Failure: state.BudgetExhausted},
		Denied: []state.Payer{{Client: "orders", Priority: state.Interactive}},
	}
	id := f.admit(defaultRequest).ID
	f.commit(f.acquireLock(id), denial)
	require.Equal(t, id, f.admit(defaultRequest).ID)
	require.Equal(t, state.New, f.admit(lendingRequest).Source)

	id = f.admit(newRequest(1)).ID
	lock := f.acquireLock(id)
	f.admit(state.Request{Identity: simulator.NewIdentity(1), Client: "lending"})
	f.commit(lock, denial)
	require.True(t, f.getVerification(id).IsOpen(), "another client has joined since the denial")
}

func TestGet_ReturnsVerificationOnlyToItsRequesters(t *testing.T) {
	f := newFixture(t)
	id := f.verify(defaultRequest, outcome.Match)
	require.Equal(t, state.Verification{ID: id}, f.getVerificationAs("lending", id))
	f.admit(lendingRequest)
	require.Equal(t, outcome.Match, f.getVerificationAs("lending", id).Verdict)
	require.Empty(t, f.getVerification(state.NewID(id.Shard())).Status)
}

func TestGet_ExceedsLuaArgumentLimit(t *testing.T) {
	f := newFixture(t)
	id := f.verify(defaultRequest, outcome.Match)
	verifications, err := f.Get(t.Context(), "orders", slices.Repeat([]state.ID{id}, 8100)...)
	require.NoError(t, err)
	require.Len(t, verifications, 8100)
	require.Equal(t, []state.Verification{f.getVerification(id)}, slices.Compact(verifications))
}

func TestAwait_TimeoutReturnsVerificationsThatFinishedMeanwhile(t *testing.T) {
	f := newFixture(t)
	ids := []state.ID{f.admit(defaultRequest).ID, f.admit(newRequest(1)).ID}
	verifications, err := f.Await(t.Context(), "orders", ids, func() context.Context {
		f.completeJob(ids[0], outcome.Match)
		waiting, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		t.Cleanup(cancel)
		return waiting
	})
	require.NoError(t, err)
	require.Equal(t, state.Completed, verifications[0].Status)
	require.Equal(t, state.Queued, verifications[1].Status)
}

func TestAwait_ReturnsOnceAllHaveFinished(t *testing.T) {
	f := newFixture(t)
	go f.ListenForResults(t.Context())
	ids := []state.ID{f.admit(defaultRequest).ID, f.admit(newRequest(1)).ID}
	verifications, err := f.Await(t.Context(), "orders", ids, func() context.Context {
		f.completeJob(ids[1], outcome.Match)
		f.cancel("orders", ids[0])
		return t.Context()
	})
	require.NoError(t, err)
	require.Equal(t, state.Cancelled, verifications[0].Failure)
	require.Equal(t, outcome.Match, verifications[1].Verdict)
}
