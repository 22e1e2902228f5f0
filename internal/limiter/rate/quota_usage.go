package rate

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/redisdb"
)

// A quota with a window up to this long renews too often for one reading to show that it keeps being spent.
const shortQuotaWindow = 5 * time.Second

// ReadSpent returns a query for whether the window at now has no capacity left. A short window counts together with the previous one.
// The keys are those of lua/quota.lua.
func (q Quota) ReadSpent(ctx context.Context, now time.Time, spent *bool) redisdb.Query {
	length := q.Rate.Window.Milliseconds()
	formatKey := func(number int64) string { return q.Keyspace.Key(fmt.Sprintf("%scount:%d:%d", q.Name, length, number)) }
	words := []any{"mget", formatKey(now.UnixMilli() / length)}
	if q.Rate.Window <= shortQuotaWindow {
		words = append(words, formatKey(now.UnixMilli()/length-1))
	}
	command := redis.NewStringSliceCmd(ctx, words...)
	return redisdb.Query{Command: command, Parse: func() error {
		for _, digits := range command.Val() {
			count, _ := strconv.Atoi(digits) // A missing key is zero.
			*spent = *spent || count >= q.Rate.Limit
		}
		return nil
	}}
}
