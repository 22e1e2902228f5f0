package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// revokeFirstTwo erases the first identity and invalidates the result of the second.
func revokeFirstTwo(t *testing.T, s *systemtest.System, requests []client.Request, results []client.Verification) {
	t.Helper()
	_, stderr, exitCode := s.RunCLI(toJSON(requests[0]), "forget")
	require.Zero(t, exitCode, stderr)
	ids := filepath.Join(t.TempDir(), "ids.txt")
	require.NoError(t, os.WriteFile(ids, []byte(results[1].ID), 0o600))
	requireCLI(t, s, "invalidate", "--ids", ids, "--yes")
}

// requireOnlyRevokedAreLost first tries to import the two revoked results.
func requireOnlyRevokedAreLost(t *testing.T, s *systemtest.System, requests []client.Request, results []client.Verification) {
	t.Helper()
	api := s.APIs[0]
	require.Equal(t, http.StatusNotFound, api.Call(http.MethodGet, submitPath+"/"+results[0].ID, "").Status)
	require.Contains(t, api.Call(http.MethodGet, submitPath+"/"+results[1].ID, "").Body, "invalidated_at")
	rows := formatCallLogRow(requests[0], "match", time.Hour) + formatCallLogRow(requests[1], string(results[1].Verdict), time.Hour)
	require.Contains(t, requireCLI(t, s, "import", writeCallLog(t, rows), "--yes"), "Stored 0 results")

	billCount := len(s.Vendor.BilledCalls())
	for index, result := range api.VerifyAll(requests...) {
		require.Equal(t, index >= 2, result.ID == results[index].ID, "identity %d", index)
	}
	require.Len(t, s.Vendor.BilledCalls(), billCount+2)
}

func TestHistory_RecoverRestoresAnEmptiedRedis(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{
		Database: systemtest.StartDatabase(t).URL,
		Vendor:   systemtest.Unlimited + `, budget: {daily: "18.90"}`, // 63 calls.
		Lending:  `budget: {monthly: "3.00"}`,
	}, 1, 1)
	s.DrainHistory()
	rotateSecret(s)
	requests := systemtest.NewRequests(0, 50)
	results := s.APIs[0].VerifyAll(requests...)
	lending := s.APIs[0].AsLending()
	lendingResults := lending.VerifyAll(systemtest.NewRequests(45, 15)...)
	revokeFirstTwo(t, s, requests, results)
	s.Workers[0].Kill()
	s.APIs[0].SubmitAll(systemtest.NewRequests(90, 1))
	s.APIs[0].Terminate()
	usage := requireCLI(t, s, "usage")

	s.Redis.RestartEmpty() // No running process observes the loss.
	require.False(t, s.APIs[0].TryStart())
	require.Contains(t, s.APIs[0].Log(), recoverAdvice)
	output := requireCLI(t, s, "recover", "--yes")
	require.Regexp(t, `What happened from \d{4}-.* to \d{4}-.* cannot be restored`, output)
	require.Contains(t, output, "Restored 58 reusable result(s). 1 open verification(s) were lost.")
	require.Equal(t, usage, requireCLI(t, s, "usage"))

	s.APIs[0].Start()
	s.Workers[0].Start()
	restored, err := lending.Get(t.Context(), lendingResults[0].ID)
	require.NoError(t, err)
	require.Equal(t, lendingResults[0].Verdict, restored.Verdict)
	overClientBudget := lending.SubmitAll(systemtest.NewRequests(100, 1))
	lending.AwaitAll(overClientBudget)
	requireFailed(t, "budget_exhausted", overClientBudget...)
	requireOnlyRevokedAreLost(t, s, requests, results)
	s.APIs[0].AwaitAll(s.APIs[0].SubmitAll(systemtest.NewRequests(200, 5)))
	require.Len(t, s.Vendor.BilledCalls(), 63)
	require.Len(t, readCSVRecords(t, requireCLI(t, s, "ledger")), 63)

	requireCLI(t, s, "forget", "--by", "phone", "--phone", requests[5].Phone)
	require.Equal(t, http.StatusNotFound, s.APIs[0].Call(http.MethodGet, submitPath+"/"+results[5].ID, "").Status)
}

func TestHistory_RecoverUpdatesARedisThatWasRolledBack(t *testing.T) {
	t.Parallel()
	for _, processesKeepRunning := range []bool{true, false} {
		t.Run(fmt.Sprint("processes running: ", processesKeepRunning), func(t *testing.T) {
			t.Parallel()
			database := systemtest.StartDatabase(t)
			s := systemtest.Start(t, systemtest.Setup{Database: database.URL}, 1, 1)
			s.DrainHistory()
			requests := systemtest.NewRequests(0, 40)
			endOutage := database.StartOutage() // So the backup has events that the database receives later.
			results := s.APIs[0].VerifyAll(requests[:10]...)
			s.Workers[0].Terminate()
			results = append(results, s.APIs[0].SubmitAll(requests[10:20])...)
			backup := s.Redis.Backup()
			endOutage()
			s.Workers[0].Start()
			results = append(results, s.APIs[0].SubmitAll(requests[20:])...)
			s.APIs[0].AwaitAll(results)
			revokeFirstTwo(t, s, requests, results)
			s.DrainHistory()
			usage := requireCLI(t, s, "usage")

			for _, process := range s.Processes() {
				if !processesKeepRunning {
					process.Kill()
				}
			}
			s.Redis.Restore(backup)
			if processesKeepRunning {
				awaitAllStopped(t, s)
			}
			require.Contains(t, requireCLI(t, s, "recover", "--yes"), "Restored 30 reusable result(s). 0 open")
			for _, process := range s.Processes() {
				if !processesKeepRunning {
					redistest.WaitUntil(t, "the process starts", process.TryStart)
				}
			}
			awaitAllReady(t, s)
			require.Equal(t, usage, requireCLI(t, s, "usage"))
			requireOnlyRevokedAreLost(t, s, requests, results)
			require.Len(t, s.Vendor.BilledCalls(), 42)
			require.Len(t, readCSVRecords(t, requireCLI(t, s, "ledger")), 42)
		})
	}
}

func TestRecover_DuringAChangeOfSecretStillNeedsThePreviousOne(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Database: systemtest.SQLite}, 1, 1)
	request := systemtest.NewRequest(0)
	s.APIs[0].VerifyAll(request)
	changeSecret(s)
	s.Reload()
	s.DrainHistory()
	s.Redis.Do("flushall")
	awaitAllStopped(t, s)
	recoverAndAwaitReady(t, s)

	findings := runDoctor(s)
	require.Contains(t, findings, "previous_secret")
	require.NotContains(t, findings, "can be removed")
	s.APIs[0].VerifyAll(request)
	require.Len(t, s.Vendor.BilledCalls(), 1)
}
