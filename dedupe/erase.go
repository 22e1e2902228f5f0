package dedupe

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// Erased is the result of an erasure. It is set even after an error.
type Erased struct {
	IDs  []state.ID
	Tags []keyring.FieldTags // Of the fields that were given, or of the verification with the given id.
}

// Erase deletes everything that links subject to a verification of any check that its fields allow.
// The ledger and the totals stay, because they contain no fingerprint.
func (s *Store) Erase(ctx context.Context, subject identity.Identity) (Erased, error) {
	e := s.newErasure(s.Keyring().Current().TagFields(subject))
	for _, check := range identity.Checks() {
		checked, hasFields := subject.As(check)
		if !hasFields {
			continue
		}
		v := newIdentityView(s.Keyring(), checked)
		var fingerprints []keyring.Fingerprint
		for _, entry := range v.entries {
			fingerprints = append(fingerprints, entry.fingerprint)
		}
		query := newFingerprintQuery(fingerprints)
		if err := s.addMarkers(ctx, query.tags(), v.shard); err != nil {
			return e.result(), err
		}
		if err := e.eraseMatches(ctx, v.shard, query.matches, fingerprints...); err != nil {
			return e.result(), err
		}
	}
	return e.result(), nil
}

// EraseByNumber is Erase for every identity that has a phone or ID number, whatever its other fields.
func (s *Store) EraseByNumber(ctx context.Context, field identity.Field, number string) (Erased, error) {
	e := s.newErasure(s.Keyring().Current().TagFields(identity.Identity{}.With(field, number)))
	query := newNumberQuery(s.Keyring(), field, number)
	err := s.addMarkers(ctx, query.tags(), shard.All()...)
	if err == nil {
		err = e.eraseInAllShards(ctx, query.matches)
	}
	return e.result(), err
}

// EraseByID is Erase for the identity that a verification is about. Only the index knows its fields, as tags.
func (s *Store) EraseByID(ctx context.Context, id state.ID) (Erased, error) {
	lookups, err := s.lookUp(ctx, id)
	if err != nil || lookups[0].fingerprint == "" {
		return Erased{}, err
	}
	fingerprint := lookups[0].fingerprint
	query, err := s.findLinkedFingerprints(ctx, id.Shard(), fingerprint)
	if err != nil {
		return Erased{}, err
	}
	identities, err := s.findFieldTags(ctx, id.Shard(), query)
	if err != nil {
		return Erased{}, err
	}

	// The verification itself is erased last, so that the operation can be repeated after an error.
	e := s.newErasure(identities...)
	err = e.eraseTwoFieldChecks(ctx, identities)
	if err == nil {
		err = s.addMarkers(ctx, query.tags(), id.Shard())
	}
	if err == nil {
		err = e.eraseMatches(ctx, id.Shard(), query.matches, fingerprint)
	}
	return e.result(), err
}

// EraseByTags is Erase for an identity of which only the history database still has a verification.
func (s *Store) EraseByTags(ctx context.Context, tags keyring.FieldTags) (Erased, error) {
	e := s.newErasure(tags)
	err := e.eraseTwoFieldChecks(ctx, e.tags)
	if err == nil {
		err = s.addMarkers(ctx, []keyring.Tag{combineTags(tags)}, shard.All()...)
	}
	if err == nil {
		err = e.eraseInAllShards(ctx, func(entry indexEntry) bool { return entry.fieldTags() == tags })
	}
	return e.result(), err
}

// findFieldTags returns the distinct field tags of the entries that query matches. An identity has one set for each secret.
func (s *Store) findFieldTags(ctx context.Context, shardID shard.Shard, query indexQuery) (identities []keyring.FieldTags, _ error) {
	entries, err := s.searchIndex(ctx, shardID, query.matches)
	for _, entry := range entries {
		if !slices.Contains(identities, entry.fieldTags()) {
			identities = append(identities, entry.fieldTags())
		}
	}
	return identities, err
}

