package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

const recoverAdvice = "verifyonce recover"

func awaitAllReady(t *testing.T, s *systemtest.System) {
	t.Helper()
	for _, process := range s.Processes() {
		redistest.WaitUntil(t, "the process is ready", func() bool { return process.CallAdmin("GET", "/readyz").Status == http.StatusOK })
	}
}

func awaitAllStopped(t *testing.T, s *systemtest.System) {
	t.Helper()
	for _, process := range s.Processes() {
		awaitNotReady(t, process, recoverAdvice)
	}
}

func recoverAndAwaitReady(t *testing.T, s *systemtest.System) {
	t.Helper()
	stdout, stderr, exitCode := s.RunCLI("", "recover", "--yes")
	require.Zero(t, exitCode, stderr)
	require.Contains(t, stdout, "billed again")
	require.Contains(t, stderr, `"action":"recover"`)
	awaitAllReady(t, s)
}

func requireNoLossRecorded(t *testing.T, s *systemtest.System) {
	t.Helper()
	stdout, stderr, exitCode := s.RunCLI("", "recover")
	require.Zero(t, exitCode, stderr)
	require.Contains(t, stdout, "Nothing was lost")
}

// rotateSecret leaves the store with a root key that the config's secret does not derive.
func rotateSecret(s *systemtest.System) {
	previous := fmt.Sprintf("\nprevious_secret: %q", systemtest.Secret)
	s.EditConfig(fmt.Sprintf("secret: %q", systemtest.Secret), fmt.Sprintf("secret: %q", newSecret)+previous)
	s.Reload()
	s.EditConfig(previous, "")
	s.Reload()
}

func TestRecover_CommandsThatWriteAreRejectedUntilThen(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	requireNoLossRecorded(t, s)
	for range 2 {
		s.Redis.Do("flushall")
		awaitAllStopped(t, s)
		redistest.WaitUntil(t, "doctor reports the loss", func() bool {
			findings := runDoctor(s)
			return strings.Contains(findings, recoverAdvice)
		})
	}
	for _, args := range [][]string{{"cancel", "--client", "orders"}, {"forget"}} {
		_, stderr, exitCode := s.RunCLI(toJSON(systemtest.NewRequest(0)), args...)
		require.Equal(t, 1, exitCode)
		require.Contains(t, stderr, recoverAdvice)
	}
	_, stderr, exitCode := s.RunCLI("", "usage")
	require.Zero(t, exitCode, stderr)
	stdout, stderr, exitCode := s.RunCLI("", "recover")
	require.Equal(t, 1, exitCode)
	require.Contains(t, stdout, "billed again")
	require.Contains(t, stderr, "--yes")

	// The record outlives both the processes that made it and a restart of Redis.
	for _, process := range s.Processes() {
		process.Kill()
	}
	s.Redis.Kill()
	s.Redis.Start()
	requireStartRejected(t, s, recoverAdvice)
	s.APIs = nil
	s.Workers = nil
	recoverAndAwaitReady(t, s)
	s.StartWorker()
	s.StartAPI().VerifyAll(systemtest.NewRequest(0))
}

func TestRecover_ProcessesThatStartedBeforeAndAfterTheLossAgree(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	rotateSecret(s)
	olderAPI := s.APIs[0]
	olderWorker := s.Workers[0]
	olderAPI.Signal(syscall.SIGSTOP)
	olderWorker.Signal(syscall.SIGSTOP)
	s.Redis.Do("flushall")
	newerAPI := s.StartAPI()

	olderAPI.Signal(syscall.SIGCONT)
	awaitNotReady(t, newerAPI.Worker, recoverAdvice)
	require.Equal(t, http.StatusServiceUnavailable, postRequest(newerAPI, systemtest.NewRequest(0)).Status)
	_, stderr, exitCode := s.RunCLI("", "recover", "--yes")
	require.Zero(t, exitCode, stderr)
	olderWorker.Signal(syscall.SIGCONT) // It has missed both the loss and the recovery.
	awaitAllReady(t, s)

	identities := systemtest.NewRequests(0, 10)
	s.StartAPI()
	for _, api := range s.APIs {
		api.VerifyAll(identities...)
	}
	require.Len(t, s.Vendor.Calls(), len(identities))
	require.True(t, s.Redis.Client.HExists(t.Context(), "vo:{registry}:client_budgets", "orders").Val())
	requireNoLossRecorded(t, s)
}

func TestRecover_OneEmptiedClusterNodeKeepsTheResultsOnOthers(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, false)
	s := systemtest.Start(t, systemtest.Setup{Redis: cluster.Section}, 1, 1)
	rotateSecret(s)
	identities := systemtest.NewRequests(0, 30)
	s.APIs[0].VerifyAll(identities...)

	expectedCalls := len(identities)
	for _, node := range cluster.Primaries {
		expectedCalls += len(node.FindKeys("vo:*:state:*"))
		node.Do("flushall")
		s.RunCLI("", "usage") // It must not replace a lost root key with its own.
		awaitAllStopped(t, s)
		recoverAndAwaitReady(t, s)
		s.APIs[0].VerifyAll(identities...)
		require.Len(t, s.Vendor.Calls(), expectedCalls)
	}
	results := s.StartAPI().VerifyAll(identities...)
	require.False(t, slices.ContainsFunc(results, func(result client.Verification) bool { return result.Source != client.SourceStored }))
}

func TestRecover_AWorkerWithCallsInFlightResumes(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Vendor: systemtest.Unlimited + `, timeout: 2m, budget: {daily: "0.90"}`}, 1, 1)
	release := s.Vendor.BlockResponses()
	s.APIs[0].SubmitAll(systemtest.NewRequests(0, 3))
	s.Vendor.Await(3)
	s.Redis.Do("flushall")
	awaitAllStopped(t, s)
	release()
	recoverAndAwaitReady(t, s)
	s.APIs[0].VerifyAll(systemtest.NewRequests(0, 3)...)
	require.Len(t, s.Vendor.Calls(), 6)
	require.Zero(t, s.Workers[0].Terminate())
}
