package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func listCallsFor(vendor *systemtest.Vendor, request client.Request) []simulator.Call {
	return slices.DeleteFunc(vendor.Calls(), func(call simulator.Call) bool { return call.Identity.Phone != request.Phone })
}

// newFailingRequests returns requests for count identities to which vendor always responds with scenario and retryAfter.
func newFailingRequests(vendor *systemtest.Vendor, count int, scenario simulator.Scenario, retryAfter time.Duration) []client.Request {
	requests := systemtest.NewRequests(100_000, count)
	settings := simulator.Settings{RetryAfter: retryAfter, ScenarioByPhone: map[string]simulator.Scenario{}}
	for _, request := range requests {
		settings.ScenarioByPhone[request.Phone] = scenario
	}
	vendor.Set(settings)
	return requests
}

func TestIsolation_RetryAfterDelaysOnlyItsOwnJob(t *testing.T) {
	t.Parallel()
	for _, scenario := range []simulator.Scenario{simulator.Throttled, simulator.Unavailable} {
		t.Run(string(scenario), func(t *testing.T) {
			t.Parallel()
			s := systemtest.Start(t, systemtest.Setup{}, 1, 2)
			api := s.APIs[0]
			const retryAfter = 2 * time.Second
			api.SubmitAll(newFailingRequests(s.Vendor, 1, scenario, retryAfter))
			redistest.WaitUntil(t, "the first call is stored", func() bool { return len(s.ReadLedger()) >= 1 })
			failing := newFailingRequests(s.Vendor, 1, scenario, time.Hour)[0]
			redistest.WaitUntil(t, "the retry is stored", func() bool { return len(s.ReadLedger()) >= 2 })

			for index := range selectSize(5, 80) {
				requireWithin(t, time.Second, "another identity", func() { api.VerifyAll(systemtest.NewRequest(index)) })
			}
			require.Equal(t, 1.0, api.ReadMetric(`verifyonce_rate_allowed_ratio{vendor="main"}`))
			calls := listCallsFor(s.Vendor, failing)
			require.GreaterOrEqual(t, calls[1].At.Sub(calls[0].At), retryAfter-50*time.Millisecond)
		})
	}
}

func TestIsolation_ResubmittedIdentitiesWithAHugeRetryAfterBlockNoOther(t *testing.T) {
	t.Parallel()
	for _, scenario := range []simulator.Scenario{simulator.Throttled, simulator.Unavailable} {
		t.Run(string(scenario), func(t *testing.T) {
			t.Parallel()
			s := systemtest.Start(t, systemtest.Setup{}, 1, 2)
			api := s.APIs[0]
			failing := newFailingRequests(s.Vendor, 4, scenario, 24*time.Hour)
			for round := range 4 {
				results := api.SubmitAll(failing)
				s.Vendor.Await((round + 1) * len(failing))
				require.NoError(t, api.Cancel(t.Context(), results))
				api.AwaitAll(results)
				requireFailed(t, "cancelled", results...)
			}
			require.Zero(t, api.ReadMetric(`verifyonce_breaker_open{vendor="main"}`))
			require.Equal(t, 1.0, api.ReadMetric(`verifyonce_rate_allowed_ratio{vendor="main"}`))
			requireWithin(t, time.Second, "another identity", func() { api.VerifyAll(systemtest.NewRequest(0)) })
		})
	}
}

func TestRetryAfter_DoesNotDelayFailover(t *testing.T) {
	t.Parallel()
	s, first, second := startTwoVendors(t, systemtest.Unlimited, "")
	first.Set(simulator.Settings{Script: []simulator.Scenario{simulator.Throttled}, RetryAfter: time.Hour})
	second.Set(simulator.Settings{Script: []simulator.Scenario{simulator.Unavailable, simulator.Unavailable}})
	s.APIs[0].VerifyAll(systemtest.NewRequest(0))
	require.Len(t, first.Calls(), 1, "the job waits out Retry-After at this vendor alone")
	require.Len(t, second.Calls(), 3)

	s.APIs[0].VerifyAll(systemtest.NewRequest(1))
	require.Len(t, first.BilledCalls(), 1, "the next job uses the preferred vendor")
}

func TestIsolation_RandomThrottlingKeepsTheRate(t *testing.T) {
	t.Parallel()
	for _, retryAfter := range []time.Duration{0, time.Second} {
		t.Run(fmt.Sprint("Retry-After ", retryAfter), func(t *testing.T) {
			t.Parallel()
			s := systemtest.Start(t, systemtest.Setup{Vendor: "rate: {limit: 100, window: 1s}"}, 1, 2)
			api := s.APIs[0]
			s.Vendor.Set(simulator.Settings{Limit: selectSize(0, 100), ThrottledShare: 0.01, RetryAfter: retryAfter})
			requests := systemtest.NewRequests(0, selectSize(300, 3000))
			results, err := api.SubmitBatch(t.Context(), requests)
			require.NoError(t, err)
			api.RequireVerdicts(requests, results)

			bill := s.Vendor.BilledCalls()
			require.Len(t, bill, len(requests))
			require.Greater(t, len(s.Vendor.Calls()), len(bill)+1, "some calls were throttled")
			require.Equal(t, 1.0, api.ReadMetric(`verifyonce_rate_allowed_ratio{vendor="main"}`))
			callsPerSecond := float64(len(bill)) / bill[len(bill)-1].At.Sub(bill[0].At).Seconds()
			t.Logf("%.1f billed calls a second", callsPerSecond)
			if *fullSize { // An overloaded machine would leave rate tokens unused.
				require.Greater(t, callsPerSecond, 70.0)
			}
		})
	}
}
