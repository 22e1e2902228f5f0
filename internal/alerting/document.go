package alerting

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/redisdb"
)

const keyPrefix = "vo:{registry}:"

// document names a JSON value that all processes share and change with compare-and-set. A missing key is the zero T.
// Unlike a redisdb.Cell, each change gets a private copy, so T may have maps and slices, and an unchanged value is not written.
type document[T any] string

const (
	notifierDocument document[notifierState] = "notifications"
	verdictDocument  document[verdictState]  = "verdict_shares"
)

func (d document[T]) load(ctx context.Context, conn *redisdb.Conn) (value T, stored redisdb.Value, _ error) {
	command := redis.NewStringCmd(ctx, "get", keyPrefix+string(d))
	if err := conn.Send(ctx, command); err != nil {
		return value, stored, err
	}
	stored = redisdb.ParseValue(command.Val())
	if stored.Body != "" {
		if err := json.Unmarshal([]byte(stored.Body), &value); err != nil {
			return value, stored, fmt.Errorf("decode %s%s: %w", keyPrefix, d, err)
		}
	}
	return value, stored, nil
}

func (d document[T]) read(ctx context.Context, conn *redisdb.Conn) (T, error) {
	value, _, err := d.load(ctx, conn)
	return value, err
}

// update returns the committed value. After a conflict, change runs again on the newer value. It also works while Redis is full.
func (d document[T]) update(ctx context.Context, conn *redisdb.Conn, change func(*T) error) (T, error) {
	for {
		value, stored, err := d.load(ctx, conn)
		if err == nil {
			err = change(&value)
		}
		if err != nil {
			return value, err
		}
		body, err := json.Marshal(value)
		if err != nil || string(body) == stored.Body {
			return value, err
		}
		transaction := redisdb.NewTransaction()
		transaction.AllowWhenFull = true
		transaction.Expect(keyPrefix+string(d), stored.Version)
		transaction.Put(keyPrefix+string(d), string(body), 0)
		committed, err := conn.Keyspace(keyPrefix).Commit(ctx, transaction, redisdb.Volatile)
		if committed || err != nil {
			return value, err
		}
	}
}
