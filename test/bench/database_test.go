package bench

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/archive"
	"github.com/verifyonce/verifyonce/internal/history"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/note"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/internal/value/shard"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// BenchmarkWideRecover restores an emptied Redis whose results have used the whole budget.
func BenchmarkWideRecover(b *testing.B) {
	runAtSizes(b, []int{10_000, 100_000}, func(b *testing.B, resultCount int) {
		database := systemtest.StartDatabase(b)
		budget := fmt.Sprintf(`, budget: {daily: "%d.00"}`, resultCount*3/10)
		s := systemtest.Start(b, systemtest.Setup{Database: database.URL, Vendor: systemtest.Unlimited + budget}, 1, 1)
		ids := verifyInBatches(b, s.APIs[0], 0, resultCount)
		s.DrainHistory()
		report(b, measureTables(b, s, database)/float64(resultCount), "B/new-identity")

		s.Redis.Do("flushall")
		reportCommandCost(b, s, fmt.Sprintf("Restored %d reusable", resultCount), "recover", "--yes", "--config", s.ConfigPath)
		for _, process := range s.Processes() {
			redistest.WaitUntil(b, "the process is ready", func() bool { return process.CallAdmin("GET", "/readyz").Status == 200 })
		}
		for first := 0; first < resultCount; first += 1000 {
			results, err := s.APIs[0].SubmitBatch(b.Context(), systemtest.NewRequests(first, 1000))
			require.NoError(b, err)
			for index, result := range results {
				require.Equal(b, client.SourceStored, result.Source)
				require.Equal(b, ids[first+index], result.ID)
			}
		}
		overBudget := s.APIs[0].SubmitAll(systemtest.NewRequests(resultCount, 1))
		s.APIs[0].AwaitAll(overBudget)
		require.Equal(b, "budget_exhausted", overBudget[0].Error.Code)
		require.Len(b, s.Vendor.BilledCalls(), resultCount)
	})
}

// BenchmarkWideBacklog measures the events of an outage of the database, in which half of the requests are for new identities.
func BenchmarkWideBacklog(b *testing.B) {
	const identityCount = 20_000
	database := systemtest.StartDatabase(b)
	s := systemtest.Start(b, systemtest.Setup{Database: database.URL}, 1, 1)
	s.DrainHistory()
	endOutage := database.StartOutage()
	verifyInBatches(b, s.APIs[0], 0, identityCount)
	verifyInBatches(b, s.APIs[0], 0, identityCount)
	backlog, err := archive.ReadBacklog(b.Context(), s.Service().Conn)
	require.NoError(b, err)
	bytesWithBacklog := readDataBytes(s.Redis)

	endOutage()
	report(b, measureRate(int(backlog.EventCount), func() { awaitArchiver(b, s.Redis) }), "archived-events/s")
	report(b, (bytesWithBacklog-readDataBytes(s.Redis))/float64(backlog.EventCount), "B/event")
}

// measureTables returns the size of the tables' files.
func measureTables(b *testing.B, s *systemtest.System, database *systemtest.Database) (byteCount float64) {
	require.NoError(b, s.Service().Archive.DB.PurgeLog(b.Context()))
	require.NoError(b, filepath.WalkDir(database.Directory, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.Contains(strings.TrimPrefix(path, database.Directory), "history") {
			return err
		}
		info, err := entry.Info()
		byteCount += float64(info.Size())
		return err
	}))
	return byteCount
}

// eventsPerIdentity is a verification, its call and eight requests.
const eventsPerIdentity = 10

// BenchmarkWideTraceDatabase searches events that are written straight to the database, with the archiver's own code.
func BenchmarkWideTraceDatabase(b *testing.B) {
	runAtSizes(b, []int{100_000, 1_000_000, 10_000_000}, func(b *testing.B, eventCount int) {
		database := systemtest.StartDatabase(b)
		s := systemtest.Prepare(b, systemtest.Setup{Database: database.URL})
		s.DrainHistory()
		identityCount := eventCount / eventsPerIdentity
		report(b, measureRate(eventCount, func() { writeEvents(b, s, identityCount) }), "events/s")
		report(b, measureTables(b, s, database)/float64(eventCount), "B/event")

		var durations []float64
		for _, number := range []int{0, identityCount / 3, identityCount - 1} {
			durations = append(durations, measureMillis(func() {
				output, log, exitCode := s.RunCLI("", "trace", "--csv", "--phone", simulator.NewIdentity(number).Phone)
				require.Zero(b, exitCode, log)
				require.Equal(b, eventsPerIdentity-2, strings.Count(output, fmt.Sprintf(",vendor-request-%d,", number)))
			}))
		}
		report(b, median(durations), "ms")
	})
}

func writeEvents(b *testing.B, s *systemtest.System, identityCount int) {
	const identitiesPerBatch = 10_000
	service := s.Service()
	for first := 0; first < identityCount; first += identitiesPerBatch {
		var events []event.Event
		for number := first; number < first+identitiesPerBatch; number++ {
			at := time.Now().Add(-time.Duration(identityCount-number) * time.Minute)
			events = append(events, newIdentityEvents(service.Store.Keyring().Current(), number, at)...)
		}
		require.NoError(b, service.Archive.DB.Update(b.Context(), func(tx *history.Tx) error { return tx.Apply(b.Context(), events) }))
	}
}

func newIdentityEvents(keys *keyring.Keys, number int, at time.Time) []event.Event {
	id := string(state.NewID(shard.Shard(number % shard.Count)))
	call := &ledger.Call{
		Entry: id[24:], Verification: id, Client: "orders", Vendor: "main", Price: 300_000, Day: calendar.Default().DayOf(at),
		StartedAt: at, FinishedAt: at, Billing: outcome.Billed, Kind: outcome.Kind(outcome.Match), Code: "200/match",
		RequestID: fmt.Sprint("vendor-request-", number),
	}
	events := []event.Event{{Call: call}, {Verification: &event.Verification{
		ID: id, Check: "phone_id_name", CreatedAt: at.UnixMilli(), FinishedAt: at.UnixMilli(), ExpiresAt: at.Add(7 * 24 * time.Hour).UnixMilli(),
		Tags: new(keys.TagFields(simulator.NewIdentity(number))), Verdict: "match", Vendor: "main", Price: call.Price, CallID: call.ID(),
	}}}
	for len(events) < eventsPerIdentity {
		at = at.Add(time.Second)
		events = append(events, event.Event{At: at.UnixMilli(), Action: &event.Action{
			ID: event.NewID(at), Name: "submit", Client: "orders", Address: "10.20.30.40", RequestID: strings.Repeat("R", 26), Source: "stored",
			Check: "phone_id_name", Note: note.New(fmt.Sprint("order-", number), "signup"), Verification: id,
		}})
	}
	return events
}
