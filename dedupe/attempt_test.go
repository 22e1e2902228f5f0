package dedupe_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func TestLateVerdict_ReplacesOlderResult(t *testing.T) {
	f := newFixture(t)
	f.verify(defaultRequest, outcome.Mismatch)
	f.Advance(time.Hour)
	f.failInDoubt(f.admit(maxAgeRequest).ID)(outcome.Match)
	require.Equal(t, outcome.Match, f.admit(defaultRequest).Verdict)
	require.Equal(t, state.Stored, f.admit(maxAgeRequest).Source)
}

func TestLateVerdict_DoesNotReplaceNewerResult(t *testing.T) {
	f := newFixture(t)
	commitLateVerdict := f.failInDoubt(f.admit(defaultRequest).ID)
	f.Advance(time.Hour)
	newerID := f.verify(defaultRequest, outcome.Mismatch)
	commitLateVerdict(outcome.Match)
	require.Equal(t, newerID, f.admit(defaultRequest).ID)
}

func TestLateVerdict_IsStoredAfterFailure(t *testing.T) {
	f := newFixture(t)
	failedID := f.admit(defaultRequest).ID
	commitLateVerdict := f.failInDoubt(failedID)
	inDoubtCall := f.listCalls()[0]
	f.Advance(time.Hour)
	retryID := f.admit(defaultRequest).ID
	retryLock := f.acquireLock(retryID)
	commitLateVerdict(outcome.Match)

	_, decision := f.tryIntent(retryLock)
	require.Equal(t, state.LockLost, decision)
	_, claim, err := f.TryLock(t.Context(), retryID)
	require.NoError(t, err)
	require.Equal(t, state.Stop, claim.Action)
	require.Equal(t, state.Failed, f.getVerification(failedID).Status, "a finished verification never changes")
	require.Equal(t, outcome.Match, f.getVerification(retryID).Verdict)
	require.Equal(t, state.Stored, f.admit(defaultRequest).Source)

	calls, totals := f.listCalls(), f.getUsage().Total()
	require.Len(t, calls, 1)
	require.Equal(t, inDoubtCall.ID(), calls[0].ID())
	require.True(t, calls[0].WasInDoubt)
	require.Equal(t, outcome.Billed, calls[0].Billing)
	require.EqualValues(t, 1, totals.Billed)
	require.Zero(t, totals.InDoubt)
	entries := f.redis.Client.XRange(t.Context(), f.listKeys(ledger.EntriesKey)[0], "-", "+").Val()
	require.Equal(t, outcome.InDoubt, ledger.DecodeCall(entries[0]).Billing, "the entry itself never changes")
	history, err := f.Inspect(t.Context(), failedID)
	require.NoError(t, err)
	require.Contains(t, calls[0].OtherVerifications, string(retryID))
	calls[0].OtherVerifications = nil
	require.Equal(t, calls, history.Calls, "an archived verification has the corrected call")

	require.NoError(t, f.ledger.Trim(t.Context(), time.Now().Add(time.Hour)))
	require.Empty(t, f.listCalls())
	require.Equal(t, totals, f.getUsage().Total(), "the totals outlive the entries")
}

func TestCommit_RetractsAbandonedCallThatWasNeverSent(t *testing.T) {
	f := newFixture(t)
	id := f.admit(defaultRequest).ID
	stalledLock := f.acquireLock(id)
	f.startCall(stalledLock)
	f.sweepPastLockTTL()
	require.Len(t, f.listCalls(), 1)

	f.commit(stalledLock, state.Attempt{})
	require.Empty(t, f.listCalls())
	require.Empty(t, f.acquireLock(id).Calls)
	require.Equal(t, ledger.Totals{New: 1}, f.getUsage().Total())
}

func TestCommit_FallbackVerdictReplacesMissedDeadline(t *testing.T) {
	f := newFixture(t)
	id := f.admit(defaultRequest).ID
	noRecord := state.Result{Verdict: outcome.NoRecord, Vendor: "main"}
	f.commit(f.acquireLock(id), state.Attempt{Fallback: noRecord})
	require.True(t, f.admit(defaultRequest).IsOpen())

	f.Advance(defaultPolicy.Deadlines.Interactive)
	f.sweep()
	require.Equal(t, noRecord, f.getVerification(id).Result)
	require.Equal(t, state.Stored, f.admit(defaultRequest).Source)
}

func TestCommit_CompletesJobOfThousandClients(t *testing.T) {
	f := newFixture(t)
	const clientCount = 1000
	id := f.admit(defaultRequest).ID
	require.NoError(t, syncutil.InParallel(t.Context(), 200, clientCount, func(ctx context.Context, index int) error {
		_, err := f.Admit(ctx, withDefaults(state.Request{Client: fmt.Sprint("client", index), Notify: true}), dedupe.AdmitOptions{})
		return err
	}))
	f.completeJob(id, outcome.Match)
	require.EqualValues(t, clientCount*callPrice, f.getUsage().Total().Saved)
	require.EqualValues(t, clientCount, f.redis.Do("zcard", f.listKeys("outbox")[0]).Val())
	f.requireNoJobKeys()
}

func TestFinishedJob_LeavesNoTimerLockOrPermanentKey(t *testing.T) {
	t.Parallel()
	for name, finishJob := range map[string]func(fixture, state.ID){
		"verdict":      func(f fixture, id state.ID) { f.completeJob(id, outcome.Match) },
		"failure":      func(f fixture, id state.ID) { f.failJob(id, state.VendorRejected) },
		"in doubt":     func(f fixture, id state.ID) { f.failInDoubt(id) },
		"late verdict": func(f fixture, id state.ID) { f.failInDoubt(id)(outcome.Match) },
		"import":       func(f fixture, _ state.ID) { f.importResult(outcome.Match, 0) },
		"erasure":      func(f fixture, _ state.ID) { f.erase(0) },
		"erasure during a call": func(f fixture, id state.ID) {
			commitVerdict := f.startCall(f.acquireLock(id))
			f.erase(0)
			commitVerdict(outcome.Match)
		},
		"cancellation while locked": func(f fixture, id state.ID) {
			lock := f.acquireLock(id)
			for _, client := range clients {
				f.cancelAll(client)
			}
			f.commit(lock, state.Attempt{})
		},
		"deadline during a backoff": func(f fixture, id state.ID) {
			f.commit(f.acquireLock(id), state.Attempt{Backoff: day})
			f.Advance(defaultPolicy.Deadlines.Bulk)
			f.sweep()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			bulkID := f.admit(bulkRequest).ID
			interactiveID := f.admit(defaultRequest).ID
			f.admit(lendingRequest)
			finishJob(f, interactiveID)
			for _, id := range []state.ID{bulkID, interactiveID} {
				require.NotZero(t, f.getVerification(id).FinishedAt)
			}
			f.requireNoJobKeys()

			f.Advance(defaultPolicy.TTLs.Max() + state.ReadableFor)
			require.Zero(t, f.sweep())
			require.NoError(t, f.TrimIndex(t.Context()))
			require.Empty(t, f.listKeys("state:*", "id:*", "index", "queues", "outbox"))
		})
	}
}
