package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestRedis_WorksWithTLSAndAnACLUserWithoutConfig(t *testing.T) {
	t.Parallel()
	cert, key := redistest.WriteCertificate(t)
	tlsAddress := redistest.FindFreeAddress()
	redistest.StartRedis(t, "tls-port "+redistest.ParsePort(tlsAddress), "tls-cert-file "+cert, "tls-key-file "+key, "tls-ca-cert-file "+cert,
		"user default off", "user service on >p@ss "+readDocumentedACL(t)+" -flushall -flushdb -keys", `rename-command CONFIG ""`)
	s := systemtest.Start(t, systemtest.Setup{Redis: fmt.Sprintf(
		`{url: "rediss://%s/3", username: service, password: "p@ss", tls: {ca_file: %q, cert_file: %[2]q, key_file: %q}}`,
		tlsAddress, cert, key)}, 1, 1)
	s.APIs[0].VerifyAll(systemtest.NewRequests(0, 3)...)
	require.Contains(t, s.APIs[0].CallAdmin("GET", "/asynqmon/api/queues").Body, `"processed":`)
	_, stderr, exitCode := s.RunCLI("", "doctor")
	require.Zero(t, exitCode, stderr)
}

func TestRedis_OutOfMemoryRejectsNewJobsAndStoresBilledResponses(t *testing.T) {
	t.Parallel()
	m := startMidCall(t, systemtest.Setup{}, 1)
	api := m.APIs[0]
	lastIdentity := 1000
	isNewJobRejected := func() bool {
		lastIdentity++
		return postRequest(api, systemtest.NewRequest(lastIdentity)).Status == http.StatusServiceUnavailable
	}
	m.Redis.Do("set", "ballast", strings.Repeat("x", 50<<20))
	redistest.WaitUntil(t, "Redis has flushed the ballast to its append-only file", func() bool {
		return m.Redis.InfoInt("used_memory") < 70<<20
	})
	m.Redis.Do("config", "set", "maxmemory", m.Redis.InfoInt("used_memory")*11/10)
	redistest.WaitUntil(t, "a new job is rejected near the limit", isNewJobRejected)

	m.Redis.Do("config", "set", "maxmemory", 1<<20)
	m.release()
	api.RequireVerdicts(m.identities, m.results) // Billed responses are stored even over the limit.
	other, err := client.New(api.URL, systemtest.LendingKey).Verify(t.Context(), m.identities[0])
	require.NoError(t, err)
	require.Equal(t, client.SourceStored, other.Source)

	before := m.Redis.InfoInt("total_commands_processed")
	<-time.After(2 * time.Second)
	require.Less(t, m.Redis.InfoInt("total_commands_processed")-before, 3000, "no process retries in a busy loop")

	m.Redis.Do("config", "set", "maxmemory", 0)
	api.VerifyAll(systemtest.NewRequests(1001, lastIdentity-1000)...)
	require.Len(t, m.Vendor.BilledCalls(), inFlightCount+lastIdentity-1000)
}

func TestRedis_FrozenCauses503(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	s.Redis.Signal(syscall.SIGSTOP)
	for range 2 {
		started := time.Now()
		require.Equal(t, http.StatusServiceUnavailable, postRequest(s.APIs[0], systemtest.NewRequest(0)).Status)
		require.Less(t, time.Since(started), 2*time.Second+slack)
	}
	s.Redis.Signal(syscall.SIGCONT)
	s.APIs[0].VerifyAll(systemtest.NewRequest(0))
	require.Len(t, s.Vendor.BilledCalls(), 1)
}

func TestBacklog_FullRejectsOnlyNewJobs(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{ExtraConfig: "limits: {backlog: 5}"}, 1, 1)
	api := s.APIs[0]
	api.VerifyAll(systemtest.NewRequest(0))
	s.Workers[0].Kill()
	redistest.WaitUntil(t, "the backlog is full", func() bool {
		return api.Call(http.MethodPost, submitPath+"/batch",
			toJSON(map[string]any{"items": systemtest.NewRequests(100, 20)})).Status == http.StatusAccepted &&
			api.ReadMetric(`verifyonce_backlog{priority="bulk"}`) == 5
	})

	rejection := api.Call(http.MethodPost, submitPath+"/batch", toJSON(map[string]any{"items": systemtest.NewRequests(200, 2)}))
	require.Equal(t, http.StatusServiceUnavailable, rejection.Status)
	require.NotEmpty(t, rejection.Header.Get("Retry-After"))
	mixed := decode[client.Batch](t, api.Call(http.MethodPost, submitPath+"/batch",
		toJSON(map[string]any{"items": []client.Request{systemtest.NewRequest(0), systemtest.NewRequest(200)}})))
	require.Equal(t, client.Match, mixed.Items[0].Verdict)
	require.Equal(t, "overloaded", mixed.Items[1].Error.Code)
	require.Equal(t, http.StatusAccepted, postRequest(api, systemtest.NewRequest(1)).Status,
		"interactive jobs have a separate limit")

	s.StartWorker()
	results, err := api.SubmitBatch(newTimeoutContext(t), systemtest.NewRequests(100, 12))
	require.NoError(t, err)
	api.RequireVerdicts(systemtest.NewRequests(100, 12), results)
}

func TestBackup_RestoresResultsAndTheLedger(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	identities := systemtest.NewRequests(0, 10)
	s.APIs[0].VerifyAll(identities...)
	backup := s.Redis.Backup()

	s.APIs[0].Kill()
	s.Workers[0].Kill()
	s.Redis.Restore(backup)

	s.APIs[0].Start()
	s.Workers[0].Start()
	for _, result := range s.APIs[0].VerifyAll(identities...) {
		require.Equal(t, client.SourceStored, result.Source)
	}
	require.Len(t, s.Vendor.Calls(), len(identities))
	require.Len(t, s.ReadLedger(), len(identities))
}
