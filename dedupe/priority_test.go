package dedupe_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func TestPriority_InteractiveFailureLeavesBulkOpen(t *testing.T) {
	t.Parallel()
	for _, failure := range []state.Failure{state.BudgetExhausted, state.VendorAccount, state.DeadlineExceeded} {
		for _, firstPriority := range state.Priorities {
			t.Run(string(failure)+", "+string(firstPriority)+" first", func(t *testing.T) {
				f := newFixture(t)
				jobID := f.admit(state.Request{Priority: firstPriority}).ID
				interactiveID := f.admit(state.Request{Notify: true}).ID
				bulkID := f.admit(bulkRequest).ID
				if failure == state.DeadlineExceeded {
					f.Advance(defaultPolicy.Deadlines.Interactive)
				} else {
					f.failJob(jobID, failure)
				}
				first, second := f.sweep(), f.sweep()
				require.Equal(t, failure, f.getVerification(interactiveID).Failure)
				require.Equal(t, f.Now().Add(defaultPolicy.TTLs.Failed), f.getVerification(interactiveID).RetryAt)
				require.Equal(t, []state.Webhook{{ID: interactiveID, Client: "orders"}}, append(first.Webhooks, second.Webhooks...))
				require.Equal(t, []state.Task{f.newTask(bulkID, state.Bulk, "orders")}, first.Tasks)
				require.Empty(t, second.Tasks)
				require.Equal(t, bulkID, f.admit(bulkRequest).ID)

				retry := f.admit(defaultRequest)
				require.True(t, retry.IsOpen())
				require.NotEqual(t, interactiveID, retry.ID)
				f.completeJob(bulkID, outcome.Match)
				require.Equal(t, failure, f.getVerification(interactiveID).Failure)
				require.Equal(t, outcome.Match, f.getVerification(bulkID).Verdict)
				require.Equal(t, outcome.Match, f.getVerification(retry.ID).Verdict)
				require.Equal(t, outcome.Match, f.admit(defaultRequest).Verdict)
				require.Len(t, f.listCalls(), 1)
				history, err := f.Inspect(t.Context(), retry.ID)
				require.NoError(t, err)
				require.Len(t, history.Calls, 1, "every verification of a job has the job's calls")

				f.requireNoJobKeys()
				f.Advance(9 * day)
				require.Empty(t, f.listKeys("state:*", "id:*"))
			})
		}
	}
}

func TestPriority_BulkRequestSharesNoInteractiveOnlyFailure(t *testing.T) {
	t.Parallel()
	for failure, expected := range map[state.Failure]state.Source{
		state.BudgetExhausted: state.New, state.VendorAccount: state.New, state.VendorRejected: state.Joined,
	} {
		t.Run(string(failure), func(t *testing.T) {
			f := newFixture(t)
			f.failJob(f.admit(defaultRequest).ID, failure)
			require.Equal(t, failure, f.admit(defaultRequest).Failure)
			require.Equal(t, expected, f.admit(bulkRequest).Source)
		})
	}
}

func TestPriority_BulkRequesterPaysAfterInteractiveFailure(t *testing.T) {
	f := newFixture(t)
	interactiveID := f.admit(defaultRequest).ID
	bulkID := f.admit(state.Request{Priority: state.Bulk, Client: "lending"}).ID
	f.failJob(interactiveID, state.BudgetExhausted)
	f.completeJob(bulkID, outcome.Match)
	require.Equal(t, "lending", f.listCalls()[0].Client)
}

func TestPriority_OpenCountsAndAgesAreSeparate(t *testing.T) {
	f := newFixture(t)
	f.admit(bulkRequest)
	f.Advance(time.Minute)
	f.admit(defaultRequest)
	f.admit(newRequest(1))
	f.verify(newRequest(2), outcome.Match)
	f.Advance(time.Minute)

	counts, err := f.CountOpen(t.Context())
	require.NoError(t, err)
	require.Equal(t, map[state.Priority]int{state.Interactive: 2, state.Bulk: 1}, counts.ByPriority)
	require.Equal(t, 3, counts.ByCheck[identity.PhoneIDName])
	ages, err := f.OldestOpen(t.Context())
	require.NoError(t, err)
	require.Equal(t, map[state.Priority]time.Duration{state.Interactive: time.Minute, state.Bulk: 2 * time.Minute}, ages)
}
