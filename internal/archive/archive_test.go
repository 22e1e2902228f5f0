package archive_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/archive"
	"github.com/verifyonce/verifyonce/internal/history"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/internal/value/shard"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// fixture has a real Redis and SQLite, and runs no process.
type fixture struct {
	*systemtest.System

	t       *testing.T
	service *app.Service
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	t.Parallel()
	s := systemtest.Prepare(t, systemtest.Setup{Database: systemtest.SQLite})
	s.DrainHistory()
	return fixture{System: s, t: t, service: s.Service()}
}

func (f fixture) importResults(count int) {
	f.t.Helper()
	results := make([]dedupe.PastResult, count)
	for index := range results {
		results[index] = dedupe.PastResult{Identity: simulator.NewIdentity(index), Verdict: outcome.Match, VerifiedAt: time.Now().Add(-time.Hour)}
	}
	importer, err := f.service.Store.NewImporter(f.t.Context(), dedupe.ImportOptions{ID: "IMPORT"})
	require.NoError(f.t, err)
	redistest.RetryOnTimeout(f.t, func() (struct{}, error) { return struct{}{}, importer.Import(f.t.Context(), results) })
}

func (f fixture) readBacklog() archive.Backlog {
	f.t.Helper()
	return redistest.RetryOnTimeout(f.t, func() (archive.Backlog, error) { return archive.ReadBacklog(f.t.Context(), f.service.Conn) })
}

func TestDrain_DoesNotRepeatEventsThatACrashLeftInRedis(t *testing.T) {
	f := newFixture(t)
	f.importResults(1)
	key := event.StreamKey(f.service.Store.Keyring().Shard(simulator.NewIdentity(0)))
	f.Redis.Do("copy", key, "untrimmed")
	_, err := f.service.Store.Invalidate(t.Context(), state.Selector{ImportID: "IMPORT", To: state.TimestampOf(time.Now())})
	require.NoError(t, err)
	f.DrainHistory()
	require.Zero(t, f.readBacklog())

	f.Redis.Do("copy", "untrimmed", key, "replace")
	f.Redis.Do("xadd", key, "*", event.BodyField, "\xa0") // An empty event, so that there is something to drain.
	f.DrainHistory()
	require.Equal(t, 1, f.CountRows("SELECT COUNT(*) FROM verifications WHERE invalidated_at IS NOT NULL"))
	require.Zero(t, f.readBacklog())
}

func TestRestore_NewEventsFollowTheArchivedOnesIfTheClockIsBehind(t *testing.T) {
	f := newFixture(t)
	futureID := fmt.Sprintf("%d-0", time.Now().Add(time.Hour).UnixMilli())
	require.NoError(t, f.service.Archive.DB.Update(t.Context(), func(tx *history.Tx) error {
		for shardID := range shard.Count {
			tx.Progress.Shards[shardID].LastEventID = futureID
		}
		return nil
	}))
	f.Redis.Do("flushall")
	require.ErrorIs(t, f.service.Archive.Drain(t.Context()), redisdb.ErrDataLost)

	recovery, err := f.service.Archive.NewRecovery(t.Context())
	require.NoError(t, err)
	require.NoError(t, f.service.Recover(t.Context(), recovery))
	f.importResults(50)
	f.DrainHistory()
	require.Equal(t, 50, f.CountRows("SELECT COUNT(*) FROM verifications"))
}

func TestDrain_NamesRedisAsTheCauseOfARedisError(t *testing.T) {
	f := newFixture(t)
	f.Redis.Kill()
	_, recoveryErr := f.service.Archive.NewRecovery(t.Context())
	for _, err := range []error{recoveryErr, f.service.Archive.Drain(t.Context())} {
		require.ErrorIs(t, err, redisdb.ErrUnreachable)
		require.NotErrorAs(t, err, new(*archive.Error))
	}
}

func TestBacklog_IsFullAtItsLimitOrAfterAMinuteInAFullRedis(t *testing.T) {
	t.Parallel()
	require.False(t, archive.Backlog{EventCount: 9, Lag: time.Hour}.IsFull(10, 0.1))
	require.True(t, archive.Backlog{EventCount: 10}.IsFull(10, 1))
	require.False(t, archive.Backlog{EventCount: 1, Lag: time.Minute}.IsFull(10, 0))
	require.True(t, archive.Backlog{EventCount: 1, Lag: time.Minute + time.Millisecond}.IsFull(10, 0))
}

func TestTakeOver_CopiesTheTotalsOfDaysWhoseCallsHaveLeftRedis(t *testing.T) {
	t.Parallel()
	s := systemtest.Prepare(t, systemtest.Setup{Database: systemtest.SQLite})
	today := s.Service().Config().Calendar.Today()
	for _, age := range []int{0, 400, 2000} {
		counter := ledger.Counter{Event: ledger.Invalid, Day: today.Add(-age), Client: "orders"}
		require.NoError(t, s.Service().Ledger.Count(t.Context(), 0, []ledger.Counter{counter}))
	}
	s.DrainHistory()
	copies, err := s.Service().Archive.DB.ReadTotals(t.Context())
	require.NoError(t, err)
	require.Len(t, copies, 2, "the third is past the retention")
	require.ElementsMatch(t, []calendar.Day{today, today.Add(-400)}, []calendar.Day{copies[0].Day, copies[1].Day})
}
