package dedupe

import (
	"context"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/redisdb"
)

// SetSecretDistributed says whether every running process has the current secret of ring. Until then, new states are
// written under the previous secret, because a process that has only that one would not find them and would pay again.
func (s *Store) SetSecretDistributed(ctx context.Context, ring *keyring.Keyring, distributed bool) error {
	if !distributed {
		s.distributedKeyring.Store(nil)
		return nil
	}
	err := s.conn.HSet(ctx, metaKey, writtenSecretField, ring.Current().CheckValue()).Err()
	if err == nil {
		s.distributedKeyring.Store(ring)
	}
	return err
}

// secretCheckInterval is well below the time after which the other processes stop waiting for one that has sent no heartbeat.
const secretCheckInterval = time.Second

// ErrSecretReplaced stops a process that has missed a rotation, because it would pay again for the states that it cannot find.
//
//nolint:gosec // It is a message, not a credential.
const ErrSecretReplaced redisdb.UnavailableError = "the other processes write under a new secret that this one lacks: reload its config"

// secretCheck is the time at which a keyring was last found to be current.
type secretCheck struct {
	ring      *keyring.Keyring
	checkedAt time.Time
}

// CheckSecret returns ErrSecretReplaced if states are written under a secret that the keyring lacks.
func (s *Store) CheckSecret(ctx context.Context) error {
	current := secretCheck{ring: s.Keyring(), checkedAt: s.conn.MonotonicNow()}
	last := s.lastSecretCheck.Load()
	if last != nil && last.ring == current.ring && current.checkedAt.Sub(last.checkedAt) < secretCheckInterval {
		return nil
	}
	command := redis.NewMapStringStringCmd(ctx, "hgetall", metaKey)
	if err := s.conn.Send(ctx, command); err != nil {
		return err
	}
	written := command.Val()[writtenSecretField]
	if written != "" && current.ring.Find(written) == nil && current.ring.Find(command.Val()[secretCheckField]) == nil {
		return ErrSecretReplaced
	}
	s.lastSecretCheck.Store(new(current))
	return nil
}

// writeKeys returns the keys under which a state is stored when it has no open job.
func (s *Store) writeKeys(ring *keyring.Keyring) *keyring.Keys {
	all := ring.All()
	if s.distributedKeyring.Load() == ring {
		return all[0]
	}
	return all[len(all)-1]
}

// RecordSecretUse must be called when a process starts to write, and about every second from then on.
// The first call under a new secret makes it the store's secret, so that no process can start without it.
func (s *Store) RecordSecretUse(ctx context.Context) error {
	ring := s.Keyring()
	current := ring.Current()
	s.recordUseOfPreviousSecret(ctx, s.writeKeys(ring))
	addedFields, err := s.recordUse(ctx, current).Result()
	if err != nil || (addedFields == 0 && s.activatedKeyring.Load() == ring) {
		return err
	}

	stored, err := getOrCreateMeta(ctx, s.conn, ring)
	if err != nil {
		return err
	}
	if stored.SecretCheck != current.CheckValue() && ring.Find(stored.SecretCheck) != nil {
		err = s.conn.HSet(ctx, metaKey,
			lastUsedField+stored.SecretCheck, int64(s.now()),
			secretCheckField, current.CheckValue(),
			rootKeyField, ring.SealRootKey(),
		).Err()
	}
	if err == nil {
		s.activatedKeyring.Store(ring)
	}
	return err
}

func (s *Store) recordUse(ctx context.Context, keys *keyring.Keys) *redis.IntCmd {
	return s.conn.HSet(ctx, metaKey, lastUsedField+keys.CheckValue(), int64(s.now()))
}

// recordUseOfPreviousSecret ignores errors, because the record only informs an operator.
func (s *Store) recordUseOfPreviousSecret(ctx context.Context, used *keyring.Keys) {
	if used.CheckValue() != s.Keyring().Current().CheckValue() {
		s.recordUse(ctx, used)
	}
}

// PreviousSecretUse says what still depends on the previous secret.
type PreviousSecretUse struct {
	HasOpenJobs  bool      // An open job may be sealed under it.
	ResultsUntil time.Time // No result under it is reused after this.
}

// PreviousSecretUse requires a keyring that has a previous secret.
func (s *Store) PreviousSecretUse(ctx context.Context) (use PreviousSecretUse, _ error) {
	settings := s.settings()
	fields, err := s.conn.HGetAll(ctx, metaKey).Result()
	if err != nil {
		return use, err
	}
	checkValue := settings.Keyring.All()[1].CheckValue()
	millis, _ := strconv.ParseInt(fields[lastUsedField+checkValue], 10, 64)
	lastUsed := state.Timestamp(millis).Add(2 * time.Second) // It is recorded about once a second.
	if fields[secretCheckField] == checkValue {
		lastUsed = s.now()
	}

	ages, err := s.OldestOpen(ctx)
	for _, age := range ages {
		use.HasOpenJobs = use.HasOpenJobs || s.now().Add(-age) < lastUsed
	}
	use.ResultsUntil = lastUsed.Add(settings.Policy.TTLs.Max()).Time()
	return use, err
}
