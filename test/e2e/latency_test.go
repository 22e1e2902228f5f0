package e2e

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// startWithBackup starts two workers, so that they must share what they have measured.
func startWithBackup(t *testing.T, topLevelKeys string) (s *systemtest.System, first, backup *systemtest.Vendor) {
	t.Helper()
	first = systemtest.StartVendor(t)
	backup = systemtest.StartVendor(t)
	vendors := []string{first.FormatEntry("first", systemtest.Unlimited+", timeout: 5m"), backup.FormatEntry("backup", systemtest.Unlimited)}
	return systemtest.Start(t, systemtest.Setup{Vendors: vendors, ExtraConfig: topLevelKeys}, 1, 2), first, backup
}

func awaitSlow(t *testing.T, s *systemtest.System, expected bool, step func()) {
	t.Helper()
	redistest.WaitUntil(t, "the first vendor's latency state has changed", func() bool {
		step()
		status, err := s.Service().Snapshot().Vendors[0].Status(t.Context())
		return err == nil && status.Slow == expected
	})
}

func TestLatency_CallsInFlightDivertInteractiveRequestsUntilProbesSucceed(t *testing.T) {
	t.Parallel()
	s, first, backup := startWithBackup(t, "failover_latency: 1s")
	api := s.APIs[0]
	release := sync.OnceFunc(first.BlockResponses())
	defer release()
	results := api.SubmitAll(systemtest.NewRequests(0, 3))
	awaitSlow(t, s, true, func() {})
	require.Empty(t, backup.Calls(), "a call in flight is not repeated at the backup")

	submitNext := func() {
		results = append(results, api.SubmitAll(systemtest.NewRequests(len(results), 1))...)
		redistest.WaitUntil(t, "a vendor has the call", func() bool { return len(first.Calls())+len(backup.Calls()) >= len(results) })
	}
	redistest.WaitUntil(t, "the backup gets the requests", func() bool {
		submitNext()
		return len(backup.Calls()) >= 10
	})

	firstCallCount := len(first.Calls())
	bulk, err := api.SubmitBatch(t.Context(), systemtest.NewRequests(len(results), 3))
	require.NoError(t, err)
	results = append(results, bulk...)
	first.Await(firstCallCount + len(bulk))

	release()
	awaitSlow(t, s, false, submitNext)
	redistest.WaitUntil(t, "the first vendor gets several requests in a row", func() bool {
		backupCallCount := len(backup.Calls())
		for range 5 {
			submitNext()
		}
		return len(backup.Calls()) == backupCallCount
	})
	api.RequireVerdicts(systemtest.NewRequests(0, len(results)), results)
	require.Equal(t, len(results), len(first.BilledCalls())+len(backup.BilledCalls()))
}

func TestIsolation_SlowVendorDelaysFewRequests(t *testing.T) {
	if !*fullSize {
		t.Skip("it takes two minutes and measures time, so it needs -full")
	}
	s, first, backup := startWithBackup(t, "")
	const healthyCount, ignoredCount, measuredCount, recoveryCount, returnedCount = 10, 20, 40, 60, 5
	const recoveredAt = healthyCount + ignoredCount + measuredCount

	durations := make([]time.Duration, recoveredAt+recoveryCount)
	vendors := make([]string, len(durations))
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var requests sync.WaitGroup
	for second := range durations {
		switch second {
		case healthyCount:
			first.Set(simulator.Settings{Delay: 12 * time.Second})
		case recoveredAt:
			first.Set(simulator.Settings{})
		}
		requests.Go(func() {
			startedAt := time.Now()
			result, err := s.APIs[0].Verify(newTimeoutContext(t), systemtest.NewRequest(second))
			assert.NoError(t, err)
			durations[second] = time.Since(startedAt)
			vendors[second] = result.Vendor
		})
		<-ticker.C
	}
	requests.Wait()

	fastCount := 0
	for _, duration := range durations[recoveredAt-measuredCount : recoveredAt] {
		if duration < 2*time.Second {
			fastCount++
		}
	}
	returnSeconds := 0
	for second, vendor := range vendors[recoveredAt:] {
		if vendor != "first" {
			returnSeconds = second + 1
		}
	}
	t.Logf("%d of %d requests took under 2 s; traffic returned after %d s", fastCount, measuredCount, returnSeconds)
	require.GreaterOrEqual(t, fastCount, measuredCount*8/10)
	require.LessOrEqual(t, returnSeconds, recoveryCount-returnedCount)
	require.Equal(t, len(durations), len(first.BilledCalls())+len(backup.BilledCalls()))
}
