package archive

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/history"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

const (
	maxEventsPerRead  = 1000 // About a millisecond of Redis's time.
	maxEventsPerBatch = 16 * maxEventsPerRead

	// drainTimeout is how long Drain retries while it makes no progress.
	drainTimeout = 8 * time.Second
)

var (
	//go:embed lua/last_event.lua
	lastEventSource string
	lastEventScript = redisdb.NewScript(lastEventSource)
)

// streamID is the id of a stream entry, in a form that can be compared.
type streamID struct{ millis, sequence int64 }

func parseStreamID(text string) (id streamID) {
	millis, sequence, _ := strings.Cut(text, "-")
	id.millis, _ = strconv.ParseInt(millis, 10, 64)
	id.sequence, _ = strconv.ParseInt(sequence, 10, 64)
	return id
}

func (id streamID) String() string {
	return strconv.FormatInt(id.millis, 10) + "-" + strconv.FormatInt(id.sequence, 10)
}

func (id streamID) next() streamID { return streamID{id.millis, id.sequence + 1} }

func (id streamID) isBefore(other streamID) bool {
	return cmp.Or(cmp.Compare(id.millis, other.millis), cmp.Compare(id.sequence, other.sequence)) < 0
}

// target is the end of each shard's stream at one time. Everything up to it is durable.
type target struct {
	readAt time.Time
	shards [shard.Count]shardTarget
	err    error // Of the shards that could not be read. The others are still archived.
}

type shardTarget struct {
	lastID     streamID // Zero if the stream is empty.
	writeCount int64
	epoch      string
}

func (a *Archive) readTarget(ctx context.Context) (end target) {
	end.readAt = a.Conn.Now()
	end.shards, end.err = shard.ForEach(func(shardID shard.Shard) (shardTarget, error) {
		keyspace := a.Conn.Keyspace(shardID.Prefix())
		epoch := a.Conn.Epoch()
		reply, err := keyspace.Run(ctx, lastEventScript, redisdb.Durable)
		if err != nil {
			return shardTarget{}, wrapRedisError(err)
		}
		return shardTarget{lastID: parseStreamID(reply.Text(0)), writeCount: keyspace.ConfirmedWrite(), epoch: epoch}, nil
	})
	return end
}

func (t target) isEmpty() bool { return t.isReached(history.Progress{}) }

func (t target) isReached(progress history.Progress) bool {
	for shardID, end := range t.shards {
		if parseStreamID(progress.Shards[shardID].LastEventID).isBefore(end.lastID) {
			return false
		}
	}
	return true
}

// Drain returns once the database has every event that Redis had when it was called.
func (a *Archive) Drain(ctx context.Context) error {
	if err := cmp.Or(a.Recorder.Flush(ctx), a.Connect(ctx)); err != nil {
		return err
	}
	end := a.readTarget(ctx)
	if end.err != nil {
		return end.err
	}
	progress, err := a.DB.ReadProgress(ctx)
	for err == nil && !end.isReached(progress) {
		progress, err = a.advanceProgress(ctx, progress, end)
	}
	return a.wrapError(err)
}

// advanceProgress returns once this process or another has archived a batch after previous.
func (a *Archive) advanceProgress(ctx context.Context, previous history.Progress, end target) (current history.Progress, _ error) {
	err := syncutil.Retry(ctx, drainTimeout, history.IsOutage, func() (err error) {
		_, archiveErr := a.archiveBatch(ctx, end)
		current, err = a.DB.ReadProgress(ctx)
		if err == nil && history.IsOutage(archiveErr) && current.BatchCount != previous.BatchCount {
			return nil // The database is busy because another process is archiving.
		}
		return cmp.Or(archiveErr, err)
	})
	return current, err
}

// archiveBatch copies some of the events up to end, with the totals that they have changed, and then deletes them from Redis.
// The position in each stream is committed with its events, so a crash at any point neither loses nor repeats one.
func (a *Archive) archiveBatch(ctx context.Context, end target) (isReached bool, _ error) {
	var progress history.Progress
	err := a.DB.Update(ctx, func(tx *history.Tx) error {
		if err := a.checkAttachment(ctx, &tx.Progress); err != nil {
			return err
		}
		changedDays, err := a.copyEvents(ctx, tx, end)
		if err == nil {
			err = a.copyTotals(ctx, tx, changedDays)
		}
		if end.err == nil && end.isReached(tx.Progress) && end.readAt.After(tx.Progress.ArchivedUntil) {
			tx.Progress.ArchivedUntil = end.readAt
		}
		progress = tx.Progress
		return err
	})
	if err != nil {
		return false, err
	}
	return end.isReached(progress), a.trim(ctx, progress, end)
}

