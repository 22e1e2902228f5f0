package e2e

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

const slowSync = 300 * time.Millisecond

// newClientWithoutRetries returns a client that never repeats a request.
func newClientWithoutRetries(api *systemtest.API) *client.Client {
	c := client.New(api.URL, systemtest.OrdersKey)
	c.RetryFor = 0
	return c
}

// submitter keeps submitting new identities, and records those that were accepted.
type submitter struct {
	mu         sync.Mutex
	identities []client.Request
	results    []client.Verification
	stop       func()
}

func startSubmitting(t *testing.T, api *systemtest.API) *submitter {
	var (
		s       submitter
		next    atomic.Int64
		running sync.WaitGroup
	)
	ctx, cancel := context.WithCancel(newTimeoutContext(t))
	s.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(s.stop)
	for range 4 {
		running.Go(func() {
			caller := newClientWithoutRetries(api)
			for syncutil.Sleep(ctx, 20*time.Millisecond) {
				subject := systemtest.NewRequest(int(next.Add(1)))
				if result, err := caller.Submit(ctx, subject); err == nil {
					s.mu.Lock()
					s.identities = append(s.identities, subject)
					s.results = append(s.results, result)
					s.mu.Unlock()
				}
			}
		})
	}
	return &s
}

func (s *submitter) awaitMore(t *testing.T, additionalCount int) {
	t.Helper()
	countResults := func() int {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.results)
	}
	before := countResults()
	redistest.WaitUntil(t, "more requests are accepted", func() bool { return countResults() >= before+additionalCount })
}

// requireNothingLost requires a verdict for each accepted request, and that each bill is made once and is in the ledger.
func (s *submitter) requireNothingLost(t *testing.T, system *systemtest.System) {
	t.Helper()
	s.stop()
	require.NoError(t, system.APIs[0].Refresh(newTimeoutContext(t), s.results, 0))
	lost := slices.DeleteFunc(slices.Clone(s.results), func(v client.Verification) bool { return v.Status != "" })
	require.Zero(t, len(lost), "of %d accepted requests are unknown", len(s.results))
	system.APIs[0].RequireVerdicts(s.identities, s.results)
	awaitEmptyBacklog(t, system.APIs[0], "interactive")
	systemtest.RequireAccounted(t, system, mapPhonesByID(s.identities, s.results), 0, system.Vendor)
}

// killInMidSync lets Redis acknowledge some writes during an fsync, and then kills and restarts it.
func killInMidSync(t *testing.T, redis *redistest.Redis) {
	t.Helper()
	redis.AwaitSync()
	syncutil.Sleep(t.Context(), slowSync/3)
	redis.Kill()
	redis.Start()
}

func TestDurability_PrimaryKilledDuringFsyncLosesNothing(t *testing.T) {
	t.Parallel()
	for name, deploy := range map[string]func(*redistest.Redis) (section string){
		"alone": func(r *redistest.Redis) string { return redistest.FormatSingleNode(r.Address) },
		"with a replica": func(r *redistest.Redis) string {
			r.StartReplica()
			return redistest.FormatSingleNode(r.Address)
		},
		"under Sentinel": func(r *redistest.Redis) string { return r.StartSentinel(1).Section },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			primary := redistest.StartSlowRedis(t, slowSync)
			s := systemtest.Start(t, systemtest.Setup{Redis: deploy(primary)}, 1, 1)
			load := startSubmitting(t, s.APIs[0])
			load.awaitMore(t, 50)
			killInMidSync(t, primary)
			load.awaitMore(t, 20)
			load.requireNothingLost(t, s)
		})
	}
}

func TestDurability_RedisKilledJustAfterLoadingLosesNothing(t *testing.T) {
	t.Parallel()
	redis := redistest.StartSlowRedis(t, slowSync, "key-load-delay 100")
	redis.Do("eval", "for i = 1, 8000 do redis.call('incr', 'ballast') end return 1", 0) // So that loading takes over a second.
	s := systemtest.Start(t, systemtest.Setup{Redis: redistest.FormatSingleNode(redis.Address)}, 1, 1)
	load := startSubmitting(t, s.APIs[0])
	for range 3 {
		killInMidSync(t, redis)
	}
	load.awaitMore(t, 20)
	load.requireNothingLost(t, s)
}

func TestDurability_RequesterAndWebhookOfAStoredResultSurviveACrash(t *testing.T) {
	t.Parallel()
	redis := redistest.StartSlowRedis(t, slowSync)
	receiver, next := startReceiver(t, acceptWebhook)
	s := systemtest.Start(t, systemtest.Setup{Redis: redistest.FormatSingleNode(redis.Address), Orders: receiver}, 1, 1)
	api := s.APIs[0]
	_, err := client.New(api.URL, systemtest.LendingKey).Verify(newTimeoutContext(t), systemtest.NewRequest(0))
	require.NoError(t, err)
	s.Workers[0].Kill()

	redis.AwaitSync()
	stored := api.SubmitAll(withNotify(systemtest.NewRequests(0, 1)))[0]
	redis.Kill()
	redis.Start()
	require.Equal(t, client.SourceStored, stored.Source)
	_, err = api.Get(newTimeoutContext(t), stored.ID)
	require.NoError(t, err)
	s.StartWorker()
	require.Equal(t, stored.ID, next().Data.ID)
}

func TestDurability_NewRequesterWaitsForAReplicaOnEveryRequest(t *testing.T) {
	t.Parallel()
	primary := redistest.StartRedis(t)
	replica := primary.StartReplica()
	s := systemtest.Start(t, systemtest.Setup{Redis: redistest.FormatSingleNode(primary.Address)}, 1, 1)
	s.APIs[0].VerifyAll(systemtest.NewRequest(0))

	replica.Signal(syscall.SIGSTOP)
	for range 2 {
		reply := s.APIs[0].Call(http.MethodPost, submitPath, toJSON(systemtest.NewRequest(0)), "Authorization", "Bearer "+systemtest.LendingKey)
		require.Equal(t, http.StatusServiceUnavailable, reply.Status, "a failover could still turn this id into a 404")
	}
	awaitNotReady(t, s.APIs[0].Worker, "replica")
}

func TestDurability_SlowDiskIsReportedAndRejectsNoRequest(t *testing.T) {
	t.Parallel()
	redis := redistest.StartSlowRedis(t, 1200*time.Millisecond)
	s := systemtest.Start(t, systemtest.Setup{
		Redis: redistest.FormatSingleNode(redis.Address), Vendor: `rate: {limit: 20, window: 1s}, budget: {daily: "100"}`,
	}, 1, 1)
	api := s.APIs[0]
	identities := systemtest.NewRequests(0, 40)
	results := make([]client.Verification, len(identities))
	caller := newClientWithoutRetries(api)
	var rejectedCount atomic.Int32
	require.NoError(t, syncutil.InParallel(newTimeoutContext(t), 10, len(identities), func(ctx context.Context, i int) (err error) {
		results[i], err = caller.Submit(ctx, identities[i])
		if err != nil {
			rejectedCount.Add(1)
			results[i], err = api.Submit(ctx, identities[i])
		}
		return err
	}))
	require.Zero(t, rejectedCount.Load())
	api.RequireVerdicts(identities, results)
	systemtest.RequireAccounted(t, s, mapPhonesByID(identities, results), 0, s.Vendor)

	require.Contains(t, api.Call("GET", "/readyz", "").Body, "disk")
	require.Greater(t, api.ReadMetric("verifyonce_redis_write_seconds"), 0.5)
	findings := runDoctor(s)
	require.Regexp(t, `redis: .*disk`, findings)
}
