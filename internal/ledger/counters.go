package ledger

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// Each of these is followed by a day, and names a hash of counters. A total is the sum over all shards.
const (
	usageKey    = "usage:"
	failuresKey = "failures:"
)

// Event is what a Counter counts.
type Event string

// The events. The first four count requests by their source, and the last three count calls by their billing.
const (
	NewRequest    Event = "new"
	JoinedRequest Event = "joined"
	StoredRequest Event = "stored"
	Invalid       Event = "invalid"
	Shared        Event = "shared" // Requests that waited for a verdict and did not pay, counted once its price is known.

	billedCall  = Event(outcome.Billed)
	inDoubtCall = Event(outcome.InDoubt)
	freeCall    = Event(outcome.Free)
)

// Counter identifies one of a day's counts. It includes the price, so one increment also sums money.
type Counter struct {
	Event  Event
	Day    calendar.Day
	Client string
	Check  identity.Check
	Vendor string
	Price  money.Amount

	SimulatedFor string // See Call.SimulatedFor.
}

func (c Counter) field() string {
	parts := []string{string(c.Event), c.Client, c.Vendor, strconv.FormatInt(int64(c.Price), 10), string(c.Check), c.SimulatedFor}
	return strings.TrimRight(strings.Join(parts, "\t"), "\t")
}

func parseCounter(day calendar.Day, field string) (_ Counter, valid bool) {
	parts := strings.Split(field+"\t\t", "\t") // The last two parts are optional.
	if len(parts) < 6 {
		return Counter{}, false
	}
	price, _ := strconv.ParseInt(parts[3], 10, 64)
	return Counter{
		Event:  Event(parts[0]),
		Day:    day,
		Client: parts[1],
		Vendor: parts[2],
		Price:  money.Amount(price),
		Check:  identity.Check(parts[4]),

		SimulatedFor: parts[5],
	}, true
}

// AddCount adds count to a counter.
func AddCount(transaction *redisdb.Transaction, shardID shard.Shard, counter Counter, count int) {
	transaction.Add("HINCRBY", shardID.Prefix()+usageKey+string(counter.Day), counter.field(), count)
}

// Counts are the writes of requests that change no state.
type Counts struct {
	Counters []Counter // Each is incremented by one.

	// AddDurable, unless it is nil, adds further commands to the commit, which is then durable.
	AddDurable func(*redisdb.Transaction, shard.Shard)
}

// Count increments counters for requests that change no state. Like every commit, it fails if the node of shardID has lost data.
func (l *Ledger) Count(ctx context.Context, shardID shard.Shard, counters []Counter) error {
	return l.StartCount(ctx, shardID, Counts{Counters: counters})()
}

// StartCount returns once Redis has replied, and its result reports any error. Concurrent callers share one commit.
func (l *Ledger) StartCount(ctx context.Context, shardID shard.Shard, counts Counts) redisdb.Confirm {
	shardID = l.SelectCountShard(shardID)
	return l.counts.Do(shardID, counts, func(batch []Counts, results []redisdb.Confirm) {
		confirm, err := l.commitCounts(ctx, shardID, batch)
		if err != nil {
			confirm = func() error { return err }
		}
		syncutil.Fill(results, sync.OnceValue(confirm))
	})
}

// SelectCountShard returns the shard that counts a shard's requests. Only on a cluster does a command need keys of one shard.
func (l *Ledger) SelectCountShard(shardID shard.Shard) shard.Shard {
	if l.conn.IsCluster() {
		return shardID
	}
	return 0
}

