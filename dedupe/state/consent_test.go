package state_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

var (
	onlyMain   = state.NewAllowedVendors("main")
	onlyBackup = state.NewAllowedVendors("backup")
)

func (f *fixture) admitRestricted(client string, allowed state.AllowedVendors) state.Admission {
	return f.admitRequest(state.Request{Client: client, Priority: state.Interactive, Vendors: allowed})
}

// commitLimitedNoRecord commits a free no_record from the only vendor that the attempt's requesters allowed.
func (f *fixture) commitLimitedNoRecord(call pendingCall) {
	command := f.newAttemptCommand(call, outcome.Kind(outcome.NoRecord), outcome.Free)
	command.Result.LimitedTo = onlyMain
	f.commitAttempt(command)
}

func TestConsent_OnlyARequesterThatAllowsTheVendorPays(t *testing.T) {
	f := newFixture(t)
	f.admitRestricted("restricted", onlyBackup)
	require.Equal(t, state.VendorNotAllowed, f.selectPayer(plainQuote, allowAll).Denial)

	f.admitInteractive("other")
	command := f.newIntentCommand("token", plainQuote)
	require.Equal(t, "other", command.Payer.Client)
	f.admitRestricted("other", onlyBackup)
	require.Equal(t, state.PayerChanged, f.recordIntent(command))
}

func TestConsent_APrepaidRepeatNeedsARequesterThatAllowsTheVendor(t *testing.T) {
	f := newFixture(t)
	f.admitInteractive("other")
	f.admitRestricted("restricted", onlyBackup)
	f.commitOutcome(f.startCall("first", idempotentQuote), outcome.Unknown, outcome.InDoubt)
	repeat := f.newIntentCommand("repeat", idempotentQuote)
	require.True(t, repeat.Payer.Prepaid)

	f.cancelRequests("other", "")
	require.Equal(t, state.PayerChanged, f.recordIntent(repeat))
	require.Equal(t, state.VendorNotAllowed, f.selectPayer(idempotentQuote, allowAll).Denial)
}

func TestConsent_ALimitedResultIsNotReusedByARequestThatAllowsMore(t *testing.T) {
	f := newFixture(t)
	f.admitRestricted("restricted", onlyMain)
	f.commitLimitedNoRecord(f.startCall("first", plainQuote))
	require.Equal(t, state.Stored, f.admitRestricted("same", onlyMain).Source)
	require.Equal(t, state.New, f.admitRestricted("wider", state.NewAllowedVendors("main", "backup")).Source)
	require.Equal(t, state.Joined, f.admitInteractive("other").Source)
}

func TestConsent_ALimitedFailureIsNotSharedWithARequestThatAllowsMore(t *testing.T) {
	f := newFixture(t)
	f.admitRestricted("restricted", onlyMain)
	f.commitWithoutCall(state.Attempt{Result: state.Result{Failure: state.VendorAccount, LimitedTo: onlyMain}})
	require.Equal(t, state.Failed, f.admitRestricted("same", onlyMain).Status)
	require.Equal(t, state.New, f.admitInteractive("other").Source)
}

func TestConsent_ARequesterThatJoinsDuringTheCallKeepsTheJobOpen(t *testing.T) {
	f := newFixture(t)
	id := f.admitRestricted("restricted", onlyMain).ID
	call := f.startCall("first", plainQuote)
	f.admitInteractive("other")
	f.commitLimitedNoRecord(call)
	require.Equal(t, state.Queued, f.getVerification(id).Status)
	require.Equal(t, outcome.NoRecord, f.state.Job.Fallback.Verdict)
	require.NotEmpty(t, f.expireJob(state.ExpireCommand{}))
}

func TestConsent_ARequesterThatAllowsMoreEndsTheBackoff(t *testing.T) {
	f := newFixture(t)
	claim := state.ClaimCommand{ID: f.admitRestricted("restricted", onlyMain).ID, HoldsLock: true}
	f.commitWithoutCall(state.Attempt{Backoff: 20 * time.Second})
	f.admitRestricted("same", onlyMain)
	require.Equal(t, state.Wait, f.claimJob(claim).Action)
	f.admitInteractive("other")
	require.Equal(t, state.Proceed, f.claimJob(claim).Action)
}

func TestCommitAttempt_AVerdictWithoutACallIsNotStored(t *testing.T) {
	f := newFixture(t)
	storedID := f.storeMatch()
	f.advanceClock(time.Minute)
	id := f.admitRequest(state.Request{Client: "a", Priority: state.Interactive, MaxAge: time.Second}).ID
	f.commitWithoutCall(state.Attempt{Result: state.Result{Verdict: outcome.Unsupported}})
	require.Equal(t, outcome.Unsupported, f.getVerification(id).Verdict)
	require.Equal(t, storedID, f.state.Stored.ID)
}
