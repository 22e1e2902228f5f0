package dedupe

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// deadlineTimers returns the timers that list the open verifications, one for each priority and check.
func deadlineTimers() (timers []state.Timer) {
	for _, priority := range state.Priorities {
		for _, check := range identity.Checks() {
			timers = append(timers, state.Timer{Kind: state.DeadlineTimer, Queue: state.Queue{Priority: priority, Check: check}})
		}
	}
	return timers
}

// OpenCounts are the numbers of open verifications.
type OpenCounts struct {
	ByPriority map[state.Priority]int
	ByCheck    map[identity.Check]int
}

// CountOpen counts the open verifications of all shards.
func (s *Store) CountOpen(ctx context.Context) (OpenCounts, error) {
	counts := OpenCounts{ByPriority: map[state.Priority]int{}, ByCheck: map[identity.Check]int{}}
	var queries []redisdb.Query
	for _, timer := range deadlineTimers() {
		for shardID := range shard.Shard(shard.Count) {
			command := redis.NewIntCmd(ctx, "zcard", timerKey(shardID, timer))
			queries = append(queries, redisdb.Query{Command: command, Parse: func() error {
				counts.ByPriority[timer.Queue.Priority] += int(command.Val())
				counts.ByCheck[timer.Queue.Check] += int(command.Val())
				return nil
			}})
		}
	}
	return counts, s.conn.Query(ctx, queries...)
}

// Owner is the backlog that an open verification counts against: that of its priority and its first requester.
type Owner struct {
	Priority state.Priority
	Client   string
}

func (o Owner) String() string { return string(o.Priority) + ":" + o.Client }

// ownersKey is a sorted set of owners, by their number of open verifications. An owner that has none is not in it.
func ownersKey(shardID shard.Shard) string { return shardID.Prefix() + "owners" }

func listOwners(current state.State) (owners []Owner) {
	for _, record := range current.Records() {
		// A migration that has lost its lock can read a deleted record, which has no requesters. Its commit is then rejected.
		if record.IsOpen() && len(record.Requesters) > 0 {
			owners = append(owners, Owner{Priority: record.Priority, Client: record.Requesters[0].Client})
		}
	}
	return owners
}

func (w stateWriter) writeOwnerCounts(before, after state.State) {
	previous, current := listOwners(before), listOwners(after)
	for _, owner := range current {
		if !slices.Contains(previous, owner) {
			w.transaction.Add("ZINCRBY", ownersKey(w.shard), 1, owner.String())
		}
	}
	for _, owner := range previous {
		if !slices.Contains(current, owner) {
			w.transaction.Add("ZINCRBY", ownersKey(w.shard), -1, owner.String())
			w.transaction.Add("ZREMRANGEBYSCORE", ownersKey(w.shard), "-inf", 0)
		}
	}
}

// CountOpenByOwner counts the open verifications of all shards. Its cost does not depend on the number of idle clients.
func (s *Store) CountOpenByOwner(ctx context.Context) (map[Owner]int, error) {
	counts := map[Owner]int{}
	var queries []redisdb.Query
	for shardID := range shard.Shard(shard.Count) {
		command := redis.NewZSliceCmd(ctx, "zrange", ownersKey(shardID), 0, -1, "withscores")
		queries = append(queries, redisdb.Query{Command: command, Parse: func() error {
			for _, member := range command.Val() {
				priority, client, _ := strings.Cut(member.Member.(string), ":")
				counts[Owner{Priority: state.Priority(priority), Client: client}] += int(member.Score)
			}
			return nil
		}})
	}
	return counts, s.conn.Query(ctx, queries...)
}

// OldestOpen returns, for each priority, the greatest age among the open verifications that are nearest to their deadlines.
func (s *Store) OldestOpen(ctx context.Context) (map[state.Priority]time.Duration, error) {
	viewsByShard, err := shard.ForEach(func(shardID shard.Shard) (views []view, _ error) {
		var queries []redisdb.Query
		for _, timer := range deadlineTimers() {
			command := redis.NewStringSliceCmd(ctx, "zrange", timerKey(shardID, timer), 0, 0)
			queries = append(queries, redisdb.Query{Command: command, Parse: func() error {
				for _, fingerprint := range command.Val() {
					views = append(views, newFingerprintView(shardID, keyring.Fingerprint(fingerprint)))
				}
				return nil
			}})
		}
		if err := s.conn.Query(ctx, queries...); err != nil {
			return nil, err
		}
		return views, s.load(ctx, views)
	})

	ages := map[state.Priority]time.Duration{}
	for _, views := range viewsByShard {
		for _, v := range views {
			for _, record := range v.entries[0].state.Records() {
				if record.IsOpen() {
					ages[record.Priority] = max(ages[record.Priority], s.now().Sub(record.CreatedAt))
				}
			}
		}
	}
	return ages, err
}
