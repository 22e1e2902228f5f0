package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hibiken/asynq"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func readDocumentedACL(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(redistest.Root(), "docs", "configuration.md"))
	require.NoError(t, err)
	return string(regexp.MustCompile("`([^`]*~vo:[^`]*)`").FindSubmatch(text)[1])
}

// requireStartRejected requires that doctor fails and that both programs exit, each with a message that contains fix.
func requireStartRejected(t *testing.T, s *systemtest.System, fix string) {
	t.Helper()
	findings := runDoctor(s)
	require.Regexp(t, "FAIL  redis: .*"+fix, findings)
	for _, program := range []string{"api", "worker"} {
		process := redistest.StartProcess(t, fix, s.Binary(program), "--config", s.ConfigPath, "--admin-listen", "127.0.0.1:0")
		require.Equal(t, 1, process.AwaitExit())
	}
}

func awaitNotReady(t *testing.T, process *systemtest.Worker, cause string) {
	t.Helper()
	redistest.WaitUntil(t, "readiness fails and names: "+cause, func() bool {
		reply := process.CallAdmin("GET", "/readyz")
		return reply.Status == http.StatusServiceUnavailable && strings.Contains(reply.Body, cause)
	})
}

func TestStartup_RejectsARedisThatCouldLoseData(t *testing.T) {
	t.Parallel()
	for fix, command := range map[string][]any{
		"set maxmemory-policy to noeviction": {"config", "set", "maxmemory-policy", "volatile-lru"},
		"set appendonly to yes":              {"config", "set", "appendonly", "no"},
		"restore that secret":                {"hset", "vo:meta", "format", 1, "secret_check", "another"},
		"run the release that wrote it":      {"hset", "vo:meta", "format", 99},
	} {
		t.Run(fix, func(t *testing.T) {
			t.Parallel()
			s := systemtest.Prepare(t, systemtest.Setup{})
			s.Redis.Do(command...)
			requireStartRejected(t, s, fix)
		})
	}
}

func TestStartup_RequiresTheAppendOnlyFileDespiteAReplica(t *testing.T) {
	t.Parallel()
	primary := redistest.StartRedis(t, "appendonly no")
	primary.StartReplica()
	onPrimary := systemtest.Setup{Redis: redistest.FormatSingleNode(primary.Address)}
	requireStartRejected(t, systemtest.Prepare(t, onPrimary), "set appendonly to yes")
}

func TestStartup_NamesTheCommandThatRedisForbids(t *testing.T) {
	t.Parallel()
	for missing, acl := range map[string]string{
		"WAIT": "-wait", "EVALSHA": "-@scripting", "XADD": "-@stream", "TIME": "-time", "RPOPLPUSH": "-rpoplpush", "PUBLISH": "resetchannels",
		"INFO": "-info",
	} {
		t.Run(missing, func(t *testing.T) {
			t.Parallel()
			primary := redistest.StartRedis(t, "user service on >p ~* allchannels +@all "+acl)
			primary.StartReplica()
			asService := systemtest.Setup{Redis: redistest.FormatSingleNode("service:p@" + primary.Address)}
			requireStartRejected(t, systemtest.Prepare(t, asService), missing)
		})
	}
}

func TestMetrics_AndPagesDoNotNeedTheMemoryCommand(t *testing.T) {
	t.Parallel()
	for name, setting := range map[string]string{
		"forbidden": "user default on nopass ~* allchannels +@all -memory", "renamed": `rename-command MEMORY ""`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := systemtest.Start(t, systemtest.Setup{Redis: redistest.FormatSingleNode(redistest.StartRedis(t, setting,
				"maxmemory 100mb").Address)}, 1, 0)
			api := s.APIs[0]
			api.SubmitAll(systemtest.NewRequests(0, 3))
			require.Equal(t, 3.0, api.ReadMetric(`asynq_queue_size{queue="`+systemtest.InteractiveQueue+`"}`))
			require.Equal(t, 3.0, api.ReadMetric(`verifyonce_backlog{priority="interactive"}`))
			require.InDelta(t, 0.05, api.ReadMetric("verifyonce_redis_memory_used_ratio"), 0.045)
			require.Contains(t, api.CallAdmin("GET", "/asynqmon/api/queues").Body, `"pending":3`)
			require.Contains(t, api.CallAdmin("GET", "/").Body, `id="spent"`)
		})
	}
}

