package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestProviderPersistence_WaivesOnlyTheAppendOnlyFile(t *testing.T) {
	t.Parallel()
	primary := redistest.StartRedis(t, "appendonly no")
	replica := primary.StartReplica("appendonly no")
	s := systemtest.Start(t, systemtest.Setup{Redis: fmt.Sprintf(`{url: "redis://%s", persistence: provider}`, primary.Address)}, 1, 1)
	api := s.APIs[0]
	api.VerifyAll(systemtest.NewRequest(0))

	replica.Signal(syscall.SIGSTOP)
	require.Equal(t, http.StatusServiceUnavailable, postRequest(api, systemtest.NewRequest(1)).Status)
	replica.Signal(syscall.SIGCONT)

	primary.Do("config", "set", "maxmemory-policy", "volatile-lru")
	awaitNotReady(t, api.Worker, "set maxmemory-policy to noeviction")
	primary.Do("config", "set", "maxmemory-policy", "noeviction")
	awaitAllReady(t, s)

	primary.Do("flushall")
	awaitAllStopped(t, s)
}

func TestAppendOnlyFile_OnlyTheFirstRewriteBlocksWrites(t *testing.T) {
	t.Parallel()
	redis := redistest.StartRedis(t, "rdb-key-save-delay 600000000") // In microseconds, so no rewrite ends by itself.
	s := systemtest.Start(t, systemtest.Setup{Redis: redistest.FormatSingleNode(redis.Address)}, 1, 1)
	api := s.APIs[0]
	redis.Do("bgrewriteaof")
	api.VerifyAll(systemtest.NewRequest(0))

	redis.Do("config", "set", "appendonly", "no")
	for _, process := range s.Processes() { // A process that has not seen the file turned off cannot detect its first rewrite.
		awaitNotReady(t, process, "set appendonly to yes")
	}
	redis.Do("config", "set", "appendonly", "yes")
	redistest.WaitUntil(t, "the rewrite is named as the cause", func() bool {
		reply := postRequest(api, systemtest.NewRequest(1))
		require.Equal(t, http.StatusServiceUnavailable, reply.Status)
		return strings.Contains(reply.Body, "rewrite")
	})
	require.Len(t, s.Vendor.Calls(), 1)

	redis.Do("config", "set", "appendonly", "no")
	redis.Do("config", "set", "rdb-key-save-delay", 0)
	redis.Do("config", "set", "appendonly", "yes")
	api.VerifyAll(systemtest.NewRequest(1))
}

func TestReplicas_AProcessStartsWhileOneOfTwoIsFrozen(t *testing.T) {
	t.Parallel()
	sentinel := redistest.StartRedis(t).StartSentinel(2)
	s := systemtest.Start(t, systemtest.Setup{Redis: sentinel.Section}, 0, 1)
	sentinel.Nodes[0].Signal(syscall.SIGSTOP)
	s.StartAPI().VerifyAll(systemtest.NewRequest(0))
	require.Equal(t, 2, sentinel.Nodes[2].InfoInt("connected_slaves"), "Redis has not dropped the frozen replica yet")
}

func TestReplicas_LoadingTheFirstRejectsNoRequest(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	replica := redistest.StartRedis(t, "key-load-delay 600000000") // In microseconds, so it never finishes loading.
	replica.Do("replicaof", "127.0.0.1", redistest.ParsePort(s.Redis.Address))
	s.Redis.AwaitReplicas(1)
	for index := range 10 {
		reply := postRequest(s.APIs[0], systemtest.NewRequest(index))
		require.Equal(t, http.StatusAccepted, reply.Status, reply.Body)
	}
	s.StartAPI().VerifyAll(systemtest.NewRequests(0, 10)...)
	require.Contains(t, s.Redis.Info("slave0"), "state=online,offset=0,")
}

// listExecutedCommands returns the commands that any node has run since its statistics were reset.
func listExecutedCommands(t *testing.T, nodes []*redistest.Redis) []string {
	t.Helper()
	commands := map[string]bool{}
	for _, node := range nodes {
		statistics := node.Client.Info(t.Context(), "commandstats").Val()
		for _, match := range regexp.MustCompile(`cmdstat_([^:]+):calls=[1-9]`).FindAllStringSubmatch(statistics, -1) {
			commands[match[1]] = true
		}
	}
	return slices.Sorted(maps.Keys(commands))
}

func TestPreflight_TriesEveryCommandOfAWorkloadUnderTheDocumentedACL(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, false)
	for _, node := range cluster.Primaries {
		node.Do(append([]any{"acl", "setuser", "service", "on", ">password"}, splitArguments(readDocumentedACL(t))...)...)
		node.Do("config", "resetstat")
	}
	receiver, nextWebhook := startReceiver(t, acceptWebhook)
	s := systemtest.Prepare(t, systemtest.Setup{
		Redis:  strings.Replace(cluster.Section, "redis://", "redis://service:password@", 1),
		Vendor: `rate: {limit: 100, window: 1s}, budget: {daily: "100"}`,
		Orders: receiver + `, budget: {daily: "100"}, quota: {limit: 1000, window: 1s}`,
	})
	require.NoError(t, s.Service().Conn.Preflight(t.Context()))
	tried := listExecutedCommands(t, cluster.Primaries)

	s.StartWorker()
	api := s.StartAPI()
	api.VerifyAll(withNotify(systemtest.NewRequests(0, 2))...)
	nextWebhook()
	_, err := api.VerifyBatch(newTimeoutContext(t), systemtest.NewRequests(0, 5))
	require.NoError(t, err)
	for _, path := range []string{
		"/", "/metrics", "/asynqmon/api/queues", "/asynqmon/api/servers", "/asynqmon/api/redis_info",
		"/asynqmon/api/queues/" + systemtest.InteractiveQueue + "/archived_tasks",
	} {
		require.Equal(t, http.StatusOK, api.CallAdmin("GET", path).Status, path)
	}
	for _, args := range [][]string{{"doctor"}, {"usage"}, {"ledger"}, {"forget"}, {"cancel", "--client", "orders"}} {
		stdout, stderr, exitCode := s.RunCLI(toJSON(systemtest.NewRequest(0)), args...)
		require.Zero(t, exitCode, stdout+stderr)
	}
	for _, process := range s.Processes() {
		process.Terminate()
	}

	optional := []string{"memory", "memory|usage"}
	for _, command := range listExecutedCommands(t, cluster.Primaries) {
		if !slices.Contains(optional, command) {
			assert.Contains(t, tried, command, "Preflight does not try it")
		}
	}
	for _, node := range cluster.Primaries {
		require.Empty(t, node.Do("acl", "log").Val(), "the documented ACL has denied a command")
	}
}

// splitArguments returns the words of text as the arguments of a Redis command.
func splitArguments(text string) (words []any) {
	for word := range strings.FieldsSeq(text) {
		words = append(words, word)
	}
	return words
}
