package redisdb

import (
	"cmp"
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
)

// With this few commands in flight there is no round trip to share, and the auto-pipeliner would only add latency.
const maxDirectSends = 2

// Send sends commands in the next shared round trip. A nil reply is not an error.
// After an error the commands must not be read, because they may still be in flight.
func (c *Conn) Send(ctx context.Context, commands ...redis.Cmder) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	defer c.inFlight.Add(-1)
	if c.inFlight.Add(1) <= maxDirectSends {
		return c.sendDirectly(ctx, commands)
	}

	futures := make([]redis.AutoFuture, len(commands))
	for index, command := range commands {
		futures[index] = c.pipeliner.Submit(ctx, command)
	}
	for _, future := range futures {
		if err := ignoreNil(future.WaitContext(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Conn) sendDirectly(ctx context.Context, commands []redis.Cmder) (err error) {
	if len(commands) == 1 {
		return ignoreNil(c.Process(ctx, commands[0]))
	}
	pipeline := c.Pipeline()
	_ = pipeline.BatchProcess(ctx, commands...) // It only queues them.
	_, _ = pipeline.Exec(ctx)                   // Each command has its own error.
	for _, command := range commands {
		err = cmp.Or(err, ignoreNil(command.Err()))
	}
	return err
}

func ignoreNil(err error) error {
	if errors.Is(err, redis.Nil) {
		return nil
	}
	return err
}

// Query is a read command, with the function that parses its reply.
type Query struct {
	Command redis.Cmder
	Parse   func() error
}

// Query sends queries in one round trip and parses their replies.
func (c *Conn) Query(ctx context.Context, queries ...Query) error {
	commands := make([]redis.Cmder, len(queries))
	for index, query := range queries {
		commands[index] = query.Command
	}
	if err := c.Send(ctx, commands...); err != nil {
		return err
	}
	for _, query := range queries {
		if err := query.Parse(); err != nil {
			return err
		}
	}
	return nil
}

// EvalSha is the method that redis.Script calls, so Asynq's scripts share round trips too.
func (c *Conn) EvalSha(ctx context.Context, hash string, keys []string, args ...any) *redis.Cmd {
	command := newScriptCommand(ctx, "evalsha", hash, keys, nil, args)
	if err := c.Send(ctx, command); err != nil {
		return redis.NewCmdResult(nil, err)
	}
	return command
}

func newScriptCommand(ctx context.Context, verb, sourceOrHash string, keys []string, frameArgs, args []any) *redis.Cmd {
	words := make([]any, 0, 3+len(keys)+len(frameArgs)+len(args))
	words = append(words, verb, sourceOrHash, len(keys))
	for _, key := range keys {
		words = append(words, key)
	}
	words = append(words, frameArgs...)
	words = append(words, args...)
	command := redis.NewCmd(ctx, words...)
	command.SetFirstKeyPos(3)
	return command
}
