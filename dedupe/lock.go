package dedupe

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
)

const lockRenewalInterval = 3 * time.Second

// unknownSecretBackoff leaves a job to a worker that has its secret.
var unknownSecretBackoff = map[state.Priority]time.Duration{state.Interactive: time.Second, state.Bulk: 30 * time.Second}

var (
	//go:embed lua/lock.lua
	lockSource string
	lockScript = redisdb.NewScript(lockSource)
)

// Lock is the right to make one call for one identity. Its methods are for one goroutine.
type Lock struct {
	JobID    state.ID
	Identity identity.Identity
	Calls    []state.Call // Those that the job made under earlier locks, oldest first.

	store    *Store
	token    redisdb.Version
	priority state.Priority // The job's, when the lock was acquired.
	view     atomic.Pointer[view]

	intentSent bool // An intent may have been recorded.
	committed  bool
}

// WithLock acquires the lock of an open verification's identity, runs attempt, and releases the lock unless attempt has
// committed. It waits while another task holds the lock or the job backs off. It does not run attempt if the verification
// finishes meanwhile, or if another task or the sweeper will continue the job.
//
// The context of attempt ends if the lock is lost, or the job finishes or changes its priority.
// That must prevent a call from starting, but never cancel one.
func (s *Store) WithLock(ctx context.Context, id state.ID, attempt func(context.Context, *Lock) error) error {
	wakeup, stopWatching := s.wakeups.Watch(string(id))
	defer stopWatching()
	lock, err := s.acquireLock(ctx, id, wakeup)
	if lock == nil {
		return err
	}

	held, cancelHeld := context.WithCancel(ctx)
	defer cancelHeld()
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopRenewing()
	go lock.keepRenewing(renewing, wakeup, cancelHeld)

	defer lock.Commit(ctx, state.Attempt{}) //nolint:errcheck // If the lock cannot be released, it expires.
	return attempt(held, lock)
}

// acquireLock returns a nil lock if the task has nothing to do.
func (s *Store) acquireLock(ctx context.Context, id state.ID, wakeup syncutil.Signal) (*Lock, error) {
	isWaiter := false
	for {
		lock, decision, err := s.tryLock(ctx, id)
		if err != nil || decision.Action != state.Wait {
			return lock, err
		}
		if decision.Delay > state.LockTTL || (!isWaiter && !s.lockWaiters.add(id)) {
			return nil, nil //nolint:nilnil // The sweeper enqueues a task after a long backoff, and one waiter is enough.
		}
		if !isWaiter {
			isWaiter = true
			defer s.lockWaiters.remove(id)
		}
		if !syncutil.Await(ctx, wakeup, min(decision.Delay, lockRenewalInterval)) {
			return nil, ctx.Err()
		}
	}
}

// tryLock makes one attempt to acquire the lock. It returns the lock only if the decision is to proceed.
func (s *Store) tryLock(ctx context.Context, id state.ID) (*Lock, state.ClaimDecision, error) {
	ctx = context.WithoutCancel(ctx) // Stopping halfway would leave a lock that no task releases.
	lock := &Lock{store: s, token: redisdb.NewVersion()}
	shardID := id.Shard()
	reply, err := s.keyspaces[shardID].Run(ctx, lockScript, redisdb.Volatile, string(id), string(lock.token), state.LockTTL.Seconds())
	if err != nil {
		return nil, state.ClaimDecision{}, fmt.Errorf("acquire the lock: %w", err)
	}
	if len(reply) == 0 {
		return nil, state.ClaimDecision{Action: state.Stop}, nil
	}

	v := newFingerprintView(shardID, keyring.Fingerprint(reply.Text(0)))
	v.guardsLock = true
	if v, err = v.withValues(redisdb.ParseValue(reply.Text(1)), redisdb.ParseValue(reply.Text(2))); err != nil {
		return nil, state.ClaimDecision{}, err
	}
	command := state.ClaimCommand{ID: id, LockExpiresAt: s.now().Add(reply.Duration(3)), GraceUntil: s.recordContact(shardID, reply.Int(4))}
	decision, err := lock.claim(ctx, v, command)
	if err != nil || decision.Action != state.Proceed {
		return nil, decision, err
	}
	if err := cmp.Or(lock.unsealIdentity(), s.CheckSecret(ctx)); err != nil {
		_, commitErr := lock.Commit(ctx, state.Attempt{Backoff: unknownSecretBackoff[lock.priority]})
		return nil, decision, errors.Join(err, commitErr)
	}
	return lock, decision, nil
}

