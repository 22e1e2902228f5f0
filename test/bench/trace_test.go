package bench

import (
	"bufio"
	"crypto/rand"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func BenchmarkWideTrace(b *testing.B) {
	runAtSizes(b, []int{10_000, 1_000_000}, func(b *testing.B, lines int) {
		s := systemtest.Prepare(b, systemtest.Setup{})
		path := filepath.Join(b.TempDir(), "api.log")
		file, err := os.Create(path)
		require.NoError(b, err)
		defer file.Close()
		out := bufio.NewWriter(file)
		log := audit.New(slog.New(slog.NewJSONHandler(out, nil)), s.Service().Store.Keyring)
		for _, n := range systemtest.NewShuffledNumbers(lines, lines/25) {
			log.Append(audit.Caller{Client: "orders", Address: "127.0.0.1", RequestID: rand.Text()},
				audit.Event{
					Action:       audit.Submit,
					Source:       "stored",
					Verification: uuid.NewString(),
					Identity:     simulator.NewIdentity(n),
					Note:         "SO-20270104-0001 sign-up",
				})
		}
		require.NoError(b, out.Flush())
		reportCommandCost(b, s, "Found 25 of", "trace", path, "--id-number", simulator.NewIdentity(7).IDNumber, "--config", s.ConfigPath)
	})
}
