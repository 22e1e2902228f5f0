package upload

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/test/redistest"
)

func TestLease_ExpiresWhenTheClockStepsBack(t *testing.T) {
	t.Parallel()
	redis := redistest.StartRedis(t)
	conn := redis.Dial()
	clock := redis.SetClock(conn)
	keyspace := conn.Keyspace("{test}:")
	redis.Do("hset", keyspace.Key("job:id"), "status", "running", "done", 0)
	renewLease := func(owner string) string {
		reply, err := keyspace.Run(t.Context(), leaseScript, redisdb.Volatile, "id", owner, leaseTTL.Milliseconds(), 0)
		require.NoError(t, err)
		return reply.Text(0)
	}

	require.Equal(t, "held", renewLease("first"))
	require.Equal(t, "taken", renewLease("second"))
	clock.Advance(-time.Hour)
	require.Equal(t, "held", renewLease("second"))
	require.Equal(t, "taken", renewLease("first"))
}
