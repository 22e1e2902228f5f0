package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestAdmin_RequiresThePassword(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{ExtraConfig: trustLoopback}, 1, 1)
	api := s.APIs[0]
	paths := []string{
		"/",
		"/metrics",
		"/asynqmon",
		"/asynqmon/",
		"/asynqmon/api/queues",
		"/ledger.csv",
		"/assets/overview.css",
		"/debug/pprof/",
		"/unknown",
		"/healthz/../metrics",
	}
	for listenerIndex, base := range []string{api.AdminURL, s.Workers[0].AdminURL} {
		runConcurrently(len(paths), func(index int) {
			address := fmt.Sprint("192.0.2.", listenerIndex*len(paths)+index) // Repeats from one address would get 429.
			for _, url := range []string{base, strings.Replace(base, "//", "//admin:wrong@", 1)} {
				reply := systemtest.Fetch(t.Context(), t, "GET", url+paths[index], "", "X-Forwarded-For", address)
				assert.Equal(t, http.StatusUnauthorized, reply.Status, paths[index])
			}
		})
		for _, path := range []string{"/healthz", "/readyz"} {
			require.Equal(t, http.StatusOK, systemtest.Fetch(t.Context(), t, "GET", base+path, "").Status)
		}
	}

	const pause = "/asynqmon/api/queues/verifyonce-bulk-orders:pause"
	require.Equal(t, http.StatusForbidden, api.CallAdmin("POST", pause, "Sec-Fetch-Site", "cross-site").Status)
	require.Equal(t, http.StatusForbidden, api.CallAdmin("POST", pause, "Origin", "https://elsewhere.example").Status)
	require.Equal(t, http.StatusNoContent, api.CallAdmin("POST", pause, "Sec-Fetch-Site", "same-origin").Status)
	require.Equal(t, http.StatusNotFound, api.CallAdmin("GET", "/asynqmon/api/metrics").Status)
}

func TestOverview_AndMetricsShowTheSpending(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 2)
	api := s.APIs[0]
	results := api.VerifyAll(systemtest.NewRequests(0, 7)...)
	_, err := client.New(api.URL, systemtest.LendingKey).Verify(t.Context(), systemtest.NewRequest(0))
	require.NoError(t, err)

	page := api.CallAdmin("GET", "/").Body
	require.Contains(t, page, `<b id="spent">2.10</b>`)
	require.Contains(t, page, "&lt;b&gt;lending&lt;/b&gt;")
	require.Contains(t, api.CallAdmin("GET", "/find?id="+results[0].ID).Body, "200/match")
	require.Contains(t, page, "</html>")
	require.InDelta(t, 2.1, api.ReadMetric(`verifyonce_spent_today{vendor="main"}`), 1e-9)
	require.Contains(t, api.CallAdmin("GET", "/metrics").Body, `asynq_queue_size{queue="verifyonce-bulk-orders"} 0`)
	redistest.WaitUntil(t, "the metric counts both workers", func() bool { return api.ReadMetric("verifyonce_workers") == 2 })

	s.Redis.Kill()
	require.Contains(t, api.CallAdmin("GET", "/").Body, "Redis cannot be reached")
}

func TestForget_ErasesFinishedAndOpenVerifications(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	api := s.APIs[0]
	forget := func(subject client.Request) {
		t.Helper()
		out, log, exitCode := s.RunCLI(subject.Phone+"\n"+subject.IDNumber+"\n"+subject.Name+"\n", "forget")
		require.Zero(t, exitCode, log)
		require.Contains(t, out, "Erased 1 ")
		require.Contains(t, log, `"action":"forget"`)
		require.Empty(t, systemtest.FindPersonalData(out+log))
	}
	finished := api.VerifyAll(systemtest.NewRequest(0))[0]
	release := s.Vendor.BlockResponses()
	open := api.SubmitAll(systemtest.NewRequests(1, 1))
	s.Vendor.Await(2)

	forget(systemtest.ReformatRequest(systemtest.NewRequest(0), 1))
	forget(systemtest.NewRequest(1))
	release()
	api.AwaitAll(open)
	requireFailed(t, "forgotten", open...)
	require.Equal(t, http.StatusNotFound, api.Call("GET", submitPath+"/"+finished.ID, "").Status)
	redistest.WaitUntil(t, "both bills are in the ledger", func() bool { return countBilling(s, "billed") == 2 })
	require.Empty(t, s.Redis.FindKeys("vo:*:state:*"))

	for _, result := range api.VerifyAll(systemtest.NewRequests(0, 2)...) {
		require.Equal(t, client.SourceNew, result.Source)
	}
}

// This test follows the README's steps from the demo to separate processes.
func TestQuickstart_InitSimulateDoctorAndCheckSucceed(t *testing.T) {
	t.Parallel()
	s := systemtest.Prepare(t, systemtest.Setup{})
	vendor := redistest.FindFreeAddress()
	s.ConfigPath = filepath.Join(t.TempDir(), "verifyonce.yaml")
	exported, log, exitCode := s.RunCLI("", "init", "--redis", "redis://"+s.Redis.Address, "--vendor", "http://"+vendor+"/")
	require.Zero(t, exitCode, log)
	info, err := os.Stat(s.ConfigPath)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())
	_, log, _ = s.RunCLI("", "init")
	require.Contains(t, log, "must not be lost")

	findings, _, exitCode := s.RunCLI("", "doctor")
	require.Equal(t, 1, exitCode)
	require.Contains(t, findings, "FAIL  workers: none is running: start one")
	require.Contains(t, findings, "FAIL  vendor main: ")

	redistest.StartProcess(t, "Simulated vendor", s.Binary("verifyonce"), "simulate", "--listen", vendor)
	s.StartAPI()
	s.StartWorker()
	redistest.WaitUntil(t, "doctor reports no failure", func() bool {
		_, _, exitCode := s.RunCLI("", "doctor")
		return exitCode == 0
	})

	key := strings.TrimSpace(strings.TrimPrefix(exported, "export VERIFYONCE_KEY="))
	subject := systemtest.NewRequest(4)
	for _, input := range []string{subject.Phone + "\r\n" + subject.IDNumber + "\r\n" + subject.Name, toJSON(subject)} {
		out, log, _ := s.RunCLI(input, "check", "--key", key)
		require.Equal(t, "mismatch (name)\n", out, log)
	}
	require.Contains(t, systemtest.Fetch(t.Context(), t, "GET", "http://"+vendor+"/bill", "").Body, `"billed":1,"calls":1`)

	for _, program := range []string{"api", "worker", "verifyonce"} {
		for flag, expected := range map[string]string{"--help": "Usage: " + program, "--version": program + " "} {
			out, err := redistest.Command(s.Binary(program), flag).Output()
			require.NoError(t, err)
			require.Contains(t, string(out), expected)
		}
	}
}
