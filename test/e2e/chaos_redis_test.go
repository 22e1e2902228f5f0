package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/test/redistest"
)

const redisPassword = "redis-password"

// chaosRedis is one Redis topology: a single node behind a proxy, or primaries that each have one or two replicas.
type chaosRedis struct {
	t        *testing.T
	nodes    []*redistest.Redis
	replicas int // The number of replicas of each primary.
	section  string
	proxy    *redistest.Proxy
	sentinel *redistest.Sentinel

	clockOffset *time.Duration // Of every node.
}

func startChaosRedis(t *testing.T, topology string) chaosRedis {
	r := chaosRedis{t: t, clockOffset: new(time.Duration)}
	settings := redistest.RequirePassword(redisPassword)
	switch topology {
	case "single":
		r.nodes = append(r.nodes, redistest.StartSlowableRedis(t, settings...))
		r.proxy = redistest.StartProxy(t, r.nodes[0].Address, 0)
		r.section = fmt.Sprintf(`{url: "redis://:%s@%s"}`, redisPassword, r.proxy.Address)
	case "sentinel":
		primary := redistest.StartSlowableRedis(t, settings...)
		r.replicas = 1 + int(*chaosSeed%2)
		r.sentinel = new(primary.StartSentinelQuorum(r.replicas))
		r.nodes = r.sentinel.Nodes
		r.section = r.sentinel.Section
	case "cluster":
		cluster := redistest.StartClusterOf(t, redistest.StartSlowableRedis, true, settings...)
		r.nodes = slices.Concat(cluster.Primaries, cluster.Replicas)
		r.replicas = 1
		r.section = cluster.Section
	default:
		t.Fatal("-chaos.redis must be single, sentinel or cluster")
	}
	return r
}

func (r chaosRedis) findNodesWithRole(role string) []*redistest.Redis {
	return slices.DeleteFunc(slices.Clone(r.nodes), func(node *redistest.Redis) bool { return node.Info("role") != role })
}

func (r chaosRedis) countPrimaries() int { return len(r.nodes) / (1 + r.replicas) }

// awaitPrimaries waits until every replica has caught up, and returns the primaries.
// No guarantee covers the loss of a primary that has the only copy of a write.
func (r chaosRedis) awaitPrimaries() (primaries []*redistest.Redis) {
	redistest.WaitUntil(r.t, "each primary has its replicas", func() bool {
		primaries = r.findNodesWithRole("master")
		return len(primaries) == r.countPrimaries() && !slices.ContainsFunc(primaries, r.isAheadOfAReplica)
	})
	return primaries
}

var acknowledgedOffsetPattern = regexp.MustCompile(`state=online,offset=(\d+)`)

// isAheadOfAReplica reports whether a replica fails to reach primary's current offset within 3 s. A replica is online before it does.
func (r chaosRedis) isAheadOfAReplica(primary *redistest.Redis) bool {
	primaryOffset := primary.InfoInt("master_repl_offset")
	for deadline := time.Now().Add(3 * time.Second); time.Now().Before(deadline); syncutil.Sleep(r.t.Context(), 25*time.Millisecond) {
		syncedCount := 0
		for _, match := range acknowledgedOffsetPattern.FindAllStringSubmatch(primary.Client.Info(r.t.Context(), "replication").Val(), -1) {
			if offset, _ := strconv.Atoi(match[1]); offset >= primaryOffset {
				syncedCount++
			}
		}
		if syncedCount == r.replicas {
			return false
		}
	}
	return true
}

// failOver kills primary, and restarts it before the clients and its other replica have learned of the new primary.
func (r chaosRedis) failOver(primary *redistest.Redis) {
	primary.Kill()
	redistest.WaitUntil(r.t, "a replica has taken over", func() bool { return len(r.findNodesWithRole("master")) == r.countPrimaries() })
	redistest.WaitUntil(r.t, "the old primary has restarted", primary.TryStart)
}

// failOverFrozen freezes primary with its connections open. It resumes it once a replica is promoted and wait has returned.
func (r chaosRedis) failOverFrozen(primary *redistest.Redis, wait func()) {
	replicas := r.findReplicas(primary)
	primary.Signal(syscall.SIGSTOP)
	redistest.AwaitPromotion(r.t, replicas...)
	wait()
	primary.Signal(syscall.SIGCONT)
	redistest.WaitUntil(r.t, "the old primary is a replica", func() bool { return primary.Info("role") == "slave" })
}

// failOverAsPlanned leaves the old primary running. It is notified first only in a cluster, and only if forced is false.
func (r chaosRedis) failOverAsPlanned(primary *redistest.Redis, forced bool) {
	switch {
	case r.sentinel != nil:
		r.sentinel.FailOver()
	case forced:
		r.findReplicas(primary)[0].Do("cluster", "failover", "takeover")
	default:
		r.findReplicas(primary)[0].Do("cluster", "failover")
	}
	redistest.WaitUntil(r.t, "the old primary is a replica", func() bool { return primary.Info("role") == "slave" })
}

func (r chaosRedis) findReplicas(primary *redistest.Redis) []*redistest.Redis {
	return slices.DeleteFunc(r.findNodesWithRole("slave"), func(node *redistest.Redis) bool {
		return node.Info("master_port") != redistest.ParsePort(primary.Address)
	})
}

func (r chaosRedis) stepClock(step time.Duration) {
	*r.clockOffset += step
	for _, node := range r.nodes {
		node.SetClockOffset(*r.clockOffset)
	}
}

func (r chaosRedis) countKeys(pattern string) (count int) {
	for _, primary := range r.awaitPrimaries() {
		count += len(primary.FindKeys(pattern))
	}
	return count
}
