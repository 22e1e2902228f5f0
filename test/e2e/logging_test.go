package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

const (
	auditLogReason    = "the audit log cannot be written"
	logWritableMetric = "verifyonce_log_writable"
)

// logFault makes a process's log unwritable, and returns the function that makes it writable again.
type logFault func(t *testing.T, process *redistest.Process) (restore func())

func blockLog(_ *testing.T, process *redistest.Process) (restore func()) {
	process.BlockLog()
	return process.ResumeLog
}

func closeLog(_ *testing.T, process *redistest.Process) (restore func()) {
	process.CloseLog()
	return process.ResumeLog
}

// limitLogSize lets the log file grow by only a part of one line, as a full disk does.
func limitLogSize(t *testing.T, process *redistest.Process) (restore func()) {
	setLimit := func(limit string) {
		output, err := redistest.Command("prlimit", fmt.Sprint("--pid=", process.PID()), "--fsize="+limit+":").CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	setLimit(fmt.Sprint(len(process.Log()) + 50))
	return func() { setLimit("unlimited") }
}

// forEachLogFault runs test in parallel for each fault, with a setup on which the fault can be injected.
func forEachLogFault(t *testing.T, test func(*testing.T, systemtest.Setup, logFault)) {
	t.Parallel()
	for name, fault := range map[string]logFault{"blocked pipe": blockLog, "closed pipe": closeLog, "full disk": limitLogSize} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			isPipe := strings.HasSuffix(name, "pipe")
			if !isPipe && runtime.GOOS != "linux" {
				t.Skip("prlimit needs Linux")
			}
			test(t, systemtest.Setup{PipeLogs: isPipe}, fault)
		})
	}
}

func waitForReadiness(t *testing.T, process *systemtest.Worker, expectedStatus int) {
	t.Helper()
	redistest.WaitUntil(t, fmt.Sprint("/readyz returns ", expectedStatus), func() bool {
		reply := process.CallAdmin("GET", "/readyz")
		return reply.Status == expectedStatus && (reply.Status == http.StatusOK || strings.Contains(reply.Body, auditLogReason))
	})
}

func requireAuditLogRejection(t *testing.T, replies ...systemtest.Reply) {
	t.Helper()
	for index, reply := range replies {
		require.Equal(t, http.StatusServiceUnavailable, reply.Status, "reply %d, from %s: %s", index, reply.Path, reply.Body)
		require.Contains(t, strings.ToLower(reply.Body), auditLogReason, "reply %d, from %s", index, reply.Path)
	}
}

func TestUnwritableLog_WorkerStoresEveryResponseAndStops(t *testing.T) {
	forEachLogFault(t, func(t *testing.T, setup systemtest.Setup, injectFault logFault) {
		s := systemtest.Start(t, setup, 1, 1)
		worker := s.Workers[0]
		requests := systemtest.NewRequests(0, 20)
		injectFault(t, worker.Process)
		results := s.APIs[0].SubmitAll(requests)
		s.APIs[0].RequireVerdicts(requests, results)
		require.Len(t, s.Vendor.BilledCalls(), len(requests))

		waitForReadiness(t, worker, http.StatusServiceUnavailable)
		require.Zero(t, worker.ReadMetric(logWritableMetric))
		require.Zero(t, worker.Terminate())
	})
}

func TestUnwritableLog_APIAcceptsNothingAndRecovers(t *testing.T) {
	forEachLogFault(t, func(t *testing.T, setup systemtest.Setup, injectFault logFault) {
		s := systemtest.Start(t, setup, 2, 0)
		api := s.APIs[0]
		healthyAPI := s.APIs[1]
		audited := systemtest.NewRequests(0, 1)
		auditedResults := healthyAPI.SubmitAll(audited)
		restoreLog := injectFault(t, api.Process)

		// These are admitted before the API detects the fault. The batch joins the same client's audited request.
		bodies := map[string]string{
			submitPath:            toJSON(systemtest.NewRequest(1)),
			submitPath + "/batch": toJSON(map[string][]client.Request{"items": systemtest.NewRequests(0, 5)}),
		}
		var senders sync.WaitGroup
		for path, body := range bodies {
			senders.Go(func() { requireAuditLogRejection(t, api.Call("POST", path, body)) })
		}
		senders.Go(func() { requireAuditLogRejection(t, postRequest(api, audited[0])) })
		senders.Wait()
		waitForReadiness(t, api.Worker, http.StatusServiceUnavailable)
		require.Equal(t, http.StatusOK, api.CallAdmin("GET", "/healthz").Status)
		require.Zero(t, api.ReadMetric(logWritableMetric))

		s.StartWorker()
		api.RequireVerdicts(audited, auditedResults)
		redistest.WaitUntil(t, "no verification is open", func() bool {
			return api.ReadMetric(`verifyonce_backlog{priority="bulk"}`)+api.ReadMetric(`verifyonce_backlog{priority="interactive"}`) == 0
		})
		require.Len(t, s.Vendor.Calls(), 1)

		restoreLog()
		waitForReadiness(t, api.Worker, http.StatusOK)
		require.EqualValues(t, 1, api.ReadMetric(logWritableMetric))
		api.AwaitLog(api.VerifyAll(systemtest.NewRequest(1))[0].ID)
		require.Len(t, s.Vendor.BilledCalls(), 2)
		require.Contains(t, api.Log(), `"action":"withdraw"`)
		for line := range strings.Lines(api.Log()) {
			require.True(t, json.Valid([]byte(line)), line)
		}
	})
}

