package bench

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

const (
	flatRoundCount   = 9
	sampleSize       = 25_000 // More than an API caches, so that every result is read from Redis.
	newIdentityCount = 5000
)

// filledStore is a system that has a result for each of its first identities.
type filledStore struct {
	*systemtest.System

	ids []string
}

func fillStore(b *testing.B, identityCount int) filledStore {
	s := startSystem(b, systemtest.Setup{}, 1, 1)
	_, log, exitCode := s.RunCLI("", "import", writeCallLog(b, identityCount, identityCount, time.Hour), "--yes")
	require.Zero(b, exitCode, log)
	return filledStore{s, verifyInBatches(b, s.APIs[0], 0, identityCount)}
}

// getSampleStart spreads the rounds over the store, so that consecutive rounds never request the same identities.
func (s filledStore) getSampleStart(round int) int { return round % 4 * len(s.ids) / 4 }

var flatWorkloads = []struct {
	name        string
	measureRate func(b *testing.B, s filledStore, round int) float64
}{
	{"batch-stored", func(b *testing.B, s filledStore, round int) float64 {
		return measureRate(sampleSize, func() { verifyInBatches(b, s.APIs[0], s.getSampleStart(round), sampleSize) })
	}},
	{"lookup", func(b *testing.B, s filledStore, round int) float64 {
		return measureRate(sampleSize, func() {
			found, err := s.APIs[0].Lookup(b.Context(), s.ids[s.getSampleStart(round):][:sampleSize])
			require.NoError(b, err)
			require.Equal(b, client.Completed, found[sampleSize-1].Status)
		})
	}},
	{"single-stored", func(b *testing.B, s filledStore, round int) float64 {
		identities := systemtest.NewRequests(s.getSampleStart(round+1), sampleSize)
		return measureRate(sampleSize, func() {
			require.NoError(b, syncutil.InParallel(b.Context(), callerCount, sampleSize, func(ctx context.Context, i int) error {
				result, err := s.APIs[0].Verify(ctx, identities[i])
				return cmp.Or(err, systemtest.CheckVerdict(identities[i], result))
			}))
		})
	}},
	{"batch-new", func(b *testing.B, s filledStore, round int) float64 {
		return measureRate(newIdentityCount, func() { verifyInBatches(b, s.APIs[0], len(s.ids)+round*newIdentityCount, newIdentityCount) })
	}},
}

// BenchmarkWideFlat shows whether a request costs the same in a store of ten times the size.
// The two stores alternate, because a shared machine's speed drifts by more than they differ.
func BenchmarkWideFlat(b *testing.B) {
	stores := []filledStore{fillStore(b, 100_000), fillStore(b, 1_000_000)}
	for _, w := range flatWorkloads {
		rates := make([][]float64, len(stores))
		for round := range flatRoundCount {
			for i, s := range stores {
				rates[i] = append(rates[i], w.measureRate(b, s, round))
			}
		}
		for i, s := range stores {
			report(b, median(rates[i]), fmt.Sprint(w.name, "-among-", len(s.ids), "/s"))
		}
	}
	for _, s := range stores {
		require.Len(b, s.Vendor.BilledCalls(), flatRoundCount*newIdentityCount)
	}
}
