package state_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func (f *fixture) invalidate(selector state.Selector) (invalidation state.Invalidation) {
	if selector.To == 0 {
		selector.To = f.now
	}
	f.apply(func(t *state.Transition) { invalidation = t.Invalidate(selector) })
	f.advanceClock(time.Millisecond)
	return invalidation
}

func TestInvalidate_EndsReuseAndKeepsVerificationReadable(t *testing.T) {
	f := newFixture(t)
	id := f.storeMatch()
	f.admitRequest(state.Request{Client: "b", Notify: true})
	invalidatedAt := f.now.Time()

	require.True(t, f.invalidate(state.Selector{Vendor: "main"}).WasReusable)
	assert.Equal(t, []state.Webhook{{ID: id, Client: "b", Invalidated: true}}, f.effects.Webhooks)
	assert.Equal(t, outcome.Match, f.getVerification(id).Verdict)
	assert.Equal(t, invalidatedAt, f.getVerification(id).InvalidatedAt)

	f.invalidate(state.Selector{Vendor: "main"})
	assert.Zero(t, f.effects, "it is safe to repeat")
	assert.Equal(t, state.New, f.admitBulk("a").Source)
}

func TestInvalidate_KeepsResultsThatAreNotSelected(t *testing.T) {
	f := newFixture(t)
	f.storeMatch()
	for _, selector := range []state.Selector{
		{Vendor: "backup"},
		{Verdict: outcome.Mismatch},
		{ImportID: "import"},
		{Origins: map[state.Origin]bool{}},
		{To: startTime},
		{From: f.now + 1, To: f.now + 2},
	} {
		f.invalidate(selector)
		assert.Zero(t, f.effects, "%+v", selector)
	}
}

func TestInvalidate_DiscardsVerdictOfCallInFlight(t *testing.T) {
	f := newFixture(t)
	id := f.admitBulk("a").ID
	first := f.startCall("first", idempotentQuote)
	require.True(t, f.invalidate(state.Selector{Vendor: "main"}).CallInFlight)
	f.commitMatch(first)
	require.True(t, f.getVerification(id).IsOpen())
	assert.Equal(t, outcome.Billed, f.effects.Calls[0].Billing)

	second := f.startCall("second", idempotentQuote)
	assert.NotEqual(t, first.IdempotencyKey(), second.IdempotencyKey())
	f.commitOutcome(second, outcome.Kind(outcome.Mismatch), outcome.Billed)
	assert.Equal(t, outcome.Billed, f.effects.Calls[0].Billing)
	assert.Equal(t, outcome.Mismatch, f.getVerification(id).Verdict)
}

func TestInvalidate_KeepsAnotherVerdictOfCallInFlight(t *testing.T) {
	f := newFixture(t)
	id := f.admitBulk("a").ID
	call := f.startCall("first", plainQuote)
	f.invalidate(state.Selector{Verdict: outcome.Mismatch})
	f.commitMatch(call)

	assert.Equal(t, outcome.Match, f.getVerification(id).Verdict)
}

func TestInvalidate_DiscardsLateVerdictOfFailedJob(t *testing.T) {
	f := newFixture(t)
	f.admitInteractive("a")
	call := f.startCall("first", plainQuote)
	f.abandonCall()
	f.commitWithoutCall(state.Attempt{Result: state.Result{Failure: state.InDoubt}})
	f.invalidate(state.Selector{Vendor: "main"})
	f.commitMatch(call)

	assert.Equal(t, outcome.Billed, f.effects.Corrections[0].After.Billing)
	assert.Nil(t, f.state.Stored)
}

func TestInvalidate_DiscardsLateVerdictThatSharesAnotherCallsBill(t *testing.T) {
	f := newFixture(t)
	f.admitInteractive("a")
	first := f.startCall("first", idempotentQuote)
	f.abandonCall()
	f.commitMatch(f.startCall("repeat", idempotentQuote))
	f.invalidate(state.Selector{Vendor: "main"})
	f.commitMatch(first)

	assert.Nil(t, f.state.Stored)
}