// commitCounts guards a key of its own, so that a resent commit is recognised and counts once. One call runs at a time for each shard.
func (l *Ledger) commitCounts(ctx context.Context, shardID shard.Shard, batch []Counts) (redisdb.Confirm, error) {
	key := shardID.Prefix() + l.countKey
	for {
		transaction := redisdb.NewTransaction()
		transaction.AllowWhenFull = true
		transaction.Expect(key, l.countVersions[shardID])
		transaction.Put(key, "", time.Minute)
		mode := addCounts(transaction, shardID, batch)
		result, err := l.conn.Keyspace(shardID.Prefix()).StartCommit(ctx, transaction, mode)
		if err != nil {
			return nil, err
		}
		if result.Conflict == nil {
			l.countVersions[shardID] = transaction.Version()
			return result.Confirm, nil
		}
		l.countVersions[shardID] = result.Conflict[0].Version // The key has expired, or the last commit's reply was lost.
	}
}

// addCounts returns the mode in which transaction must be committed.
func addCounts(transaction *redisdb.Transaction, shardID shard.Shard, batch []Counts) redisdb.Mode {
	mode := redisdb.Volatile
	sums := map[Counter]int{}
	for _, counts := range batch {
		for _, counter := range counts.Counters {
			sums[counter]++
		}
		if counts.AddDurable != nil {
			counts.AddDurable(transaction, shardID)
			mode = redisdb.Durable
		}
	}
	for counter, count := range sums {
		AddCount(transaction, shardID, counter, count)
	}
	return mode
}

// FailureGroup identifies one count of failed verifications. Its client is the one that opened them.
type FailureGroup struct{ Cause, Client string }

// WebhookGivenUp is the cause under which webhooks are counted when their retries are exhausted.
const WebhookGivenUp = "webhook_given_up"

// AddFailure counts one failure.
func AddFailure(transaction *redisdb.Transaction, shardID shard.Shard, day calendar.Day, group FailureGroup) {
	transaction.Add("HINCRBY", shardID.Prefix()+failuresKey+string(day), group.Cause+"\t"+group.Client, 1)
}

// CountFailure counts one failure that changes no state.
func (l *Ledger) CountFailure(ctx context.Context, day calendar.Day, group FailureGroup) error {
	const shardID shard.Shard = 0
	transaction := redisdb.NewTransaction()
	AddFailure(transaction, shardID, day, group)
	_, err := l.conn.Keyspace(shardID.Prefix()).Commit(ctx, transaction, redisdb.Volatile)
	return err
}

// Failures returns the failure counts of one day.
func (l *Ledger) Failures(ctx context.Context, day calendar.Day) (map[FailureGroup]int64, error) {
	failures := map[FailureGroup]int64{}
	err := l.forEachDailySum(ctx, failuresKey, day, day, func(_ calendar.Day, field string, count int64) {
		cause, client, _ := strings.Cut(field, "\t")
		failures[FailureGroup{Cause: cause, Client: client}] = count
	})
	return failures, err
}

// forEachDailySum calls visit for each field of the hashes that keyPrefix and a day name, with its sum over all shards.
func (l *Ledger) forEachDailySum(
	ctx context.Context, keyPrefix string, first, last calendar.Day, visit func(day calendar.Day, field string, count int64),
) error {
	for day := first; day <= last; day = day.Add(1) {
		sums, err := l.sumCounters(ctx, keyPrefix+string(day))
		if err != nil {
			return err
		}
		for field, count := range sums {
			visit(day, field, count)
		}
	}
	return nil
}

// sumCounters adds up one hash of every shard.
func (l *Ledger) sumCounters(ctx context.Context, key string) (map[string]int64, error) {
	commands := make([]redis.Cmder, shard.Count)
	for shardID := range shard.Shard(shard.Count) {
		commands[shardID] = redis.NewMapStringIntCmd(ctx, "hgetall", shardID.Prefix()+key)
	}
	if err := l.conn.Send(ctx, commands...); err != nil {
		return nil, fmt.Errorf("read the totals: %w", err)
	}
	sums := map[string]int64{}
	for _, command := range commands {
		for field, count := range command.(*redis.MapStringIntCmd).Val() {
			sums[field] += count
		}
	}
	return sums, nil
}
