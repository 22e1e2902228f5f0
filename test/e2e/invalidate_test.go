package e2e

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func formatNow() string { return time.Now().Format(time.RFC3339Nano) }

// repeatUntilStopped requests the stored results through every API, and returns the function that stops it.
func repeatUntilStopped(t *testing.T, s *systemtest.System, requests []client.Request) (stop func()) {
	t.Helper()
	running, cancel := context.WithCancel(t.Context())
	var group errgroup.Group
	for _, api := range s.APIs {
		group.Go(func() error {
			for index := 0; running.Err() == nil; index++ {
				if _, err := api.AsLending().Verify(t.Context(), requests[index*7%len(requests)]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return func() {
		cancel()
		require.NoError(t, group.Wait())
	}
}

func TestInvalidate_OnlyTheSelectedResultsAreBilledAgain(t *testing.T) {
	t.Parallel()
	const wrongCount, totalCount = 59, 1000
	primary := systemtest.StartRealVendor(t)
	backup := systemtest.StartRealVendor(t)
	mainEntry := primary.FormatEntry("main", systemtest.Unlimited)
	backupEntry := backup.FormatEntry("backup", systemtest.Unlimited)
	s := systemtest.Start(t, systemtest.Setup{Vendors: []string{mainEntry}}, 2, 2)
	requests := systemtest.NewRequests(0, totalCount)
	api := s.APIs[0]

	verifyBatch(t, api, requests[wrongCount:500])
	s.Reload() // The previous calls end well before the period starts.
	from := formatNow()
	wrong := verifyBatch(t, api, requests[:wrongCount])
	s.EditConfig(mainEntry, backupEntry)
	s.Reload()
	verifyBatch(t, api, requests[500:600])
	to := formatNow()
	s.EditConfig(backupEntry, mainEntry)
	s.Reload()
	before := verifyBatch(t, api, requests)

	args := []string{"invalidate", "--vendor", "main", "--from", from, "--to", to}
	preview, _, exitCode := s.RunCLI("", args...)
	require.Equal(t, 1, exitCode, "there is no terminal to confirm on")
	require.Contains(t, preview, "Would invalidate 59 result(s)")
	require.Regexp(t, `By verdict: 48 match, 11 mismatch\n  By client: 59 orders\n.* costs 17.70`, preview)
	require.Equal(t, totalCount, len(primary.BilledCalls())+len(backup.BilledCalls()))

	stopLoad := repeatUntilStopped(t, s, requests)
	listPath := filepath.Join(t.TempDir(), "invalidated.csv")
	require.Contains(t, requireCLI(t, s, append(args, "--yes")...), "Invalidated 59 result(s)")
	for _, api := range s.APIs {
		for index, result := range verifyBatch(t, api, requests) {
			require.Zero(t, result.InvalidatedAt)
			require.Equal(t, index >= wrongCount, result.ID == before[index].ID, "result %d", index)
		}
	}
	stopLoad()
	require.Contains(t, requireCLI(t, s, append(args, "--yes", "--out", listPath)...), "Invalidated 0 result(s); 59 had been")
	verifyBatch(t, api, requests)
	require.Equal(t, totalCount+wrongCount, len(primary.BilledCalls())+len(backup.BilledCalls()))

	list, err := os.ReadFile(listPath)
	require.NoError(t, err)
	for _, result := range wrong {
		require.Contains(t, string(list), "\norders,"+result.ID+",")
		current := decode[client.Verification](t, api.Call(http.MethodGet, submitPath+"/"+result.ID, ""))
		require.NotZero(t, current.InvalidatedAt)
		require.Equal(t, result.Verdict, current.Verdict)
	}
}

func TestInvalidate_CallInFlightIsRepeatedWithinTheBudget(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Vendor: "idempotent: true", Orders: `budget: {daily: "0.30"}`}, 1, 1)
	release := s.Vendor.BlockResponses()
	request := systemtest.NewRequest(0)
	first := s.APIs[0].SubmitAll([]client.Request{request})
	s.Vendor.Await(1)
	joined := s.APIs[0].AsLending().SubmitAll([]client.Request{request})
	require.Contains(t, requireCLI(t, s, "invalidate", "--vendor", "main", "--yes"), "1 call(s) of the period are in flight")

	s.Vendor.Set(simulator.Settings{Fault: simulator.WrongName})
	release()
	s.APIs[0].AwaitAll(first)
	s.APIs[0].AsLending().AwaitAll(joined)
	require.Equal(t, client.Mismatch, first[0].Verdict)
	require.Equal(t, client.Mismatch, joined[0].Verdict)
	require.Len(t, s.Vendor.BilledCalls(), 2)
	payers := []string{s.ReadLedger()[0].Client, s.ReadLedger()[1].Client}
	require.ElementsMatch(t, []string{"orders", lendingName}, payers)
}

func TestInvalidate_CancelledJobIsNotCalledAgain(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	release := s.Vendor.BlockResponses()
	results := s.APIs[0].SubmitAll(systemtest.NewRequests(0, 1))
	s.Vendor.Await(1)
	requireCLI(t, s, "invalidate", "--vendor", "main", "--yes")
	require.NoError(t, s.APIs[0].Cancel(t.Context(), slices.Clone(results)))
	release()

	s.APIs[0].AwaitAll(results)
	requireFailed(t, "in_doubt", results...)
	require.Len(t, s.Vendor.Calls(), 1)
}

func TestInvalidate_WebhookSurvivesARestart(t *testing.T) {
	t.Parallel()
	receiver, nextEvent := startReceiver(t, acceptWebhook)
	s := systemtest.Start(t, systemtest.Setup{Orders: receiver}, 1, 1)
	silent := s.APIs[0].VerifyAll(systemtest.NewRequest(1))[0]
	notified := s.APIs[0].VerifyAll(withNotify(systemtest.NewRequests(0, 1))...)[0]
	require.Equal(t, "verification.completed", nextEvent().Type)
	redistest.WaitUntil(t, "the delivery is acknowledged", func() bool {
		queue, err := s.Service().Queues.Inspector().GetQueueInfo("verifyonce-webhooks-orders")
		return err == nil && queue.Size == 0
	})
	s.Workers[0].Kill()

	idsPath := filepath.Join(t.TempDir(), "ids.txt")
	require.NoError(t, os.WriteFile(idsPath, []byte("\ufeff"+silent.ID+"\r\n"+notified.ID), 0o600))
	_, log, exitCode := s.RunCLI("", "invalidate", "--ids", idsPath, "--yes")
	require.Zero(t, exitCode, log)
	require.Regexp(t, `"action":"invalidate".*`+notified.ID, log)

	s.StartWorker()
	received := nextEvent()
	require.Equal(t, "verification.invalidated", received.Type)
	require.Equal(t, notified.ID, received.Data.ID)
	require.NotZero(t, received.Data.InvalidatedAt)
}

func TestInvalidate_RejectsAnUnusableOutputBeforeAnyChange(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	stored := s.APIs[0].VerifyAll(systemtest.NewRequest(0))[0]
	idsPath := filepath.Join(t.TempDir(), "ids.txt")
	require.NoError(t, os.WriteFile(idsPath, []byte(stored.ID), 0o600))

	for _, outputPath := range []string{idsPath, filepath.Join(t.TempDir(), "missing", "affected.csv"), t.TempDir()} {
		_, stderr, exitCode := s.RunCLI("", "invalidate", "--ids", idsPath, "--out", outputPath, "--yes")
		require.Equal(t, 1, exitCode)
		require.Contains(t, stderr, "--out")
		require.Equal(t, stored.ID, s.APIs[0].VerifyAll(systemtest.NewRequest(0))[0].ID)
	}

	newPath := filepath.Join(t.TempDir(), "affected.csv")
	for _, outputPath := range []string{idsPath, newPath} {
		_, stderr, _ := s.RunCLI("", "invalidate", "--vendor", "mistyped", "--out", outputPath, "--yes")
		require.Contains(t, stderr, "no stored result is selected")
	}
	require.NoFileExists(t, newPath)
	content, err := os.ReadFile(idsPath)
	require.NoError(t, err)
	require.Equal(t, stored.ID, string(content))
}

func TestInvalidate_FailsUntilTheDatabaseHasTheChange(t *testing.T) {
	t.Parallel()
	database := systemtest.StartDatabase(t)
	s := systemtest.Start(t, systemtest.Setup{Database: database.URL}, 1, 1)
	s.APIs[0].VerifyAll(systemtest.NewRequest(0))
	s.DrainHistory()
	endOutage := database.StartOutage()
	stdout, stderr, exitCode := s.RunCLI("", "invalidate", "--vendor", "main", "--yes")
	require.Equal(t, 1, exitCode)
	require.Contains(t, stderr, "the history database")
	assert.Contains(t, stdout, "Period: --to ", "a repetition needs the end of the period")

	_, stderr, exitCode = s.RunCLI("", "invalidate", "--vendor", "main")
	require.Equal(t, 1, exitCode, "the preview finds nothing left to change in Redis")
	require.Contains(t, stderr, "the history database")

	endOutage()
	require.Contains(t, requireCLI(t, s, "invalidate", "--vendor", "main"), "1 had been invalidated before")
	require.Equal(t, 1, s.CountRows("SELECT COUNT(*) FROM verifications WHERE invalidated_at IS NOT NULL"))
}

var importIDPattern = regexp.MustCompile(`--import (\w+)`)

func TestImport_CanBeCorrectedAndInvalidated(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	requests := systemtest.NewRequests(0, 3)
	rows := formatCallLogRow(requests[0], "一致", time.Hour) + formatCallLogRow(requests[1], "一致", time.Hour) +
		formatCallLogRow(requests[2], "一致", time.Hour)
	original := writeCallLog(t, rows)
	corrected := writeCallLog(t, strings.Replace(rows, "一致", "不一致", 1))
	firstRun := requireCLI(t, s, "import", original, "--yes")
	require.Contains(t, firstRun, "3 match")

	_, log, exitCode := s.RunCLI("", "import", corrected, "--yes")
	require.Equal(t, 1, exitCode)
	require.Regexp(t, "1 conflict.*--replace", log)
	require.Equal(t, client.Match, verifyBatch(t, s.APIs[0], requests)[0].Verdict)
	require.Contains(t, requireCLI(t, s, "import", corrected, "--yes", "--replace"), "1 replaced")
	require.Equal(t, client.Mismatch, verifyBatch(t, s.APIs[0], requests)[0].Verdict)

	requireCLI(t, s, "forget", "--phone", requests[1].Phone, "--id-number", requests[1].IDNumber, "--name", requests[1].Name)
	require.Contains(t, requireCLI(t, s, "invalidate", "--import", importIDPattern.FindStringSubmatch(firstRun)[1], "--yes"), "Invalidated 1 ")
	require.Regexp(t, "(?s)Stored 0 .*1 not stored.*erasure.*1 not stored.*invalidated", requireCLI(t, s, "import", corrected, "--yes"))
	require.Empty(t, s.Vendor.Calls())
	verifyBatch(t, s.APIs[0], requests)
	require.Len(t, s.Vendor.BilledCalls(), 2)
}

func TestResultTTL_ExpiredResultStaysExpiredAfterARestart(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{ExtraConfig: "results: {match: 7d}"}, 1, 1)
	stored := s.APIs[0].VerifyAll(systemtest.NewRequest(0))[0]
	s.EditConfig("match: 7d", "match: 1s")
	s.Reload()
	redistest.WaitUntil(t, "the result has expired", func() bool { return time.Since(stored.FinishedAt) > time.Second })
	s.EditConfig("match: 1s", "match: 7d")
	s.Restart()

	require.Equal(t, client.SourceNew, s.APIs[0].VerifyAll(systemtest.NewRequest(0))[0].Source)
	require.Len(t, s.Vendor.BilledCalls(), 2)
}