var errStreamReplaced = errors.New("the stream of events was replaced while it was being read")

// copyEvents returns the days whose totals the events have changed.
func (a *Archive) copyEvents(ctx context.Context, tx *history.Tx, end target) ([]ledger.ShardDay, error) {
	var events []event.Event
	changedDays := map[ledger.ShardDay]bool{}
	for hasMore := true; hasMore && len(events) < maxEventsPerBatch; {
		pages, err := shard.ForEach(func(shardID shard.Shard) ([]event.Event, error) {
			return a.readEvents(ctx, shardID, &tx.Progress.Shards[shardID], end.shards[shardID])
		})
		if err != nil {
			return nil, err
		}
		hasMore = !end.isReached(tx.Progress)
		for shardID, page := range pages {
			events = append(events, page...)
			a.addChangedDays(changedDays, shard.Shard(shardID), page)
		}
	}
	if len(events) > 0 {
		tx.Progress.BatchCount++
	}
	return slices.Collect(maps.Keys(changedDays)), tx.Apply(ctx, events)
}

// readEvents returns the next page of one stream, and advances position.
func (a *Archive) readEvents(
	ctx context.Context, shardID shard.Shard, position *history.ShardProgress, end shardTarget,
) ([]event.Event, error) {
	archivedID := parseStreamID(position.LastEventID)
	if !archivedID.isBefore(end.lastID) {
		return nil, nil
	}
	if end.epoch != a.Conn.Epoch() {
		return nil, errStreamReplaced
	}
	command := redis.NewXMessageSliceCmd(ctx,
		"xrange", event.StreamKey(shardID), archivedID.next().String(), end.lastID.String(), "count", maxEventsPerRead)
	if err := a.Conn.Send(ctx, command); err != nil {
		return nil, wrapRedisError(err)
	}
	messages := command.Val()
	if len(messages) == 0 {
		return nil, errStreamReplaced
	}
	events := make([]event.Event, len(messages))
	for index, message := range messages {
		var err error
		if events[index], err = event.Decode(message); err != nil {
			return nil, err
		}
	}
	*position = history.ShardProgress{LastEventID: messages[len(messages)-1].ID, WriteCount: end.writeCount}
	return events, nil
}

func (a *Archive) addChangedDays(changedDays map[ledger.ShardDay]bool, shardID shard.Shard, events []event.Event) {
	var lastSecond int64
	for _, next := range events {
		if second := next.At / 1000; second != lastSecond {
			lastSecond = second
			changedDays[ledger.ShardDay{Shard: shardID, Day: a.Calendar.DayOf(time.UnixMilli(next.At))}] = true
		}
		if next.Call != nil {
			changedDays[ledger.ShardDay{Shard: shardID, Day: next.Call.Day}] = true
		}
		if next.Correction != nil {
			changedDays[ledger.ShardDay{Shard: shardID, Day: next.Correction.After.Day}] = true
		}
	}
}

func (a *Archive) copyTotals(ctx context.Context, tx *history.Tx, days []ledger.ShardDay) error {
	copies, err := a.Ledger.CopyTotals(ctx, days)
	if err != nil {
		return wrapRedisError(err)
	}
	return tx.SaveTotals(ctx, copies)
}

// trim deletes the events that progress covers. Redis first records the batch, by which it recognises a database that lacks them.
func (a *Archive) trim(ctx context.Context, progress history.Progress, end target) error {
	var commands []redis.Cmder
	for shardID := range shard.Shard(shard.Count) {
		if end.shards[shardID].lastID != (streamID{}) {
			firstKeptID := parseStreamID(progress.Shards[shardID].LastEventID).next()
			commands = append(commands, redis.NewIntCmd(ctx, "xtrim", event.StreamKey(shardID), "minid", firstKeptID.String()))
		}
	}
	if commands == nil {
		return nil
	}
	err := a.attachment.Update(ctx, func(current *attachment) {
		if current.ID == progress.AttachmentID {
			current.BatchCount = max(current.BatchCount, progress.BatchCount)
		}
	})
	if err != nil {
		return wrapRedisError(err)
	}
	return wrapRedisError(a.Conn.Send(ctx, commands...))
}
