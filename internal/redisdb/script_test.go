package redisdb_test

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/test/redistest"
)

func TestMain(m *testing.M) { redistest.RunWithoutLeaks(m) }

var addTextScript = redisdb.NewScript(`redis.call('SADD', prefix .. 'texts', unpack(args)) return {}`)

const (
	testPrefix = "vo:{test}:"
	textsKey   = testPrefix + "texts"
)

func writeText(ctx context.Context, conn *redisdb.Conn, value string) error {
	_, err := conn.Keyspace(testPrefix).Run(ctx, addTextScript, redisdb.Durable, value)
	return err
}

func dial(t *testing.T, redis *redistest.Redis, config redisdb.Config) *redisdb.Conn {
	t.Helper()
	config.URL = "redis://" + redis.Address
	conn, err := redisdb.Dial(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, writeText(t.Context(), conn, "first"))
	return conn
}

func TestRun_DurableWaitsForAppendOnlyFileAndReplica(t *testing.T) {
	t.Parallel()
	primary := redistest.StartSlowRedis(t, 300*time.Millisecond)
	replica := primary.StartReplica()
	conn := dial(t, primary, redisdb.Config{})
	primary.AwaitSync()
	require.NoError(t, syncutil.InParallel(t.Context(), 8, 8, func(ctx context.Context, i int) error {
		value := "value " + string(rune('a'+i))
		err := writeText(ctx, conn, value)
		if !strings.Contains(primary.AppendOnlyFile(), value) {
			return errors.New(value + " is not in the file")
		}
		return err
	}))

	withoutReplicaAck := dial(t, primary, redisdb.Config{SkipReplicaAck: true})
	replica.Signal(syscall.SIGSTOP)
	require.ErrorContains(t, writeText(t.Context(), conn, "x"), "replica")
	require.NoError(t, writeText(t.Context(), withoutReplicaAck, "x"))
}

func TestRun_ReplyIsBinarySafe(t *testing.T) {
	t.Parallel()
	keyspace := redistest.StartRedis(t).Dial().Keyspace(testPrefix)
	echoScript := redisdb.NewScript(`local text = args[1] return {text, 9999999999999, 2.9, {text}, {}}`)
	var everyByte []byte
	for value := range 256 {
		everyByte = append(everyByte, byte(value))
	}
	for _, text := range []string{"", "007", "null", `"a/b\u0041"`, "风控\t𠮷", string(everyByte)} {
		reply, err := keyspace.Run(t.Context(), echoScript, redisdb.Durable, text)
		require.NoError(t, err)
		require.Equal(t, text, reply.Text(0))
		require.EqualValues(t, 9999999999999, reply.Int(1))
		require.Equal(t, 2*time.Millisecond, reply.Duration(2))
		require.Equal(t, []string{text}, reply.List(3).Texts())
		require.Empty(t, reply.List(4))
		require.Empty(t, reply.Text(5), "a missing element is a zero value")
	}
}

func TestRun_ChecksSettingsOfRestartedPrimary(t *testing.T) {
	t.Parallel()
	redis := redistest.StartRedis(t, "maxmemory-policy volatile-lru")
	redis.Do("config", "set", "maxmemory-policy", "noeviction")
	conn := dial(t, redis, redisdb.Config{})
	redis.Kill()
	redis.Start()
	require.ErrorContains(t, writeText(t.Context(), conn, "x"), "may evict")
}

func TestRun_RollbackStopsEveryProcessUnlessDataLossIsAccepted(t *testing.T) {
	t.Parallel()
	redis := redistest.StartRedis(t)
	idle, backup := dial(t, redis, redisdb.Config{}), redis.Backup()
	busy := dial(t, redis, redisdb.Config{})
	noAck := dial(t, redis, redisdb.Config{SkipReplicaAck: true})
	acceptsDataLoss := dial(t, redis, redisdb.Config{AcceptDataLoss: true})
	require.NoError(t, writeText(t.Context(), busy, "lost"))
	redis.Restore(backup)

	require.NoError(t, writeText(t.Context(), noAck, "x"))
	require.ErrorIs(t, writeText(t.Context(), busy, "never"), redisdb.ErrDataLost)
	require.ErrorIs(t, writeText(t.Context(), idle, "never"), redisdb.ErrDataLost)
	require.NotContains(t, redis.AppendOnlyFile(), "never")
	require.ErrorIs(t, idle.Health().Err, redisdb.ErrDataLost)
	require.NoError(t, writeText(t.Context(), acceptsDataLoss, "x"))
}
