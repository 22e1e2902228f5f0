package dedupe

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// view is an identity's keys as this process has last seen them. Commits are guarded by its versions.
type view struct {
	shard   shard.Shard
	subject identity.Identity // Zero if only a fingerprint is known.

	// entries has one state key for each secret, or just one if only a fingerprint is known.
	entries []entry

	// If guardsLock is set, commits also depend on the lock of the first entry.
	guardsLock bool
	lockHolder redisdb.Version
}

// entry is one state key.
type entry struct {
	fingerprint keyring.Fingerprint
	keys        *keyring.Keys // Nil if only the fingerprint is known.
	version     redisdb.Version
	write       int64
	state       state.State
}

// newIdentityView returns the view of an identity that is assumed to have no state.
func newIdentityView(ring *keyring.Keyring, subject identity.Identity) view {
	v := view{shard: ring.Shard(subject), subject: subject}
	for _, keys := range ring.All() {
		v.entries = append(v.entries, entry{fingerprint: keys.Fingerprint(subject), keys: keys})
	}
	return v
}

func newFingerprintView(shardID shard.Shard, fingerprint keyring.Fingerprint) view {
	return view{shard: shardID, entries: []entry{{fingerprint: fingerprint}}}
}

// guardedKeys returns the keys whose values withValues takes.
func (v view) guardedKeys() []string {
	keys := make([]string, 0, v.guardCount())
	for _, entry := range v.entries {
		keys = append(keys, stateKey(v.shard, entry.fingerprint))
	}
	if v.guardsLock {
		keys = append(keys, v.lockKey())
	}
	return keys
}

// guardCount returns the length of guardedKeys.
func (v view) guardCount() int {
	if v.guardsLock {
		return len(v.entries) + 1
	}
	return len(v.entries)
}

func (v view) lockKey() string { return lockKey(v.shard, v.entries[0].fingerprint) }

// addGuards makes a transaction conditional on the view being current.
func (v view) addGuards(transaction *redisdb.Transaction) {
	for index, key := range v.guardedKeys() {
		if index < len(v.entries) {
			transaction.Expect(key, v.entries[index].version)
		} else {
			transaction.Expect(key, v.lockHolder)
		}
	}
}

// withValues returns a copy of the view that has the values of its guardedKeys. It ignores any further values.
func (v view) withValues(values ...redisdb.Value) (_ view, err error) {
	v.entries = slices.Clone(v.entries)
	for index, value := range values[:len(v.entries)] {
		entry := &v.entries[index]
		entry.version = value.Version
		entry.write = value.Write
		if entry.state, err = decode[state.State](value.Body); err != nil {
			return v, err
		}
	}
	if v.guardsLock {
		v.lockHolder = values[len(v.entries)].Version
	}
	return v, nil
}

// isEmpty reports whether none of the state keys exists.
func (v view) isEmpty() bool {
	return !slices.ContainsFunc(v.entries, func(entry entry) bool { return entry.version != "" })
}

// isDurable reports whether every value in the view was written by confirmedWrite or earlier.
func (v view) isDurable(confirmedWrite int64) bool {
	return !slices.ContainsFunc(v.entries, func(entry entry) bool { return entry.write > confirmedWrite })
}

// homeIndex returns the entry at which the state belongs: where its job is open, or else under writeKeys.
func (v view) homeIndex(writeKeys *keyring.Keys) int {
	if index := slices.IndexFunc(v.entries, func(entry entry) bool { return entry.state.Job != nil }); index >= 0 {
		return index
	}
	return max(0, slices.IndexFunc(v.entries, func(entry entry) bool {
		return entry.keys != nil && entry.keys.CheckValue() == writeKeys.CheckValue()
	}))
}

// load reads views of one shard with a single command. Any further commands share its round trip.
func (s *Store) load(ctx context.Context, views []view, commands ...redis.Cmder) error {
	if err := s.conn.Usable(); err != nil || len(views) == 0 {
		return err
	}
	words := []any{"mget"}
	for _, v := range views {
		for _, key := range v.guardedKeys() {
			words = append(words, key)
		}
	}
	command := redis.NewStringSliceCmd(ctx, words...)
	if err := s.conn.Send(ctx, append(commands, command)...); err != nil {
		return err
	}

	values := make([]redisdb.Value, len(command.Val()))
	for index, raw := range command.Val() {
		values[index] = redisdb.ParseValue(raw)
	}
	for index, v := range views {
		loaded, err := v.withValues(values...)
		if err != nil {
			return err
		}
		views[index] = loaded
		values = values[v.guardCount():]
	}
	return nil
}

func (s *Store) loadOne(ctx context.Context, v view, commands ...redis.Cmder) (view, error) {
	views := []view{v}
	err := s.load(ctx, views, commands...)
	return views[0], err
}
