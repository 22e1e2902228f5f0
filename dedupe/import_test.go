package dedupe_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func TestImport_TTLStartsAtVerificationTime(t *testing.T) {
	f := newFixture(t)
	require.Equal(t, 1, f.importResult(outcome.Match, 6*day))
	require.Zero(t, f.importResult(outcome.Match, 6*day), "it is safe to repeat")
	admission := f.admit(defaultRequest)
	require.Equal(t, state.Stored, admission.Source)
	require.Equal(t, state.ImportedVendor, admission.Vendor)
	require.Equal(t, f.Now().Add(-6*day), admission.FinishedAt)
	require.Empty(t, f.listCalls())

	f.Advance(day)
	require.Equal(t, state.New, f.admit(defaultRequest).Source)
}

func TestImport_NeverReplacesNewerResult(t *testing.T) {
	f := newFixture(t)
	id := f.verify(defaultRequest, outcome.Match)
	f.Advance(3 * day)
	require.Zero(t, f.importResult(outcome.Match, 4*day))
	require.Equal(t, id, f.admit(defaultRequest).ID)

	require.Equal(t, 1, f.importResult(outcome.Match, 2*day))
	require.Equal(t, state.ImportedVendor, f.admit(defaultRequest).Vendor)

	require.Zero(t, f.importResult(outcome.Mismatch, day+time.Hour))
	require.Equal(t, state.New, f.admit(defaultRequest).Source, "a later mismatch ends the reuse of the match even if it has expired")
}

func TestImport_KeepsNewestResultOfRepeatedIdentity(t *testing.T) {
	f := newFixture(t)
	newest := dedupe.PastResult{Identity: simulator.NewIdentity(0), Verdict: outcome.Mismatch, VerifiedAt: f.Now()}
	older := dedupe.PastResult{Identity: newest.Identity, Verdict: outcome.Match, VerifiedAt: f.Now().Add(-time.Hour)}
	require.Equal(t, 1, f.importResults(newest, older))
	require.Equal(t, outcome.Mismatch, f.admit(defaultRequest).Verdict)
}

func TestImport_CompletesQueuedJobsWithoutCalls(t *testing.T) {
	f := newFixture(t)
	var (
		ids     []state.ID
		results []dedupe.PastResult
	)
	for index := range 50 {
		ids = append(ids, f.admit(newRequest(index)).ID)
		results = append(results, dedupe.PastResult{Identity: simulator.NewIdentity(index), Verdict: outcome.Match, VerifiedAt: f.Now()})
	}
	require.Equal(t, len(results), f.importResults(results...))
	for _, id := range ids {
		require.Equal(t, state.Result{Verdict: outcome.Match, Vendor: state.ImportedVendor}, f.getVerification(id).Result)
	}
	require.Empty(t, f.listCalls())
	f.requireNoJobKeys()
}
