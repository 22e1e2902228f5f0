package redisdb_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/test/redistest"
)

func restoreNothing(context.Context) error { return nil }

func requireLossRecorded(t *testing.T, redis *redistest.Redis, expected bool) {
	t.Helper()
	conn := redis.Dial()
	require.NoError(t, conn.LoadEpoch(t.Context()))
	require.Equal(t, expected, conn.CheckDataLoss() != nil)
}

func TestLoss_FencesAProcessThatStartedBeforeItWasRecorded(t *testing.T) {
	t.Parallel()
	redis := redistest.StartRedis(t)
	older := dial(t, redis, redisdb.Config{})
	redis.Do("flushall")
	newer := dial(t, redis, redisdb.Config{})

	require.ErrorIs(t, older.CheckHealth(t.Context()).Err, redisdb.ErrDataLost)
	require.ErrorIs(t, writeText(t.Context(), newer, "never"), redisdb.ErrDataLost)
	_, err := newer.Keyspace(testPrefix).Run(t.Context(), addTextScript, redisdb.Critical, "paid")
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"first", "paid"}, redis.Client.SMembers(t.Context(), textsKey).Val())
}

func TestLoss_IsRecordedAgainUntilRecovered(t *testing.T) {
	t.Parallel()
	redis := redistest.StartRedis(t)
	conn := dial(t, redis, redisdb.Config{})
	for range 2 {
		for range 2 {
			redis.Do("flushall")
			require.ErrorIs(t, conn.CheckHealth(t.Context()).Err, redisdb.ErrDataLost)
			requireLossRecorded(t, redis, true)
		}
		require.NoError(t, redis.Dial().Recover(t.Context(), restoreNothing))
		require.NoError(t, conn.CheckHealth(t.Context()).Err)
		require.NoError(t, writeText(t.Context(), conn, "x"))
		requireLossRecorded(t, redis, false)
	}
}

func TestRecover_AFrozenProcessDoesNotRecordTheSameLossAgain(t *testing.T) {
	t.Parallel()
	redis := redistest.StartRedis(t)
	running := dial(t, redis, redisdb.Config{})
	backup := redis.Backup()
	frozen := dial(t, redis, redisdb.Config{})
	require.NoError(t, writeText(t.Context(), running, "lost"))
	for _, loseData := range []func(){func() { redis.Restore(backup) }, func() { redis.Do("flushall") }} {
		loseData()
		require.ErrorIs(t, writeText(t.Context(), running, "never"), redisdb.ErrDataLost)
		require.NoError(t, redis.Dial().Recover(t.Context(), restoreNothing))
		require.NoError(t, running.CheckHealth(t.Context()).Err)
	}

	require.ErrorIs(t, writeText(t.Context(), frozen, "never"), redisdb.ErrDataLost)
	require.NoError(t, frozen.CheckHealth(t.Context()).Err)
	require.NoError(t, writeText(t.Context(), frozen, "x"))
	require.NoError(t, writeText(t.Context(), running, "x"))
	requireLossRecorded(t, redis, false)
}

func TestRecover_LiftsTheBlockOnlyAfterRestoreAndCallbackSucceed(t *testing.T) {
	t.Parallel()
	redis := redistest.StartRedis(t)
	running := dial(t, redis, redisdb.Config{})
	injected := errors.New("injected")
	callbackErr := injected
	running.OnRecovery(func(context.Context) error { return callbackErr })
	redis.Do("flushall")
	require.ErrorIs(t, writeText(t.Context(), running, "never"), redisdb.ErrDataLost)

	require.ErrorIs(t, redis.Dial().Recover(t.Context(), func(context.Context) error { return injected }), injected)
	requireLossRecorded(t, redis, true)
	recovering := redis.Dial()
	require.NoError(t, recovering.Recover(t.Context(), func(ctx context.Context) error {
		require.ErrorIs(t, running.CheckHealth(ctx).Err, redisdb.ErrDataLost)
		return writeText(ctx, recovering, "restored")
	}))

	require.ErrorIs(t, running.CheckHealth(t.Context()).Err, injected)
	require.Error(t, running.Usable())
	callbackErr = nil
	require.NoError(t, running.CheckHealth(t.Context()).Err)
	require.Equal(t, []string{"restored"}, redis.Client.SMembers(t.Context(), textsKey).Val())
}
