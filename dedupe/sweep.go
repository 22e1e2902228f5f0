package dedupe

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

const (
	// SweepInterval is how often every worker must call Sweep.
	SweepInterval = time.Second

	sweepBatchSize     = 200 // For each timer set of each shard.
	sweepParallelism   = 16  // For each shard.
	enqueueGracePeriod = 3 * time.Second
)

var (
	//go:embed lua/due.lua
	dueSource string
	dueScript = redisdb.NewScript(dueSource)
)

// QueueHead describes the oldest pending task of a queue.
type QueueHead struct {
	Empty      bool
	EnqueuedAt state.Timestamp // On the monotonic clock. Zero if it is unknown, in which case no task counts as lost.
}

// SweepResult is what the caller of Sweep must do.
type SweepResult struct {
	Tasks    []state.Task
	Webhooks []state.Webhook
	Queues   []state.Queue // Those whose heads the next sweep needs.
	HasMore  bool          // The next sweep should start at once.
}

// Sweep applies state.Transition.Expire to every identity with a due timer, and claims the due webhooks.
// Queues keep their order, so a task counts as lost once the head of its queue is newer.
// If some shards are unavailable, it returns the work of the others along with the error.
func (s *Store) Sweep(ctx context.Context, heads map[state.Queue]QueueHead) (total SweepResult, _ error) {
	now := s.monotonicNow()
	dueUntil := map[state.Timer]state.Timestamp{{Kind: state.CheckTimer}: now}
	for _, timer := range deadlineTimers() {
		dueUntil[timer] = now
	}
	lostUntil := map[state.Queue]state.Timestamp{}
	for queue, head := range heads {
		if head.Empty {
			head.EnqueuedAt = now
		}
		lostUntil[queue] = head.EnqueuedAt.Add(-enqueueGracePeriod)
		dueUntil[state.Timer{Kind: state.TaskTimer, Queue: queue}] = lostUntil[queue]
	}

	results, err := shard.ForEach(func(shardID shard.Shard) (SweepResult, error) { return s.sweepShard(ctx, shardID, dueUntil, lostUntil) })
	queues := map[state.Queue]bool{}
	for _, result := range results {
		total.Tasks = append(total.Tasks, result.Tasks...)
		total.Webhooks = append(total.Webhooks, result.Webhooks...)
		total.HasMore = total.HasMore || result.HasMore
		for _, queue := range result.Queues {
			queues[queue] = true
		}
	}
	total.Queues = slices.Collect(maps.Keys(queues))
	return total, err
}

func (s *Store) sweepShard(
	ctx context.Context, shardID shard.Shard, dueUntil map[state.Timer]state.Timestamp, lostUntil map[state.Queue]state.Timestamp,
) (result SweepResult, _ error) {
	const maxTimerSets = 3000 // This bounds how long Redis is blocked. Map order is random, so every set gets its turn.
	timers := slices.Collect(maps.Keys(dueUntil))
	timers = timers[:min(len(timers), maxTimerSets)]
	args := []any{int64(s.monotonicNow()), int64(s.monotonicNow().Add(minWebhookRecheck)), sweepBatchSize}
	for _, timer := range timers {
		args = append(args, timerKey(shardID, timer), int64(dueUntil[timer]))
	}
	reply, err := s.keyspaces[shardID].Run(ctx, dueScript, redisdb.Volatile, args...)
	if err != nil {
		return result, err
	}
	command := state.ExpireCommand{GraceUntil: s.recordContact(shardID, reply.Int(2)), LostUntil: lostUntil}

	for _, queue := range reply.List(0).Texts() {
		result.Queues = append(result.Queues, state.ParseQueue(queue))
	}
	var fingerprints []keyring.Fingerprint // In the order in which their timers fired.
	dueTimers := map[keyring.Fingerprint][]state.Timer{}
	for index, timer := range timers {
		for _, member := range reply.List(3 + index).Texts() {
			fingerprint := keyring.Fingerprint(member)
			if dueTimers[fingerprint] == nil {
				fingerprints = append(fingerprints, fingerprint)
			}
			dueTimers[fingerprint] = append(dueTimers[fingerprint], timer)
		}
	}

	expirations := make([]expiration, len(fingerprints))
	expireErr := syncutil.InParallel(ctx, sweepParallelism, len(fingerprints), func(ctx context.Context, index int) error {
		expirations[index] = s.expire(ctx, newFingerprintView(shardID, fingerprints[index]), dueTimers[fingerprints[index]], command)
		return expirations[index].fatalError()
	})
	changeCount := 0
	for _, expired := range expirations {
		result.Tasks = append(result.Tasks, expired.tasks...)
		err = cmp.Or(err, expired.err)
		if expired.changed {
			changeCount++
		}
	}
	var outboxErr error
	result.Webhooks, outboxErr = s.postponeWebhooks(ctx, shardID, reply.List(1).Texts())
	result.HasMore = max(changeCount, len(result.Webhooks)) >= sweepBatchSize
	return result, errors.Join(cmp.Or(expireErr, err), outboxErr)
}

// expiration is the result of sweeping one identity.
type expiration struct {
	tasks   []state.Task
	changed bool
	err     error
}

// fatalError returns the error if it would recur for every identity. One damaged state must not stop the sweep of the others.
func (e expiration) fatalError() error {
	if _, unavailable := redisdb.Diagnose(e.err); unavailable {
		return e.err
	}
	return nil
}

// expire does not wait for durability. If its commit is lost, the timers fire again.
func (s *Store) expire(ctx context.Context, v view, dueTimers []state.Timer, command state.ExpireCommand) (result expiration) {
	v.guardsLock = true
	lockTTL := redis.NewDurationCmd(ctx, time.Millisecond, "pttl", v.lockKey())
	v, err := s.loadOne(ctx, v, lockTTL)
	if err != nil {
		return expiration{err: err}
	}
	apply := func(c *change) {
		command.LockExpiresAt = 0
		if c.view.lockHolder != "" {
			command.LockExpiresAt = c.now.Add(min(max(time.Millisecond, lockTTL.Val()), state.LockTTL))
			if lockTTL.Val() > state.LockTTL { // Redis's clock has stepped back since the lock was renewed.
				c.renewLock = c.view.lockHolder
			}
		}
		c.staleTimers = dueTimers
		result.tasks = c.Expire(command)
	}
	c := s.newChange(v, apply)
	timers := c.next.Timers()
	if !c.effects.StateChanged && !slices.ContainsFunc(dueTimers, func(timer state.Timer) bool { return timers[timer] == 0 }) {
		return expiration{}
	}
	if _, err := s.commit(ctx, c, redisdb.Durable, apply); err != nil {
		return expiration{err: err}
	}
	result.changed = true
	return result
}
