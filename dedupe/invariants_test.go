package dedupe_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func (m *model) checkInvariants() {
	for identityIndex := range modelIdentityCount {
		_, fresh := m.getFreshResult(identityIndex)
		require.Equal(m.t, fresh, m.previewSource(newRequest(identityIndex)) == state.Stored, "a verdict is reused exactly while it is fresh")
	}
	for _, verification := range m.accepted {
		if verification.Status != "" {
			m.checkReadable(verification)
		}
	}
	m.checkDerivedKeys()
	m.checkOwnerCounts()
	m.checkLedger()
}

func (m *model) checkReadable(previous *trackedVerification) {
	current := m.getVerificationAs(previous.client, previous.ID)
	switch {
	case previous.IsOpen():
		require.NotEmpty(m.t, current.Status, "an open verification has disappeared")
		require.Equal(m.t, previous.erased, current.Failure == state.Forgotten)
		m.checkFailure(previous, current)
	case current.Status == "":
		require.True(m.t, previous.erased || m.Now().Sub(previous.FinishedAt) > state.ReadableFor-time.Minute, "it has expired too early")
	default:
		require.Equal(m.t, previous.Verification, current, "a finished verification never changes")
		require.True(m.t, !previous.erased || current.Failure == state.Forgotten, "an erased verification is readable")
	}
	previous.Verification = current
}

func (m *model) checkFailure(previous *trackedVerification, current state.Verification) {
	switch current.Failure {
	case state.Cancelled:
		require.Empty(m.t, previous.activeClients, "one client has cancelled for another")
	case state.BudgetExhausted:
		require.Equal(m.t, state.Interactive, previous.priority, "a bulk verification waits for a budget")
	case state.DeadlineExceeded:
		require.GreaterOrEqual(m.t, current.FinishedAt.Sub(current.CreatedAt), defaultPolicy.Deadlines.Of(previous.priority))
	}
}

// checkIntent checks a call that worker has just been allowed to send.
func (m *model) checkIntent(worker *modelWorker, call state.Call) {
	identityIndex := worker.verification.identityIndex
	open := m.listOpen(identityIndex)
	isPayerActive := slices.ContainsFunc(open, func(verification *trackedVerification) bool { return verification.activeClients[call.Client] })
	require.True(m.t, isPayerActive, "the payer has cancelled")
	if result, fresh := m.getFreshResult(identityIndex); fresh {
		require.False(m.t, result.FinishedAt.After(worker.verification.CreatedAt), "a verdict has arrived since the request")
	}
	calls := m.loadLedger()
	for _, other := range m.intents {
		_, recorded := calls[other.call.ID]
		inFlight := !recorded && other.attempt == nil
		require.False(m.t, inFlight && other.lock.Identity == worker.lock.Identity, "an identity has two calls in flight")
	}
}

// checkDerivedKeys compares the timers, and the id keys that have no TTL, with what the states require.
func (m *model) checkDerivedKeys() {
	var expected, actual []string
	for key, current := range m.loadStates() {
		_, fingerprint, _ := strings.Cut(key, ":state:")
		if current.Job == nil {
			continue
		}
		shardID := current.Job.ID.Shard()
		for timer, dueAt := range current.Timers() {
			expected = append(expected, fmt.Sprintf("%s %s %d", dedupe.TimerKey(shardID, timer), fingerprint, dueAt))
		}
		for _, record := range current.Job.Records {
			expected = append(expected, shardID.Prefix()+"id:"+string(record.ID))
		}
	}
	for _, key := range m.listKeys("deadline:*", "tasks:*", "checks") {
		for _, member := range m.redis.Client.ZRangeWithScores(m.t.Context(), key, 0, -1).Val() {
			actual = append(actual, fmt.Sprintf("%s %s %.0f", key, member.Member, member.Score))
		}
	}
	for _, key := range m.listKeys("id:*") {
		if m.redis.Do("pttl", key).Val() == int64(-1) {
			actual = append(actual, key)
		}
	}
	require.ElementsMatch(m.t, expected, actual)
}

func (m *model) checkOwnerCounts() {
	expected := map[dedupe.Owner]int{}
	for _, current := range m.loadStates() {
		for _, record := range current.Records() {
			if record.IsOpen() {
				expected[dedupe.Owner{Priority: record.Priority, Client: record.Requesters[0].Client}]++
			}
		}
	}
	actual, err := m.CountOpenByOwner(m.t.Context())
	require.NoError(m.t, err)
	require.Equal(m.t, expected, actual)
}

// loadLedger returns the calls by their ids.
func (m *model) loadLedger() map[string]ledger.Call {
	callsByID := map[string]ledger.Call{}
	for _, call := range m.listCalls() {
		require.NotContains(m.t, callsByID, call.Entry, "a call is in the ledger twice")
		callsByID[call.Entry] = call
	}
	return callsByID
}

// checkLedger requires every call that may have been sent to be in the ledger, or still to have its intent.
func (m *model) checkLedger() {
	calls := m.loadLedger()
	billCounts := map[string]int{}
	for _, call := range calls {
		if call.Billing == outcome.Billed {
			billCounts[call.Verification]++
			require.True(m.t, !m.idempotent || billCounts[call.Verification] == 1, "an idempotent vendor bills a job once")
		}
	}
	for _, worker := range m.intents {
		call, recorded := calls[worker.call.ID]
		worker.wasInDoubt = worker.wasInDoubt || call.Billing == outcome.InDoubt
		require.True(m.t, worker.wasInDoubt || !call.WasInDoubt, "only a call in doubt is corrected")
		switch {
		case worker.isRetracted():
			require.False(m.t, recorded, "a call that was never sent is in the ledger")
		case !recorded:
			require.Nil(m.t, worker.attempt, "a committed call is not in the ledger")
			require.True(m.t, m.isJobOpen(worker.lock.JobID), "a job has finished without recording its call")
		case m.idempotent && call.Billing == outcome.Free && billCounts[call.Verification] > 0:
		case worker.attempt != nil:
			require.Equal(m.t, worker.attempt.Call.Billing, call.Billing)
			require.Equal(m.t, worker.attempt.Call.Kind, call.Kind)
		default:
			require.Equal(m.t, outcome.InDoubt, call.Billing)
		}
	}
}

// checkTotals recomputes each day's totals from the ledger's entries.
func (m *model) checkTotals() {
	expected := ledger.Usage{}
	for _, call := range m.listCalls() {
		group := ledger.Group{Day: call.Day}
		expected[group] = expected[group].Plus(map[outcome.Billing]ledger.Totals{
			outcome.Billed:  {Billed: 1, Spent: call.Price},
			outcome.InDoubt: {InDoubt: 1, AtRisk: call.Price},
			outcome.Free:    {Free: 1},
		}[call.Billing])
	}
	require.NotEmpty(m.t, expected)
	for group, totals := range m.getUsage().ByNames("day") {
		actual := ledger.Totals{Billed: totals.Billed, InDoubt: totals.InDoubt, Free: totals.Free, Spent: totals.Spent, AtRisk: totals.AtRisk}
		require.Equal(m.t, expected[group], actual, group.Day)
	}
}
