package dedupe

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// hasLegacyProcesses reports whether an api or worker of an earlier format is running.
// Migrating under it would lose its calls in flight, and the requests that it accepts.
func (s *Store) hasLegacyProcesses(ctx context.Context, format int) (bool, error) {
	if format == 2 { // Each process sends a heartbeat every second, until its last call is stored.
		since := strconv.FormatInt(int64(s.now().Add(-3*time.Second)), 10)
		count, err := s.conn.ZCount(ctx, "vo:{fleet}:heard", since, "+inf").Result()
		return count > 0, err
	}

	// Format 1 has no heartbeats. A running process subscribes to a channel, and a stopping worker still renews its locks.
	var running atomic.Bool
	err := s.conn.ForEachNode(ctx, func(ctx context.Context, node *redis.Client) error {
		counts, err := node.PubSubNumSub(ctx, "vo:endings", "vo:locks").Result()
		if counts["vo:endings"]+counts["vo:locks"] > 0 {
			running.Store(true)
		}
		return err
	})
	if err != nil || running.Load() {
		return running.Load(), err
	}
	err = s.conn.ScanKeys(ctx, "vo:{??}:lock:*", func([]string) error {
		running.Store(true)
		return nil
	})
	return running.Load(), err
}
