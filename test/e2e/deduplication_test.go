package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestDeduplication_IdenticalRequestsAreBilledOnce(t *testing.T) {
	t.Parallel()
	for _, delay := range []time.Duration{8 * time.Second, 23 * time.Second} { // The lock's TTL is 10 s.
		t.Run(delay.String(), func(t *testing.T) {
			t.Parallel()
			s := systemtest.Start(t, systemtest.Setup{}, 2, 2)
			s.Vendor.Set(simulator.Settings{Delay: delay})

			sources := map[client.Source]int{}
			results := verifyConcurrently(t, s, systemtest.NewRequest(4), 100)
			for _, result := range results {
				require.Equal(t, client.Mismatch, result.Verdict)
				require.Equal(t, "name", result.Detail)
				require.Equal(t, results[0].ID, result.ID)
				sources[result.Source]++
			}
			require.LessOrEqual(t, sources[client.SourceNew], 1)
			require.Len(t, s.Vendor.Calls(), 1)
			require.Equal(t, simulator.NewIdentity(4).Pack(), s.Vendor.BilledCalls()[0].Identity.Pack(), "the vendor gets the canonical strings")
			require.Zero(t, countBilling(s, "in_doubt"))
		})
	}
}

func TestDeduplication_DuplicateTasksCallOnceAndOneTakesOver(t *testing.T) {
	t.Parallel()
	for name, script := range map[string][]simulator.Scenario{"first call succeeds": nil, "first call is rejected": {simulator.Unavailable}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := systemtest.Start(t, systemtest.Setup{}, 1, 2)
			s.Vendor.Set(simulator.Settings{Script: script})
			release := s.Vendor.BlockResponses()
			identities := systemtest.NewRequests(0, 1)
			results := s.APIs[0].SubmitAll(identities)
			s.EnqueueDuplicates(results[0].ID, 100)
			s.Vendor.Await(1)
			awaitQueue(t, s, "all duplicates have run or wait", func(q *asynq.QueueInfo) bool { return q.Pending == 0 && q.Active <= 3 })

			release()
			s.APIs[0].RequireVerdicts(identities, results)
			s.EnqueueDuplicates(results[0].ID, 10)
			awaitQueue(t, s, "the queue is empty", func(q *asynq.QueueInfo) bool { return q.Size == 0 })
			require.Len(t, s.Vendor.Calls(), 1+len(script))
			require.Len(t, s.Vendor.BilledCalls(), 1)
		})
	}
}

func TestRetry_RepeatsUnbilledRejections(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 2, 2)
	s.Vendor.Set(simulator.Settings{Script: []simulator.Scenario{simulator.Unavailable, simulator.Throttled}})
	started := time.Now()
	for _, result := range verifyConcurrently(t, s, systemtest.NewRequest(0), 20) {
		require.Equal(t, client.Match, result.Verdict)
	}
	t.Log("all verifications finished after", time.Since(started))
	require.Len(t, s.Vendor.Calls(), 3)
	require.Len(t, s.Vendor.BilledCalls(), 1)
}

func TestDeduplication_WaitingDuplicateTasksDoNotStarveOthers(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Vendor: systemtest.Unlimited + ", timeout: 5m", ExtraConfig: "worker: {concurrency: 2}"}, 1, 1)
	s.Vendor.Set(simulator.Settings{Script: []simulator.Scenario{simulator.NoResponse}})
	slow := s.APIs[0].SubmitAll(systemtest.NewRequests(0, 1))[0]
	s.Vendor.Await(1)
	s.EnqueueDuplicates(slow.ID, 500)

	s.APIs[0].VerifyAll(systemtest.NewRequests(1, 5)...)
	current, err := s.APIs[0].Get(t.Context(), slow.ID)
	require.NoError(t, err)
	require.Equal(t, client.Running, current.Status)
}

// It is not parallel, because an overloaded machine would delay calls so that they reach the vendor in bursts.
func TestRateLimit_HoldsAcrossWindowBoundaries(t *testing.T) {
	t.Parallel()
	const window = 10 * time.Second // A tenth of it covers the delay between a call's rate token and its arrival, even on a busy machine.
	s := systemtest.Start(t, systemtest.Setup{Vendor: fmt.Sprintf("rate: {limit: 50, window: %s}", window)}, 1, 2)
	identities := systemtest.NewRequests(0, 120)
	<-time.After(time.Until(time.Now().Add(window / 2).Truncate(window).Add(window / 2))) // The burst starts in the middle of a window.
	s.APIs[0].VerifyAll(identities...)
	require.LessOrEqual(t, s.Vendor.CountPeakCalls(window*9/10), 50)
	require.Len(t, s.Vendor.BilledCalls(), len(identities))
}

