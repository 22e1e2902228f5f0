package redisdb

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

const probePrefix = "vo:{probe}:"

// directCommands are those that we or Asynq send outside a script. A proxy may allow a command only inside or only outside one.
// KEY stands for a scratch key. lua/preflight.lua has the commands of scripts and transactions.
var directCommands = []string{
	"PING", "TIME", "SCAN 0 COUNT 1", "PUBLISH KEY a", "PUBSUB NUMSUB KEY",
	"SET KEY a PX 9000", "GET KEY", "MGET KEY", "EXISTS KEY", "TYPE KEY", "PEXPIRE KEY 9000", "UNLINK KEY",
	"HSET KEY a 1", "HSETNX KEY a 1", "HGET KEY a", "HMGET KEY a", "HGETALL KEY", "HVALS KEY", "HSCAN KEY 0", "HDEL KEY a",
	"SADD KEY a", "SISMEMBER KEY a", "SMEMBERS KEY", "SREM KEY a",
	"ZADD KEY 1 a", "ZSCORE KEY a", "ZCARD KEY", "ZCOUNT KEY 0 1", "ZSCAN KEY 0",
	"ZRANGE KEY 0 0", "ZREVRANGE KEY 0 0", "ZRANGEBYSCORE KEY 0 1", "ZREM KEY a",
	"LRANGE KEY 0 0", "LLEN KEY", "XADD KEY * a 1", "XLEN KEY",
	"XRANGE KEY - +", "XREVRANGE KEY + -", "XTRIM KEY MINID 0", "SETNX KEY a", "DEL KEY",
}

// clusterCommands are used by the cluster client and by asynqmon. On Redis 6.2, they are in the category @admin.
var clusterCommands = []string{"CLUSTER SLOTS", "CLUSTER INFO", "CLUSTER NODES", "CLUSTER KEYSLOT KEY"}

//go:embed lua/preflight.lua
var preflightSource string

// tryCommands names every command that we use and that Redis rejects.
func (c *Conn) tryCommands(ctx context.Context) error {
	names := []string{probePrefix, "asynq:{probe}:"} // Of keys and of channels.
	script := redis.NewScript(preflightSource)
	rejected, err := script.Eval(ctx, c, names).StringSlice()
	if err == nil {
		err = script.EvalSha(ctx, c, names).Err()
	}
	if isErrorReply(err) {
		return fmt.Errorf("cannot run verifyonce's Lua scripts, which need EVAL, EVALSHA and access to undeclared keys: %w", err)
	}
	if err != nil {
		return err
	}
	rejectedDirectly, err := c.tryDirectCommands(ctx)
	if err != nil {
		return err
	}
	rejected = append(rejected, rejectedDirectly...)
	if len(rejected) > 0 {
		return errors.New("these commands are rejected, and must be allowed for this user: " + strings.Join(rejected, ", "))
	}
	subscription := c.Subscribe(ctx, names...)
	defer subscription.Close()
	_, err = subscription.ReceiveTimeout(ctx, Timeout)
	return nameForbiddenCommand("SUBSCRIBE", err)
}

func (c *Conn) listDirectCommands() []string {
	var lines []string
	if !c.config.SkipReplicaAck {
		lines = append(lines, "WAIT 0 1") // A replica may be added at any time.
	}
	if c.IsCluster() {
		lines = append(lines, clusterCommands...)
	}
	return append(lines, directCommands...)
}

// tryDirectCommands returns one line for each command that Redis forbids or does not know.
func (c *Conn) tryDirectCommands(ctx context.Context) (rejected []string, _ error) {
	node, err := c.PrimaryFor(ctx, probePrefix)
	if err != nil {
		return nil, err
	}
	key := probePrefix + rand.Text()
	pipeline := node.Pipeline()
	for _, line := range c.listDirectCommands() {
		var words []any
		for word := range strings.FieldsSeq(line) {
			if word == "KEY" {
				word = key
			}
			words = append(words, word)
		}
		pipeline.Do(ctx, words...)
	}
	commands, _ := pipeline.Exec(ctx) // Each command has its own error.
	for _, command := range commands {
		err := ignoreNil(command.Err())
		cause, unavailable := Diagnose(err)
		switch {
		case err == nil || cause == errOutOfMemory || redis.HasErrorPrefix(err, "WRONGTYPE"): // Redis checks permissions first.
		case unavailable && cause != errForbidden:
			return nil, err
		default:
			rejected = append(rejected, fmt.Sprintf("%s (%s)", strings.ToUpper(command.FullName()), err))
		}
	}
	return rejected, nil
}
