package e2e

import (
	"bytes"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/revocation"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// `make test-tools` runs every TestHistory_ test on MySQL too.

// csvRecord is one row of a command's CSV, by column name.
type csvRecord = map[string]string

// readCSVRecords is systemtest.ParseCSV without the trailing tab that makes a spreadsheet treat a cell as text.
func readCSVRecords(t *testing.T, text string) []csvRecord {
	t.Helper()
	records := systemtest.ParseCSV(t, text)
	for _, record := range records {
		for column, value := range record {
			record[column] = strings.TrimSuffix(value, "\t")
		}
	}
	return records
}

func runTrace(t *testing.T, s *systemtest.System, args ...string) []csvRecord {
	t.Helper()
	return readCSVRecords(t, requireCLI(t, s, append([]string{"trace", "--csv"}, args...)...))
}

func withReference(request client.Request, reference string) client.Request {
	request.Reference = reference
	request.Purpose = "signup"
	return request
}

// expireVerifications deletes what Redis would delete once every result has expired.
func expireVerifications(t *testing.T, s *systemtest.System) {
	t.Helper()
	for _, pattern := range []string{"vo:*:state:*", "vo:*:id:*", "vo:*:index"} {
		keys, err := s.Redis.Do("keys", pattern).StringSlice()
		require.NoError(t, err)
		for _, key := range keys {
			s.Redis.Do("del", key)
		}
	}
}

// shareCallWithBatch returns a batch item and a single request that have different ids and one call.
func shareCallWithBatch(t *testing.T, s *systemtest.System, request client.Request) []client.Verification {
	t.Helper()
	results, err := s.APIs[0].SubmitBatch(t.Context(), []client.Request{withReference(request, "batch-1")})
	require.NoError(t, err)
	results = append(results, s.APIs[0].SubmitAll([]client.Request{withReference(request, "single-2")})...)
	require.NotEqual(t, results[0].ID, results[1].ID)
	s.StartWorker()
	s.APIs[0].AwaitAll(results)
	return results
}

func TestHistory_TraceProvesEachRequestAfterItsResultHasExpired(t *testing.T) {
	t.Parallel()
	database := systemtest.StartDatabase(t)
	s := systemtest.Start(t, systemtest.Setup{Database: database.URL, Admin: systemtest.FormatUsers()}, 1, 0)
	request := systemtest.NewRequest(0)
	shared := shareCallWithBatch(t, s, request)
	lending := s.APIs[0].AsLending()
	for _, reference := range []string{"stored-3", "stored-4", "cached-5"} {
		lending.VerifyAll(withReference(request, reference))
	}
	otherName := withReference(request, "other-name-6")
	otherName.Name = systemtest.NewRequest(1).Name
	s.APIs[0].AwaitAll(s.APIs[0].SubmitAll([]client.Request{otherName}))
	s.APIs[0].VerifyAll(systemtest.NewRequests(10, 5)...)
	rotateSecret(s)
	expireVerifications(t, s)

	records := runTrace(t, s, "--phone", request.Phone, "--name", request.Name)
	require.Len(t, records, 6)
	bill := s.Vendor.BilledCalls()[0]
	for index, expected := range [][3]string{
		{"batch-1", "orders", "new"}, {"single-2", "orders", "joined"},
		{"stored-3", lendingName, "stored"}, {"stored-4", lendingName, "stored"}, {"cached-5", lendingName, "stored"},
	} {
		record := records[index]
		require.Equal(t, expected, [3]string{record["reference"], record["who"], record["source"]})
		require.Subset(t, record, csvRecord{
			"purpose": "signup", "verdict": string(shared[0].Verdict), "vendor": "main", "vendor_request_id": bill.RequestID, "same_name": "true",
		})
		require.NotEmpty(t, record["called_at"])
	}
	require.Equal(t, "false", records[5]["same_name"])
	require.NotEqual(t, records[0]["name_tag"], records[5]["name_tag"])
	require.Equal(t, records, runTrace(t, s, "--id-number", request.IDNumber, "--name", request.Name))
	require.Equal(t, bill.RequestID, runTrace(t, s, "--id", shared[1].ID)[0]["vendor_request_id"])
	require.Equal(t, []string{shared[1].ID}, s.ReadLedger()[0].OtherVerifications)

	page := s.APIs[0].SignIn("boss").Post("/find", "subject", request.Phone).Body
	for _, expected := range []string{
		"batch-1", "single-2", "cached-5", "other-name-6", "&lt;b&gt;lending", bill.RequestID, "No longer current",
	} {
		require.Contains(t, page, expected)
	}
	page = s.APIs[0].SignIn("ops").Get("/find?id=" + shared[0].ID).Body
	require.Contains(t, page, "batch-1")
	require.NotContains(t, page, "lending")
	requireNoPersonalData(t, database)
}

func requireNoPersonalData(t *testing.T, database *systemtest.Database) {
	t.Helper()
	hasReference := false
	require.NoError(t, filepath.WalkDir(database.Directory, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.Contains(path, "_tmp") || strings.HasSuffix(path, "mysql.ibd") {
			return err // MySQL's unused redo files and its own dictionary are large, and have no rows of ours.
		}
		content, err := os.ReadFile(path)
		hasReference = hasReference || bytes.Contains(content, []byte("single-2"))
		for _, request := range append(systemtest.NewRequests(0, 2), systemtest.NewRequest(10)) {
			for _, field := range []string{request.Phone, request.IDNumber, request.Name} {
				require.False(t, bytes.Contains(content, []byte(field)), "%s has %s", path, field)
			}
		}
		return err
	}))
	require.True(t, hasReference, "the scan can read the rows")
}

