package ledger

import (
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

const pageSize = 500

// cursor pages through one stream. Its current entry is page[0], and it is exhausted when page is empty.
type cursor struct {
	ledger *Ledger
	key    string
	nextID string // Empty once the last page has been read.
	page   []redis.XMessage
}

func (l *Ledger) openCursor(ctx context.Context, key, firstID string) (*cursor, error) {
	opened := &cursor{ledger: l, key: key, nextID: firstID}
	return opened, opened.advance(ctx)
}

func (c *cursor) advance(ctx context.Context) (err error) {
	c.page = c.page[min(1, len(c.page)):]
	if len(c.page) > 0 || c.nextID == "" {
		return nil
	}
	c.page, err = c.ledger.readRange(ctx, "xrange", c.key, c.nextID, "+", "count", pageSize)
	c.nextID = ""
	if len(c.page) == pageSize {
		c.nextID = "(" + c.page[pageSize-1].ID
	}
	return err
}

func (l *Ledger) readRange(ctx context.Context, words ...any) ([]redis.XMessage, error) {
	command := redis.NewXMessageSliceCmd(ctx, words...)
	if err := l.conn.Send(ctx, command); err != nil {
		return nil, err
	}
	return command.Val(), nil
}

// corrections has the latest correction of each corrected entry.
type corrections map[string]Call

func (l *Ledger) readCorrections(ctx context.Context, shardID shard.Shard, firstID string) (corrections, error) {
	found := corrections{}
	stream, err := l.openCursor(ctx, shardID.Prefix()+CorrectionsKey, firstID)
	for err == nil && len(stream.page) > 0 {
		call := DecodeCall(stream.page[0])
		found[call.Entry] = call
		err = stream.advance(ctx)
	}
	return found, err
}

// apply returns call as it is known now, and whether it was sent.
func (c corrections) apply(call Call) (_ Call, sent bool) {
	if corrected, ok := c[call.Entry]; ok {
		call = corrected
	}
	return call, call.Kind != outcome.NotSent
}
