package redisdb_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/test/redistest"
)

type counter struct {
	Count     int
	UpdatedAt time.Time
}

func incrementCounter(value *counter) { value.Count++ }

func newCounterCell(conn *redisdb.Conn) *redisdb.Cell[counter] {
	return redisdb.NewCell[counter](conn.Keyspace(testPrefix), "cell")
}

func readCounter(t *testing.T, conn *redisdb.Conn, cell *redisdb.Cell[counter]) (value counter) {
	t.Helper()
	require.NoError(t, conn.Query(t.Context(), cell.Read(t.Context(), &value)))
	return value
}

func TestCell_ReadRefreshesCachedValue(t *testing.T) {
	t.Parallel()
	conn := redistest.StartRedis(t).Dial()
	writer, reader := newCounterCell(conn), newCounterCell(conn)
	require.Zero(t, readCounter(t, conn, reader))

	expected := counter{Count: 7, UpdatedAt: time.Unix(1_800_000_000, 123_456_789).UTC()}
	require.NoError(t, writer.Update(t.Context(), func(value *counter) { *value = expected }))
	require.Equal(t, expected, writer.Cached())
	require.Zero(t, reader.Cached())
	require.Equal(t, expected, readCounter(t, conn, reader))
	require.Equal(t, expected, reader.Cached())
}

func TestCell_ConcurrentUpdatesAreNotLost(t *testing.T) {
	t.Parallel()
	const updateCount = 300
	server := redistest.StartRedis(t)
	conn := server.Dial()
	cells := []*redisdb.Cell[counter]{newCounterCell(conn), newCounterCell(server.Dial()), newCounterCell(server.Dial())}
	require.NoError(t, syncutil.InParallel(t.Context(), 30, updateCount, func(ctx context.Context, index int) error {
		return cells[index%len(cells)].Update(ctx, incrementCounter)
	}))
	require.Equal(t, updateCount, readCounter(t, conn, cells[0]).Count)
}

func TestCell_UpdateWithLostReplyIsAppliedOnce(t *testing.T) {
	t.Parallel()
	proxy := redistest.StartProxy(t, redistest.StartRedis(t).Address, 0)
	conn := redistest.Dial(t, proxy.Address)
	cell := newCounterCell(conn)
	require.NoError(t, cell.Update(t.Context(), incrementCounter))

	lost := loseNextReply(proxy, "PUT")
	require.NoError(t, cell.Update(t.Context(), incrementCounter))
	require.True(t, lost.Load())
	require.Equal(t, 2, readCounter(t, conn, cell).Count)
}

func TestCell_UpdatesDeletedKeyAtMaxmemory(t *testing.T) {
	t.Parallel()
	server := redistest.StartRedis(t)
	conn := server.Dial()
	cell := newCounterCell(conn)
	require.NoError(t, cell.Update(t.Context(), incrementCounter))
	server.Do("del", testPrefix+"cell")
	server.Do("config", "set", "maxmemory", "1")

	require.NoError(t, cell.Update(t.Context(), incrementCounter))
	require.Equal(t, 1, readCounter(t, conn, cell).Count, "the update starts from the zero value, not from the cached one")
}
