package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// startWithSteppableClock starts one API and one worker on a Redis that supports SetClockOffset.
func startWithSteppableClock(t *testing.T, setup systemtest.Setup) *systemtest.System {
	t.Helper()
	t.Parallel()
	redis := redistest.StartSlowableRedis(t)
	setup.Redis = redistest.FormatSingleNode(redis.Address)
	s := systemtest.Start(t, setup, 1, 1)
	s.Redis = redis
	return s
}

func TestClockStep_BulkJobsContinueAtTheRateLimit(t *testing.T) {
	s := startWithSteppableClock(t, systemtest.Setup{Vendor: "rate: {limit: 20, window: 1s}"})
	requests := systemtest.NewRequests(0, 130)
	results, err := s.APIs[0].SubmitBatch(t.Context(), requests)
	require.NoError(t, err)
	for index, offset := range []time.Duration{-2 * time.Minute, -5 * time.Hour, 3 * time.Hour, 0} {
		s.Vendor.Await(25 * (index + 1))
		s.Redis.SetClockOffset(offset)
	}
	s.APIs[0].RequireVerdicts(requests, results)

	calls := s.Vendor.Calls()
	require.Len(t, calls, len(requests))
	require.Greater(t, calls[len(calls)-1].At.Sub(calls[0].At), 5*time.Second, "the rate limit holds")
}

func TestClockStep_BackwardDelaysNoRetryOrProbe(t *testing.T) {
	s := startWithSteppableClock(t, systemtest.Setup{})
	api := s.APIs[0]
	s.Vendor.Set(simulator.Settings{Fault: simulator.Unavailable})
	requests := systemtest.NewRequests(0, 10)
	results := api.SubmitAll(requests)
	redistest.WaitUntil(t, "the breaker is open", func() bool { return api.ReadMetric(`verifyonce_breaker_open{vendor="main"}`) == 1 })

	s.Redis.SetClockOffset(-3 * time.Hour)
	<-time.After(time.Second) // The worker reads Redis's clock twice a second.
	s.Vendor.Set(simulator.Settings{})
	api.RequireVerdicts(requests, results)
	require.Len(t, s.Vendor.BilledCalls(), len(requests))
}

func TestClockStep_BackwardDelaysNoDeadlineOrTakeover(t *testing.T) {
	s := startWithSteppableClock(t, systemtest.Setup{})
	api := s.APIs[0]
	release := s.Vendor.BlockResponses()
	inFlight := systemtest.NewRequests(0, 1)
	inFlightResults := api.SubmitAll(inFlight)
	s.Vendor.Await(1)
	s.Workers[0].Kill()
	release()
	expiring := systemtest.NewRequests(1, 1)
	expiring[0].Deadline = 1
	expiringResults := api.SubmitAll(expiring)

	s.Redis.SetClockOffset(-3 * time.Hour)
	<-time.After(2 * time.Second) // The deadline passes while no worker runs.
	s.StartWorker()
	api.AwaitAll(expiringResults)
	requireFailed(t, "deadline_exceeded", expiringResults...)
	api.RequireVerdicts(inFlight, inFlightResults)
	require.Len(t, s.Vendor.Calls(), 2, "only the call of the killed worker is repeated")
}

func TestClockStep_ForwardFailsNoJobAndRepeatsNoCall(t *testing.T) {
	s := startWithSteppableClock(t, systemtest.Setup{Vendor: systemtest.Unlimited + ", timeout: 5m", ExtraConfig: "worker: {concurrency: 4}"})
	api := s.APIs[0]
	release := s.Vendor.BlockResponses()
	requests := systemtest.NewRequests(0, 12)
	results := api.SubmitAll(requests)
	s.Vendor.Await(4)
	for _, result := range results {
		s.EnqueueDuplicates(result.ID, 1)
	}

	s.Redis.SetClockOffset(3 * time.Hour)
	<-time.After(5 * time.Second) // Several sweeps run, and the grace period ends.
	release()
	api.RequireVerdicts(requests, results)
	require.Len(t, s.Vendor.Calls(), len(requests))
	require.Zero(t, countBilling(s, "in_doubt"))
}
