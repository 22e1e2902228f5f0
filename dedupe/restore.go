package dedupe

import (
	"context"
	"reflect"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/redisdb"
)

// restoredVerification is a finished verification from the history database.
type restoredVerification struct {
	snapshot state.Snapshot
	isStored bool
	tags     keyring.FieldTags
	view     view
}

func (r restoredVerification) apply(c *change) {
	c.restored = &r
	c.rejectWhenFull = true
	c.recordsHistory = false // The database has it already.
	c.Restore(r.snapshot, r.isStored)
}

// Restore puts verifications that have a snapshot back into Redis, and returns how many of them are reusable results.
// It is safe to repeat.
func (s *Store) Restore(ctx context.Context, verifications []event.Verification) (reusableCount int, _ error) {
	ids := make([]state.ID, len(verifications))
	for index, verification := range verifications {
		ids[index] = state.ID(verification.ID)
	}
	var lookups []lookup
	err := redisdb.RetryBulkStep(ctx, func() (err error) {
		lookups, err = s.lookUp(ctx, ids...)
		return err
	})
	if err != nil {
		return 0, err
	}

	policy := s.withPastTTLs(s.settings().Policy)
	var missing []restoredVerification
	for index, verification := range verifications {
		saved, err := decode[archive](string(verification.Snapshot.Body))
		if err != nil {
			return 0, err
		}
		next := restoredVerification{snapshot: saved.Snapshot, isStored: verification.Snapshot.IsStored, tags: *verification.Tags}
		next.view = newFingerprintView(ids[index].Shard(), verification.Snapshot.Fingerprint)
		found := lookups[index]
		if found.snapshot != nil && found.isStored() == next.isStored && reflect.DeepEqual(found.snapshot.Record, next.snapshot.Record) {
			continue
		}
		if found.fingerprint != "" { // Redis may have it under an earlier secret.
			next.view.entries[0].fingerprint = found.fingerprint
		}
		missing = append(missing, next)
		if next.isStored && policy.CanReuse(&next.snapshot.Record, state.Request{}, s.now()) {
			reusableCount++
		}
	}

	viewOf := func(next restoredVerification) view { return next.view }
	err = commitInBatches(ctx, missing, viewOf, func(batch []restoredVerification) (bool, error) { return s.tryRestore(ctx, batch) })
	return reusableCount, err
}

func (s *Store) tryRestore(ctx context.Context, batch []restoredVerification) (committed bool, _ error) {
	views := make([]view, len(batch))
	for index, next := range batch {
		views[index] = next.view
	}
	if err := s.load(ctx, views); err != nil {
		return false, err
	}
	transaction := redisdb.NewTransaction()
	for index, next := range batch {
		if err := s.newChange(views[index], next.apply).addTo(transaction); err != nil {
			return false, err
		}
	}
	return s.keyspaces[views[0].shard].Commit(ctx, transaction, redisdb.Durable)
}

// RepeatErasures erases those of some erased verifications that a rolled-back Redis has again.
func (s *Store) RepeatErasures(ctx context.Context, ids []state.ID) error {
	isErased := map[state.ID]bool{}
	for _, id := range ids {
		isErased[id] = true
	}
	return s.newErasure().eraseInAllShards(ctx, func(entry indexEntry) bool { return isErased[entry.id()] })
}

// FindUnknown returns those of ids that Redis does not have.
func (s *Store) FindUnknown(ctx context.Context, ids []state.ID) (unknown []string, _ error) {
	lookups, err := s.lookUp(ctx, ids...)
	for index, found := range lookups {
		if found.snapshot == nil {
			unknown = append(unknown, string(ids[index]))
		}
	}
	return unknown, err
}

// RestoreRootKey makes ring's root key that of the data in Redis, so that every identity is in the shard that it was in.
func RestoreRootKey(ctx context.Context, conn *redisdb.Conn, ring *keyring.Keyring) error {
	if _, err := getOrCreateMeta(ctx, conn, ring); err != nil {
		return err
	}
	fields := []any{secretCheckField, ring.Current().CheckValue(), rootKeyField, ring.SealRootKey()}
	for _, checkValue := range ring.CheckValues() { // Any restored result may be under the previous secret, which must then stay.
		fields = append(fields, lastUsedField+checkValue, conn.Now().UnixMilli())
	}
	return conn.HSet(ctx, metaKey, fields...).Err()
}
