package dedupe_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// newRowsOfAllChecks returns a match for each check that subject's fields allow.
func newRowsOfAllChecks(subject identity.Identity, verifiedAt time.Time) (rows []dedupe.PastResult) {
	for _, check := range identity.Checks() {
		checked, _ := subject.As(check)
		rows = append(rows, dedupe.PastResult{Identity: checked, Verdict: outcome.Match, VerifiedAt: verifiedAt})
	}
	return rows
}

func TestErase_BlocksOlderImportsOfEveryCheck(t *testing.T) {
	t.Parallel()
	subject := simulator.NewIdentity(0)
	for name, erase := range map[string]func(fixture) (dedupe.Erased, error){
		"by identity": func(f fixture) (dedupe.Erased, error) { return f.Erase(f.t.Context(), subject) },
		"by id":       func(f fixture) (dedupe.Erased, error) { return f.EraseByID(f.t.Context(), f.admit(defaultRequest).ID) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			rows := newRowsOfAllChecks(subject, f.Now().Add(-time.Hour))
			namesake := newRowsOfAllChecks(subject.With(identity.FieldName, "测丙丁"), f.Now().Add(-time.Hour))
			require.Equal(t, 2, f.importResults(rows[:2]...))
			require.Equal(t, 1, f.importResults(namesake[1]))

			erased, err := erase(f)
			require.NoError(t, err)
			require.Len(t, erased.IDs, 2)
			require.Len(t, erased.Tags, 1)
			require.Len(t, erased.Tags[0].Numbers(), 2)
			require.Zero(t, f.importResults(rows...))
			require.Equal(t, state.Stored, f.previewSource(state.Request{Identity: namesake[1].Identity}))
			require.Equal(t, 1, f.importResults(namesake[2]))

			f.Advance(time.Second)
			require.Equal(t, len(rows), f.importResults(newRowsOfAllChecks(subject, f.Now())...), "they were verified after the erasure")
		})
	}
}

func TestEraseByNumber_BlocksOlderImportsWithAnyName(t *testing.T) {
	f := newFixture(t)
	_, err := f.EraseByNumber(t.Context(), identity.FieldPhone, getNumber(identity.FieldPhone))
	require.NoError(t, err)
	require.Equal(t, 1, f.importResults(newRowsOfAllChecks(simulator.NewIdentity(0), f.Now())...), "only id_name lacks the number")
}

func TestErase_BlocksImportThatIsAlreadyRunning(t *testing.T) {
	f := newFixture(t)
	importer := f.newImporter()
	require.NoError(t, importer.Import(t.Context(), newRowsOfAllChecks(simulator.NewIdentity(1), f.Now())))
	f.erase(0)
	require.NoError(t, importer.Import(t.Context(), newRowsOfAllChecks(simulator.NewIdentity(0), f.Now())))
	require.Equal(t, len(identity.Checks()), importer.Count(state.ImportErased))
}

func TestErase_BlocksImportAfterSecretHasChanged(t *testing.T) {
	f := newFixture(t)
	f.erase(0)
	f = f.startProcessAfterRotation()
	require.Zero(t, f.importResult(outcome.Match, time.Hour))

	f = f.startProcess(f.redis.Address, keyring.Secret{2}, keyring.Secret{})
	require.Zero(t, f.importResult(outcome.Match, time.Hour))
	f.Advance(time.Second)
	require.Equal(t, 1, f.importResult(outcome.Match, 0))
}
