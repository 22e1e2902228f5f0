package redisdb_test

import (
	"bytes"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/test/redistest"
)

const (
	valueKey   = testPrefix + "value"
	counterKey = testPrefix + "counter"
)

// newPutTransaction stores body at valueKey if that has the expected version, and increments counterKey.
func newPutTransaction(expected redisdb.Version, body string) *redisdb.Transaction {
	transaction := redisdb.NewTransaction()
	transaction.Expect(valueKey, expected)
	transaction.Put(valueKey, body, 0)
	transaction.Add("INCR", counterKey)
	return transaction
}

func mustCommit(t *testing.T, keyspace *redisdb.Keyspace, transaction *redisdb.Transaction) {
	t.Helper()
	committed, err := keyspace.Commit(t.Context(), transaction, redisdb.Durable)
	require.NoError(t, err)
	require.True(t, committed)
}

func getValue(server *redistest.Redis, key string) redisdb.Value {
	return redisdb.ParseValue(server.Do("get", key).Val().(string))
}

// loseNextReply breaks the connection in place of the reply to the next command that contains text.
func loseNextReply(proxy *redistest.Proxy, text string) (lost *atomic.Bool) {
	lost = &atomic.Bool{}
	proxy.SetFilter(func(sent []byte) redistest.ProxyAction {
		if bytes.Contains(sent, []byte(text)) && !lost.Swap(true) {
			return redistest.LoseReply
		}
		return redistest.Pass
	})
	return lost
}

func TestTransaction_PutStoresVersionWriteNumberBodyAndTTL(t *testing.T) {
	t.Parallel()
	server := redistest.StartRedis(t)
	keyspace := server.Dial().Keyspace(testPrefix)
	const expiringKey, body = testPrefix + "expiring", "12:\x00\xff:"
	transaction := newPutTransaction("", body)
	transaction.Put(expiringKey, "", time.Hour)
	mustCommit(t, keyspace, transaction)

	require.Positive(t, keyspace.ConfirmedWrite())
	require.Equal(t, redisdb.Value{Version: transaction.Version(), Write: keyspace.ConfirmedWrite(), Body: body}, getValue(server, valueKey))
	require.EqualValues(t, -1, server.Do("pttl", valueKey).Val())
	require.Empty(t, getValue(server, expiringKey).Body)
	require.Positive(t, server.Do("pttl", expiringKey).Val())
}

func TestTransaction_ConflictWritesNothingAndReturnsEveryGuardedValue(t *testing.T) {
	t.Parallel()
	server := redistest.StartRedis(t)
	keyspace := server.Dial().Keyspace(testPrefix)
	const lockKey = testPrefix + "lock"
	lockToken := redisdb.NewVersion()
	server.Do("set", lockKey, string(lockToken))
	first := newPutTransaction("", "first")
	mustCommit(t, keyspace, first)
	stored := getValue(server, valueKey)

	for name, versions := range map[string][3]redisdb.Version{
		"key exists":       {"", lockToken, ""},
		"stale version":    {redisdb.NewVersion(), lockToken, ""},
		"other lock token": {first.Version(), redisdb.NewVersion(), ""},
		"key is missing":   {first.Version(), lockToken, redisdb.NewVersion()},
	} {
		transaction := newPutTransaction(versions[0], "second")
		transaction.Expect(lockKey, versions[1])
		transaction.Expect(testPrefix+"missing", versions[2])
		result, err := keyspace.StartCommit(t.Context(), transaction, redisdb.Durable)
		require.NoError(t, err, name)
		require.Equal(t, []redisdb.Value{stored, {Version: lockToken}, {}}, result.Conflict, name)
	}
	require.Equal(t, stored, getValue(server, valueKey))
	require.Equal(t, "1", server.Do("get", counterKey).Val())

	mustCommit(t, keyspace, newPutTransaction(first.Version(), "second"))
	require.Equal(t, "second", getValue(server, valueKey).Body)
}

func TestTransaction_ResentCommitIsAppliedOnce(t *testing.T) {
	t.Parallel()
	for name, mode := range map[string]redisdb.Mode{"durable": redisdb.Durable, "volatile": redisdb.Volatile} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.StartRedis(t)
			proxy := redistest.StartProxy(t, server.Address, 0)
			keyspace := redistest.Dial(t, proxy.Address).Keyspace(testPrefix)
			mustCommit(t, keyspace, redisdb.NewTransaction()) // Loads the script.

			lost := loseNextReply(proxy, valueKey)
			committed, err := keyspace.Commit(t.Context(), newPutTransaction("", "body"), mode)
			require.NoError(t, err)
			require.True(t, committed)
			require.True(t, lost.Load())
			require.Equal(t, "1", server.Do("get", counterKey).Val())
		})
	}
}

func TestTransaction_CommitsAtMaxmemoryOnlyIfAllowed(t *testing.T) {
	t.Parallel()
	server := redistest.StartRedis(t)
	keyspace := server.Dial().Keyspace(testPrefix)
	server.Do("config", "set", "maxmemory", "1")

	transaction := newPutTransaction("", "body")
	_, err := keyspace.Commit(t.Context(), transaction, redisdb.Durable)
	cause, unavailable := redisdb.Diagnose(err)
	require.True(t, unavailable, err)
	require.ErrorContains(t, cause, "memory limit")
	require.EqualValues(t, 0, server.Do("exists", valueKey, counterKey).Val())

	mustCommit(t, keyspace, redisdb.NewTransaction()) // The health check's write.
	transaction.AllowWhenFull = true
	mustCommit(t, keyspace, transaction)
	require.Equal(t, "body", getValue(server, valueKey).Body)
}

func TestTransaction_ExceedsLuaArgumentLimit(t *testing.T) {
	t.Parallel()
	server := redistest.StartRedis(t)
	transaction := redisdb.NewTransaction()
	for range 5000 {
		transaction.Add("INCR", counterKey)
	}
	mustCommit(t, server.Dial().Keyspace(testPrefix), transaction)
	require.Equal(t, "5000", server.Do("get", counterKey).Val())
}
