package ledger

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// trimmedKey is a sorted set with one score, which only rises: the time before which entries have been trimmed.
const trimmedKey = "vo:ledger:trimmed"

// shardReader reads one shard's entries.
type shardReader struct {
	*cursor

	corrections corrections
	linked      map[string][]string
}

// Calls yields every call made on the days from first to last, in the order in which they were appended.
func (l *Ledger) Calls(ctx context.Context, first, last calendar.Day) iter.Seq2[Call, error] {
	return func(yield func(Call, error) bool) {
		firstID := streamIDAt(first.Add(-1).UTC()) // No time zone starts its day more than a day before UTC.
		readers, err := shard.ForEach(func(shardID shard.Shard) (reader shardReader, err error) {
			if reader.corrections, err = l.readCorrections(ctx, shardID, firstID); err != nil {
				return reader, err
			}
			if reader.linked, err = l.readLinks(ctx, shardID, firstID); err != nil {
				return reader, err
			}
			reader.cursor, err = l.openCursor(ctx, shardID.Prefix()+EntriesKey, firstID)
			return reader, err
		})
		for err == nil {
			earliest := findEarliest(readers[:])
			if earliest == nil {
				return
			}
			call, sent := earliest.corrections.apply(DecodeCall(earliest.page[0]))
			call.OtherVerifications = earliest.linked[call.ID()]
			if sent && call.Day >= first && call.Day <= last && !yield(call, nil) {
				return
			}
			err = earliest.advance(ctx)
		}
		yield(Call{}, fmt.Errorf("read the ledger: %w", err))
	}
}

// findEarliest returns the reader whose current entry is the oldest, or nil if all are exhausted.
func findEarliest(readers []shardReader) (earliest *shardReader) {
	for index := range readers {
		reader := &readers[index]
		if len(reader.page) > 0 && (earliest == nil || writtenAt(reader.page[0]) < writtenAt(earliest.page[0])) {
			earliest = reader
		}
	}
	return earliest
}

// Recent returns about the last count calls, oldest first.
func (l *Ledger) Recent(ctx context.Context, count int) ([]Call, error) {
	return l.readLatest(ctx, EntriesKey, count/shard.Count+1)
}

// InDoubt returns up to count of the latest calls that are still in doubt, newest first.
func (l *Ledger) InDoubt(ctx context.Context, count int) ([]Call, error) {
	calls, err := l.readLatest(ctx, inDoubtKey, maxInDoubtEntries)
	calls = slices.DeleteFunc(calls, func(call Call) bool { return call.Billing != outcome.InDoubt || l.isRetired(call.SimulatedFor) })
	slices.Reverse(calls)
	return calls[:min(count, len(calls))], err
}

// readLatest returns the last calls in one stream of every shard, oldest first.
func (l *Ledger) readLatest(ctx context.Context, stream string, countPerShard int) ([]Call, error) {
	callsByShard, err := shard.ForEach(func(shardID shard.Shard) ([]Call, error) {
		messages, err := l.readRange(ctx, "xrevrange", shardID.Prefix()+stream, "+", "-", "count", countPerShard)
		if err != nil {
			return nil, err
		}
		var calls []Call
		for _, message := range slices.Backward(messages) {
			calls = append(calls, DecodeCall(message))
		}
		return l.ApplyCorrections(ctx, shardID, calls)
	})
	calls := slices.Concat(callsByShard[:]...)
	slices.SortStableFunc(calls, func(a, b Call) int { return a.StartedAt.Compare(b.StartedAt) })
	return calls, err
}

// ApplyCorrections returns calls of one shard as they are known now, without those that were never sent.
func (l *Ledger) ApplyCorrections(ctx context.Context, shardID shard.Shard, calls []Call) ([]Call, error) {
	index := slices.IndexFunc(calls, func(call Call) bool { return call.Billing == outcome.InDoubt })
	if index < 0 {
		return calls, nil
	}
	const margin = time.Hour // For calls that were appended in another order than they started.
	found, err := l.readCorrections(ctx, shardID, streamIDAt(calls[index].StartedAt.Add(-margin)))
	var corrected []Call
	for _, call := range calls {
		if call, sent := found.apply(call); sent {
			corrected = append(corrected, call)
		}
	}
	return corrected, err
}

// FirstWholeDay returns the first day for which every call is still listed.
func (l *Ledger) FirstWholeDay(ctx context.Context, retention time.Duration, days calendar.Calendar) calendar.Day {
	trimmedBefore := int64(l.conn.ZScore(ctx, trimmedKey, "before").Val()) // The retention may have been shorter in the past.
	return days.DayOf(time.UnixMilli(max(trimmedBefore, l.conn.Now().Add(-retention).UnixMilli()))).Add(1)
}

// Trim deletes the entries that were appended before a time. The daily totals stay.
func (l *Ledger) Trim(ctx context.Context, before time.Time) error {
	// Its error is ignored, because a full Redis must still be trimmed.
	_ = l.conn.ZAddGT(ctx, trimmedKey, redis.Z{Member: "before", Score: float64(before.UnixMilli())})
	var commands []redis.Cmder
	for shardID := range shard.Shard(shard.Count) {
		for _, stream := range []string{EntriesKey, CorrectionsKey, inDoubtKey, linksKey} {
			commands = append(commands, redis.NewIntCmd(ctx, "xtrim", shardID.Prefix()+stream, "minid", streamIDAt(before)))
		}
	}
	return l.conn.Send(ctx, commands...)
}
