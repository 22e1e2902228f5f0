package dedupe_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/test/redistest"
)

func newSlowDiskFixture(t *testing.T) fixture {
	t.Helper()
	t.Parallel()
	return newFixtureOn(t, redistest.StartSlowRedis(t, 300*time.Millisecond))
}

func TestAdmit_ReturnsOnlyOnceJobIsInAppendOnlyFile(t *testing.T) {
	f := newSlowDiskFixture(t)
	f.redis.AwaitSync()
	require.NoError(t, syncutil.InParallel(t.Context(), 10, 10, func(ctx context.Context, index int) error {
		admission, err := f.Admit(ctx, withDefaults(newRequest(index)), dedupe.AdmitOptions{})
		if err == nil && !f.appendOnlyFileContains(string(admission.ID)) {
			return fmt.Errorf("verification %s is not in the append-only file", admission.ID)
		}
		return err
	}))
}

func TestFailure_IsReturnedOnlyOnceItIsInAppendOnlyFile(t *testing.T) {
	t.Parallel()
	for name, readVerification := range map[string]func(fixture, state.ID) state.Verification{
		"Get":   fixture.getVerification,
		"Admit": func(f fixture, _ state.ID) state.Verification { return f.admit(defaultRequest).Verification },
	} {
		t.Run(name, func(t *testing.T) {
			f := newSlowDiskFixture(t)
			id := f.admit(defaultRequest).ID
			f.Advance(time.Hour)
			f.redis.AwaitSync()
			f.sweep()
			require.Equal(t, state.DeadlineExceeded, readVerification(f, id).Failure)
			require.True(t, f.appendOnlyFileContains(string(state.DeadlineExceeded)))
		})
	}
}

func TestMaxmemory_RejectsNewJobsButStoresAndServesResults(t *testing.T) {
	f := newFixture(t)
	id := f.admit(defaultRequest).ID
	commitVerdict := f.startCall(f.acquireLock(id))
	f.redis.Do("config", "set", "maxmemory", "1")

	_, err := f.Admit(t.Context(), withDefaults(newRequest(1)), dedupe.AdmitOptions{})
	require.ErrorContains(t, err, "OOM")
	pastResult := dedupe.PastResult{Identity: simulator.NewIdentity(2), Verdict: outcome.Match, VerifiedAt: f.Now()}
	err = f.newImporter().Import(t.Context(), []dedupe.PastResult{pastResult})
	require.ErrorContains(t, err, "OOM")
	require.Len(t, f.listKeys("state:*", "id:*"), 2, "only the first job has keys")

	commitVerdict(outcome.Match)
	require.Equal(t, outcome.Match, f.getVerification(id).Verdict)
	require.Equal(t, state.Stored, f.admit(defaultRequest).Source)
	require.Equal(t, state.Stored, f.admit(lendingRequest).Source)
	require.Equal(t, []state.ID{id}, f.erase(0))
}

func TestAdmit_FailsAfterDataLoss(t *testing.T) {
	f := newFixture(t)
	f.verify(defaultRequest, outcome.Match)
	f.redis.Do("flushall")
	_, err := f.Admit(t.Context(), withDefaults(defaultRequest), dedupe.AdmitOptions{})
	require.ErrorIs(t, err, redisdb.ErrDataLost)
	require.ElementsMatch(t, f.listKeys("dataset", "record"), f.listKeys("*"), "only the loss record and its fences are written")
}