func TestInvalidate_LateVerdictLinksToItsOwnCallAndNotToARevokedOne(t *testing.T) {
	f := newFixture(t)
	f.admitBulk("a")
	first := f.startCall("first", plainQuote)
	f.abandonCall()
	second := f.startCall("second", plainQuote)
	f.invalidate(state.Selector{From: f.now})
	f.commitMatch(second)
	f.commitMatch(first)

	assert.Equal(t, first.ID, f.state.Stored.CallID)
}

func TestInvalidate_BlocksImportOfTheSameVerdictOnly(t *testing.T) {
	f := newFixture(t)
	row := state.ImportCommand{ImportID: "first", Verdict: outcome.Match, VerifiedAt: f.now}
	f.importCommand(row)
	f.invalidate(state.Selector{ImportID: "first"})

	row.ImportID = "second"
	row.Replace = true
	assert.Equal(t, state.ImportInvalidated, f.importCommand(row))
	row.Verdict = outcome.Mismatch
	assert.Equal(t, state.ImportStored, f.importCommand(row))
	assert.True(t, f.importVerdict(outcome.Match, 0), "it was verified after the invalidation")
}

func TestImport_ConflictNeedsReplace(t *testing.T) {
	f := newFixture(t)
	row := state.ImportCommand{ImportID: "first", Verdict: outcome.Match, VerifiedAt: f.now}
	f.importCommand(row)
	id := f.admitRequest(state.Request{Client: "a", Notify: true}).ID

	row.ImportID = "second"
	assert.Equal(t, state.ImportSuperseded, f.importCommand(row))
	row.Verdict = outcome.Mismatch
	assert.Equal(t, state.ImportConflict, f.importCommand(row))
	assert.Zero(t, f.effects)

	row.Replace = true
	assert.Equal(t, state.ImportReplaced, f.importCommand(row))
	assert.Equal(t, []state.Webhook{{ID: id, Client: "a", Invalidated: true}}, f.effects.Webhooks)
	assert.Equal(t, outcome.Mismatch, f.admitBulk("a").Verdict)
}

func TestImport_UnknownVerdictEndsReuseOfImportsOnly(t *testing.T) {
	f := newFixture(t)
	f.storeMatch()
	f.advanceClock(time.Minute)
	f.importVerdict("", 0)
	require.NotNil(t, f.state.Stored)

	f.importVerdict(outcome.Match, 0)
	f.importVerdict("", 0)
	require.Nil(t, f.state.Stored)
	assert.True(t, f.importVerdict(outcome.Match, 0), "a corrected table is not blocked")
}

func TestTTL_LengtheningAppliesOnlyToNewResults(t *testing.T) {
	f := newFixture(t)
	f.storeMatch()
	f.policy.PastTTLs = []state.PastTTL{{Class: "match", TTL: time.Minute, UsedUntil: f.now}}
	f.advanceClock(time.Minute)
	require.Equal(t, state.New, f.admitInteractive("a").Source)

	f.commitMatch(f.startCall("second", plainQuote))
	f.advanceClock(time.Hour)
	assert.Equal(t, state.Stored, f.admitInteractive("a").Source)
}

func TestTTL_OnlyBilledNoRecordHasItsOwn(t *testing.T) {
	t.Parallel()
	for billing, expected := range map[outcome.Billing]state.Source{outcome.Billed: state.Stored, outcome.Free: state.New} {
		t.Run(string(billing), func(t *testing.T) {
			f := newFixture(t)
			f.policy.TTLs.BilledNoRecord = time.Hour
			f.admitInteractive("a")
			f.commitOutcome(f.startCall("first", plainQuote), outcome.Kind(outcome.NoRecord), billing)
			f.advanceClock(time.Hour - time.Millisecond)
			assert.Equal(t, expected, f.admitInteractive("a").Source)
		})
	}
}
