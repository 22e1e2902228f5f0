package admin

import (
	"context"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/redisdb"
)

const (
	failuresBeforeBackoff = 5
	initialBackoff        = 2 * time.Second
	maxBackoff            = 5 * time.Minute
	failureTTL            = time.Hour // Of all counts for an address, from its first failure.

	// maxFailuresPerAddress bounds the Redis memory that attempts with unknown names can use. Past it, only known names are counted.
	maxFailuresPerAddress = 30
)

// The fields of an address's hash. The nameKey or credentialsKey of an attempt is the prefix of the last two.
const (
	totalField     = "total"
	expiresAtField = "expires_at"
	countField     = ":count"
	failedAtField  = ":failed_at"
)

// failureCounter counts the failures of one name, or of one name and password.
type failureCounter struct {
	count    int64
	failedAt time.Time // Of the latest.
}

// remainingBackoff returns how long after now the next attempt is allowed.
func (c failureCounter) remainingBackoff(now time.Time) time.Duration {
	if c.count < failuresBeforeBackoff {
		return 0
	}
	backoff := min(maxBackoff, initialBackoff<<min(c.count-failuresBeforeBackoff, 20))
	return max(0, backoff-now.Sub(c.failedAt).Abs()) // A clock that has stepped back must not prolong it.
}

// failureHistory is the part of an address's failures that concerns one attempt.
type failureHistory struct {
	readAt    time.Time
	expiresAt time.Time
	total     int64          // Of all names, without repeats.
	guesses   failureCounter // Different wrong passwords for the name.
	repeats   failureCounter // The same wrong password. It is counted separately, so that a stale script does not lock its user out.
}

func (h failureHistory) isFull() bool   { return h.total >= maxFailuresPerAddress }
func (h failureHistory) isRepeat() bool { return h.repeats.count > 0 }

func (h failureHistory) remainingBackoff() time.Duration {
	return max(h.guesses.remainingBackoff(h.readAt), h.repeats.remainingBackoff(h.readAt))
}

func (h failureHistory) rejectsWithoutHashing() bool { return h.isRepeat() || h.remainingBackoff() > 0 }

// failureStore keeps a Redis hash for each address, which all processes share.
// It ignores Redis errors, or else no user could see the page that reports an outage. failureDelay still applies then.
type failureStore struct {
	conn     *redisdb.Conn
	keyspace *redisdb.Keyspace
}

func (s failureStore) getKey(current attempt) string {
	return s.keyspace.Key("failures:" + current.addressKey)
}

func (s failureStore) read(ctx context.Context, current attempt) failureHistory {
	history := failureHistory{readAt: s.conn.Now()}
	command := redis.NewStringSliceCmd(ctx, "hmget", s.getKey(current), totalField, expiresAtField,
		current.nameKey+countField, current.nameKey+failedAtField, current.credentialsKey+countField, current.credentialsKey+failedAtField)
	if s.conn.Health().Err != nil || s.conn.Send(ctx, command) != nil {
		return history
	}
	var values [6]int64
	for index, text := range command.Val() {
		values[index], _ = strconv.ParseInt(text, 10, 64) // A missing field is 0.
	}
	history.total = values[0]
	history.expiresAt = time.UnixMilli(values[1])
	history.guesses = failureCounter{count: values[2], failedAt: time.UnixMilli(values[3])}
	history.repeats = failureCounter{count: values[4], failedAt: time.UnixMilli(values[5])}
	return history
}

func (s failureStore) recordFailure(ctx context.Context, current attempt, history failureHistory) {
	if history.isFull() && !current.isKnown {
		return
	}
	key := s.getKey(current)
	transaction := redisdb.NewTransaction()
	increment := func(prefix string) {
		transaction.Add("HINCRBY", key, prefix+countField, 1)
		transaction.Add("HSET", key, prefix+failedAtField, s.conn.Now().UnixMilli())
	}
	increment(current.credentialsKey)
	if !history.isRepeat() {
		increment(current.nameKey)
		transaction.Add("HINCRBY", key, totalField, 1)
	}
	expiresAt := history.expiresAt
	if history.total == 0 {
		expiresAt = history.readAt.Add(failureTTL)
	}
	transaction.Add("HSET", key, expiresAtField, expiresAt.UnixMilli())
	transaction.Add("PEXPIRE", key, expiresAt.Sub(history.readAt).Milliseconds())
	s.commit(ctx, transaction)
}

func (s failureStore) recordSuccess(ctx context.Context, current attempt, history failureHistory) {
	if history.guesses.count == 0 {
		return
	}
	transaction := redisdb.NewTransaction()
	transaction.Add("HDEL", s.getKey(current), current.nameKey+countField, current.nameKey+failedAtField)
	s.commit(ctx, transaction)
}

func (s failureStore) commit(ctx context.Context, transaction *redisdb.Transaction) {
	if s.conn.Health().Err == nil {
		transaction.AllowWhenFull = true
		_, _ = s.keyspace.Commit(ctx, transaction, redisdb.Volatile)
	}
}
