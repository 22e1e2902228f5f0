package redisdb

import (
	"context"
	_ "embed"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/syncutil"
)

//go:embed lua/frame.lua
var frameSource string

// Script is Lua code that runs in a Keyspace, inside lua/frame.lua.
// It must be safe to run twice, because it is sent again when a reply is lost.
type Script struct{ source, hash string }

// NewScript wraps body in the frame.
func NewScript(body string) Script {
	source := strings.Replace(frameSource, "-- SCRIPT BODY", body, 1)
	return Script{source: source, hash: redis.NewScript(source).Hash()}
}

// Mode says what a script's caller waits for.
type Mode int

const (
	// Durable waits until the script's writes would survive a restart or a failover of Redis.
	Durable Mode = iota

	// Volatile waits for the reply only. It is for writes that may be lost.
	Volatile

	// Critical is Durable for a write that must not be lost, such as a paid response. It ignores Conn.Usable.
	Critical
)

// Confirm waits until a script's writes are durable.
type Confirm func() error

// Reply is the list that a script returns. Its getters return a zero value for a missing element.
type Reply []any

func elementAt[T any](reply Reply, index int) (element T) {
	if index < len(reply) {
		element, _ = reply[index].(T)
	}
	return element
}

// Int returns the integer at index.
func (r Reply) Int(index int) int64 { return elementAt[int64](r, index) }

// Text returns the string at index.
func (r Reply) Text(index int) string { return elementAt[string](r, index) }

// Duration returns the integer at index as milliseconds.
func (r Reply) Duration(index int) time.Duration {
	return time.Duration(r.Int(index)) * time.Millisecond
}

// List returns the nested list at index.
func (r Reply) List(index int) Reply { return elementAt[[]any](r, index) }

// Texts returns every element as a string.
func (r Reply) Texts() []string {
	texts := make([]string, len(r))
	for index := range r {
		texts[index] = r.Text(index)
	}
	return texts
}

// Run runs script and waits as mode says. After an error, its writes may or may not have happened.
func (k *Keyspace) Run(ctx context.Context, script Script, mode Mode, args ...any) (Reply, error) {
	reply, confirm, err := k.Start(ctx, script, mode, args...)
	if err != nil {
		return nil, err
	}
	return reply, confirm()
}

// Start is Run in two steps, for a caller that must not block others while it waits for durability.
func (k *Keyspace) Start(ctx context.Context, script Script, mode Mode, args ...any) (Reply, Confirm, error) {
	if err := k.conn.topology.Load().unsafeSettings; err != nil && mode != Critical {
		return nil, nil, err
	}
	expected, err := k.getOrCreateMarker(ctx)
	if err != nil {
		return nil, nil, err
	}
	if expected.epoch.lost.Load() && mode != Critical {
		return nil, nil, ErrDataLost
	}
	return k.send(ctx, script, mode, expected, args)
}

// The write number in the frame's reply that reports data loss.
const dataLossReply = -1

func (k *Keyspace) send(ctx context.Context, script Script, mode Mode, expected *marker, args []any) (Reply, Confirm, error) {
	conn := k.conn
	rejectRollback := expected.datasetID != "" && !conn.config.SkipReplicaAck
	fenceField := expected.fenceField
	if mode == Critical { // A keyspace that is intact still takes a paid response.
		fenceField = ""
	}
	frameArgs := []any{
		expected.datasetID, expected.confirmedWrite.Load(), rejectRollback, mode != Volatile, conn.clock.overrideMillis(), fenceField,
	}
	deadline := time.Now().Add(Timeout)
	if limit, ok := ctx.Deadline(); ok && limit.Before(deadline) {
		deadline = limit
	}

	evaluate := func(verb, sourceOrHash string) (*redis.Cmd, Confirm, error) {
		newCommand := func() *redis.Cmd { return newScriptCommand(ctx, verb, sourceOrHash, k.scriptKeys, frameArgs, args) }
		if mode != Volatile {
			return conn.sendDurably(ctx, deadline, k, expected, newCommand)
		}
		command := newCommand()
		return command, func() error { return nil }, conn.Send(ctx, command)
	}
	command, confirm, err := evaluate("evalsha", script.hash)
	if redis.HasErrorPrefix(err, "NOSCRIPT") {
		command, confirm, err = evaluate("eval", script.source)
	}
	if err != nil {
		return nil, nil, err
	}
	if writeNumberOf(command) == dataLossReply {
		conn.recordLoss(ctx, expected.epoch)
		return nil, nil, ErrDataLost
	}
	return frameReplyOf(command).List(1), confirm, nil
}

func frameReplyOf(command *redis.Cmd) Reply {
	reply, _ := command.Val().([]any)
	return reply
}

// writeNumberOf returns the number of the write that command must have confirmed, or 0 if there is none.
func writeNumberOf(command *redis.Cmd) int64 { return frameReplyOf(command).Int(0) }

const criticalWriteTimeout = time.Hour

// RetryCritical repeats write, which should use the Critical mode, until it succeeds or an hour has passed.
// Cancelling ctx stops the retries only while Redis needs an operator, as Usable reports.
func (c *Conn) RetryCritical(ctx context.Context, write func(context.Context) error) error {
	detached := context.WithoutCancel(ctx)
	delays := &backoff.ExponentialBackOff{
		InitialInterval:     syncutil.RetryInterval / 8,
		MaxInterval:         syncutil.RetryInterval,
		Multiplier:          2,
		RandomizationFactor: 0.2,
	}
	_, err := backoff.Retry(detached, func() (struct{}, error) {
		err := write(detached)
		if ctx.Err() != nil && c.Usable() != nil {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(criticalWriteTimeout))
	return backoff.LastError(err)
}
