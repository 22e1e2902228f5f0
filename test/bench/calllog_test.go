package bench

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// writeCallLog writes a call log with rowCount rows for identityCount identities, in several formats, shuffled over a span that ends now.
func writeCallLog(b *testing.B, rowCount, identityCount int, span time.Duration) string {
	path := filepath.Join(b.TempDir(), "log.csv")
	now := time.Now()
	file, err := os.Create(path)
	require.NoError(b, err)
	defer file.Close()
	out := bufio.NewWriter(file)
	fmt.Fprintln(out, "流水号,姓名,身份证号,手机号,核验结果,核验时间")
	for i, n := range systemtest.NewShuffledNumbers(rowCount, rowCount) {
		subject := systemtest.ReformatRequest(systemtest.NewRequest(i%identityCount), n)
		verdict := "一致"
		if systemtest.CheckVerdict(systemtest.NewRequest(i%identityCount), client.Verification{Verdict: client.Match}) != nil {
			verdict = "不一致"
		}
		fmt.Fprintf(out, "%d,%s,%s,%s,%s,%s\n", n, subject.Name, subject.IDNumber, subject.Phone, verdict,
			now.Add(-span/time.Duration(rowCount)*time.Duration(n)).Format("2006/1/2 15:04:05 -0700"))
	}
	require.NoError(b, out.Flush())
	return path
}

func BenchmarkWideImport(b *testing.B) {
	runAtSizes(b, []int{200_000, 2_000_000}, func(b *testing.B, rows int) {
		s := startSystem(b, systemtest.Setup{}, 1, 1)
		path := writeCallLog(b, rows, rows, 12*time.Hour)
		reportCommandCost(b, s, fmt.Sprint("Stored ", rows, " results"), "import", path, "--yes", "--config", s.ConfigPath)

		identities := systemtest.NewRequests(0, 200_000)
		results, err := s.APIs[0].VerifyBatch(b.Context(), identities)
		require.NoError(b, err)
		s.APIs[0].RequireVerdicts(identities, results)
		require.Empty(b, s.Vendor.Calls())
	})
}

func BenchmarkWideSavings(b *testing.B) {
	runAtSizes(b, []int{10_000, 1_000_000}, func(b *testing.B, rows int) {
		reportCommandCost(b, systemtest.Prepare(b, systemtest.Setup{}), fmt.Sprint(rows, " calls over 180 days"), "savings",
			writeCallLog(b, rows, rows/3, 180*24*time.Hour), "--price", "0.30")
	})
}

// reportCommandCost runs a command whose output must match the pattern expected, and reports its duration and peak memory.
func reportCommandCost(b *testing.B, s *systemtest.System, expected string, args ...string) {
	s.Binary("verifyonce") // It may have to be built.
	report(b, measureMillis(func() { report(b, measurePeakMemory(b, s, expected, args...), "peak-MB") })/1000, "s")
}
