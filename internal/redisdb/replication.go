package redisdb

import (
	"slices"
	"sync"
	"time"
)

// failoverTime is how long it may take, once a replica has been promoted, until we are sent to it.
// Sentinel also promotes no replica that has been silent for this long.
const failoverTime = 5 * time.Second

// firstAckTimeout is how long a replica that has acknowledged nothing is awaited. Redis calls it online while it still loads its
// copy, which may take minutes. It is below Timeout, so that a write that waits for it is not rejected, and above the second
// after which a replica that has loaded its copy acknowledges.
const firstAckTimeout = 1200 * time.Millisecond

// replication says which of a primary's writes would survive a failover.
//
// Any replica may be promoted at any time, even one that lags, so all must have a write. One that is missing may have
// been promoted already. Its old primary still takes writes, which the others still confirm, and all will be thrown away.
type replication struct {
	expected   int // Replicas.
	missing    bool
	safeOffset int64
}

func (r replication) holds(offset int64) bool {
	return r.expected == 0 || (offset > 0 && offset <= r.safeOffset)
}

// replicaTracker stops waiting for a replica that has been missing or behind for failoverTime.
type replicaTracker struct {
	mu        sync.Mutex
	streams   map[string]*stream // By replicationID.
	byAddress map[string]int     // How many a primary must get back if it restarts, and so begins a new stream.
}

// stream is what one primary has sent since it started or was promoted.
type stream struct {
	expected     int
	missingSince time.Time
	loadingSince time.Time // Some replica has had no acknowledgement since then.

	awaitedOffset int64 // Some replica had yet to reach it at the last observation.
	awaitedSince  time.Time
}

func newReplicaTracker() *replicaTracker {
	return &replicaTracker{streams: map[string]*stream{}, byAddress: map[string]int{}}
}

// observe takes what a primary has just said of itself.
func (w *replicaTracker) observe(node Node, now time.Time) replication {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.getOrCreateStream(node, now)
	acknowledged := slices.DeleteFunc(slices.Clone(node.replicaOffsets), func(offset int64) bool { return offset == 0 })
	w.expectReplicas(s, node, len(acknowledged))

	awaited := node.replicaOffsets
	switch {
	case len(acknowledged) == len(awaited):
		s.loadingSince = time.Time{}
	case s.loadingSince.IsZero():
		s.loadingSince = now
	case now.Sub(s.loadingSince) >= firstAckTimeout:
		awaited = acknowledged
	}

	found := replication{expected: max(s.expected, len(awaited)), missing: len(awaited) < s.expected}
	switch {
	case !found.missing:
		s.missingSince = time.Time{}
		found.safeOffset = s.safeOffset(node.offset, awaited, now)
	case s.missingSince.IsZero():
		*s = stream{expected: s.expected, missingSince: now, loadingSince: s.loadingSince}
	case now.Sub(s.missingSince) >= failoverTime:
		// It counts from the next observation, so that even a process that was frozen asks Sentinel first.
		*s = stream{expected: len(acknowledged), loadingSince: s.loadingSince}
		w.byAddress[node.Address] = len(acknowledged)
	}
	return found
}

// observeWait takes the reply to WAIT. It may be a new replica's first acknowledgement, after which that replica could be promoted.
func (w *replicaTracker) observeWait(node Node, replicaCount int, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.expectReplicas(w.getOrCreateStream(node, now), node, replicaCount)
}

func (w *replicaTracker) expectReplicas(s *stream, node Node, replicaCount int) {
	s.expected = max(s.expected, replicaCount)
	w.byAddress[node.Address] = max(w.byAddress[node.Address], replicaCount)
}

func (w *replicaTracker) getOrCreateStream(node Node, now time.Time) *stream {
	if existing := w.streams[node.replicationID]; existing != nil {
		return existing
	}
	created := &stream{}
	if wasPromoted := w.streams[node.inheritedID] != nil; !wasPromoted {
		created.expected = w.byAddress[node.Address]
	}
	// A replica acknowledges every second. The time for which one has been silent before this process started counts too.
	if silence := node.maxReplicaLag - time.Second; silence > 0 {
		created.awaitedOffset = slices.Min(node.replicaOffsets) + 1
		created.awaitedSince = now.Add(-silence)
	}
	w.streams[node.replicationID] = created
	return created
}

// safeOffset is that of the slowest replica or, if that is stuck, of the fastest.
func (s *stream) safeOffset(primaryOffset int64, replicaOffsets []int64, now time.Time) int64 {
	if len(replicaOffsets) == 0 {
		return 0
	}
	slowest := slices.Min(replicaOffsets)
	if slowest >= s.awaitedOffset {
		s.awaitedOffset, s.awaitedSince = primaryOffset, now
	} else if now.Sub(s.awaitedSince) >= failoverTime {
		return slices.Max(replicaOffsets)
	}
	return slowest
}

func (c *Conn) observeReplication(node Node) replication {
	if c.config.SkipReplicaAck {
		return replication{}
	}
	return c.replicas.observe(node, time.Now())
}