func TestDataLoss_StopsAllSpending(t *testing.T) {
	t.Parallel()
	for name, loseData := range map[string]func(t *testing.T, redis *redistest.Redis, backup string){
		"flushed":         func(_ *testing.T, r *redistest.Redis, _ string) { r.Do("flushall") },
		"restarted empty": func(_ *testing.T, r *redistest.Redis, _ string) { r.RestartEmpty() },
		"rolled back":     func(_ *testing.T, r *redistest.Redis, backup string) { r.Restore(backup) },
		"swapped": func(t *testing.T, r *redistest.Redis, _ string) {
			r.Restore(systemtest.Start(t, systemtest.Setup{}, 1, 0).Redis.Backup())
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := systemtest.Start(t, systemtest.Setup{Vendor: systemtest.Unlimited + `, budget: {daily: "3.00"}`}, 1, 1)
			api := s.APIs[0]
			worker := s.Workers[0]
			identities := systemtest.NewRequests(0, 10)
			backup := s.Redis.Backup()
			results := api.VerifyAll(identities...)

			loseData(t, s.Redis, backup)
			for i, subject := range identities {
				require.Equal(t, http.StatusServiceUnavailable, postRequest(api, subject).Status)
				require.Equal(t, http.StatusServiceUnavailable, api.Call(http.MethodGet, submitPath+"/"+results[i].ID, "").Status)
			}
			for _, process := range []*systemtest.Worker{api.Worker, worker} {
				awaitNotReady(t, process, "has lost data")
				process.AwaitLog("has lost data")
			}
			require.Contains(t, postRequest(api, identities[0]).Body, "has lost data")

			requireStartRejected(t, s, "verifyonce recover")
			require.Len(t, s.Vendor.Calls(), len(identities))

			recoverAndAwaitReady(t, s)
			api.VerifyAll(identities...)
			require.Len(t, s.Vendor.Calls(), 2*len(identities))
			require.Zero(t, worker.Terminate())
		})
	}
}

func TestRedis_UnsafeSettingRejectsRequestsUntilFixed(t *testing.T) {
	t.Parallel()
	for setting, values := range map[string][2]string{"maxmemory-policy": {"allkeys-lru", "noeviction"}, "appendonly": {"no", "yes"}} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			m := startMidCall(t, systemtest.Setup{}, 1)
			api := m.APIs[0]
			m.Redis.Do("config", "set", setting, values[0])
			awaitNotReady(t, api.Worker, "set "+setting+" to "+values[1])
			require.Equal(t, http.StatusServiceUnavailable, postRequest(api, systemtest.NewRequest(100)).Status)
			m.release()
			redistest.WaitUntil(t, "the billed responses are still stored", func() bool { return countBilling(m.System, "billed") == inFlightCount })

			m.Redis.Do("config", "set", setting, values[1])
			api.RequireVerdicts(m.identities, m.results)
			api.VerifyAll(systemtest.NewRequest(100))
			require.Len(t, m.Vendor.Calls(), inFlightCount+1)
		})
	}
}

func TestAcceptDataLoss_AllowsARedisWithoutPersistence(t *testing.T) {
	t.Parallel()
	redis := redistest.StartRedis(t, "appendonly no")
	s := systemtest.Start(t, systemtest.Setup{Redis: fmt.Sprintf(`{url: "redis://%s", accept_data_loss: true}`, redis.Address)}, 1, 1)
	s.APIs[0].VerifyAll(systemtest.NewRequest(0))
	redis.Kill()
	redis.Start()
	s.APIs[0].VerifyAll(systemtest.NewRequest(0))
	require.Len(t, s.Vendor.BilledCalls(), 2)
}

func TestAsynq_AnotherApplicationIsUnaffected(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	api := s.APIs[0]
	queues := []string{"webhooks", "bulk", "interactive"}
	for _, queue := range queues {
		_, err := asynq.NewClientFromRedisClient(s.Redis.Client).Enqueue(asynq.NewTask("theirs", nil), asynq.Queue(queue), asynq.MaxRetry(0))
		require.NoError(t, err)
	}
	api.VerifyAll(systemtest.NewRequest(0))
	results, err := api.VerifyBatch(newTimeoutContext(t), systemtest.NewRequests(1, 1))
	require.NoError(t, err)
	require.Equal(t, client.Match, results[0].Verdict)
	inspector := asynq.NewInspectorFromRedisClient(s.Redis.Client)
	for _, queue := range queues {
		waiting, err := inspector.ListPendingTasks(queue)
		require.NoError(t, err)
		require.Len(t, waiting, 1, queue)
	}

	s.Workers[0].Terminate()
	otherServer := asynq.NewServerFromRedisClient(s.Redis.Client, asynq.Config{LogLevel: asynq.FatalLevel})
	require.NoError(t, otherServer.Start(asynq.HandlerFunc(func(context.Context, *asynq.Task) error { return nil })))
	defer otherServer.Shutdown()
	redistest.WaitUntil(t, "the other application's server is listed", func() bool {
		servers, _ := inspector.Servers()
		return len(servers) == 1
	})
	require.Zero(t, api.ReadMetric("verifyonce_workers"), "the other application's server is not counted as a worker")
}
