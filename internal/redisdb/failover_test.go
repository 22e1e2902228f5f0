package redisdb_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/test/redistest"
)

// startPassiveSentinel returns a sentinel that neither begins nor aborts a failover by itself, and a client of it.
func startPassiveSentinel(t *testing.T, primary *redistest.Redis, replicas int) (redistest.Sentinel, *redisdb.Conn) {
	sentinel := primary.StartSentinel(replicas)
	sentinel.Do("sentinel", "set", "main", "down-after-milliseconds", "600000", "failover-timeout", "600000")
	return sentinel, dial(t, sentinel.Redis, viaSentinel)
}

var viaSentinel = redisdb.Config{Topology: redisdb.Sentinel, Sentinel: redisdb.SentinelConfig{Master: "main"}}

func runWithOneAndTwoReplicas(t *testing.T, test func(t *testing.T, replicas int)) {
	t.Parallel()
	for _, replicas := range []int{1, 2} {
		t.Run(fmt.Sprint(replicas), func(t *testing.T) {
			t.Parallel()
			test(t, replicas)
		})
	}
}

func TestFailover_RestartedOldPrimaryConfirmsNoWrite(t *testing.T) {
	runWithOneAndTwoReplicas(t, func(t *testing.T, replicas int) {
		primary := redistest.StartRedis(t)
		sentinel, conn := startPassiveSentinel(t, primary, replicas)

		// The sentinel's steps are played by hand, up to the one that tells the clients.
		primary.Kill()
		sentinel.Nodes[0].Do("replicaof", "no", "one")
		primary.Start()
		primary.AwaitReplicas(replicas - 1)
		redistest.WaitUntil(t, "the old primary has been tried", func() bool {
			err := writeText(t.Context(), conn, "x")
			require.Error(t, err)
			return strings.Contains(err.Error(), "a Redis replica did not confirm")
		})

		sentinel.Nodes[0].Do("replicaof", "127.0.0.1", redistest.ParsePort(primary.Address))
		redistest.WaitUntil(t, "it confirms again", func() bool { return writeText(t.Context(), conn, "x") == nil })
	})
}

func TestFailover_ConfirmedWritesAreOnNewPrimary(t *testing.T) {
	runWithOneAndTwoReplicas(t, func(t *testing.T, replicas int) {
		const writers = 4
		sentinel, conn := startPassiveSentinel(t, redistest.StartRedis(t), replicas)
		var confirmed [writers][]string
		writing, stop := context.WithCancel(t.Context())
		stopped := make(chan error)
		go func() {
			stopped <- syncutil.InParallel(t.Context(), writers, writers, func(ctx context.Context, i int) error {
				for n := 0; writing.Err() == nil; n++ {
					if value := fmt.Sprint(i, "/", n); writeText(ctx, conn, value) == nil {
						confirmed[i] = append(confirmed[i], value)
					}
				}
				return nil
			})
		}()

		promoted := sentinel.FailOver()
		redistest.WaitUntil(t, "a write reaches the new primary", func() bool {
			require.NoError(t, conn.Usable())
			return writeText(t.Context(), conn, "last") == nil && promoted.Client.SIsMember(t.Context(), textsKey, "last").Val()
		})
		stop()
		require.NoError(t, <-stopped)
		kept := promoted.Client.SMembersMap(t.Context(), textsKey).Val()
		for _, value := range slices.Concat(confirmed[:]...) {
			_, isKept := kept[value]
			require.True(t, isKept, value)
		}
	})
}

// It has never seen the replica that is missing. Nor is it told of the sentinel that leads the failover.
func TestFailover_DialWaitsForNewPrimary(t *testing.T) {
	t.Parallel()
	primary := redistest.StartRedis(t)
	leader, other := primary.StartSentinel(1), primary.StartSentinel(0)
	other.AwaitLog("+sentinel")
	promoted := leader.FailOver()
	dial(t, other.Redis, viaSentinel)
	require.True(t, promoted.Client.SIsMember(t.Context(), textsKey, "first").Val())
}

// Sentinel announces the new primary only once every replica follows it, which takes long if one must copy much data.
func TestFailover_WritesReachNewPrimaryBeforeAnnouncement(t *testing.T) {
	t.Parallel()
	primary := redistest.StartRedis(t)
	primary.StartReplica("replica-priority 0", `rename-command SLAVEOF ""`, `rename-command REPLICAOF ""`)
	sentinel, conn := startPassiveSentinel(t, primary, 1)
	promoted := sentinel.FailOver()
	redistest.WaitUntil(t, "a write is confirmed", func() bool { return writeText(t.Context(), conn, "last") == nil })
	require.True(t, promoted.Client.SIsMember(t.Context(), textsKey, "last").Val())
}

func TestReplication_FrozenReplicaIsIgnoredIfAnotherConfirms(t *testing.T) {
	t.Parallel()
	sentinel, conn := startPassiveSentinel(t, redistest.StartRedis(t), 2)
	sentinel.Nodes[1].Signal(syscall.SIGSTOP)
	require.ErrorContains(t, writeText(t.Context(), conn, "x"), "replica", "it may only be lagging, and so be promoted yet")
	redistest.WaitUntil(t, "a write is confirmed", func() bool { return writeText(t.Context(), conn, "x") == nil })
}

func TestReplication_PrimaryConfirmsAloneAfterReplicaDies(t *testing.T) {
	t.Parallel()
	primary := redistest.StartRedis(t)
	replica, conn := primary.StartReplica(), dial(t, primary, redisdb.Config{})
	replica.Kill()
	require.ErrorContains(t, writeText(t.Context(), conn, "x"), "replica", "a proxy may be about to send us to it")
	redistest.WaitUntil(t, "a write is confirmed", func() bool { return writeText(t.Context(), conn, "x") == nil })
}
