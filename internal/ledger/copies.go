package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// totalsKeys start the names of the hashes that a TotalsCopy has.
var totalsKeys = []string{usageKey, failuresKey, scorecardKey}

// ShardDay names the daily totals of one shard.
type ShardDay struct {
	Shard shard.Shard  `cbor:"1,keyasint"`
	Day   calendar.Day `cbor:"2,keyasint"`
}

// TotalsCopy is a copy of daily totals, from which a recovery restores them.
type TotalsCopy struct {
	ShardDay

	Hashes map[string]map[string]int64 `cbor:"3,keyasint"` // The counters, by the start of their hash's name.
}

func (s ShardDay) key(name string) string { return s.Shard.Prefix() + name + string(s.Day) }

// ListDays returns, in order, the days that have totals. It scans every key.
func (l *Ledger) ListDays(ctx context.Context) ([]calendar.Day, error) {
	var mu sync.Mutex // The nodes of a cluster are scanned concurrently.
	days := map[calendar.Day]bool{}
	err := l.conn.ScanKeys(ctx, "vo:{??}:"+usageKey+"*", func(keys []string) error {
		mu.Lock()
		defer mu.Unlock()
		for _, key := range keys {
			_, day, _ := strings.Cut(key, usageKey)
			days[calendar.Day(day)] = true
		}
		return nil
	})
	return slices.Sorted(maps.Keys(days)), err
}

// CopyTotals returns the copies of those days that have any totals.
func (l *Ledger) CopyTotals(ctx context.Context, days []ShardDay) ([]TotalsCopy, error) {
	copies := make([]TotalsCopy, len(days))
	var queries []redisdb.Query
	for index, day := range days {
		copies[index] = TotalsCopy{ShardDay: day, Hashes: map[string]map[string]int64{}}
		for _, name := range totalsKeys {
			command := redis.NewMapStringIntCmd(ctx, "hgetall", day.key(name))
			queries = append(queries, redisdb.Query{Command: command, Parse: func() error {
				if len(command.Val()) > 0 {
					copies[index].Hashes[name] = command.Val()
				}
				return nil
			}})
		}
	}
	if err := l.conn.Query(ctx, queries...); err != nil {
		return nil, fmt.Errorf("read the totals: %w", err)
	}
	return slices.DeleteFunc(copies, func(totals TotalsCopy) bool { return len(totals.Hashes) == 0 }), nil
}

// RestoreTotals replaces the totals in Redis with their copy, unless Redis has counted more events.
func (l *Ledger) RestoreTotals(ctx context.Context, saved TotalsCopy) error {
	current, err := l.CopyTotals(ctx, []ShardDay{saved.ShardDay})
	if err != nil || (len(current) > 0 && current[0].countEvents() > saved.countEvents()) {
		return err
	}
	transaction := redisdb.NewTransaction()
	for name, counters := range saved.Hashes {
		transaction.Add("DEL", saved.key(name))
		for field, count := range counters {
			transaction.Add("HSET", saved.key(name), field, count)
		}
	}
	_, err = l.conn.Keyspace(saved.Shard.Prefix()).Commit(ctx, transaction, redisdb.Durable)
	return err
}

// countEvents counts the requests, calls and failures. It omits the adjustments and the scorecard, whose sums an invoice can lower.
func (c TotalsCopy) countEvents() (sum int64) {
	for field, count := range c.Hashes[usageKey] {
		if counter, _ := parseCounter(c.Day, field); counter.Event != adjustment {
			sum += count
		}
	}
	for _, count := range c.Hashes[failuresKey] {
		sum += count
	}
	return sum
}
