package ledger_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/internal/value/shard"
	"github.com/verifyonce/verifyonce/test/redistest"
)

func TestScorecard_CountsCallsAndTheirCorrections(t *testing.T) {
	t.Parallel()
	conn := redistest.StartRedis(t).Dial()
	newCall := func(carrier string, kind outcome.Kind, billing outcome.Billing, duration time.Duration) ledger.Call {
		startedAt := time.Date(2027, 1, 15, 0, 0, 0, 0, time.UTC)
		return ledger.Call{
			Verification: "0", Vendor: "main", Day: "2027-01-15", Price: 250_000, Carrier: carrier, Kind: kind, Billing: billing,
			StartedAt: startedAt, FinishedAt: startedAt.Add(duration),
		}
	}
	abandoned := newCall("china_unicom", outcome.Abandoned, outcome.InDoubt, 10*time.Second)
	simulated := newCall("china_telecom", "match", outcome.Billed, time.Second)
	simulated.SimulatedFor = "retired"

	const shardID shard.Shard = 0
	transaction := redisdb.NewTransaction()
	for _, call := range []ledger.Call{
		newCall("china_mobile", "match", outcome.Billed, 80*time.Millisecond),
		newCall("china_mobile", "match", outcome.Billed, 150*time.Millisecond),
		newCall("china_mobile", "no_record", outcome.Billed, 150*time.Millisecond),
		newCall("china_mobile", outcome.Unknown, outcome.InDoubt, 30*time.Second),
		newCall("", outcome.Unavailable, outcome.Free, time.Millisecond),
		abandoned,
		simulated,
	} {
		ledger.AddCall(transaction, shardID, call)
	}
	reported := newCall("china_mobile", "mismatch", outcome.Billed, 200*time.Millisecond)
	ledger.AddCorrection(transaction, shardID, ledger.NewCorrection(abandoned, reported))
	_, err := conn.Keyspace(shardID.Prefix()).Commit(t.Context(), transaction, redisdb.Volatile)
	require.NoError(t, err)

	scorecard, err := ledger.New(conn).Scorecard(t.Context(), "2027-01-14", "2027-01-16")
	require.NoError(t, err)
	var rows []string
	for _, row := range scorecard.Table()[1:] {
		rows = append(rows, strings.Join(row, ","))
	}
	require.Equal(t, []string{
		"main,phone_id_name,unknown,1,0,0.00,,,,,,0.0%,,,false",
		"main,phone_id_name,china_mobile,5,3,1.00,0.3333,50.0%,25.0%,25.0%,0.0%,20.0%,200,30000,false",
	}, rows)
}
