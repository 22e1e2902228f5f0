package rate

import (
	"context"
	_ "embed"
	"time"

	"github.com/verifyonce/verifyonce/internal/redisdb"
)

var (
	//go:embed lua/quota.lua
	quotaSource string
	quotaScript = redisdb.NewScript(quotaSource)
)

// Quota is a client's request counter.
type Quota struct {
	Keyspace *redisdb.Keyspace
	Name     string // Distinguishes the counters of one client.
	Rate     Rate
}

// Take grants up to count requests, and returns the time until the quota renews.
func (q Quota) Take(ctx context.Context, count int) (granted int, renewsIn time.Duration, _ error) {
	reply, err := q.Keyspace.Run(ctx, quotaScript, redisdb.Volatile, q.Name, q.Rate.Window.Milliseconds(), q.Rate.Limit, count)
	return int(reply.Int(0)), reply.Duration(1), err
}
