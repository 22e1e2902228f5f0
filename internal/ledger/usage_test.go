package ledger_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/internal/value/shard"
	"github.com/verifyonce/verifyonce/test/redistest"
)

const callPrice money.Amount = 300_000

// ledgerFixture is a ledger on a Redis of its own.
type ledgerFixture struct {
	*ledger.Ledger

	t     *testing.T
	conn  *redisdb.Conn
	today calendar.Day
}

func newLedgerFixture(t *testing.T) ledgerFixture {
	t.Helper()
	conn := redistest.Dial(t, redistest.StartRedis(t).Address)
	return ledgerFixture{ledger.New(conn), t, conn, calendar.Default().Today()}
}

func (f ledgerFixture) commit(shardID shard.Shard, add func(*redisdb.Transaction)) {
	f.t.Helper()
	transaction := redisdb.NewTransaction()
	add(transaction)
	_, err := f.conn.Keyspace(shardID.Prefix()).Commit(f.t.Context(), transaction, redisdb.Volatile)
	require.NoError(f.t, err)
}

func (f ledgerFixture) addCall(shardID shard.Shard, entry string, billing outcome.Billing, simulatedFor string) ledger.Call {
	f.t.Helper()
	now := time.Now().Truncate(time.Millisecond).UTC()
	call := ledger.Call{
		Entry: entry, Verification: string(rune('0' + shardID)), Client: "orders", Vendor: "main", Price: callPrice, Day: f.today,
		StartedAt: now, FinishedAt: now, Billing: billing, Kind: outcome.Unknown, SimulatedFor: simulatedFor,
	}
	f.commit(shardID, func(transaction *redisdb.Transaction) { ledger.AddCall(transaction, shardID, call) })
	return call
}

func (f ledgerFixture) readTotals() ledger.Totals {
	f.t.Helper()
	usage, err := f.Usage(f.t.Context(), f.today, f.today)
	require.NoError(f.t, err)
	return usage.Total()
}

func TestUsage_SumsCallsAndRequestsOverShards(t *testing.T) {
	t.Parallel()
	f := newLedgerFixture(t)
	f.addCall(0, "a", outcome.Billed, "")
	f.addCall(1, "b", outcome.Billed, "")
	f.addCall(1, "c", outcome.InDoubt, "")
	f.addCall(2, "d", outcome.Free, "")
	var counters []ledger.Counter
	for _, event := range []ledger.Event{ledger.NewRequest, ledger.JoinedRequest, ledger.Shared, ledger.StoredRequest, ledger.Invalid} {
		counters = append(counters, ledger.Counter{Event: event, Day: f.today, Client: "orders", Vendor: "main", Price: callPrice})
	}
	require.NoError(t, f.Count(t.Context(), 3, counters))

	totals := f.readTotals()
	require.Equal(t, []int64{2, 1, 1}, []int64{totals.Billed, totals.InDoubt, totals.Free})
	require.Equal(t, []int64{4, 3, 2}, []int64{totals.Requests(), totals.Valid(), totals.Shared()})
	require.Equal(t, []money.Amount{2 * callPrice, 3 * callPrice, 2 * callPrice},
		[]money.Amount{totals.Spent, totals.MaxSpent(), totals.Saved})
}

func TestUsage_LeavesOutARetiredSimulator(t *testing.T) {
	t.Parallel()
	f := newLedgerFixture(t)
	f.VendorSet = func() string { return "current" }
	for _, simulatedFor := range []string{"", "current", "retired"} {
		f.addCall(0, "entry-"+simulatedFor, outcome.Billed, simulatedFor)
	}
	totals := f.readTotals()
	require.Equal(t, 2*callPrice, totals.Spent)
	require.Equal(t, callPrice, totals.MaxRealSpent())
	require.True(t, totals.HasSimulated)
}

func TestAddCorrection_ReplacesTheCallInEveryView(t *testing.T) {
	t.Parallel()
	f := newLedgerFixture(t)
	for entry, change := range map[string]struct {
		before, after outcome.Billing
		price         money.Amount
	}{
		"repriced": {outcome.Billed, outcome.Billed, 250_000},
		"billed":   {outcome.InDoubt, outcome.Billed, callPrice},
		"freed":    {outcome.InDoubt, outcome.Free, callPrice},
	} {
		before := f.addCall(0, entry, change.before, "")
		after := before
		after.Billing, after.Price = change.after, change.price
		f.commit(0, func(transaction *redisdb.Transaction) {
			ledger.AddCorrection(transaction, 0, ledger.NewCorrection(before, after))
			ledger.AddAdjustment(transaction, 0, ledger.NewCorrection(before, after))
		})
	}

	totals := f.readTotals()
	require.Equal(t, []int64{2, 0, 1}, []int64{totals.Billed, totals.InDoubt, totals.Free})
	require.Equal(t, "0.55", totals.MaxSpent().String())

	wasInDoubt := map[string]bool{}
	for call, err := range f.Calls(t.Context(), f.today, f.today) {
		require.NoError(t, err)
		wasInDoubt[call.Entry] = call.WasInDoubt
	}
	require.Equal(t, map[string]bool{"repriced": false, "billed": true, "freed": true}, wasInDoubt)
	inDoubt, err := f.InDoubt(t.Context(), 10)
	require.NoError(t, err)
	require.Empty(t, inDoubt)

	accounts, err := f.ReadAccounts(t.Context(), f.today, f.today)
	require.NoError(t, err)
	expected := map[calendar.Day]ledger.AccountDay{f.today: {MaxSpent: 550_000, Adjusted: -350_000, IsAdjusted: true}}
	require.Equal(t, map[ledger.Account]map[calendar.Day]ledger.AccountDay{{Vendor: "main"}: expected, {Client: "orders"}: expected}, accounts)
}

func TestFailures_SumsByCauseAndClient(t *testing.T) {
	t.Parallel()
	f := newLedgerFixture(t)
	group := ledger.FailureGroup{Cause: "deadline_exceeded", Client: "orders"}
	require.NoError(t, f.CountFailure(t.Context(), f.today, group))
	f.commit(5, func(transaction *redisdb.Transaction) { ledger.AddFailure(transaction, 5, f.today, group) })
	failures, err := f.Failures(t.Context(), f.today)
	require.NoError(t, err)
	require.Equal(t, map[ledger.FailureGroup]int64{group: 2}, failures)
}

func TestUsage_RegroupsWithoutChangingTheTotal(t *testing.T) {
	t.Parallel()
	usage := ledger.Usage{
		{Day: "2027-01-31", Client: "orders", Vendor: "main"}:  {Billed: 1, Spent: 1},
		{Day: "2027-02-01", Client: "orders", Vendor: "main"}:  {Billed: 2, Spent: 2},
		{Day: "2027-02-02", Client: "lending", Vendor: "main"}: {Billed: 4, Spent: 4},
	}
	byMonth := usage.ByNames("month", "vendor")
	require.Equal(t, []ledger.Group{{Month: "2027-01", Vendor: "main"}, {Month: "2027-02", Vendor: "main"}}, byMonth.Groups())
	require.Equal(t, usage.Total(), byMonth.Total())
	require.EqualValues(t, 3, usage.Within("2027-01-31", "2027-02-01").Total().Billed)
	require.False(t, slices.ContainsFunc(usage.ByNames("client").Groups(), func(group ledger.Group) bool { return group.Day != "" }))
}
