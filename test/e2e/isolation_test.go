package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestIsolation_IdentitiesWaitingForABackupDoNotBlockOthers(t *testing.T) {
	t.Parallel()
	for condition, keys := range map[string]string{
		"down":         systemtest.Unlimited,
		"budget spent": `budget: {daily: "0.00"}`,
		"slow":         systemtest.Unlimited,
		"rate limited": "rate: {limit: 1, window: 1m}",
	} {
		t.Run(condition, func(t *testing.T) {
			t.Parallel()
			first := systemtest.StartVendor(t)
			backup := systemtest.StartVendor(t)
			switch condition {
			case "down":
				backup.Stop()
			case "slow":
				defer backup.BlockResponses()()
			}
			s := systemtest.Start(t, systemtest.Setup{
				Vendors:     []string{first.FormatEntry("first", systemtest.Unlimited), backup.FormatEntry("backup", keys)},
				ExtraConfig: fmt.Sprintf("worker: {concurrency: %d}", selectSize(4, 64)),
			}, 1, 2)
			api := s.APIs[0]
			waiting := newRequestsWith(simulator.Unsupported, 0, selectSize(60, 1000))
			api.SubmitAll(waiting[:len(waiting)/2])
			_, err := api.SubmitBatch(t.Context(), waiting[len(waiting)/2:])
			require.NoError(t, err)
			first.Await(len(waiting))

			requireWithin(t, time.Second, "another identity", func() { api.VerifyAll(systemtest.NewRequest(0)) })
			requireWithin(t, time.Second, "the next batch", func() {
				_, err := api.VerifyBatch(newTimeoutContext(t), systemtest.NewRequests(1, 2))
				require.NoError(t, err)
			})
			requireWithin(t, 7*time.Second, "no record", func() {
				require.Equal(t, client.NoRecord, verifyConcurrently(t, s, newRequestWith(simulator.NoRecord, 0), 1)[0].Verdict)
			})
		})
	}
}

func TestAsynq_TaskTimeoutExceedsTheBulkDeadline(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 0)
	task, err := s.Service().Queues.Inspector().GetTaskInfo(systemtest.InteractiveQueue,
		s.APIs[0].SubmitAll(systemtest.NewRequests(0, 1))[0].ID)
	require.NoError(t, err)
	require.Greater(t, task.Timeout, s.Service().Config().Deadlines.Bulk)
}

func TestIsolation_JobsOverTheirMaxCostAtTheBackupDoNotBlockOthers(t *testing.T) {
	t.Parallel()
	first := systemtest.StartVendor(t)
	backup := systemtest.StartVendor(t)
	s := systemtest.Start(t, systemtest.Setup{
		Vendors: []string{
			first.FormatEntry("first", `budget: {daily: "0.00"}`),
			backup.FormatEntry("backup", `carrier_prices: {china_broadnet: "0.90"}`),
		},
		ExtraConfig: "worker: {concurrency: 4}",
	}, 1, 1)
	api := s.APIs[0]
	limited := systemtest.NewRequests(100, 30)
	for index := range limited {
		limited[index].MaxCost = "0.60"
	}
	_, err := api.SubmitBatch(t.Context(), limited)
	require.NoError(t, err)

	_, err = api.VerifyBatch(newTimeoutContext(t), systemtest.NewRequests(0, 2))
	require.NoError(t, err)
	require.Len(t, backup.Calls(), 2)
}

func TestIsolation_FailingIdentitiesDoNotBlockOthers(t *testing.T) {
	t.Parallel()
	for _, scenario := range []simulator.Scenario{simulator.Unavailable, simulator.Disconnect} {
		t.Run(string(scenario), func(t *testing.T) {
			t.Parallel()
			s := systemtest.Start(t, systemtest.Setup{Vendor: "rate: {limit: 20, window: 1s}"}, 1, 2)
			api := s.APIs[0]
			for _, subject := range newRequestsWith(scenario, 0, 20) {
				id := api.SubmitAll([]client.Request{subject})[0].ID
				// A failure that arrived later would reset the count of successes.
				redistest.WaitUntil(t, "the identity's first call has failed", func() bool {
					return slices.ContainsFunc(s.ReadLedger(), func(call ledger.Call) bool { return call.Verification == id })
				})
			}
			redistest.WaitUntil(t, "the breaker is open", func() bool { return api.ReadMetric(`verifyonce_breaker_open{vendor="main"}`) == 1 })
			for n := range selectSize(4, 20) {
				requireWithin(t, 2*time.Second, "another identity", func() { api.VerifyAll(systemtest.NewRequest(n)) })
			}
			require.Zero(t, api.ReadMetric(`verifyonce_breaker_open{vendor="main"}`))
		})
	}
}

