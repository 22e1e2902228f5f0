package redisdb

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestReplication_HoldsWritesUpToSlowestOnlineReplica(t *testing.T) {
	t.Parallel()
	node := parseInfo("slave0:ip=a,state=online,offset=70,lag=0\r\nslave1:ip=b,state=online,offset=90,lag=0\r\n" +
		"slave2:ip=c,state=wait_bgsave,offset=0,lag=0\r\n")
	replicas := newReplicaTracker().observe(node, time.Now())
	require.Equal(t, 2, replicas.expected)
	require.True(t, replicas.holds(70))
	require.False(t, replicas.holds(71))
	require.False(t, replicas.holds(0), "an offset that was not reported proves nothing")
}

// newPrimary returns a node whose replication offset is 100.
func newPrimary(id, inheritedID string, replicaOffsets ...int64) Node {
	return Node{
		Address: "a", replicationID: id, inheritedID: inheritedID,
		offset: 100, Replicas: len(replicaOffsets), replicaOffsets: replicaOffsets,
	}
}

func TestReplicaTracker_AwaitsReplicaThatHasAcknowledgedOnlyInWait(t *testing.T) {
	t.Parallel()
	tracker := newReplicaTracker()
	withNewReplica := newPrimary("first", "", 0)
	tracker.observe(withNewReplica, time.Now())
	tracker.observeWait(withNewReplica, 1, time.Now())
	require.Equal(t, replication{expected: 1, missing: true}, tracker.observe(newPrimary("first", ""), time.Now()))
}

func TestReplicaTracker_CountsSilenceBeforeFirstObservation(t *testing.T) {
	t.Parallel()
	for lag, expectedOffset := range map[string]int64{"0": 70, "5": 70, "6": 90, "50": 90} {
		node := parseInfo("master_repl_offset:90\r\nslave0:ip=a,state=online,offset=70,lag=" + lag + "\r\n" +
			"slave1:ip=b,state=online,offset=90,lag=0\r\n")
		require.Equal(t, expectedOffset, newReplicaTracker().observe(node, time.Now()).safeOffset, "lag=%s", lag)
	}
}

func TestReplicaTracker_AwaitsReplicaUntilFailoverTimeout(t *testing.T) {
	t.Parallel()
	type step struct {
		after    time.Duration
		node     Node
		expected replication
	}
	both, oneOfTwo := step{0, newPrimary("first", "", 90, 90), replication{2, false, 90}}, newPrimary("first", "", 100)
	missingOne := replication{expected: 2, missing: true}
	for name, steps := range map[string][]step{
		"it is missing": {
			both, {time.Hour, oneOfTwo, missingOne}, {failoverTime - 1, oneOfTwo, missingOne}, {1, oneOfTwo, missingOne},
			{0, oneOfTwo, replication{1, false, 100}}, {0, newPrimary("restarted", ""), replication{expected: 1, missing: true}},
		},
		"it returns and leaves again": {both, {0, oneOfTwo, missingOne}, both, {time.Hour, oneOfTwo, missingOne}, {0, oneOfTwo, missingOne}},
		"it returns, and is behind": {
			both, {0, oneOfTwo, missingOne}, {time.Hour, newPrimary("first", "", 0, 100), replication{2, false, 0}},
		},
		"it is stuck": {
			both, {failoverTime - 1, newPrimary("first", "", 90, 100), replication{2, false, 90}},
			{1, newPrimary("first", "", 90, 100), replication{2, false, 100}},
			{0, newPrimary("first", "", 100, 110), replication{2, false, 100}},
		},
		"it is the first, and is loading": {
			{0, newPrimary("first", "", 0), replication{expected: 1}}, {firstAckTimeout, newPrimary("first", "", 0), replication{}},
			{time.Hour, newPrimary("first", "", 100), replication{1, false, 100}},
		},
		"it returns, and is loading": {
			both, {0, newPrimary("first", "", 0, 100), replication{2, false, 0}}, {firstAckTimeout, newPrimary("first", "", 0, 100), missingOne},
			{failoverTime, newPrimary("first", "", 0, 100), missingOne}, {0, newPrimary("first", "", 0, 100), replication{1, false, 100}},
		},
		"it is promoted":       {both, {0, newPrimary("promoted", "first"), replication{}}, {0, oneOfTwo, missingOne}},
		"its primary restarts": {both, {time.Hour, newPrimary("restarted", "", 100), missingOne}},
		"it is another's":      {both, {0, Node{Address: "b", replicationID: "lone"}, replication{}}},
	} {
		tracker, now := newReplicaTracker(), time.Now()
		for i, step := range steps {
			now = now.Add(step.after)
			require.Equal(t, step.expected, tracker.observe(step.node, now), "%s: step %d", name, i)
		}
	}
}
