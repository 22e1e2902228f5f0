package e2e

import (
	"context"
	"net/http"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// runFaultUnderLoad calls injectFault while identities are being submitted and verified, and then requires
// the correct verdict and exactly one bill for each.
func runFaultUnderLoad(t *testing.T, redisSection string, injectFault func(*systemtest.System)) *systemtest.System {
	t.Helper()
	s := systemtest.Start(t, systemtest.Setup{Redis: redisSection, Vendor: "rate: {limit: 50, window: 1s}"}, 1, 2)
	s.Vendor.Set(simulator.Settings{Delay: 300 * time.Millisecond})
	identities := systemtest.NewRequests(0, 240)
	results := make([]client.Verification, len(identities))
	submitted := make(chan error, 1)
	go func() {
		submitted <- syncutil.InParallel(newTimeoutContext(t), 4, len(identities), func(ctx context.Context, i int) (err error) {
			if err := s.Vendor.AwaitCalls(ctx, i-60); err != nil { // Keeps submissions going throughout.
				return err
			}
			results[i], err = s.APIs[0].Submit(ctx, identities[i])
			return err
		})
	}()
	s.Vendor.Await(60)
	injectFault(s)
	require.NoError(t, <-submitted)

	s.APIs[0].RequireVerdicts(identities, results)
	billed, inDoubt := systemtest.RequireAccounted(t, s, mapPhonesByID(identities, results), 0, s.Vendor)
	t.Logf("%d identities, %d billed, %d in doubt", len(identities), billed, inDoubt)
	require.Equal(t, len(identities), billed)
	return s
}

func TestFailover_UnderSentinelLosesNothing(t *testing.T) {
	t.Parallel()
	primary := redistest.StartRedis(t)
	sentinel := primary.StartSentinel(1)
	runFaultUnderLoad(t, sentinel.Section, func(*systemtest.System) { primary.Kill() })
	require.Equal(t, "master", sentinel.Nodes[0].Info("role"))
}

// The old primary keeps accepting writes, and its other replica keeps acknowledging them.
func TestFailover_PlannedLosesNothing(t *testing.T) {
	t.Parallel()
	sentinel := redistest.StartRedis(t).StartSentinel(2)
	runFaultUnderLoad(t, sentinel.Section, func(*systemtest.System) { sentinel.FailOver() })
}

func TestFailover_OnAClusterLosesNothing(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, true)
	_, killedIndex := findSlotOwner(t, cluster, systemtest.InteractiveQueue)
	s := runFaultUnderLoad(t, cluster.Section, func(*systemtest.System) { cluster.Primaries[killedIndex].Kill() })
	survivors := slices.Clone(cluster.Primaries)
	survivors[killedIndex] = cluster.Replicas[killedIndex]
	for _, primary := range survivors {
		require.Equal(t, "master", primary.Info("role"))
		require.NotEmpty(t, primary.FindKeys("vo:*:state:*"), "results spread over the primaries")
	}
	require.Contains(t, s.APIs[0].CallAdmin("GET", "/asynqmon/api/queues").Body, systemtest.InteractiveQueue)
}

func findSlotOwner(t *testing.T, cluster redistest.Cluster, tag string) (slot, owner int) {
	slot = int(cluster.Primaries[0].Client.ClusterKeySlot(t.Context(), tag).Val())
	return slot, min(2, (slot+1)*3/16384)
}

func TestSlotMigration_UnderLoadLosesNothing(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, false)
	runFaultUnderLoad(t, cluster.Section, func(*systemtest.System) {
		for _, tag := range []string{"{ma}", systemtest.InteractiveQueue, "{vendor:main}"} {
			slot, owner := findSlotOwner(t, cluster, tag)
			migrateSlot(t, cluster, slot, cluster.Primaries[owner], cluster.Primaries[(owner+1)%3])
		}
	})
}

// migrateSlot moves one key at a time, so that requests arrive while the slot is partly migrated.
func migrateSlot(t *testing.T, cluster redistest.Cluster, slot int, from, to *redistest.Redis) {
	t.Helper()
	to.Do("cluster", "setslot", slot, "importing", from.NodeID())
	from.Do("cluster", "setslot", slot, "migrating", to.NodeID())
	redistest.WaitUntil(t, "the slot is empty", func() bool {
		keys := from.Client.ClusterGetKeysInSlot(t.Context(), slot, 1).Val()
		for _, key := range keys {
			from.Do("migrate", "127.0.0.1", redistest.ParsePort(to.Address), key, 0, 5000, "replace")
		}
		return len(keys) == 0
	})
	for _, node := range append([]*redistest.Redis{to, from}, cluster.Primaries...) {
		node.Do("cluster", "setslot", slot, "node", to.NodeID())
	}
}

func TestDurability_WritesWaitForAReplica(t *testing.T) {
	t.Parallel()
	primary := redistest.StartRedis(t)
	replica := primary.StartReplica()
	s := systemtest.Start(t, systemtest.Setup{Redis: redistest.FormatSingleNode(primary.Address)}, 1, 1)
	api := s.APIs[0]
	api.VerifyAll(systemtest.NewRequest(0))

	replica.Signal(syscall.SIGSTOP)
	require.Equal(t, http.StatusServiceUnavailable, postRequest(api, systemtest.NewRequest(1)).Status)
	api.VerifyAll(systemtest.NewRequest(0))
	redistest.WaitUntil(t, "the sweeper has enqueued two replacement tasks", func() bool {
		return s.Workers[0].ReadMetric("verifyonce_replacement_tasks_total") >= 2
	})
	require.Len(t, s.Vendor.Calls(), 1, "no call is made on an intent that a failover could lose")

	replica.Signal(syscall.SIGCONT)
	api.VerifyAll(systemtest.NewRequest(1))
	require.Len(t, s.Vendor.Calls(), 2)
	require.Zero(t, countBilling(s, "in_doubt"))
}
