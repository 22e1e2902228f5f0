package dedupe_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func (f fixture) startProcessWithSecrets(secret, previousSecret byte) fixture {
	f.t.Helper()
	return f.startProcess(f.redis.Address, keyring.Secret{secret}, keyring.Secret{previousSecret})
}

// startProcessAfterRotation returns a process that has a new secret, and knows that all others have it too.
func (f fixture) startProcessAfterRotation() fixture {
	f.t.Helper()
	rotated := f.startProcessWithSecrets(2, 1)
	require.NoError(f.t, rotated.SetSecretDistributed(f.t.Context(), rotated.Keyring(), true))
	return rotated
}

func TestRotation_ProcessesWithEitherSecretShareEveryVerification(t *testing.T) {
	oldProcess := newFixture(t)
	newProcess := oldProcess.startProcessWithSecrets(2, 1)
	for index := range 32 {
		processes := []fixture{oldProcess, newProcess}
		request := newRequest(index)
		id := processes[index%2].admit(request).ID
		require.Equal(t, id, processes[1-index%2].admit(request).ID)
		processes[index/2%2].completeJob(id, outcome.Match)
		for _, process := range processes {
			require.Equal(t, id, process.admit(request).ID)
		}
	}
}

func TestRotation_ProcessThatMissedItNeitherAdmitsNorCalls(t *testing.T) {
	frozen := newFixture(t)
	queuedID := frozen.admit(newRequest(1)).ID
	frozen.Advance(time.Minute)
	frozen.startProcessAfterRotation().verify(defaultRequest, outcome.Match)

	_, err := frozen.Admit(t.Context(), withDefaults(defaultRequest), dedupe.AdmitOptions{})
	require.ErrorIs(t, err, dedupe.ErrSecretReplaced)
	lock, _, err := frozen.TryLock(t.Context(), queuedID)
	require.ErrorIs(t, err, dedupe.ErrSecretReplaced)
	require.Nil(t, lock)
}

func TestRotation_ReusedResultSurvivesSecondRotation(t *testing.T) {
	first := newFixture(t)
	ids := make([]state.ID, 32)
	for index := range ids {
		ids[index] = first.verify(newRequest(index), outcome.Match)
	}
	second := first.startProcessAfterRotation()
	for index, id := range ids {
		require.Equal(t, id, second.admit(newRequest(index)).ID)
	}
	require.Len(t, second.listKeys("state:*"), len(ids), "a state is moved, not copied")

	third := second.startProcessWithSecrets(3, 2)
	for index, id := range ids {
		require.Equal(t, id, third.admit(newRequest(index)).ID)
		require.Equal(t, outcome.Match, third.getVerification(id).Verdict)
	}
	_, err := dedupe.OpenKeyring(t.Context(), first.conn, keyring.Secret{1}, keyring.Secret{})
	require.ErrorContains(t, err, "another secret")
}

func TestRotation_PreviousSecretCannotReadWhatIsWrittenAfterDistribution(t *testing.T) {
	oldProcess := newFixture(t)
	rotated := oldProcess.startProcessAfterRotation()
	id := rotated.admit(defaultRequest).ID
	_, _, err := oldProcess.TryLock(t.Context(), id)
	require.ErrorIs(t, err, keyring.ErrUnknownSecret)

	rotated.Advance(time.Second)
	rotated.completeJob(id, outcome.Match)
	require.Equal(t, state.New, oldProcess.previewSource(defaultRequest))
}

func TestRotation_JobUnderPreviousSecretIsJoinedAndCompleted(t *testing.T) {
	oldProcess := newFixture(t)
	id := oldProcess.admit(defaultRequest).ID
	rotated := oldProcess.startProcessAfterRotation()
	require.Equal(t, id, rotated.admit(lendingRequest).ID)
	rotated.completeJob(id, outcome.Match)
	require.Equal(t, id, rotated.admit(defaultRequest).ID)
	rotated.requireNoJobKeys()
}

func TestRotation_LateVerdictFindsMovedState(t *testing.T) {
	f := newFixture(t).startProcessWithSecrets(2, 1)
	commitLateVerdict := f.failInDoubt(f.admit(defaultRequest).ID)
	rotated := f.startProcessAfterRotation()
	require.Equal(t, state.InDoubt, rotated.admit(defaultRequest).Failure)

	commitLateVerdict(outcome.Match)
	require.Equal(t, outcome.Match, rotated.admit(defaultRequest).Verdict)
	require.Equal(t, outcome.Billed, f.listCalls()[0].Billing)
}

func TestRotation_ResultUnderPreviousSecretNeverOutlivesNewerOne(t *testing.T) {
	t.Parallel()
	for name, storeMismatch := range map[string]func(fixture){
		"paid":     func(f fixture) { f.verify(maxAgeRequest, outcome.Mismatch) },
		"imported": func(f fixture) { f.importResult(outcome.Mismatch, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			oldProcess := newFixture(t)
			oldProcess.verify(defaultRequest, outcome.Match)
			oldProcess.Advance(time.Hour)
			rotated := oldProcess.startProcessAfterRotation()
			storeMismatch(rotated)
			require.Equal(t, outcome.Mismatch, rotated.admit(defaultRequest).Verdict)
			rotated.Advance(2 * day)
			require.Equal(t, state.New, rotated.admit(defaultRequest).Source)
		})
	}
}
