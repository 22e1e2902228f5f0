package redisdb_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/test/redistest"
)

func TestDiagnose_ClassifiesClientErrors(t *testing.T) {
	t.Parallel()
	for err, expected := range map[error]redisdb.UnavailableError{
		nil:                        "",
		redis.Nil:                  "",
		context.Canceled:           "",
		errors.New("OOM in a bug"): "",
		redisdb.ErrDataLost:        redisdb.ErrDataLost,
		context.DeadlineExceeded:   redisdb.ErrUnreachable,
		io.EOF:                     redisdb.ErrUnreachable,
		redis.ErrPoolTimeout:       redisdb.ErrUnreachable,
	} {
		for _, variant := range []error{err, fmt.Errorf("commit: %w", err)} {
			cause, unavailable := redisdb.Diagnose(variant)
			require.Equal(t, expected, cause, variant)
			require.Equal(t, expected != "", unavailable, variant)
		}
	}
}

func TestDiagnose_ClassifiesErrorReplies(t *testing.T) {
	t.Parallel()
	server := redistest.StartRedis(t)
	for reply, expected := range map[string]string{
		"LOADING Redis is loading the dataset in memory":             "still loading",
		"MISCONF Errors writing to the AOF file":                     "cannot save",
		"READONLY You can't write against a read only replica.":      "unreachable",
		"NOPERM this user has no permissions":                        "forbids",
		"ERR max number of clients reached":                          "maxclients",
		"ERR Error running script: @user_script:1: -OOM not allowed": "memory limit",
	} {
		cause, unavailable := redisdb.Diagnose(server.Client.Eval(t.Context(), "return {err = ARGV[1]}", nil, reply).Err())
		require.True(t, unavailable, reply)
		require.ErrorContains(t, cause, expected)
	}
}

func TestDiagnose_DistinguishesScriptBugFromOutage(t *testing.T) {
	t.Parallel()
	server := redistest.StartRedis(t)
	conn := dial(t, server, redisdb.Config{})
	for _, body := range []string{`return nil .. 1`, `redis.call('INCR', prefix .. 'texts')`} {
		_, err := conn.Keyspace(testPrefix).Run(t.Context(), redisdb.NewScript(body), redisdb.Durable)
		require.Error(t, err)
		_, unavailable := redisdb.Diagnose(err)
		require.False(t, unavailable, err)
	}

	server.Kill()
	cause, _ := redisdb.Diagnose(writeText(t.Context(), conn, "x"))
	require.Equal(t, redisdb.ErrUnreachable, cause)
}
