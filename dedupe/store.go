// Package dedupe stores each identity's state in Redis, so that all requests for it cause one billed call.
//
// The rules are in package state. This package reads a state, applies a transition and commits the result
// with compare-and-set; update.go has that loop. Admit gives a request its verification, WithLock gives one task the
// right to call a vendor, Await waits for the result, and Sweep recovers what a crash has left behind.
package dedupe

import (
	"context"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/semaphore"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// Settings are the part of the config that a Store follows.
type Settings struct {
	Keyring  *keyring.Keyring // From OpenKeyring.
	Policy   state.Policy
	Calendar calendar.Calendar
}

// Options are the dependencies of a Store.
type Options struct {
	Conn           *redisdb.Conn
	Ledger         *ledger.Ledger
	Settings       func() *Settings // Returns the active ones.
	MaxLockWaiters int              // How many calls of WithLock may wait at once.
	RecordsHistory bool             // Each commit appends its events for the history database.
}

// Store is safe for concurrent use.
type Store struct {
	conn      *redisdb.Conn
	ledger    *ledger.Ledger
	settings  func() *Settings
	keyspaces [shard.Count]*redisdb.Keyspace

	recordsHistory bool

	admissions  syncutil.Batcher[keyring.Fingerprint, *admitCall, finishFunc]
	cache       *lru.Cache[cacheKey, *cachedAdmission]
	validations syncutil.Batcher[shard.Shard, cacheHit, cacheValidation]
	withdrawals syncutil.Batcher[state.ID, state.Admission, error]
	finished    *redisdb.Subscriber
	wakeups     *redisdb.Subscriber
	lockWaiters lockWaiters
	largeReads  *semaphore.Weighted
	outages     [shard.Count]outageDetector

	distributedKeyring atomic.Pointer[keyring.Keyring] // The keyring whose current secret every process has.
	activatedKeyring   atomic.Pointer[keyring.Keyring] // The keyring whose current secret is known to be the store's.
	lastSecretCheck    atomic.Pointer[secretCheck]

	pastTTLs atomic.Pointer[[]state.PastTTL] // Nil until RecordTTLs has run.
}

// New returns a store. Data in an older format must be migrated before it is used.
func New(options Options) *Store {
	store := &Store{
		conn:        options.Conn,
		ledger:      options.Ledger,
		settings:    options.Settings,
		finished:    options.Conn.NewSubscriber(finishedChannel),
		wakeups:     options.Conn.NewSubscriber(wakeupChannel),
		largeReads:  semaphore.NewWeighted(maxConcurrentLargeReads),
		lockWaiters: lockWaiters{limit: options.MaxLockWaiters, ids: map[state.ID]bool{}},

		recordsHistory: options.RecordsHistory,
	}
	store.cache, _ = lru.New[cacheKey, *cachedAdmission](cacheCapacity) // It fails only if the capacity is not positive.
	store.admissions.MaxSize = maxAdmissionsPerCommit
	store.validations.MaxSize = maxAdmissionsPerCommit
	for shardID := range shard.Shard(shard.Count) {
		store.keyspaces[shardID] = options.Conn.Keyspace(shardID.Prefix())
	}
	return store
}

// Keyring returns the active keyring.
func (s *Store) Keyring() *keyring.Keyring { return s.settings().Keyring }

// ListenForResults lets Await return as soon as a verification finishes, until ctx ends.
func (s *Store) ListenForResults(ctx context.Context) { s.finished.Run(ctx) }

// ListenForWakeups lets WithLock react at once to a released lock or a changed job, until ctx ends.
func (s *Store) ListenForWakeups(ctx context.Context) { s.wakeups.Run(ctx) }

func (s *Store) now() state.Timestamp { return state.TimestampOf(s.conn.Now()) }

// RecordSimulator records that a simulated vendor has responded at origin.
func (s *Store) RecordSimulator(ctx context.Context, origin string) error {
	return s.conn.Send(ctx, redis.NewIntCmd(ctx, "sadd", simulatorsKey, origin))
}

// Simulators returns the origins that RecordSimulator has recorded.
func (s *Store) Simulators(ctx context.Context) ([]string, error) {
	return s.conn.SMembers(ctx, simulatorsKey).Result()
}