// claim does not wait for durability. The intent that follows is durable, and so then is everything before it.
func (l *Lock) claim(ctx context.Context, v view, command state.ClaimCommand) (decision state.ClaimDecision, _ error) {
	apply := func(c *change) {
		command.HoldsLock = l.isHeldIn(c)
		decision = c.Claim(command)
	}
	if c := l.store.newChange(v, apply); c.effects.StateChanged || c.effects.ReleaseLock {
		result, err := l.store.commit(ctx, c, redisdb.Durable, apply)
		if err != nil {
			return decision, fmt.Errorf("claim the job: %w", err)
		}
		v = result.after
	}
	if decision.Action == state.Proceed {
		l.JobID = v.entries[0].state.Job.ID
		l.priority = v.entries[0].state.Job.Priority()
		l.Calls = v.entries[0].state.CallsOf(l.JobID)
		l.view.Store(&v)
	}
	return decision, nil
}

// unsealIdentity also extends the view to the identity's key under the other secret, which it assumes not to exist.
func (l *Lock) unsealIdentity() error {
	v := *l.view.Load()
	ring := l.store.Keyring()
	own := v.entries[0]
	packed, sealer, err := ring.Unseal(string(own.state.Job.Sealed), string(l.JobID))
	if err != nil {
		return err
	}
	l.Identity = identity.Unpack(packed)
	own.keys = sealer
	v.subject = l.Identity
	v.entries = []entry{own}
	for _, keys := range ring.All() {
		if keys != sealer {
			v.entries = append(v.entries, entry{fingerprint: keys.Fingerprint(l.Identity), keys: keys})
		}
	}
	l.view.Store(&v)
	return nil
}

// IdentityTag returns 32 bits of the identity's fingerprint, by which the limiter recognises it across jobs.
func (l *Lock) IdentityTag() uint32 {
	tag := l.view.Load().entries[0].fingerprint.Tag()
	return binary.BigEndian.Uint32(tag[:])
}

func (l *Lock) isHeldIn(c *change) bool { return c.view.lockHolder == l.token }

// update commits a change to the lock's identity, starting from the view that the lock has seen last.
func (l *Lock) update(ctx context.Context, mode redisdb.Mode, apply applyFunc) (committed, error) {
	result, err := l.store.update(ctx, *l.view.Load(), mode, apply)
	if err == nil {
		l.view.Store(&result.after)
	}
	return result, err
}

// renew extends the lock. It reports whether the lock is still held, for the job and priority that it was acquired for.
func (l *Lock) renew(ctx context.Context) (unchanged bool, _ error) {
	_, err := l.update(ctx, redisdb.Volatile, func(c *change) {
		current := c.view.entries[0].state
		mayRenew := current.MayRenewLock(l.JobID, string(l.token), l.isHeldIn(c))
		if mayRenew {
			c.renewLock = l.token
		}
		unchanged = mayRenew && current.Job.Priority() == l.priority
	})
	return unchanged, err
}

func (l *Lock) keepRenewing(ctx context.Context, wakeup syncutil.Signal, onChange func()) {
	interval := lockRenewalInterval
	for syncutil.Await(ctx, wakeup, interval) {
		unchanged, err := l.renew(ctx)
		if err != nil {
			interval = syncutil.RetryInterval
			continue
		}
		interval = lockRenewalInterval
		if !unchanged {
			onChange()
		}
	}
}