// eraseTwoFieldChecks erases the identities that have the name and only one of the numbers of a three-field identity.
// If the index lacks the name's tag, any name matches.
func (e erasure) eraseTwoFieldChecks(ctx context.Context, identities []keyring.FieldTags) error {
	var (
		absent  keyring.Tag
		subsets []keyring.FieldTags
		markers []keyring.Tag
	)
	for _, tags := range identities {
		if tags.Phone != absent && tags.IDNumber != absent {
			subsets = append(subsets, keyring.FieldTags{Phone: tags.Phone, Name: tags.Name})
			subsets = append(subsets, keyring.FieldTags{IDNumber: tags.IDNumber, Name: tags.Name})
		}
	}
	if subsets == nil {
		return nil
	}
	for _, subset := range subsets {
		markers = append(markers, combineTags(subset))
	}
	if err := e.store.addMarkers(ctx, markers, shard.All()...); err != nil {
		return err
	}
	return e.eraseInAllShards(ctx, func(entry indexEntry) bool {
		tags := entry.fieldTags()
		return slices.ContainsFunc(subsets, func(subset keyring.FieldTags) bool {
			hasName := tags.Name == subset.Name || tags.Name == absent || subset.Name == absent
			return tags.Phone == subset.Phone && tags.IDNumber == subset.IDNumber && hasName
		})
	})
}

// erasure collects the verifications that one operation erases.
type erasure struct {
	store  *Store
	erased map[state.ID]bool
	tags   []keyring.FieldTags
}

func (s *Store) newErasure(identities ...keyring.FieldTags) erasure {
	return erasure{store: s, erased: map[state.ID]bool{}, tags: identities}
}

func (e erasure) result() Erased { return Erased{IDs: e.ids(), Tags: e.tags} }

func (e erasure) ids() []state.ID { return slices.Sorted(maps.Keys(e.erased)) }

// eraseInAllShards visits one shard at a time, so that Redis is never blocked for long.
func (e erasure) eraseInAllShards(ctx context.Context, matches func(indexEntry) bool) error {
	for shardID := range shard.Shard(shard.Count) {
		if err := e.eraseMatches(ctx, shardID, matches); err != nil {
			return err
		}
	}
	return nil
}

// eraseMatches erases the states with fingerprints, and every verification whose index entry satisfies matches.
func (e erasure) eraseMatches(
	ctx context.Context, shardID shard.Shard, matches func(indexEntry) bool, fingerprints ...keyring.Fingerprint,
) error {
	for _, fingerprint := range fingerprints {
		if err := e.eraseState(ctx, shardID, fingerprint); err != nil {
			return fmt.Errorf("erase: %w", err)
		}
	}
	// A verification that is created after a search is erased with its state, and leaves its index entry to the next search.
	for {
		entries, err := e.store.searchIndex(ctx, shardID, matches)
		if err != nil {
			return err
		}
		expected := maps.Clone(e.erased)
		for _, entry := range entries {
			expected[entry.id()] = true
			if err := e.eraseEntry(ctx, shardID, entry); err != nil {
				return fmt.Errorf("erase: %w", err)
			}
		}
		if !slices.ContainsFunc(e.ids(), func(id state.ID) bool { return !expected[id] }) {
			return nil
		}
	}
}

func (e erasure) eraseState(ctx context.Context, shardID shard.Shard, fingerprint keyring.Fingerprint) error {
	// The ids accumulate over conflicts, because a commit whose reply was lost may be the one that took effect.
	var ids []state.ID
	err := e.store.updateDurably(ctx, newFingerprintView(shardID, fingerprint), func(c *change) {
		for _, record := range c.homeEntry().state.Records() {
			ids = append(ids, record.ID)
		}
		c.Erase()
	})
	if err != nil {
		return err
	}
	for _, id := range ids {
		e.erased[id] = true
	}
	return nil
}

// eraseEntry erases a verification's state before its archive, because a verification can move from the first to the second.
func (e erasure) eraseEntry(ctx context.Context, shardID shard.Shard, entry indexEntry) error {
	id := entry.id()
	lookups, err := e.store.lookUp(ctx, id)
	if err != nil {
		return err
	}
	transaction := redisdb.NewTransaction()
	transaction.AllowWhenFull = true
	if fingerprint := lookups[0].fingerprint; fingerprint != "" {
		if err := e.eraseState(ctx, shardID, fingerprint); err != nil {
			return err
		}
		if lookups, err = e.store.lookUp(ctx, id); err != nil {
			return err
		}
		if lookups[0].fingerprint != "" {
			transaction.Add("DEL", idKey(id))
			e.erased[id] = true
		}
	}
	addTombstone(transaction, shardID, entry)
	_, err = e.store.keyspaces[shardID].Commit(ctx, transaction, redisdb.Durable)
	return err
}
