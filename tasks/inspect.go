package tasks

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// NewInspectingClient returns a client for Asynq's inspector and for asynqmon, which the caller closes.
// Asynq gives no figure of a queue unless it can measure its memory, which some providers forbid. This client then says 0.
func (q *Queues) NewInspectingClient() redis.UniversalClient {
	client := q.conn.NewSeparateClient()
	client.AddHook(optionalMemory{})
	return client
}

type optionalMemory struct{}

func (optionalMemory) DialHook(next redis.DialHook) redis.DialHook { return next }

func (optionalMemory) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (optionalMemory) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		script, isScript := cmd.(*redis.Cmd)
		_, rejected := errors.AsType[redis.Error](err)
		if rejected && isScript && measuresMemory(script) && !redis.HasErrorPrefix(err, "NOSCRIPT") {
			script.SetVal(int64(0))
			return nil
		}
		return err
	}
}

// measuresMemory recognises Asynq's script by its seven keys, the last of which lists a queue's groups.
func measuresMemory(script *redis.Cmd) bool {
	const keys, firstKey = 7, 3
	args := script.Args()
	return len(args) >= firstKey+keys && args[firstKey-1] == keys && strings.HasSuffix(fmt.Sprint(args[firstKey+keys-1]), ":groups")
}
