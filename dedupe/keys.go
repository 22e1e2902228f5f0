package dedupe

import (
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// docs/stored-data.md describes every key. The scripts in lua/ use the same names.

func stateKey(shardID shard.Shard, fingerprint keyring.Fingerprint) string {
	return shardID.Prefix() + "state:" + string(fingerprint)
}

func lockKey(shardID shard.Shard, fingerprint keyring.Fingerprint) string {
	return shardID.Prefix() + "lock:" + string(fingerprint)
}

// idKey holds a pointer to the state that has the verification, or else the archived verification.
func idKey(id state.ID) string { return id.Shard().Prefix() + "id:" + string(id) }

// pointerPrefix is followed by a fingerprint. No redisdb.Version starts with it.
const pointerPrefix = ">"

// timerKey is a sorted set of fingerprints.
func timerKey(shardID shard.Shard, timer state.Timer) string {
	switch timer.Kind {
	case state.DeadlineTimer:
		return shardID.Prefix() + "deadline:" + string(timer.Queue.Priority) + ":" + timer.Queue.Check.String()
	case state.TaskTimer:
		return shardID.Prefix() + "tasks:" + timer.Queue.String()
	default:
		return shardID.Prefix() + "checks"
	}
}

// queuesKey is the set of queues that may have task timers.
func queuesKey(shardID shard.Shard) string { return shardID.Prefix() + "queues" }

func outboxKey(shardID shard.Shard) string { return shardID.Prefix() + "outbox" }

func indexKey(shardID shard.Shard) string { return shardID.Prefix() + "index" }

// erasureVersionKey changes whenever an erasure marker is added that can concern the shard.
func erasureVersionKey(shardID shard.Shard) string { return shardID.Prefix() + "erasure_version" }

// The erasure markers of all shards are in one hash, which is written through this shard.
const markersShard = shard.Shard(0)

func markersKey() string { return markersShard.Prefix() + "erased" }

// These keys belong to no shard.
const (
	ttlsKey       = "vo:ttls"
	metaKey       = "vo:meta"
	simulatorsKey = "vo:simulators"
)

// Each message on these channels is a verification id.
const (
	finishedChannel = "vo:finished"
	wakeupChannel   = "vo:wakeups"
)
