package archive

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/history"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// Backlog describes the events that wait in Redis.
type Backlog struct {
	EventCount int64
	Lag        time.Duration // The age of the oldest.
}

// ReadBacklog reads it from Redis.
func ReadBacklog(ctx context.Context, conn *redisdb.Conn) (backlog Backlog, _ error) {
	var queries []redisdb.Query
	for shardID := range shard.Shard(shard.Count) {
		length := redis.NewIntCmd(ctx, "xlen", event.StreamKey(shardID))
		oldest := redis.NewXMessageSliceCmd(ctx, "xrange", event.StreamKey(shardID), "-", "+", "count", 1)
		queries = append(queries, redisdb.Query{Command: length, Parse: func() error {
			backlog.EventCount += length.Val()
			return nil
		}})
		queries = append(queries, redisdb.Query{Command: oldest, Parse: func() error {
			for _, message := range oldest.Val() {
				backlog.Lag = max(backlog.Lag, conn.Now().Sub(time.UnixMilli(parseStreamID(message.ID).millis)))
			}
			return nil
		}})
	}
	err := conn.Query(ctx, queries...)
	return backlog, err
}

// Backlog returns what Run has last read, which is at most about a second old while Redis is available.
func (a *Archive) Backlog() Backlog { return *a.backlog.Load() }

// ErrBacklogFull rejects a request, because the only alternative would be to leave it out of the history.
const ErrBacklogFull redisdb.UnavailableError = "too many events wait for the history database"

// IsFull reports whether there are maxEventCount events, or events that are not being archived have filled Redis.
func (b Backlog) IsFull(maxEventCount int, memoryHeadroom float64) bool {
	const maxLagWhenFull = time.Minute
	return b.EventCount >= int64(maxEventCount) || (b.Lag > maxLagWhenFull && memoryHeadroom == 0)
}

// CheckBacklog returns ErrBacklogFull while the backlog is full.
func (a *Archive) CheckBacklog() error {
	if a.Backlog().IsFull(a.Config().Backlog, a.Conn.MemoryHeadroom()) {
		return ErrBacklogFull
	}
	return nil
}

// LimitBacklog is for a bulk writer that is faster than the archiver, and would otherwise fill the backlog that requests need.
// It drains a large backlog, and so fails during an outage only once the backlog is large.
func (a *Archive) LimitBacklog(ctx context.Context) error {
	const (
		maxEventCount = 100_000     // A few seconds of archiving.
		timeout       = time.Minute // On a slow disk, one batch of an archiver can hold the write lock for longer than Drain waits.
	)
	isTransient := func(err error) bool { return history.IsOutage(err) || redisdb.IsTransient(err) }
	a.limitingBacklog.Lock()
	defer a.limitingBacklog.Unlock()
	return syncutil.Retry(ctx, timeout, isTransient, func() error {
		backlog, err := ReadBacklog(ctx, a.Conn)
		if err != nil || backlog.EventCount < int64(min(maxEventCount, a.Config().Backlog/2)) {
			return err
		}
		return a.Drain(ctx)
	})
}
