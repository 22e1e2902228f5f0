package redisdb

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	syncPoll    = 3 * time.Millisecond
	replicaPoll = 100 * time.Millisecond
)

// session is the one place that decides whether a write is durable: it must have reached the
// append-only file and, if there are replicas, those too. Neither alone is enough, since a
// primary that restarts overwrites its replicas, and one that fails over is overwritten by them.
//
// No write is confirmed on what Redis said earlier. Each batch is followed by INFO, and a session keeps to
// one connection, so every reply comes from the very process that ran the scripts.
type session struct {
	conn        *Conn
	client      *redis.Client
	connection  *redis.Conn
	unconfirmed []*write
}

// position is how far the file and a replica must get to hold a write.
type position struct {
	file       fileState
	offset     int64
	replicated bool
}

// step sends a batch, which may be empty, and confirms what can be confirmed.
func (s *session) step(batch []*write) {
	now := time.Now()
	abandoned := func(w *write) bool { return now.After(w.deadline) }
	batch, s.unconfirmed = slices.DeleteFunc(batch, abandoned), slices.DeleteFunc(s.unconfirmed, abandoned)
	if len(batch) == 0 && len(s.unconfirmed) == 0 {
		return
	} else if len(batch) == 0 {
		time.Sleep(syncPoll)
	}

	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	node, err := s.send(ctx, batch)
	if err == nil && len(s.unconfirmed) > 0 {
		err = s.confirm(ctx, node)
	}
	if err != nil {
		for _, w := range s.unconfirmed {
			w.progress <- err
		}
		s.close()
	}
}

func (s *session) close() {
	if s.connection != nil {
		_ = s.connection.Close()
	}
	s.connection, s.unconfirmed = nil, nil
}

// send hands out the batch's replies, and returns what the primary said of itself just after.
func (s *session) send(ctx context.Context, batch []*write) (Node, error) {
	if s.connection == nil {
		s.connection = s.client.Conn()
	}
	pipe := s.connection.Pipeline()
	for _, w := range batch {
		_ = pipe.Process(ctx, w.cmd) // Only queues.
	}
	persistence, replication := pipe.Info(ctx, "persistence"), pipe.Info(ctx, "replication")
	_, _ = pipe.Exec(ctx) // Each command has its own error.
	node := parseInfo(persistence.Val(), replication.Val())
	node.Address = s.client.Options().Addr

	for _, w := range batch {
		w.progress <- w.cmd.Err()
		if writeNumberOf(w.cmd) > 0 {
			w.position = position{file: node.file, offset: node.offset}
			s.unconfirmed = append(s.unconfirmed, w)
		} else {
			w.progress <- nil
		}
	}
	err := replication.Err()
	if s.conn.config.requiresFile() {
		err = cmp.Or(persistence.Err(), err)
	}
	if isErrorReply(err) && s.conn.config.AcceptDataLoss {
		return node, nil // The demo's embedded store has no such sections.
	}
	return node, nameForbiddenCommand("INFO", err)
}

func (s *session) confirm(ctx context.Context, node Node) error {
	hasFile := s.conn.files.observe(node)
	if err := s.checkPrimary(ctx, node); err != nil {
		return err
	}
	if err := s.awaitReplicas(ctx, node); err != nil {
		return err
	}

	requiresFile := s.conn.config.requiresFile()
	awaitsFile := requiresFile || (hasFile && node.file.reported)
	s.unconfirmed = slices.DeleteFunc(s.unconfirmed, func(w *write) bool {
		switch {
		case !w.position.replicated:
			w.blockedBy.Store(new(errNotReplicated))
		case requiresFile && !hasFile:
			w.blockedBy.Store(new(errFirstRewrite))
		case awaitsFile && !node.file.holds(w.position.file):
			w.blockedBy.Store(new(errNotOnDisk))
		default:
			w.progress <- nil
			return true
		}
		return false
	})
	return nil
}

// awaitReplicas marks the writes that a failover would keep.
func (s *session) awaitReplicas(ctx context.Context, node Node) error {
	replicas, waiting := s.conn.observeReplication(node), false
	for _, w := range s.unconfirmed {
		w.position.replicated = w.position.replicated || replicas.holds(w.position.offset)
		waiting = waiting || !w.position.replicated
	}
	if !waiting {
		return nil
	} else if replicas.missing {
		s.conn.refreshPrimaryAddress(ctx)
	}

	// WAIT vouches for every write of its connection, and makes the replicas report at once.
	reached, err := s.connection.Do(ctx, "wait", replicas.expected, replicaPoll.Milliseconds()).Int()
	if err != nil {
		return nameForbiddenCommand("WAIT", err)
	}
	s.conn.replicas.observeWait(node, reached, time.Now())
	for _, w := range s.unconfirmed {
		w.position.replicated = w.position.replicated || reached >= replicas.expected
	}
	return nil
}

// checkPrimary checks all of a primary's settings if it has restarted or taken over since the last health check.
func (s *session) checkPrimary(ctx context.Context, node Node) error {
	if node.IsReplica {
		return errIsReplica
	}
	if !slices.ContainsFunc(s.conn.Primaries(), func(n Node) bool { return n.replicationID == node.replicationID }) {
		info, err := s.connection.Info(ctx).Result()
		if err != nil {
			return fmt.Errorf("read the settings of a new primary: %w", err)
		}
		node = parseInfo(info)
	}
	return s.conn.config.checkKeepsData(node)
}
