package dedupe_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func (f fixture) invalidate(selector state.Selector) dedupe.Selection {
	f.t.Helper()
	selector.To = f.timestamp()
	selection, err := f.Invalidate(f.t.Context(), selector)
	require.NoError(f.t, err)
	f.Advance(time.Second)
	return selection
}

func TestInvalidate_ByOneIDReachesEveryVerificationOfTheResult(t *testing.T) {
	f := newFixture(t)
	bulkID := f.admit(bulkRequest).ID
	interactiveID := f.admit(state.Request{Client: "lending", Notify: true}).ID
	f.completeJob(interactiveID, outcome.Match)
	otherID := f.verify(newRequest(1), outcome.Match)
	require.NoError(t, f.AcknowledgeWebhook(t.Context(), state.Webhook{ID: interactiveID, Client: "lending"}))

	origins, unknown, err := f.FindOrigins(t.Context(), []state.ID{interactiveID})
	require.NoError(t, err)
	require.Empty(t, unknown)
	require.Len(t, f.invalidate(state.Selector{Origins: origins}).Verifications, 2)

	require.NotZero(t, f.getVerification(bulkID).InvalidatedAt)
	require.NotZero(t, f.getVerificationAs("lending", interactiveID).InvalidatedAt)
	require.Zero(t, f.getVerification(otherID).InvalidatedAt)
	require.Equal(t, []state.Webhook{{ID: interactiveID, Client: "lending", Invalidated: true}}, f.sweep().Webhooks)
	require.Equal(t, state.New, f.previewSource(defaultRequest))
}

func TestInvalidate_SupersededImportStaysRevoked(t *testing.T) {
	f := newFixture(t)
	verifiedAt := f.Now().Add(-time.Hour)
	f.importResult(outcome.Match, time.Hour)
	importedID := f.admit(defaultRequest).ID
	f.verify(maxAgeRequest, outcome.Mismatch)

	selection := f.invalidate(state.Selector{Vendor: state.ImportedVendor})
	require.False(t, selection.Verifications[0].WasReusable)
	require.NotZero(t, f.getVerification(importedID).InvalidatedAt)
	require.Equal(t, outcome.Mismatch, f.admit(defaultRequest).Verdict)

	f.Advance(3 * day)
	require.Zero(t, f.importResult(outcome.Match, f.Now().Sub(verifiedAt)))
}

func TestPreviewInvalidation_ChangesNothing(t *testing.T) {
	f := newFixture(t)
	f.verify(defaultRequest, outcome.Match)
	f.startCall(f.acquireLock(f.admit(newRequest(1)).ID))
	before := f.loadStates()

	selection, err := f.PreviewInvalidation(t.Context(), state.Selector{Vendor: "main", To: f.timestamp()})
	require.NoError(t, err)
	require.Len(t, selection.Verifications, 1)
	require.True(t, selection.Verifications[0].WasReusable)
	require.Equal(t, 1, selection.CallsInFlight)
	require.Equal(t, before, f.loadStates())
}

func TestInvalidate_SurvivesChangeOfSecret(t *testing.T) {
	f := newFixture(t)
	f.importResult(outcome.Match, time.Hour)
	f.invalidate(state.Selector{Verdict: outcome.Match})
	f = f.startProcessAfterRotation()
	require.Zero(t, f.importResult(outcome.Match, time.Hour))
}

func TestErase_DeletesInvalidatedVerifications(t *testing.T) {
	f := newFixture(t)
	id := f.verify(defaultRequest, outcome.Match)
	f.invalidate(state.Selector{Vendor: "main"})
	require.Equal(t, []state.ID{id}, f.erase(0))
	f.requireErased()
}

func TestInvalidate_RevokesAnAbandonedCallWhoseVerificationIsArchived(t *testing.T) {
	f := newFixture(t)
	commitLateVerdict := f.failInDoubt(f.admit(defaultRequest).ID)
	f.Advance(time.Hour)
	f.cancel("orders", f.admit(defaultRequest).ID) // The state now has the call, but no verification.

	f.invalidate(state.Selector{Vendor: "main"})
	commitLateVerdict(outcome.Match)
	require.Equal(t, state.New, f.previewSource(defaultRequest))
}