func TestTrace_WithNoDatabase(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 0)
	request := systemtest.NewRequest(0)
	shared := shareCallWithBatch(t, s, request)
	expireVerifications(t, s)
	for _, result := range shared {
		require.Equal(t, s.Vendor.BilledCalls()[0].RequestID, runTrace(t, s, "--id", result.ID)[0]["vendor_request_id"])
	}

	otherLog := filepath.Join(t.TempDir(), "worker.log")
	require.NoError(t, os.WriteFile(otherLog, []byte(s.Workers[0].Log()+"action=submit phone_tag=abc\n"), 0o600))
	for cause, args := range map[string][]string{
		"no audit line was recognised": {"trace", "--phone", request.Phone, otherLog},
		"needs a history database":     {"trace", "--phone", request.Phone},
	} {
		_, stderr, exitCode := s.RunCLI("", args...)
		require.Equal(t, 1, exitCode)
		require.Contains(t, stderr, cause)
	}
	findings := runDoctor(s)
	require.Contains(t, findings, "no history database")
}

func TestHistory_RequestsContinueThroughAnOutageUpToTheBacklogLimit(t *testing.T) {
	t.Parallel()
	database := systemtest.StartDatabase(t)
	s := systemtest.Start(t, systemtest.Setup{Database: database.URL}, 1, 1)
	api := s.APIs[0]
	s.DrainHistory()
	endOutage := database.StartOutage()
	requests := systemtest.NewRequests(0, 20)
	api.VerifyAll(requests...)
	s.Workers[0].Kill()
	s.Workers[0].Start()
	api.VerifyAll(requests...)
	redistest.WaitUntil(t, "the metric counts the events", func() bool { return api.ReadMetric("verifyonce_history_backlog_events") >= 100 })
	require.Positive(t, api.ReadMetric("verifyonce_history_lag_seconds"))

	s.EditConfig("database: {", "database: {backlog: 100, ")
	s.Reload()
	reply := postRequest(api, requests[0])
	require.Equal(t, http.StatusServiceUnavailable, reply.Status)
	require.Contains(t, reply.Body, "history database")

	endOutage()
	redistest.WaitUntil(t, "the backlog is empty", func() bool { return api.ReadMetric("verifyonce_history_backlog_events") == 0 })
	require.Equal(t, 40, s.CountRows("SELECT COUNT(*) FROM actions WHERE action = 'submit'"))
	require.Equal(t, len(s.Vendor.BilledCalls()), s.CountRows("SELECT COUNT(*) FROM calls WHERE billing = 'billed'"))
	api.VerifyAll(requests[0])
}

func TestHistory_TakesOverFromRedisAndRejectsAnotherDatabase(t *testing.T) {
	t.Parallel()
	database := systemtest.StartDatabase(t)
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	requests := systemtest.NewRequests(0, 30)
	s.APIs[0].VerifyAll(requests[:20]...)
	section := "database: {url: \"" + database.URL + "\"}\nvendors:"
	s.EditConfig("vendors:", section)
	_, stderr, exitCode := s.RunCLI("", "ledger")
	require.Equal(t, 1, exitCode)
	require.Contains(t, stderr, "runs with no database")
	s.APIs[0].VerifyAll(requests[20:]...)
	s.Restart()
	require.Len(t, readCSVRecords(t, requireCLI(t, s, "ledger")), 30)
	require.Equal(t, 30, s.CountRows("SELECT COUNT(*) FROM calls"))
	firstCall := s.Vendor.BilledCalls()[0]
	require.Equal(t, firstCall.RequestID, runTrace(t, s, "--phone", firstCall.Identity.Phone)[0]["vendor_request_id"])

	worker := s.Workers[0]
	worker.Terminate()
	s.EditConfig(section, "vendors:")
	require.False(t, worker.TryStart())
	require.Contains(t, worker.Log(), "this config has no database")
	s.EditConfig("vendors:", "database: {url: \"sqlite:other-host.db\"}\nvendors:")
	require.False(t, worker.TryStart())
	require.Contains(t, worker.Log(), "give every process the same MySQL database.url")
	require.NoFileExists(t, filepath.Join(filepath.Dir(s.ConfigPath), "other-host.db"))

	s.APIs[0].Kill()
	requireCLI(t, s, "detach-database", "--yes")
	worker.Start()
	require.Len(t, readCSVRecords(t, requireCLI(t, s, "ledger")), 30)
}

