package dedupe_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// requireErased checks that no key links a verification to an identity.
func (f fixture) requireErased() {
	f.t.Helper()
	for _, field := range []identity.Field{identity.FieldPhone, identity.FieldIDNumber} {
		require.Empty(f.t, f.findByNumber(field))
	}
	require.Empty(f.t, f.listKeys("state:*", "id:*"))
}

// getNumber returns the phone or ID number of the default request's identity.
func getNumber(field identity.Field) string {
	if field == identity.FieldPhone {
		return simulator.NewIdentity(0).Phone
	}
	return simulator.NewIdentity(0).IDNumber
}

func (f fixture) findByNumber(field identity.Field) []state.ID {
	f.t.Helper()
	ids, err := f.FindByNumber(f.t.Context(), field, getNumber(field))
	require.NoError(f.t, err)
	return ids
}

func TestErase_DeletesCurrentAndArchivedVerifications(t *testing.T) {
	t.Parallel()
	for name, erase := range map[string]func(f fixture, ids []state.ID) (dedupe.Erased, error){
		"by identity": func(f fixture, _ []state.ID) (dedupe.Erased, error) {
			return f.Erase(f.t.Context(), simulator.NewIdentity(0))
		},
		"by oldest id": func(f fixture, ids []state.ID) (dedupe.Erased, error) { return f.EraseByID(f.t.Context(), ids[0]) },
		"by newest id": func(f fixture, ids []state.ID) (dedupe.Erased, error) {
			return f.EraseByID(f.t.Context(), ids[len(ids)-1])
		},
		"by phone number": func(f fixture, _ []state.ID) (dedupe.Erased, error) {
			return f.EraseByNumber(f.t.Context(), identity.FieldPhone, getNumber(identity.FieldPhone))
		},
		"by ID number": func(f fixture, _ []state.ID) (dedupe.Erased, error) {
			return f.EraseByNumber(f.t.Context(), identity.FieldIDNumber, getNumber(identity.FieldIDNumber))
		},
	} {
		for _, rotatesSecret := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, rotatesSecret=%t", name, rotatesSecret), func(t *testing.T) {
				f := newFixture(t)
				ids := []state.ID{f.verify(defaultRequest, outcome.Match)}
				f.Advance(time.Hour)
				ids = append(ids, f.verify(maxAgeRequest, outcome.Match))
				f.Advance(time.Hour)
				if rotatesSecret {
					f = f.startProcessAfterRotation()
				}
				ids = append(ids, f.verify(maxAgeRequest, outcome.Mismatch))
				require.ElementsMatch(t, ids, f.findByNumber(identity.FieldPhone))

				erased, err := erase(f, ids)
				require.NoError(t, err)
				require.ElementsMatch(t, ids, erased.IDs)
				f.requireErased()
				require.Len(t, f.listCalls(), len(ids), "the ledger is kept")
			})
		}
	}
}

func TestErase_DeletesImportedResults(t *testing.T) {
	f := newFixture(t)
	f.importResult(outcome.Match, 2*day)
	f.importResult(outcome.Match, day)
	require.Len(t, f.erase(0), 2)
	f.requireErased()
}

func TestErase_DiscardsVerdictOfCallInFlight(t *testing.T) {
	f := newFixture(t)
	id := f.admit(defaultRequest).ID
	commitVerdict := f.startCall(f.acquireLock(id))
	require.Equal(t, []state.ID{id}, f.erase(0))
	commitVerdict(outcome.Match)

	require.Equal(t, state.Forgotten, f.getVerification(id).Failure)
	require.Equal(t, outcome.Billed, f.listCalls()[0].Billing)
	require.Empty(t, f.findByNumber(identity.FieldPhone))
	require.Empty(t, f.listKeys("state:*"))
}
