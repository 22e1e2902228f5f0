package dedupe

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// maxParallelUpdates is how many identities one operation updates at once. They share round trips.
const maxParallelUpdates = 200

// Cancel withdraws a client's requests for some verifications. One that has no other active requester fails unbilled,
// unless a call is in flight: that call finishes, and its verdict is stored.
func (s *Store) Cancel(ctx context.Context, client string, ids ...state.ID) error {
	return s.cancelEach(ctx, ids, func(c *change, id state.ID) { c.Cancel(client, id) })
}

// CancelGroup is Cancel for the requests of one group only.
func (s *Store) CancelGroup(ctx context.Context, client string, group state.Group, ids ...state.ID) error {
	return s.cancelEach(ctx, ids, func(c *change, id state.ID) { c.CancelGroup(client, group, id) })
}

func (s *Store) cancelEach(ctx context.Context, ids []state.ID, cancel func(*change, state.ID)) error {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	lookups, err := s.lookUp(ctx, ids...)
	if err == nil {
		err = syncutil.InParallel(ctx, maxParallelUpdates, len(ids), func(ctx context.Context, index int) error {
			found := lookups[index]
			if found.snapshot == nil || !found.snapshot.Record.IsOpen() {
				return nil
			}
			return s.updateDurably(ctx, found.view, func(c *change) { cancel(c, ids[index]) })
		})
	}
	if err != nil {
		return fmt.Errorf("cancel: %w", err)
	}
	return nil
}

// CancelAll is Cancel for every open verification of a client. It returns their number.
func (s *Store) CancelAll(ctx context.Context, client string) (int, error) {
	var total atomic.Int64
	cancelPage := func(views []view) error {
		return syncutil.InParallel(ctx, maxParallelUpdates, len(views), func(ctx context.Context, index int) error {
			count, err := s.cancelJob(ctx, views[index], client)
			total.Add(int64(count))
			return err
		})
	}
	for shardID := range shard.Shard(shard.Count) {
		err := redisdb.RetryBulkStep(ctx, func() error { return s.scanOpenJobs(ctx, shardID, cancelPage) })
		if err != nil {
			return int(total.Load()), fmt.Errorf("cancel: %w", err)
		}
	}
	return int(total.Load()), nil
}

func (s *Store) cancelJob(ctx context.Context, v view, client string) (count int, _ error) {
	apply := func(c *change) { count = c.Cancel(client, "") }
	if !s.newChange(v, apply).effects.StateChanged {
		return 0, nil
	}
	if err := s.updateDurably(ctx, v, apply); err != nil {
		return 0, err
	}
	return count, nil
}

// scanOpenJobs calls visit with each page of a shard's open jobs. It may visit a job more than once.
func (s *Store) scanOpenJobs(ctx context.Context, shardID shard.Shard, visit func([]view) error) error {
	const pageSize = 1000
	for _, timer := range deadlineTimers() {
		var cursor uint64
		for more := true; more; more = cursor != 0 {
			membersAndScores, next, err := s.conn.ZScan(ctx, timerKey(shardID, timer), cursor, "", pageSize).Result()
			var views []view
			for pair := range slices.Chunk(membersAndScores, 2) {
				views = append(views, newFingerprintView(shardID, keyring.Fingerprint(pair[0])))
			}
			if err == nil {
				err = s.load(ctx, views)
			}
			if err == nil {
				err = visit(views)
			}
			if err != nil {
				return err
			}
			cursor = next
		}
	}
	return nil
}
