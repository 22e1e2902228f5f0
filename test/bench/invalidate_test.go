package bench

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// BenchmarkWideInvalidate invalidates 10,000 paid results, in a store whose other results are imported.
func BenchmarkWideInvalidate(b *testing.B) {
	const selectedCount = 10_000
	runAtSizes(b, []int{100_000, 1_000_000}, func(b *testing.B, storedCount int) {
		s := startSystem(b, systemtest.Setup{}, 1, 1)
		importedCount := storedCount - selectedCount
		_, log, exitCode := s.RunCLI("", "import", writeCallLog(b, importedCount, importedCount, time.Hour), "--yes")
		require.Zero(b, exitCode, log)
		verifyInBatches(b, s.APIs[0], importedCount, selectedCount)

		awaitArchiver(b, s.Redis)
		s.Redis.Do("config", "set", "slowlog-log-slower-than", 1000, "slowlog-max-len", 100_000)
		s.Redis.Do("slowlog", "reset")
		reportCommandCost(b, s, "Invalidated 10000 result", "invalidate", "--vendor", "main", "--yes", "--config", s.ConfigPath)
		var slowest time.Duration
		for _, entry := range s.Redis.Client.SlowLogGet(b.Context(), 100_000).Val() {
			slowest = max(slowest, entry.Duration)
		}
		report(b, slowest.Seconds()*1000, "slowest-command-ms")

		results := s.APIs[0].VerifyAll(systemtest.NewRequests(importedCount-1, 2)...)
		require.Equal(b, []client.Source{client.SourceStored, client.SourceNew}, []client.Source{results[0].Source, results[1].Source})
	})
}
