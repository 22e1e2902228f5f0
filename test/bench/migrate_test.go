package bench

import (
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// BenchmarkWideMigrate times the migration of a store in format 2, in which each identity has a paid result.
func BenchmarkWideMigrate(b *testing.B) {
	const (
		identityCount = 1_000_000
		sampleCount   = 10_000
	)
	s := systemtest.Prepare(b, systemtest.Setup{})
	ids := writeFormat2Results(b, s, identityCount)
	s.Binary("verifyonce") // It may have to be built.
	report(b, float64(s.Redis.InfoInt("used_memory"))/1e6, "redis-MB-before")

	report(b, measureMillis(func() {
		_, log, exitCode := s.RunCLI("", "cancel", "--client", "orders") // It migrates first, and has nothing to cancel.
		require.Zero(b, exitCode, log)
	})/1000, "s")
	report(b, float64(s.Redis.InfoInt("used_memory"))/1e6, "redis-MB-after")

	require.Len(b, s.Redis.FindKeys("vo:*:state:*"), identityCount)
	verifications, err := s.StartAPI().SubmitBatch(b.Context(), systemtest.NewRequests(0, sampleCount))
	require.NoError(b, err)
	for index, verification := range verifications {
		require.Equal(b, string(ids[index]), verification.ID)
		require.Equal(b, client.SourceStored, verification.Source)
	}
}

// writeFormat2Results writes the keys that test/upgrade/testdata/format2.dump has for a completed verification.
func writeFormat2Results(b *testing.B, s *systemtest.System, identityCount int) (ids []state.ID) {
	const (
		resultTTL = 7 * 24 * time.Hour
		price     = 300_000
	)
	ctx := b.Context()
	ring := s.Service().Store.Keyring()
	keys := ring.Current()
	day := string(s.Service().Config().Calendar.Today())
	now := time.Now().UnixMilli()
	node := redis.NewClient(&redis.Options{Addr: s.Redis.Address, ReadTimeout: time.Minute})
	defer node.Close()

	pipeline := node.Pipeline()
	pipeline.HSet(ctx, "vo:meta", "format", 2)
	for number := range identityCount {
		subject := simulator.NewIdentity(number)
		id := state.NewID(ring.Shard(subject))
		ids = append(ids, id)
		prefix := id.Shard().Prefix()
		fingerprint := keys.Fingerprint(subject)
		streamID := fmt.Sprint(now, "-", number)
		pipeline.Do(ctx, "xadd", prefix+"ledger", streamID, "verification", string(id), "client", "orders", "vendor", "main",
			"price", price, "day", day, "started", now, "finished", now, "billing", "billed", "kind", "match", "code", "match",
			"request_id", uuid.NewString(), "was_in_doubt", 0, "check", "", "note", "")
		pipeline.HSet(ctx, prefix+"v:"+string(id), "status", "completed", "created", now, "finished", now, "fp", string(fingerprint),
			"c:orders", 0, "a:"+rand.Text(), streamID, "write", number, "verdict", "match", "vendor", "main", "price", price)
		pipeline.PExpire(ctx, prefix+"v:"+string(id), resultTTL+state.ReadableFor)
		pipeline.Set(ctx, prefix+"r:"+string(fingerprint), string(id), resultTTL)
		rawID := uuid.MustParse(string(id))
		indexEntry := fmt.Sprintf("%s%s%s%s", rawID[:], fingerprint.Tag(), keys.Tag(subject.Phone), keys.Tag(subject.IDNumber))
		pipeline.RPush(ctx, prefix+"index", indexEntry)

		if pipeline.Len() >= 10_000 || number == identityCount-1 {
			_, err := pipeline.Exec(ctx)
			require.NoError(b, err)
		}
	}
	return ids
}
