package dedupe

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// indexEntry is an element of a shard's index, which lists its verifications, oldest first. It has a verification's id, and
// the tags of its fingerprint, phone number, ID number and name. An entry of format 1 or 2 ends before the name.
// A shorter element is a tombstone.
type indexEntry string

// The offsets within an indexEntry.
const (
	fingerprintOffset = len(uuid.UUID{}) + iota*len(keyring.Tag{})
	phoneOffset
	idNumberOffset
	nameOffset
)

func newIndexEntry(id state.ID, fingerprint keyring.Fingerprint, tags keyring.FieldTags) indexEntry {
	rawID := uuid.MustParse(string(id))
	fingerprintTag := fingerprint.Tag()
	return indexEntry(slices.Concat(rawID[:], fingerprintTag[:], tags.Phone[:], tags.IDNumber[:], tags.Name[:]))
}

func (e indexEntry) isTombstone() bool { return len(e) < nameOffset }

func (e indexEntry) id() state.ID { return state.ID(uuid.UUID([]byte(e[:fingerprintOffset])).String()) }

func (e indexEntry) tagAt(offset int) (tag keyring.Tag) {
	copy(tag[:], e[offset:])
	return tag
}

func (e indexEntry) fieldTags() keyring.FieldTags {
	return keyring.FieldTags{Phone: e.tagAt(phoneOffset), IDNumber: e.tagAt(idNumberOffset), Name: e.tagAt(nameOffset)}
}

// indexQuery matches the entries that have any of some values, which are tags or ids, at one offset.
type indexQuery struct {
	offset int
	values []string
}

func (q *indexQuery) addValue(value []byte) {
	if !slices.Contains(q.values, string(value)) {
		q.values = append(q.values, string(value))
	}
}

func (q *indexQuery) addTag(tag keyring.Tag) { q.addValue(tag[:]) }

// tags requires that the values are tags.
func (q *indexQuery) tags() (tags []keyring.Tag) {
	for _, value := range q.values {
		tags = append(tags, keyring.Tag([]byte(value)))
	}
	return tags
}

func newNumberQuery(ring *keyring.Keyring, field identity.Field, number string) indexQuery {
	query := indexQuery{offset: idNumberOffset}
	if field == identity.FieldPhone {
		query.offset = phoneOffset
	}
	for _, keys := range ring.All() {
		query.addTag(keys.Tag(number))
	}
	return query
}

func newFingerprintQuery(fingerprints []keyring.Fingerprint) indexQuery {
	query := indexQuery{offset: fingerprintOffset}
	for _, fingerprint := range fingerprints {
		query.addTag(fingerprint.Tag())
	}
	return query
}

func (q *indexQuery) matches(entry indexEntry) bool {
	return slices.ContainsFunc(q.values, func(value string) bool {
		return strings.HasPrefix(string(entry[q.offset:]), value)
	})
}

// findLinkedFingerprints returns a query for fingerprint, and for the same identity's fingerprints under other secrets.
// A verification that has moved to another secret links two of them, because it has an index entry for each.
func (s *Store) findLinkedFingerprints(ctx context.Context, shardID shard.Shard, fingerprint keyring.Fingerprint) (indexQuery, error) {
	byFingerprint := newFingerprintQuery([]keyring.Fingerprint{fingerprint})
	var byID indexQuery
	for searchedCount := 0; searchedCount < len(byFingerprint.values); {
		searchedCount = len(byFingerprint.values)
		entries, err := s.searchIndex(ctx, shardID, byFingerprint.matches)
		if err != nil {
			return indexQuery{}, err
		}
		for _, entry := range entries {
			byID.addValue([]byte(entry[:fingerprintOffset]))
		}
		if entries, err = s.searchIndex(ctx, shardID, byID.matches); err != nil {
			return indexQuery{}, err
		}
		for _, entry := range entries {
			byFingerprint.addValue([]byte(entry[fingerprintOffset:phoneOffset]))
		}
	}
	return byFingerprint, nil
}

// searchIndex returns the entries of a shard's index that satisfy matches. It reads the index from its end,
// so entries that are appended or trimmed meanwhile can make it see an entry twice, but never skip one.
func (s *Store) searchIndex(ctx context.Context, shardID shard.Shard, matches func(indexEntry) bool) (found []indexEntry, _ error) {
	const pageSize = 5000
	for last := int64(-1); ; last -= pageSize {
		page, err := s.conn.LRange(ctx, indexKey(shardID), last-pageSize+1, last).Result()
		if err != nil {
			return nil, fmt.Errorf("read the index: %w", err)
		}
		for _, entry := range page {
			if !indexEntry(entry).isTombstone() && matches(indexEntry(entry)) {
				found = append(found, indexEntry(entry))
			}
		}
		if len(page) < pageSize {
			return found, nil
		}
	}
}

// addTombstone replaces an entry, so that the others keep their positions for a concurrent search.
// Each tombstone is unique, so that two processes that trim it cannot delete a second one.
func addTombstone(transaction *redisdb.Transaction, shardID shard.Shard, entry indexEntry) {
	transaction.Add("LINSERT", indexKey(shardID), "BEFORE", string(entry), rand.Text()[:12])
	transaction.Add("LREM", indexKey(shardID), 1, string(entry))
}

// HasUntagged reports whether verifications of format 1 remain, which no phone or ID number can find. They are the oldest.
func (s *Store) HasUntagged(ctx context.Context) bool {
	for shardID := range shard.Shard(shard.Count) {
		for _, entry := range s.conn.LRange(ctx, indexKey(shardID), 0, 99).Val() {
			if !indexEntry(entry).isTombstone() && indexEntry(entry).fieldTags() == (keyring.FieldTags{}) {
				return true
			}
		}
	}
	return false
}

// TrimIndex deletes the oldest index entries of each shard, up to the first whose verification is still stored.
func (s *Store) TrimIndex(ctx context.Context) error {
	_, err := shard.ForEach(func(shardID shard.Shard) (struct{}, error) {
		for {
			if hasMore, err := s.trimIndexPage(ctx, shardID); err != nil || !hasMore {
				return struct{}{}, err
			}
		}
	})
	return err
}

func (s *Store) trimIndexPage(ctx context.Context, shardID shard.Shard) (hasMore bool, _ error) {
	const pageSize = 500
	page, err := s.conn.LRange(ctx, indexKey(shardID), 0, pageSize-1).Result()
	if err != nil {
		return false, err
	}
	var commands []redis.Cmder
	existence := map[string]*redis.IntCmd{}
	for _, entry := range page {
		if !indexEntry(entry).isTombstone() {
			existence[entry] = redis.NewIntCmd(ctx, "exists", idKey(indexEntry(entry).id()))
			commands = append(commands, existence[entry])
		}
	}
	if err := s.conn.Send(ctx, commands...); err != nil {
		return false, err
	}

	transaction := redisdb.NewTransaction()
	trimCount := 0
	for _, entry := range page {
		if exists := existence[entry]; exists != nil && exists.Val() == 1 {
			break
		}
		transaction.Add("LREM", indexKey(shardID), 1, entry) // Unlike LTRIM, this is safe to run in several processes.
		trimCount++
	}
	if trimCount == 0 {
		return false, nil
	}
	_, err = s.keyspaces[shardID].Commit(ctx, transaction, redisdb.Volatile)
	return trimCount == pageSize, err
}