func TestArchiver_RejectsACopyOfItsSQLiteFile(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Database: systemtest.SQLite}, 1, 1)
	s.DrainHistory()
	_, err := s.Service().Archive.DB.SQL().ExecContext(t.Context(), "VACUUM INTO ?", filepath.Join(filepath.Dir(s.ConfigPath), "copy.db"))
	require.NoError(t, err)
	s.APIs[0].VerifyAll(systemtest.NewRequest(0))
	redistest.WaitUntil(t, "the events have left Redis", func() bool {
		return s.CountRows("SELECT COUNT(*) FROM calls") == 1 && len(s.Redis.Do("keys", "vo:*:history").Val().([]any)) > 0 &&
			s.APIs[0].ReadMetric("verifyonce_history_backlog_events") == 0
	})
	s.DrainHistory()
	s.EditConfig(systemtest.SQLite, "sqlite:copy.db")
	s.Workers[0].Kill()
	require.False(t, s.Workers[0].TryStart())
	require.Contains(t, s.Workers[0].Log(), "SQLite serves one host")
}

func TestHistory_ErasureRemovesTagsAndKeepsTheAccounting(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Database: systemtest.StartDatabase(t).URL}, 1, 1)
	api := s.APIs[0]
	requests := systemtest.NewRequests(0, 4)
	expired := api.VerifyAll(requests...)
	_, err := api.DryRun(t.Context(), requests)
	require.NoError(t, err)
	expireVerifications(t, s)
	fresh := api.VerifyAll(requests...)
	s.DrainHistory()

	_, stderr, exitCode := s.RunCLI(toJSON(requests[0]), "forget")
	require.Zero(t, exitCode, stderr)
	requireCLI(t, s, "forget", "--by", "phone", "--phone", requests[1].Phone)
	_, err = s.Service().Revocation.Erase(t.Context(), revocation.Operator{}, revocation.Subject{ID: state.ID(expired[2].ID)})
	require.NoError(t, err)
	require.Equal(t, http.StatusNotFound, api.Call(http.MethodGet, submitPath+"/"+fresh[2].ID, "").Status)

	for _, request := range requests[:3] {
		require.Empty(t, runTrace(t, s, "--phone", request.Phone, "--id-number", request.IDNumber))
	}
	const hasTag = " WHERE phone_tag IS NOT NULL OR id_number_tag IS NOT NULL OR name_tag IS NOT NULL"
	require.Equal(t, 2, s.CountRows("SELECT COUNT(*) FROM verifications"+hasTag))
	require.Equal(t, 1, s.CountRows("SELECT COUNT(*) FROM actions"+hasTag))
	require.Equal(t, 2, s.CountRows("SELECT COUNT(*) FROM recovery_snapshots"))
	require.Equal(t, 3, s.CountRows("SELECT COUNT(*) FROM actions WHERE action = 'forget'"))
	require.Len(t, readCSVRecords(t, requireCLI(t, s, "ledger")), len(s.Vendor.BilledCalls()))
	require.Len(t, runTrace(t, s, "--phone", requests[3].Phone), 3)
}

func TestHistory_AnErasureDuringAnOutageFailsAndIsAppliedLater(t *testing.T) {
	t.Parallel()
	database := systemtest.StartDatabase(t)
	s := systemtest.Start(t, systemtest.Setup{Database: database.URL}, 1, 1)
	request := systemtest.NewRequest(0)
	s.APIs[0].VerifyAll(request)
	s.DrainHistory()
	endOutage := database.StartOutage()
	_, stderr, exitCode := s.RunCLI(toJSON(request), "forget")
	require.Equal(t, 1, exitCode)
	require.Contains(t, stderr, "the history database")
	endOutage()
	require.Empty(t, runTrace(t, s, "--phone", request.Phone))
}