func TestIsolation_RequestsWithNoSlotAtASlowVendorFailOver(t *testing.T) {
	t.Parallel()
	slots := selectSize(4, 64)
	identities := systemtest.NewRequests(0, selectSize(24, 300))
	s, first, second := startTwoVendors(t, "rate: {limit: 20, window: 1s}",
		fmt.Sprintf("deadlines: {interactive: 30s}\nworker: {concurrency: %d}", slots))
	first.Set(simulator.Settings{Delay: time.Duration(selectSize(10, 20)) * time.Second})
	requireWithin(t, 30*time.Second, "all requests", func() { s.APIs[0].VerifyAll(identities...) })
	t.Log(len(first.Calls()), "at the slow vendor and", len(second.Calls()), "at the backup")
	require.LessOrEqual(t, len(first.Calls()), 2*slots)
	require.Len(t, append(first.BilledCalls(), second.BilledCalls()...), len(identities), "no identity is billed by both vendors")
}

func TestFailover_IsNotTriggeredByOurOwnRateLimit(t *testing.T) {
	t.Parallel()
	s, _, second := startTwoVendors(t, "rate: {limit: 5, window: 1s}", "worker: {concurrency: 8}")
	s.APIs[0].VerifyAll(systemtest.NewRequests(0, 25)...)
	require.Empty(t, second.Calls())
}

//nolint:tparallel // A worker that other tests delay by 100 ms loses its client's position in the round robin.
func TestIsolation_ClientsShareTheRateRoundRobin(t *testing.T) {
	for priority, submit := range map[string]func(*testing.T, *systemtest.API, []client.Request) []client.Verification{
		"interactive": func(_ *testing.T, api *systemtest.API, identities []client.Request) []client.Verification {
			return api.SubmitAll(identities)
		},
		"bulk": func(t *testing.T, api *systemtest.API, identities []client.Request) []client.Verification {
			results, err := api.SubmitBatch(t.Context(), identities)
			require.NoError(t, err)
			return results
		},
	} {
		t.Run(priority, func(t *testing.T) {
			t.Parallel()
			s := systemtest.Start(t, systemtest.Setup{
				Vendor: "rate: {limit: 20, window: 1s}", ExtraConfig: fmt.Sprintf("worker: {concurrency: %d}", selectSize(8, 64)),
			}, 1, 2)
			orders := s.APIs[0]
			lending := s.APIs[0].AsLending()
			submit(t, orders, systemtest.NewRequests(0, selectSize(300, 600)))
			for n := range selectSize(2, 10) {
				subject := systemtest.NewRequests(1000+n, 1)
				requireWithin(t, 1500*time.Millisecond, "the other client", func() { lending.RequireVerdicts(subject, submit(t, lending, subject)) })
			}

			lendingRequests := systemtest.NewRequests(2000, selectSize(30, 100))
			release := s.Vendor.BlockResponses() // Otherwise a slow machine would call most of them while the rest are being submitted.
			results := submit(t, lending, lendingRequests)
			earlierCallCount := len(s.Vendor.Calls())
			release()
			lending.RequireVerdicts(lendingRequests, results)
			calls := s.Vendor.Calls()
			first, last := findCallRange(lendingRequests, calls)
			callCount := last + 1 - min(earlierCallCount, first)
			t.Logf("the other client's %d identities took %d calls", len(lendingRequests), callCount)
			if *fullSize { // An overloaded machine would leave rate tokens unused.
				from := calls[0].At.Add(time.Second / 2)
				span := calls[len(calls)-1].At.Sub(from).Truncate(time.Second)
				callsInSpan := slices.DeleteFunc(slices.Clone(calls), func(c simulator.Call) bool {
					return c.At.Before(from) || c.At.Sub(from) >= span
				})
				usedShare := float64(len(callsInSpan)) / span.Seconds() / 20
				t.Logf("%.1f%% of the limit was used", 100*usedShare)
				require.GreaterOrEqual(t, usedShare, 0.95)
			}
			require.InDelta(t, 2*len(lendingRequests), callCount, 25, "two backlogs share the rate")
		})
	}
}

// findCallRange returns the indexes of the first and the last call for any of identities.
func findCallRange(identities []client.Request, calls []simulator.Call) (first, last int) {
	first = len(calls)
	for i, call := range calls {
		if slices.ContainsFunc(identities, func(subject client.Request) bool { return subject.Phone == call.Identity.Phone }) {
			first = min(first, i)
			last = i
		}
	}
	return first, last
}

func TestIsolation_AHungReceiverDelaysNoOtherClientsWebhook(t *testing.T) {
	t.Parallel()
	hung, firstAttempt := startReceiver(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	healthy, next := startReceiver(t, acceptWebhook)
	s := systemtest.Start(t, systemtest.Setup{Orders: hung, Lending: healthy}, 1, 2)
	_, err := s.APIs[0].VerifyBatch(newTimeoutContext(t), withNotify(systemtest.NewRequests(0, selectSize(150, 6000))))
	require.NoError(t, err)
	firstAttempt()
	for n := range selectSize(1, 10) {
		requireWithin(t, 2*time.Second, "the other client's webhook", func() {
			require.Equal(t, s.APIs[0].AsLending().VerifyAll(withNotify(systemtest.NewRequests(10_000+n, 1))...)[0].ID, next().Data.ID)
		})
	}
}
