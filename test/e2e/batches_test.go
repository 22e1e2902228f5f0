package e2e

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func postBatch(api *systemtest.API, identities []client.Request, headers ...string) systemtest.Reply {
	return api.Call(http.MethodPost, submitPath+"/batch", toJSON(map[string][]client.Request{"items": identities}), headers...)
}

func TestBatch_LongPollTimeoutReturnsFinishedItems(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 2)
	identities := append(systemtest.NewRequests(0, 10), newRequestWith(simulator.Unavailable, 0))
	items := decode[client.Batch](t, postBatch(s.APIs[0], identities, "Prefer", "wait=10")).Items
	for i, item := range items[:10] {
		require.NoError(t, systemtest.CheckVerdict(identities[i], item))
	}
	require.True(t, items[10].Pending())
}

func TestBatch_InterruptedByRedisReportsAndAuditsEveryAdmission(t *testing.T) {
	t.Parallel()
	proxy := redistest.StartProxy(t, redistest.StartRedis(t).Address, 0)
	s := systemtest.Start(t, systemtest.Setup{Redis: redistest.FormatSingleNode(proxy.Address)}, 1, 0)
	api := s.APIs[0]
	identities := systemtest.NewRequests(0, 600)
	api.SubmitAll(systemtest.NewRequests(1000, 1)) // Loads the script.
	enqueued := false
	proxy.SetFilter(func(sent []byte) redistest.ProxyAction { // After the first item is enqueued, Redis admits more, but its replies are lost.
		enqueued = enqueued || bytes.Contains(sent, []byte("verification:verify"))
		if enqueued && bytes.Contains(sent, []byte("persistence")) {
			return redistest.LoseReply
		}
		return redistest.Pass
	})
	reply := postBatch(api, identities)
	proxy.ClearFaults()
	require.Equal(t, http.StatusAccepted, reply.Status, reply.Body)

	items := decode[client.Batch](t, reply).Items
	admitted := slices.DeleteFunc(slices.Clone(items), func(v client.Verification) bool { return v.Error != nil })
	rejected := slices.DeleteFunc(items, client.Verification.Pending)
	require.NotEmpty(t, rejected)
	for _, item := range rejected {
		require.True(t, item.ID == "" && item.Error.Code == "unavailable" && item.Error.Retryable && !item.Error.RetryAt.IsZero(), item)
	}

	s.StartWorker()
	api.AwaitAll(admitted)
	awaitEmptyBacklog(t, api, "bulk")
	t.Logf("%d reported as admitted, %d billed", len(admitted), len(s.Vendor.BilledCalls())-1)
	audit := api.Log()
	for _, call := range s.ReadLedger() {
		require.True(t, strings.Contains(audit, call.Verification), "a bill has no audit line")
	}
}

func TestIsolation_ConcurrentBatchesAreServedOrRejectedWhole(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, selectSize(0, 2))
	api := s.APIs[0]
	batchSize := selectSize(100, 1000)
	var (
		servedCount atomic.Int64
		group       sync.WaitGroup
	)
	for batchIndex := range selectSize(12, 100) {
		group.Go(func() {
			reply := postBatch(api, systemtest.NewRequests(batchIndex*batchSize, batchSize))
			if reply.Status != http.StatusServiceUnavailable {
				assert.NotContains(t, reply.Body, `"error"`)
				servedCount.Add(1)
			} else {
				assert.Contains(t, reply.Body, `"overloaded"`)
			}
		})
	}
	redistest.WaitUntil(t, "a batch has been served", func() bool { return servedCount.Load() > 0 })
	requireWithin(t, 2*time.Second, "another client's batch", func() {
		_, err := api.AsLending().SubmitBatch(t.Context(), systemtest.NewRequests(900_000, 10))
		require.NoError(t, err)
	})
	group.Wait()

	t.Log(servedCount.Load(), "batches were served")
	today := s.Service().Config().Calendar.Today()
	usage, err := s.Service().Ledger.Usage(t.Context(), today.Add(-1), today)
	require.NoError(t, err)
	require.Equal(t, servedCount.Load()*int64(batchSize)+10, usage.Total().New, "a rejected batch admits nothing")
}
