package dedupe

import (
	"context"
	"crypto/subtle"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// An erasure marker stops an import from restoring what was erased. It is a field of the markers hash, whose value is the
// time of the erasure. The field is the tag of a fingerprint or of a number, or the combined tags of an identity's fields.
//
// secretMarkerPrefix is followed by a secret's check value, and has the time of the last marker that may depend on that secret.
const secretMarkerPrefix = "secret:"

func combineTags(tags keyring.FieldTags) (combined keyring.Tag) {
	subtle.XORBytes(combined[:], tags.Phone[:], tags.IDNumber[:])
	subtle.XORBytes(combined[:], combined[:], tags.Name[:])
	return combined
}

// addMarkers must precede the erasure itself. An import that has not seen the markers has then either committed,
// so that its result is erased too, or it gets a conflict. shardIDs are those that can hold a marked identity.
func (s *Store) addMarkers(ctx context.Context, markers []keyring.Tag, shardIDs ...shard.Shard) error {
	now := int64(s.now())
	all := s.Keyring().All()
	fields := markerFields{secretMarkerPrefix + all[len(all)-1].CheckValue(): now}
	for _, marker := range markers {
		fields[string(marker[:])] = now
	}
	transaction := redisdb.NewTransaction()
	transaction.AllowWhenFull = true
	for field := range fields {
		transaction.Add("HSET", markersKey(), field, now)
	}
	if s.recordsHistory {
		event.Add(transaction, markersShard, s.newMarkersEvent(fields))
	}
	if _, err := s.keyspaces[markersShard].Commit(ctx, transaction, redisdb.Durable); err != nil {
		return fmt.Errorf("store the erasure markers: %w", err)
	}

	return syncutil.InParallel(ctx, shard.Count, len(shardIDs), func(ctx context.Context, index int) error {
		shardID := shardIDs[index]
		transaction := redisdb.NewTransaction()
		transaction.AllowWhenFull = true
		transaction.Put(erasureVersionKey(shardID), "", 0)
		_, err := s.keyspaces[shardID].Commit(ctx, transaction, redisdb.Durable)
		return err
	})
}

// markerSet is a copy of the erasure markers. It is current for a shard for as long as the shard has its version.
type markerSet struct {
	versions [shard.Count]redisdb.Version
	erasedAt map[keyring.Tag]state.Timestamp

	// unreadableUntil is the time of the last marker under a secret that has left the keyring. It could be any identity's.
	unreadableUntil state.Timestamp
}

// findErasure returns when the view's identity was last erased, or zero.
func (m *markerSet) findErasure(v view) state.Timestamp {
	erasedAt := m.unreadableUntil
	if len(m.erasedAt) == 0 {
		return erasedAt
	}
	for _, entry := range v.entries {
		tags := entry.keys.TagFields(v.subject)
		for _, marker := range [...]keyring.Tag{entry.fingerprint.Tag(), tags.Phone, tags.IDNumber, combineTags(tags)} {
			erasedAt = max(erasedAt, m.erasedAt[marker])
		}
	}
	return erasedAt
}

// markerCache is safe for concurrent use.
type markerCache struct {
	mu      sync.Mutex
	current *markerSet
}

// getMarkers returns the cached markers, unless there are none or they are stale.
func (s *Store) getMarkers(ctx context.Context, cache *markerCache, stale *markerSet) (*markerSet, error) {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cache.current != stale {
		return cache.current, nil
	}
	markers := &markerSet{erasedAt: map[keyring.Tag]state.Timestamp{}}
	var queries []redisdb.Query
	for shardID := range shard.Shard(shard.Count) {
		command := redis.NewStringSliceCmd(ctx, "mget", erasureVersionKey(shardID))
		queries = append(queries, redisdb.Query{Command: command, Parse: func() error {
			markers.versions[shardID] = redisdb.ParseValue(command.Val()[0]).Version
			return nil
		}})
	}
	if err := s.conn.Query(ctx, queries...); err != nil {
		return nil, err
	}
	if err := s.scanMarkers(ctx, markers); err != nil {
		return nil, err
	}
	cache.current = markers
	return markers, nil
}

func (s *Store) scanMarkers(ctx context.Context, markers *markerSet) error {
	fields, err := s.readMarkerFields(ctx)
	for field, erasedAt := range fields {
		checkValue, isSecret := strings.CutPrefix(field, secretMarkerPrefix)
		if !isSecret {
			markers.erasedAt[keyring.Tag([]byte(field))] = state.Timestamp(erasedAt)
		} else if s.Keyring().Find(checkValue) == nil {
			markers.unreadableUntil = max(markers.unreadableUntil, state.Timestamp(erasedAt))
		}
	}
	return err
}

func (s *Store) readMarkerFields(ctx context.Context) (markerFields, error) {
	const pageSize = 1000
	fields := markerFields{}
	scan := s.conn.HScan(ctx, markersKey(), 0, "", pageSize).Iterator()
	fieldsAndValues := slices.Collect(scan.Vals(ctx))
	if err := scan.Err(); err != nil {
		return nil, fmt.Errorf("read the erasure markers: %w", err)
	}
	for pair := range slices.Chunk(fieldsAndValues, 2) {
		fields[pair[0]], _ = strconv.ParseInt(pair[1], 10, 64)
	}
	return fields, nil
}