func TestUnwritableLog_RejectsEveryAuditedAction(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers(), PipeLogs: true}, 1, 1)
	api := s.APIs[0]
	stored := systemtest.NewRequest(0)
	id := api.VerifyAll(stored)[0].ID
	boss := api.SignIn("boss")
	content, _ := newCustomerFile(t, "in.csv", 3)
	draft := boss.Upload("in.csv", content)

	api.BlockLog()
	requireAuditLogRejection(t,
		boss.Post("/find/erase", "subject", id),
		postRequest(api, stored),
		api.Call("POST", submitPath+"/batch", `{"dry_run":true,"items":[`+toJSON(stored)+`]}`),
		api.Call("DELETE", submitPath+"/"+id, ""),
		api.NewSession().Post("/signin", "name", "ops", "password", systemtest.UserPassword),
		boss.Post("/find", "subject", stored.Phone),
		boss.Get("/find?id="+id),
		boss.Get("/ledger.csv"),
		boss.Get("/money/usage"),
		boss.Upload("in.csv", content),
		boss.Post(draft.Path+"/erase"),
		boss.Post("/asynqmon/api/queues/"+systemtest.InteractiveQueue+":pause"),
	)
	require.Contains(t, strings.ToLower(boss.Post("/person", newIdentityForm(stored)...).Body), auditLogReason)
	require.Equal(t, "ServiceUnavailable", api.SDK().CallAlibaba("Mobile3MetaSimpleVerify", systemtest.NewAlibabaFields(stored)))
	require.Contains(t, api.Call("GET", submitPath+"/"+id, "").Body, `"verdict":"match"`, "its request was audited, and it was not erased")

	require.Zero(t, api.Terminate())
	require.Len(t, s.Vendor.Calls(), 1)
}

func TestUnwritableLog_PausesAnUpload(t *testing.T) {
	t.Parallel()
	const rowCount = 10
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers(), PipeLogs: true, ExtraConfig: "limits: {backlog: 5}"}, 1, 0)
	api := s.APIs[0]
	ops := api.SignIn("ops")
	content, requests := newCustomerFile(t, "in.csv", rowCount)
	draft := ops.Upload("in.csv", content)
	ops.StartJob(draft)

	// The backlog rejects some rows, so the job submits them again after the log has been closed.
	redistest.WaitUntil(t, "a row is rejected", func() bool {
		return api.ReadMetric(`verifyonce_submissions_total{client="orders",source="overloaded"}`) > 0
	})
	api.CloseLog()
	s.EditConfig("backlog: 5", "backlog: 50")
	api.Signal(syscall.SIGHUP)
	s.StartWorker()
	redistest.WaitUntil(t, "a row is rejected for the log", func() bool {
		return api.ReadMetric(`verifyonce_submissions_total{client="orders",source="unavailable"}`) > 0
	})
	require.Less(t, len(s.Vendor.Calls()), rowCount)

	api.ResumeLog()
	results := systemtest.ParseCSV(t, ops.AwaitResults(draft).Body)
	require.Len(t, results, rowCount)
	for index, row := range results {
		require.NoError(t, systemtest.CheckVerdict(requests[index], client.Verification{Verdict: client.Verdict(row["verdict"])}))
	}
	require.Len(t, s.Vendor.BilledCalls(), rowCount)
}

func TestUnwritableLog_FailsAnAuditedCommand(t *testing.T) {
	t.Parallel()
	fullDevice, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip("this system has no /dev/full")
	}
	defer fullDevice.Close()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	stored := systemtest.NewRequest(0)
	imported := systemtest.NewRequest(1)
	id := s.APIs[0].VerifyAll(stored)[0].ID
	importPath := filepath.Join(t.TempDir(), "results.csv")
	table := fmt.Sprintf("name,phone,id_number,verdict,verified_at\n%s,%s,%s,match,%s\n",
		imported.Name, imported.Phone, imported.IDNumber, time.Now().Add(-time.Minute).Format(time.RFC3339))
	require.NoError(t, os.WriteFile(importPath, []byte(table), 0o600))

	for _, args := range [][]string{
		{"forget", "--by", "phone", "--phone", stored.Phone}, {"import", "--yes", importPath}, {"cancel", "--client", "orders"},
	} {
		command := redistest.Command(append([]string{s.Binary("verifyonce")}, append(args, "--config", s.ConfigPath)...)...)
		command.Stderr = fullDevice
		require.Error(t, command.Run(), args[0])
		require.Equal(t, 1, command.ProcessState.ExitCode(), "%s: a usage error has another exit code", args[0])
	}
	require.Equal(t, http.StatusOK, s.APIs[0].Call("GET", submitPath+"/"+id, "").Status)
	require.Contains(t, postRequest(s.APIs[0], imported).Body, `"source":"new"`)
}
