package e2e

import (
	"context"
	"net/http"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// getRecoveryBounds returns the documented bounds only at full size, since they depend on the machine's load.
// Either latency is below the 5 s that a long poll takes if it misses its notification.
func getRecoveryBounds() (recoveryTime, normalLatency time.Duration) {
	if *fullSize {
		return 10 * time.Second, 900 * time.Millisecond
	}
	return redistest.Timeout, 4500 * time.Millisecond
}

var subscribedChannels = []string{"vo:finished", "vo:wakeups", "vo:enqueued", "asynq:cancel"}

// startWithIdleConnections returns a system whose pools hold connections from an earlier burst.
func startWithIdleConnections(t *testing.T, redisSection string) *systemtest.System {
	t.Helper()
	s := systemtest.Start(t, systemtest.Setup{Redis: redisSection}, 1, 1)
	s.Vendor.Set(simulator.Settings{Delay: 50 * time.Millisecond})
	s.APIs[0].VerifyAll(systemtest.NewRequests(0, 64)...)
	require.Equal(t, http.StatusOK, s.APIs[0].CallAdmin(http.MethodGet, "/asynqmon/api/queues").Status)
	return s
}

// requireRecovery requires normal latency for both clients on most shards, and every subscription on one of primaries.
func requireRecovery(t *testing.T, s *systemtest.System, primaries ...*redistest.Redis) {
	t.Helper()
	const roundSize = 16
	recoveryTime, normalLatency := getRecoveryBounds()
	apis := []*systemtest.API{s.APIs[0], s.APIs[0].AsLending()}
	requestCount := 1000
	requireWithin(t, recoveryTime, "latency is normal", func() {
		redistest.WaitUntil(t, "a round of long polls has normal latency", func() bool {
			requests := systemtest.NewRequests(requestCount, roundSize)
			requestCount += roundSize
			ctx, cancel := context.WithTimeout(t.Context(), normalLatency)
			defer cancel()
			return syncutil.InParallel(ctx, roundSize, roundSize, func(ctx context.Context, index int) error {
				_, err := apis[index%len(apis)].Verify(ctx, requests[index])
				return err
			}) == nil
		})
		for _, channel := range subscribedChannels {
			redistest.WaitUntil(t, channel+" has a subscriber", func() bool {
				return slices.ContainsFunc(primaries, func(primary *redistest.Redis) bool {
					return primary.Client.PubSubNumSub(t.Context(), channel).Val()[channel] > 0
				})
			})
		}
		redistest.WaitUntil(t, "asynqmon lists the queues", func() bool {
			return s.APIs[0].CallAdmin(http.MethodGet, "/asynqmon/api/queues").Status == http.StatusOK
		})
		redistest.WaitUntil(t, "the API is ready", func() bool { return s.APIs[0].Call(http.MethodGet, "/readyz", "").Status == http.StatusOK })
	})
}

func TestFrozenPrimary_LatencyRecoversUnderSentinel(t *testing.T) {
	t.Parallel()
	primary := redistest.StartRedis(t, redistest.RequirePassword(redisPassword)...)
	sentinel := primary.StartSentinelQuorum(1)
	s := startWithIdleConnections(t, sentinel.Section)

	primary.Signal(syscall.SIGSTOP)
	requireRecovery(t, s, redistest.AwaitPromotion(t, sentinel.Nodes[0]))
}

// The old primary still replies to PING, but no longer gets the notifications.
func TestPlannedFailover_SubscriptionsMove(t *testing.T) {
	t.Parallel()
	sentinel := redistest.StartRedis(t).StartSentinel(1)
	s := startWithIdleConnections(t, sentinel.Section)

	sentinel.Nodes[1].Do("acl", "setuser", "default", "-client") // Sentinel cannot disconnect its clients.
	requireRecovery(t, s, sentinel.FailOver())
}

func TestFrozenPrimary_LatencyRecoversOnCluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, true)
	s := startWithIdleConnections(t, cluster.Section)
	_, owner := findSlotOwner(t, cluster, systemtest.InteractiveQueue)

	cluster.Primaries[owner].Signal(syscall.SIGSTOP)
	cluster.Primaries[owner] = redistest.AwaitPromotion(t, cluster.Replicas[owner])
	requireRecovery(t, s, cluster.Primaries...)
	s.StartWorker()
}

func TestSilentConnections_LatencyRecoversBehindProxy(t *testing.T) {
	t.Parallel()
	server := redistest.StartRedis(t)
	proxy := redistest.StartProxy(t, server.Address, 0)
	s := startWithIdleConnections(t, redistest.FormatSingleNode(proxy.Address))

	proxy.SilenceConnections()
	requireRecovery(t, s, server)
}
