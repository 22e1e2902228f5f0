package e2e

import (
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/test/redistest"
)

// newHistoryFaults returns the database's faults. Every API and worker is an archiver, so the other faults kill and freeze archivers too.
func (c chaos) newHistoryFaults() map[string]func() {
	return map[string]func(){
		"database is down": func() {
			endOutage := c.database.StartOutage()
			c.waitForOutage()
			endOutage()
		},
		"archivers are killed with a backlog": func() {
			endOutage := c.database.StartOutage()
			c.waitForOutage()
			endOutage()
			for _, process := range []*redistest.Process{c.APIs[c.random.IntN(2)].Process, c.Workers[c.random.IntN(2)].Process} {
				process.Kill()
				redistest.WaitUntil(c.t, "the process has restarted", process.TryStart)
			}
		},
	}
}

func formatChaosReference(index int) string { return "chaos-" + strconv.Itoa(index) }

// requireHistory checks that the database has each accepted request with its result, and exactly the calls of Redis's ledger.
func (c chaos) requireHistory(results []client.Verification) {
	redistest.WaitUntil(c.t, "the database has every event", func() bool { return c.Service().Archive.Complete(c.t.Context()) == nil })
	rows, err := c.Service().Archive.DB.SQL().QueryContext(c.t.Context(), `SELECT reference, verification_id, status, COALESCE(verdict, '')
		FROM actions JOIN verifications ON verifications.id = verification_id
		WHERE action = 'submit' AND source IN ('new', 'joined', 'stored') AND reference IS NOT NULL`)
	require.NoError(c.t, err)
	defer rows.Close()
	recorded := map[[4]string]bool{}
	for rows.Next() {
		var row [4]string
		require.NoError(c.t, rows.Scan(&row[0], &row[1], &row[2], &row[3]))
		recorded[row] = true
	}
	require.NoError(c.t, rows.Err())
	for index, result := range results {
		expected := [4]string{formatChaosReference(index), result.ID, string(result.Status), string(result.Verdict)}
		require.True(c.t, recorded[expected], "no row for %v", expected)
	}

	inRedis := redistest.RetryOnTimeout(c.t, c.readRedisLedger) // A fault may have silenced the test's own idle connection.
	inDatabase := c.ReadLedger()
	require.Equal(c.t, len(inRedis), len(inDatabase))
	for _, call := range inDatabase {
		slices.Sort(call.OtherVerifications)
		require.Equal(c.t, inRedis[call.ID()], call)
		delete(inRedis, call.ID())
	}
}

// readRedisLedger returns the calls by id, from Redis and not from the database.
func (c chaos) readRedisLedger() (map[string]ledger.Call, error) {
	today := c.Service().Config().Calendar.Today()
	calls := map[string]ledger.Call{}
	for call, err := range c.Service().Ledger.Calls(c.t.Context(), today.Add(-1), today) {
		if err != nil {
			return nil, err
		}
		slices.Sort(call.OtherVerifications)
		calls[call.ID()] = call
	}
	return calls, nil
}