func TestPrivacy_NoPersonalDataIsStoredOrShown(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1) // Package systemtest checks the logs.
	api := s.APIs[0]
	valid := systemtest.NewRequest(0)
	requests := systemtest.NewRequests(0, 10)
	for _, scenario := range []simulator.Scenario{simulator.Rejected, simulator.Disconnect, simulator.UnknownCode, simulator.NoRecord} {
		requests = append(requests, newRequestWith(scenario, 1))
	}
	results := api.SubmitAll(requests)
	api.AwaitAll(results)

	outputs := []string{
		toJSON(results), api.CallAdmin("GET", "/metrics").Body, api.CallAdmin("GET", "/ledger.csv").Body,
		api.CallAdmin("GET", "/find?id="+valid.Phone).Body,
	}
	for _, body := range []string{
		toJSON(valid)[1:], `{"phone":` + valid.Phone + `,"id_number":` + valid.IDNumber[:17] + `}`, `{"` + valid.Name + `":1}`,
		toJSON(client.Request{Phone: valid.IDNumber, IDNumber: valid.Phone, Name: valid.Name + "*"}), `{"ids":["` + valid.Phone + `"]}`,
	} {
		for _, path := range []string{"", "/batch", "/lookup", "/" + valid.Phone} {
			outputs = append(outputs, api.Call(http.MethodPost, submitPath+path, body).Body)
		}
	}

	require.Zero(t, s.Workers[0].Terminate())
	open := api.SubmitAll(systemtest.NewRequests(20, 1))[0] // It stays open, with its identity sealed.
	tasks := api.CallAdmin("GET", "/asynqmon/api/queues/verifyonce-interactive-orders/pending_tasks").Body
	require.Contains(t, tasks, "verification:verify")
	outputs = append(outputs, tasks)

	s.Redis.Terminate()
	aof := s.Redis.AppendOnlyFile()
	require.Contains(t, aof, open.ID)
	require.Empty(t, systemtest.FindPersonalData(strings.Join(append(outputs, aof), "\n")))
}

func TestAsynqmon_ChangingTasksCausesNoExtraCall(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 0)
	api := s.APIs[0]
	identities := systemtest.NewRequests(0, 4)
	callAsynqmon := func(method, path string) {
		t.Helper()
		reply := api.CallAdmin(method, "/asynqmon/api/queues/verifyonce-interactive-orders/"+path)
		require.Less(t, reply.Status, 300, reply.Body)
	}
	results := api.SubmitAll(identities)
	callAsynqmon("DELETE", "pending_tasks/"+results[0].ID)
	callAsynqmon("POST", "pending_tasks/"+results[1].ID+":archive")
	s.Redis.Do("del", "asynq:{verifyonce-interactive-orders}:t:"+results[2].ID) // As an eviction would.
	require.Equal(t, http.StatusOK, api.Call("GET", "/readyz", "").Status)

	release := s.Vendor.BlockResponses()
	s.StartWorker()
	s.Vendor.Await(len(identities))
	callAsynqmon("POST", "active_tasks/"+results[3].ID+":cancel")
	awaitQueue(t, s, "the cancelled task has run again", func(q *asynq.QueueInfo) bool { return q.Failed > 0 && q.Retry == 0 })
	release()
	api.RequireVerdicts(identities, results)

	callAsynqmon("POST", "archived_tasks/"+results[1].ID+":run")
	awaitQueue(t, s, "the archived task has run", func(q *asynq.QueueInfo) bool { return q.Pending+q.Archived == 0 && q.Active <= 1 })
	require.Len(t, s.Vendor.Calls(), len(identities))
	require.Contains(t, api.Log(), `"action":"DELETE /asynqmon/api/queues/verifyonce-interactive-orders/pending_tasks/`+results[0].ID)
}

// It is not parallel, because the embedded store needs a whole core under the race detector.
func TestDemo_ShowsOneBill(t *testing.T) {
	address := redistest.FindFreeAddress()
	demo := redistest.StartProcess(t, "Serving until", systemtest.Binary(t, "verifyonce"), "demo", "--listen", address, "--admin-listen",
		redistest.FindFreeAddress())
	require.Contains(t, demo.Log(), "100 results: match\nThe vendor's own bill: 1 call(s) billed")

	_, curl, _ := strings.Cut(demo.Log(), "  curl ")
	curl, _, _ = strings.Cut(curl, "\n")
	quoted := strings.Split(curl, "'") // The URL, the Authorization header, the Prefer header and the body.
	reply := systemtest.Fetch(t.Context(), t, "POST", strings.Fields(curl)[0], quoted[5],
		"Authorization", strings.TrimPrefix(quoted[1], "Authorization: "), "Prefer", "wait=60")
	require.Equal(t, client.Match, decode[client.Verification](t, reply).Verdict)

	demo.Signal(syscall.SIGINT)
	require.Zero(t, demo.AwaitExit())
}
