package redistest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// AwaitReplicas waits until count replicas are online. They may not have the latest writes yet.
func (r *Redis) AwaitReplicas(count int) {
	r.t.Helper()
	WaitUntil(r.t, "the replicas are online", func() bool {
		return strings.Count(r.Client.Info(r.t.Context(), "replication").Val(), "state=online") >= count
	})
}

// StartReplica adds a replica of r.
func (r *Redis) StartReplica(settings ...string) *Redis {
	r.t.Helper()
	replicaCount := r.InfoInt("connected_slaves")
	if r.Password != "" {
		settings = append(settings, RequirePassword(r.Password)...)
	}
	replica := startServer(r.t, r.launcher, append(settings, "replicaof 127.0.0.1 "+ParsePort(r.Address)))
	r.AwaitReplicas(replicaCount + 1)
	// Valkey reports a replica as online before it has loaded the snapshot.
	WaitUntil(r.t, "the replica has loaded the snapshot", func() bool { return replica.Info("master_link_status") == "up" })
	return replica
}

// Sentinel is a sentinel process that monitors one primary under the name "main".
type Sentinel struct {
	*Redis

	Peers   []*Redis // The other sentinels of a quorum.
	Nodes   []*Redis // The initial replicas, followed by the initial primary.
	Section string   // The redis section of a config.
}

// StartSentinel starts replicaCount replicas of r, and one sentinel.
func (r *Redis) StartSentinel(replicaCount int) Sentinel {
	r.t.Helper()
	return r.startSentinels(replicaCount, 1, "")
}

// StartSentinelQuorum starts replicaCount replicas of r, and three sentinels that need a password. Two must agree on a failover.
func (r *Redis) StartSentinelQuorum(replicaCount int) Sentinel {
	r.t.Helper()
	return r.startSentinels(replicaCount, 3, "sentinel-password")
}

func (r *Redis) startSentinels(replicaCount, sentinelCount int, password string) (s Sentinel) {
	r.t.Helper()
	for range replicaCount {
		s.Nodes = append(s.Nodes, r.StartReplica())
	}
	s.Nodes = append(s.Nodes, r)
	settings := []string{
		fmt.Sprintf("sentinel monitor main 127.0.0.1 %s %d", ParsePort(r.Address), sentinelCount/2+1),
		"sentinel down-after-milliseconds main 3000", "sentinel failover-timeout main 5000",
	}
	if r.Password != "" {
		settings = append(settings, "sentinel auth-pass main "+r.Password)
	}
	if password != "" {
		settings = append(settings, "requirepass "+password)
	}
	var sentinels []*Redis
	var addresses []string
	for index := range sentinelCount {
		sentinels = append(sentinels, startRedis(r.t, "+slave", nil, []string{"--sentinel"}, settings))
		addresses = append(addresses, strconv.Quote(sentinels[index].Address))
	}
	for _, sentinel := range sentinels {
		WaitUntil(r.t, "each sentinel knows the others", func() bool { return strings.Count(sentinel.Log(), "+sentinel ") >= sentinelCount-1 })
	}
	s.Redis = sentinels[0]
	s.Peers = sentinels[1:]
	s.Section = fmt.Sprintf(`{url: "redis://%s", password: %q, topology: sentinel, addresses: [%s], sentinel: {master: main, password: %q}}`,
		s.Address, r.Password, strings.Join(addresses[1:], ", "), password)
	return s
}

// FailOver runs SENTINEL FAILOVER, as an operator does before maintenance. It returns the new primary as soon as it is promoted.
func (s Sentinel) FailOver() (promoted *Redis) {
	s.t.Helper()
	replicas := slices.DeleteFunc(slices.Clone(s.Nodes), (*Redis).IsPrimary)
	WaitUntil(s.t, "the failover has begun", func() bool { return s.Client.Do(s.t.Context(), "sentinel", "failover", "main").Err() == nil })
	return AwaitPromotion(s.t, replicas...)
}

// IsPrimary reports whether the server is running as a primary.
func (r *Redis) IsPrimary() bool { return r.Info("role") == "master" }

// AwaitPromotion waits until one of replicas is a primary, and returns it.
func AwaitPromotion(t testing.TB, replicas ...*Redis) *Redis {
	t.Helper()
	WaitUntil(t, "a replica is promoted", func() bool { return slices.ContainsFunc(replicas, (*Redis).IsPrimary) })
	return replicas[slices.IndexFunc(replicas, (*Redis).IsPrimary)]
}

// Cluster is a Redis Cluster with three primaries.
type Cluster struct {
	Primaries, Replicas []*Redis
	Section             string // The redis section of a config.
}

// StartCluster starts a cluster. If withReplicas is true, each primary has one replica.
func StartCluster(t testing.TB, withReplicas bool) Cluster {
	t.Helper()
	return StartClusterOf(t, StartRedis, withReplicas)
}

// StartClusterOf is StartCluster with nodes that are started by startNode, each with the additional settings.
func StartClusterOf(t testing.TB, startNode func(testing.TB, ...string) *Redis, withReplicas bool, settings ...string) Cluster {
	t.Helper()
	var c Cluster
	settings = append(settings,
		"cluster-enabled yes", "cluster-node-timeout 4000", "cluster-replica-validity-factor 0", "repl-ping-replica-period 1")
	addNode := func() *Redis {
		node := startNode(t, settings...)
		if len(c.Primaries) > 0 {
			node.Do("cluster", "meet", "127.0.0.1", ParsePort(c.Primaries[0].Address))
		}
		return node
	}
	for i := range 3 {
		c.Primaries = append(c.Primaries, addNode())
		require.NoError(t, c.Primaries[i].Client.ClusterAddSlotsRange(t.Context(), i*16384/3, (i+1)*16384/3-1).Err())
	}
	for i := 0; withReplicas && i < 3; i++ {
		replica := addNode()
		WaitUntil(t, "the replica knows its primary", func() bool {
			return replica.Client.ClusterReplicate(t.Context(), c.Primaries[i].NodeID()).Err() == nil
		})
		c.Primaries[i].AwaitReplicas(1)
		c.Replicas = append(c.Replicas, replica)
	}
	for _, node := range slices.Concat(c.Primaries, c.Replicas) {
		WaitUntil(t, "the cluster has formed", func() bool {
			return strings.Contains(node.Client.ClusterInfo(t.Context()).Val(), "cluster_state:ok") &&
				strings.Count(node.Client.ClusterNodes(t.Context()).Val(), "slave") == len(c.Replicas)
		})
	}
	c.Section = fmt.Sprintf(`{url: "redis://%s", password: %q, topology: cluster, addresses: [%q, %q]}`,
		c.Primaries[0].Address, c.Primaries[0].Password, c.Primaries[1].Address, c.Primaries[2].Address)
	return c
}

// NodeID returns the server's cluster node id.
func (r *Redis) NodeID() string {
	r.t.Helper()
	id, _ := r.Do("cluster", "myid").Text()
	return id
}
