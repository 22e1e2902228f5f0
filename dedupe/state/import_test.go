package state_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func TestImport_CompletesQueuedJobWithoutCall(t *testing.T) {
	f := newFixture(t)
	id := f.admitBulk("a").ID
	intent := f.newIntentCommand("first", plainQuote)
	require.True(t, f.importVerdict(outcome.Match, time.Minute))

	assert.Equal(t, state.Result{Verdict: outcome.Match, Vendor: state.ImportedVendor}, f.getVerification(id).Result)
	assert.Equal(t, []state.Saving{{Client: "a", Vendor: state.ImportedVendor, Price: importPrice, RequestCount: 1}}, f.effects.Savings)
	assert.Equal(t, state.LockLost, f.recordIntent(intent))
	assert.Empty(t, f.state.Calls)
}

func TestImport_DoesNotCompleteJobWithStricterMaxAge(t *testing.T) {
	f := newFixture(t)
	id := f.admitRequest(state.Request{Client: "a", Priority: state.Bulk, MaxAge: time.Minute}).ID
	require.True(t, f.importVerdict(outcome.Match, time.Minute+time.Millisecond))

	assert.True(t, f.getVerification(id).IsOpen())
}

func TestImport_DuringCallPreventsRetry(t *testing.T) {
	f := newFixture(t)
	id := f.admitBulk("a").ID
	call := f.startCall("first", plainQuote)
	f.importVerdict(outcome.Match, 0)
	assert.Equal(t, state.Running, f.getVerification(id).Status)

	f.commitOutcome(call, outcome.Throttled, outcome.Free)
	assert.Equal(t, state.ImportedVendor, f.getVerification(id).Vendor)
}

func TestImport_KeepsNewerResult(t *testing.T) {
	f := newFixture(t)
	f.storeMatch()

	assert.False(t, f.importVerdict(outcome.Mismatch, time.Minute))
	assert.Zero(t, f.effects)
}

func TestImport_ResentCommitReportsSuccess(t *testing.T) {
	f := newFixture(t)
	f.importVerdict(outcome.Match, time.Minute)

	assert.True(t, f.importVerdict(outcome.Match, time.Minute))
	assert.Zero(t, f.effects)
}

func TestImport_ExpiredVerdictEndsReuseOfOlderResult(t *testing.T) {
	f := newFixture(t)
	id := f.storeMatch()
	f.advanceClock(time.Hour)

	assert.False(t, f.importVerdict(outcome.NoRecord, testPolicy.TTLs.NoRecord))
	assert.Equal(t, state.New, f.admitBulk("a").Source)
	assert.Equal(t, outcome.Match, f.getVerification(id).Verdict)
}

func TestErase_RemovesResultAndFailsOpenVerification(t *testing.T) {
	f := newFixture(t)
	storedID := f.storeMatch()
	f.advanceClock(testPolicy.TTLs.Match)
	openID := f.admitBulk("a").ID
	f.apply((*state.Transition).Erase)

	assert.ElementsMatch(t, []state.ID{storedID, openID}, f.effects.Erased)
	assert.True(t, f.state.IsEmpty())
	assert.NotContains(t, f.archive, storedID)
	assert.Equal(t, state.Forgotten, f.getVerification(openID).Failure)
}

func TestErase_LateVerdictCorrectsLedgerAndIsNotStored(t *testing.T) {
	f := newFixture(t)
	f.admitBulk("a")
	call := f.startCall("first", plainQuote)
	f.apply((*state.Transition).Erase)
	assert.Equal(t, outcome.InDoubt, f.effects.Calls[0].Billing)

	f.commitMatch(call)
	assert.Equal(t, outcome.Billed, f.effects.Corrections[0].After.Billing)
	assert.True(t, f.state.IsEmpty())
}

func TestMerge_KeepsNewerResultAndArchivesOlder(t *testing.T) {
	f := newFixture(t)
	olderID := f.storeMatch()
	older := f.state
	f.state = state.State{}
	f.advanceClock(time.Minute)
	f.importVerdict(outcome.Mismatch, 0)
	newer := f.state

	for _, pair := range [][2]state.State{{older, newer}, {newer, older}} {
		f.state = pair[0]
		f.apply(func(transition *state.Transition) { transition.Merge(pair[1]) })

		assert.Equal(t, newer.Stored, f.state.Stored)
		require.Len(t, f.effects.Archived, 1)
		assert.Equal(t, olderID, f.effects.Archived[0].Record.ID)
		assert.Equal(t, older.Calls, f.effects.Archived[0].Calls)
	}
}
