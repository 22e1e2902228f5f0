package state_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

const (
	startTime   state.Timestamp = 1_800_000_000_000
	callPrice   money.Amount    = 300_000
	importPrice money.Amount    = 250_000
)

var (
	testPolicy = state.Policy{
		TTLs: state.ResultTTLs{
			Match: 2 * time.Hour, Mismatch: time.Hour, NoRecord: 10 * time.Minute, Failed: 5 * time.Second, InDoubt: 20 * time.Second,
		},
		Deadlines: state.Deadlines{Interactive: 30 * time.Second, Bulk: time.Hour},
	}

	plainQuote      = state.Quote{Vendor: "main", Price: callPrice, Day: "2027-01-15"}
	idempotentQuote = state.Quote{Vendor: "main", Price: callPrice, Day: "2027-01-15", Idempotent: true}

	// decoder and mustEncode have the options of package dedupe.
	decoder, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()
)

func mustEncode(value any) []byte {
	encoded, err := cbor.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

func formatID(number int) state.ID {
	return state.ID(fmt.Sprintf("00000000-0000-4000-8000-%012d", number))
}

func newIDSequence() func() state.ID {
	count := 0
	return func() state.ID {
		count++
		return formatID(count)
	}
}

func newAdmitCommand(request state.Request) state.AdmitCommand {
	return state.AdmitCommand{Request: request, Seal: func(state.ID) []byte { return []byte("sealed") }}
}

// fixture applies commands to one identity, one transition for each.
type fixture struct {
	t       *testing.T
	policy  state.Policy
	now     state.Timestamp
	newID   func() state.ID
	state   state.State
	effects state.Effects // Of the last transition.
	archive map[state.ID]state.Snapshot
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return &fixture{t: t, policy: testPolicy, now: startTime, newID: newIDSequence(), archive: map[state.ID]state.Snapshot{}}
}

func (f *fixture) advanceClock(duration time.Duration) { f.now = f.now.Add(duration) }

func (f *fixture) apply(command func(*state.Transition)) {
	transition := state.NewTransition(f.state, f.policy, f.now, f.newID)
	command(transition)
	f.state, f.effects = transition.Finish()
	for _, snapshot := range f.effects.Archived {
		f.archive[snapshot.Record.ID] = snapshot
	}
}

func (f *fixture) getVerification(id state.ID) state.Verification {
	if record := f.state.FindRecord(id); record != nil {
		return f.state.Snapshot(record).Verification()
	}
	require.Contains(f.t, f.archive, id)
	return f.archive[id].Verification()
}

func (f *fixture) admitCommand(command state.AdmitCommand) (admission state.Admission) {
	f.apply(func(t *state.Transition) { admission = t.Admit(command) })
	return admission
}

func (f *fixture) admitRequest(request state.Request) state.Admission {
	return f.admitCommand(newAdmitCommand(request))
}

func (f *fixture) admitInteractive(client string) state.Admission {
	return f.admitRequest(state.Request{Client: client, Priority: state.Interactive})
}

func (f *fixture) admitBulk(client string) state.Admission {
	return f.admitRequest(state.Request{Client: client, Priority: state.Bulk})
}

func (f *fixture) cancelRequests(client string, id state.ID) (count int) {
	f.apply(func(t *state.Transition) { count = t.Cancel(client, id) })
	return count
}

func (f *fixture) claimJob(command state.ClaimCommand) (decision state.ClaimDecision) {
	f.apply(func(t *state.Transition) { decision = t.Claim(command) })
	return decision
}

func (f *fixture) expireJob(command state.ExpireCommand) (tasks []state.Task) {
	f.apply(func(t *state.Transition) { tasks = t.Expire(command) })
	return tasks
}

func (f *fixture) importVerdict(verdict outcome.Verdict, age time.Duration) (stored bool) {
	return f.importCommand(state.ImportCommand{ImportID: "import", Verdict: verdict, VerifiedAt: f.now.Add(-age)}) == state.ImportStored
}

func (f *fixture) importCommand(command state.ImportCommand) (result state.ImportOutcome) {
	command.Price = importPrice
	f.apply(func(t *state.Transition) { result = t.Import(command) })
	return result
}

func (f *fixture) selectPayer(quote state.Quote, authorize func(state.Payer) state.Denial) state.PayerDecision {
	decision, err := f.state.SelectPayer(quote, f.now, func(payer state.Payer) (state.Denial, error) { return authorize(payer), nil })
	require.NoError(f.t, err)
	return decision
}

func allowAll(state.Payer) state.Denial { return state.NotDenied }

func denyAll(state.Payer) state.Denial { return state.BudgetSpent }

func (f *fixture) newIntentCommand(token string, quote state.Quote) state.IntentCommand {
	return state.IntentCommand{JobID: f.state.Job.ID, Token: token, HoldsLock: true, Payer: f.selectPayer(quote, allowAll).Payer, Quote: quote}
}

func (f *fixture) recordIntent(command state.IntentCommand) (decision state.IntentDecision) {
	f.apply(func(t *state.Transition) { decision = t.RecordIntent(command) })
	return decision
}

// pendingCall is a call whose intent is recorded.
type pendingCall struct {
	state.Call

	idempotent bool
}

// startCall advances the clock by a millisecond before and after the intent.
func (f *fixture) startCall(token string, quote state.Quote) pendingCall {
	f.advanceClock(time.Millisecond)
	require.Equal(f.t, state.IntentRecorded, f.recordIntent(f.newIntentCommand(token, quote)))
	f.advanceClock(time.Millisecond)
	return pendingCall{Call: *f.state.Job.Intent, idempotent: quote.Idempotent}
}

// abandonCall lets the lock of the call in flight expire.
func (f *fixture) abandonCall() {
	f.advanceClock(state.LockTTL)
	f.expireJob(state.ExpireCommand{})
}

// newAttemptCommand has a result if kind is a verdict. The task holds the lock if the call is still in flight.
func (f *fixture) newAttemptCommand(call pendingCall, kind outcome.Kind, billing outcome.Billing) state.AttemptCommand {
	call.FinishedAt = f.now
	call.Kind = kind
	call.Billing = billing
	command := state.AttemptCommand{JobID: call.JobID, Token: call.ID, Attempt: state.Attempt{Call: &call.Call, Idempotent: call.idempotent}}
	command.HoldsLock = f.state.MayRenewLock(call.JobID, call.ID, false)
	if verdict, isVerdict := kind.Verdict(); isVerdict {
		command.Result = state.Result{Verdict: verdict, Vendor: call.Vendor}
	}
	return command
}

func (f *fixture) commitAttempt(command state.AttemptCommand) (receipt state.AttemptReceipt) {
	f.apply(func(t *state.Transition) { receipt = t.CommitAttempt(command) })
	return receipt
}

func (f *fixture) commitOutcome(call pendingCall, kind outcome.Kind, billing outcome.Billing) state.AttemptReceipt {
	return f.commitAttempt(f.newAttemptCommand(call, kind, billing))
}

func (f *fixture) commitMatch(call pendingCall) {
	f.commitOutcome(call, outcome.Kind(outcome.Match), outcome.Billed)
}

// commitWithoutCall commits an attempt of the lock's holder that has recorded no intent.
func (f *fixture) commitWithoutCall(attempt state.Attempt) {
	f.commitAttempt(state.AttemptCommand{Attempt: attempt, JobID: f.state.Job.ID, Token: "unused", HoldsLock: true})
}

// storeMatch runs a job of client "a" to completion, and returns its verification's id.
func (f *fixture) storeMatch() state.ID {
	id := f.admitInteractive("a").ID
	f.commitMatch(f.startCall("first", plainQuote))
	return id
}
