package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestWatchConfig_AppliesMountedFilesWithoutASignal(t *testing.T) {
	t.Parallel()
	s := systemtest.Prepare(t, systemtest.Setup{})
	s.EditConfig(systemtest.LendingKey, "${file:lending-key}")
	text, err := os.ReadFile(s.ConfigPath)
	require.NoError(t, err)
	directory := t.TempDir()
	files := map[string]string{"verifyonce.yaml": string(text), "lending-key": "old-key\n"}
	systemtest.MountFiles(t, directory, files)
	s.ConfigPath = filepath.Join(directory, "verifyonce.yaml")
	unwatchedAPI := s.StartAPI()
	s.WatchConfig()
	api := s.StartAPI()
	worker := s.StartWorker()
	isAccepted := func(api *systemtest.API, key string) bool {
		reply := api.Call(http.MethodPost, submitPath, "{}", "Authorization", "Bearer "+key)
		return reply.Status != http.StatusUnauthorized
	}
	require.True(t, isAccepted(api, "old-key"))

	files["lending-key"] = systemtest.LendingKey + "\n"
	systemtest.MountFiles(t, directory, files)
	api.AwaitLog("the config was reloaded")
	worker.AwaitLog("the config was reloaded")
	api.AsLending().VerifyAll(systemtest.NewRequest(0))
	require.False(t, isAccepted(api, "old-key"))

	files["verifyonce.yaml"] = strings.Replace(string(text), "clients:\n", "clients:\n  - {name: added, key: '${file:added-key}'}\n", 1)
	systemtest.MountFiles(t, directory, files)
	api.AwaitLog("added-key: no such file")
	require.InDelta(t, 1, api.ReadMetric("verifyonce_reload_failed"), 0)
	api.AsLending().VerifyAll(systemtest.NewRequest(1))

	// An API can add a client only while Redis is available.
	s.Redis.Kill()
	files["added-key"] = "added-client-key"
	systemtest.MountFiles(t, directory, files)
	api.AwaitLog("register the clients")
	s.Redis.Start()
	redistest.WaitUntil(t, "the reload has been retried", func() bool { return isAccepted(api, "added-client-key") })
	added := client.New(api.URL, "added-client-key")
	added.RetryFor = redistest.Timeout
	verification, err := added.Verify(t.Context(), systemtest.NewRequest(2))
	require.NoError(t, err)
	require.NoError(t, systemtest.CheckVerdict(systemtest.NewRequest(2), verification))

	require.Len(t, s.Vendor.Calls(), 3)
	require.True(t, isAccepted(unwatchedAPI, "old-key"))
	require.NotContains(t, api.Log()+worker.Log(), systemtest.LendingKey)
}

func TestListenFlags_RejectAnEmptyAddress(t *testing.T) {
	t.Parallel()
	s := systemtest.Prepare(t, systemtest.Setup{})
	for _, program := range [][]string{{systemtest.Binary(t, "api"), "--config", s.ConfigPath}, {systemtest.Binary(t, "verifyonce"), "demo"}} {
		for emptyFlag, otherFlag := range map[string]string{"--listen": "--admin-listen", "--admin-listen": "--listen"} {
			args := slices.Concat(program, []string{emptyFlag, "", otherFlag, redistest.FindFreeAddress()})
			output, err := redistest.Command(args...).CombinedOutput()
			require.Error(t, err)
			require.Contains(t, string(output), "error: "+emptyFlag+" must be an address")
		}
	}
}

func TestDemo_RejectsAnInvalidKey(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"", "two words"} {
		address := redistest.FindFreeAddress()
		command := redistest.Command(systemtest.Binary(t, "verifyonce"), "demo", "--listen", address, "--key", key)
		output, err := command.CombinedOutput()
		require.Error(t, err)
		require.Contains(t, string(output), "--key must be printable ASCII")
	}
}
