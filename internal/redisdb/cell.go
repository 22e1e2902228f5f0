package redisdb

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/fxamacker/cbor/v2"
	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/syncutil"
)

// Cell is a small struct that all processes share and change with compare-and-set. A missing key is the zero T.
// Its writes are volatile.
type Cell[T any] struct {
	keyspace *Keyspace
	key      string
	cached   atomic.Pointer[cellValue[T]]
	updates  syncutil.Batcher[struct{}, func(*T), error]
}

type cellValue[T any] struct {
	value   T
	version Version
}

var cellEncoder, _ = cbor.EncOptions{Time: cbor.TimeRFC3339NanoUTC}.EncMode()

// NewCell returns the cell that is stored under name in keyspace.
func NewCell[T any](keyspace *Keyspace, name string) *Cell[T] {
	cell := &Cell[T]{keyspace: keyspace, key: keyspace.Key(name)}
	cell.cached.Store(&cellValue[T]{})
	return cell
}

// Cached returns the value that this process saw last.
func (c *Cell[T]) Cached() T { return c.cached.Load().value }

// Read returns a query for the current value.
func (c *Cell[T]) Read(ctx context.Context, into *T) Query {
	command := redis.NewStringCmd(ctx, "get", c.key)
	return Query{Command: command, Parse: func() error {
		current, err := c.decodeAndCache(ParseValue(command.Val()))
		*into = current.value
		return err
	}}
}

func (c *Cell[T]) decodeAndCache(stored Value) (cellValue[T], error) {
	current := cellValue[T]{version: stored.Version}
	if stored.Body != "" {
		if err := cbor.Unmarshal([]byte(stored.Body), &current.value); err != nil {
			return current, fmt.Errorf("decode %s: %w", c.key, err)
		}
	}
	c.cached.Store(&current)
	return current, nil
}

// Update applies change to the current value. After a conflict, change runs again on the newer value.
// Concurrent updates in one process share a commit, so that only processes contend.
func (c *Cell[T]) Update(ctx context.Context, change func(*T)) error {
	return c.updates.Do(struct{}{}, change, func(changes []func(*T), results []error) {
		syncutil.Fill(results, c.commit(context.WithoutCancel(ctx), changes))
	})
}

func (c *Cell[T]) commit(ctx context.Context, changes []func(*T)) error {
	current := *c.cached.Load()
	for {
		for _, change := range changes {
			change(&current.value)
		}
		body, err := cellEncoder.Marshal(current.value)
		if err != nil {
			return fmt.Errorf("encode %s: %w", c.key, err)
		}
		transaction := NewTransaction()
		transaction.AllowWhenFull = true
		transaction.Expect(c.key, current.version)
		transaction.Put(c.key, string(body), 0)
		result, err := c.keyspace.StartCommit(ctx, transaction, Volatile)
		if err != nil {
			return err
		}
		if result.Conflict == nil {
			c.cached.Store(&cellValue[T]{value: current.value, version: transaction.Version()})
			return nil
		}
		if current, err = c.decodeAndCache(result.Conflict[0]); err != nil {
			return err
		}
	}
}
