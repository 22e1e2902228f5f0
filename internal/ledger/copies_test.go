package ledger_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/internal/value/shard"
	"github.com/verifyonce/verifyonce/test/redistest"
)

func TestRestoreTotals_KeepsTheLaterOfRedisAndTheCopy(t *testing.T) {
	t.Parallel()
	const shardID shard.Shard = 0
	redis := redistest.StartRedis(t)
	conn := redis.Dial()
	subject := ledger.New(conn)
	inDoubt := ledger.Call{
		Day: "2027-01-07", Client: "orders", Vendor: "main", Price: 300_000, Kind: outcome.Unavailable, Billing: outcome.InDoubt,
	}
	free := inDoubt
	free.Billing = outcome.Free

	commit := func(add func(*redisdb.Transaction)) {
		transaction := redisdb.NewTransaction()
		add(transaction)
		_, err := conn.Keyspace(shardID.Prefix()).Commit(t.Context(), transaction, redisdb.Durable)
		require.NoError(t, err)
	}
	addCall := func(transaction *redisdb.Transaction) { ledger.AddCall(transaction, shardID, inDoubt) }
	copyTotals := func() ledger.TotalsCopy {
		copies, err := subject.CopyTotals(t.Context(), []ledger.ShardDay{{Shard: shardID, Day: inDoubt.Day}})
		require.NoError(t, err)
		return copies[0]
	}

	commit(addCall)
	original := copyTotals()
	commit(func(transaction *redisdb.Transaction) {
		ledger.AddCorrection(transaction, shardID, ledger.NewCorrection(inDoubt, free))
		ledger.AddAdjustment(transaction, shardID, ledger.NewCorrection(inDoubt, free))
	})
	corrected := copyTotals()
	commit(addCall)
	latest := copyTotals()
	require.NoError(t, subject.RestoreTotals(t.Context(), original))
	require.Equal(t, latest, copyTotals(), "Redis has counted a further call")

	for _, key := range redis.FindKeys("*:" + string(inDoubt.Day)) {
		redis.Do("del", key)
	}
	commit(addCall)
	require.NoError(t, subject.RestoreTotals(t.Context(), corrected))
	require.Equal(t, corrected, copyTotals(), "Redis was rolled back to before the invoice")
}
