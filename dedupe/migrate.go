package dedupe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/time/rate"

	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

const (
	migrationLockKey      = "vo:migration"
	migrationLockTTL      = 5 * time.Second
	migrationPollInterval = 250 * time.Millisecond
	migrationLogInterval  = 10 * time.Second
)

// errMigrationTakenOver means that this process stalled, and another has continued the migration.
var errMigrationTakenOver = errors.New("another process has taken over the migration")

// MigrationOptions are what Migrate cannot find in the stored data.
type MigrationOptions struct {
	// Format 1 did not mark simulated verdicts. Those of SimulatorNames get SimulatedFor as their mark.
	SimulatorNames []string
	SimulatedFor   string

	// DeleteTasks deletes the Asynq tasks of the old format. The sweeper enqueues new ones.
	DeleteTasks func(ctx context.Context, format int) error

	Log *slog.Logger
}

// Migrate converts data in format 1 or 2 to the current format. It first waits until no process of those formats is
// running. One process migrates while the others wait, and any of them continues if it is interrupted.
func (s *Store) Migrate(ctx context.Context, options MigrationOptions) error {
	logWait := rate.Sometimes{Interval: migrationLogInterval}
	for {
		blocker, err := s.tryMigration(ctx, options)
		switch cause, _ := redisdb.Diagnose(err); {
		case errors.Is(err, errMigrationTakenOver):
			blocker = errMigrationTakenOver.Error()
		case cause == redisdb.ErrUnreachable: // One timeout must not end a migration that takes minutes.
			blocker = cause.Error()
		case err != nil:
			return fmt.Errorf("migrate to format %d: %w", CurrentFormat, err)
		case blocker == "":
			return nil
		}
		logWait.Do(func() { options.Log.Warn("waiting to migrate the stored data", "cause", blocker) })
		if !syncutil.Sleep(ctx, migrationPollInterval) {
			return ctx.Err()
		}
	}
}

// tryMigration migrates the data if necessary, or returns the reason to wait.
func (s *Store) tryMigration(ctx context.Context, options MigrationOptions) (blocker string, _ error) {
	stored, err := getOrCreateMeta(ctx, s.conn, s.Keyring())
	if err != nil || stored.isCurrent() {
		return "", err
	}
	if stored.MigratingFrom == 0 {
		if running, err := s.hasLegacyProcesses(ctx, stored.Format); err != nil || running {
			return "processes of an earlier release are running: stop every api and worker of that release", err
		}
	}
	acquired, err := s.conn.SetNX(ctx, migrationLockKey, "", migrationLockTTL).Result()
	if err != nil || !acquired {
		return "another process is migrating it", err
	}
	var renewal sync.WaitGroup
	defer renewal.Wait()
	ctx, stopRenewing := context.WithCancel(ctx)
	defer stopRenewing()
	renewal.Go(func() {
		for syncutil.Sleep(ctx, migrationLockTTL/5) {
			s.conn.PExpire(ctx, migrationLockKey, migrationLockTTL)
		}
	})

	if stored, err = getOrCreateMeta(ctx, s.conn, s.Keyring()); err != nil || stored.isCurrent() {
		return "", err // Another process has finished since the first read.
	}
	m := &migration{store: s, options: options, format: cmp.Or(stored.MigratingFrom, stored.Format)}
	return "", m.run(ctx)
}

// migration is one process's run. Its commits are guarded by a token in every shard, so the lock need not be reliable.
type migration struct {
	store   *Store
	options MigrationOptions
	format  int

	// tokens has the version of this run's last commit in each shard. Redis recognizes a commit that is sent twice by it.
	tokens [shard.Count]redisdb.Version
}

func migrationTokenKey(shardID shard.Shard) string { return shardID.Prefix() + "migration" }

// run has only steps that are safe to repeat.
func (m *migration) run(ctx context.Context) error {
	startedAt := time.Now()
	m.options.Log.Info("migrating the stored data", "from_format", m.format)
	conn := m.store.conn
	for _, step := range []func(context.Context) error{
		func(ctx context.Context) error { // From here on, earlier releases refuse to start.
			return conn.HSet(ctx, metaKey, formatField, CurrentFormat, migratingFromField, m.format).Err()
		},
		m.fenceShards,
		func(ctx context.Context) error { return m.options.DeleteTasks(ctx, m.format) },
		m.convertAll,
		m.deleteLegacyKeys,
		m.finishShards,
		func(ctx context.Context) error { return conn.HDel(ctx, metaKey, migratingFromField).Err() },
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	conn.Del(ctx, migrationLockKey)
	m.options.Log.Info("migrated the stored data", "seconds", time.Since(startedAt).Seconds())
	return nil
}

// fenceShards takes over from any other migration. It also stops a process of format 2 that was frozen or partitioned:
// each of its scripts starts by reading the marker key as a hash.
func (m *migration) fenceShards(ctx context.Context) error {
	_, err := shard.ForEach(func(shardID shard.Shard) (bool, error) {
		transaction := redisdb.NewTransaction()
		transaction.AllowWhenFull = true
		transaction.Add("SET", shardID.Prefix()+"marker", "fenced by format 3")
		m.replaceToken(transaction, shardID)
		return m.store.keyspaces[shardID].Commit(ctx, transaction, redisdb.Durable)
	})
	return err
}

func (m *migration) replaceToken(transaction *redisdb.Transaction, shardID shard.Shard) {
	m.tokens[shardID] = transaction.Version()
	transaction.Add("SET", migrationTokenKey(shardID), string(transaction.Version()))
}

// commit must not be called concurrently for one shard.
func (m *migration) commit(ctx context.Context, shardID shard.Shard, transaction *redisdb.Transaction) error {
	transaction.AllowWhenFull = true
	transaction.Expect(migrationTokenKey(shardID), m.tokens[shardID])
	m.replaceToken(transaction, shardID)
	committed, err := m.store.keyspaces[shardID].Commit(ctx, transaction, redisdb.Durable)
	if err == nil && !committed {
		return errMigrationTakenOver
	}
	return err
}

// legacyKeyNames are the keys of formats 1 and 2 that remain once the records are converted. A name with a colon is a prefix.
var legacyKeyNames = []string{"r:", "o:", "queued:", "deadlines:", "held", "lapsing", "lines", "pulse"}

// legacyVendorKeyNames held the state of breakers, throttling and reservations, which is rebuilt within seconds.
var legacyVendorKeyNames = []string{"gate", "permits", "breaker", "turns", "marker"}

func isLegacyKey(key string) bool {
	tag, name, _ := strings.Cut(key, "}:")
	names := legacyKeyNames
	switch {
	case tag == "vo:{fleet":
		return true
	case tag == "vo:{uploads" || tag == "vo:{console":
		return name == "marker"
	case strings.HasPrefix(tag, "vo:{vendor:") || strings.HasPrefix(tag, "vo:{client:"):
		names = legacyVendorKeyNames
	case len(tag) != len("vo:{xx"):
		return false
	}
	return slices.ContainsFunc(names, func(legacy string) bool { return strings.HasPrefix(name, legacy) })
}

func (m *migration) deleteLegacyKeys(ctx context.Context) error {
	return m.store.conn.ScanKeys(ctx, "vo:{*", func(keys []string) error {
		var commands []redis.Cmder
		for _, key := range keys {
			if isLegacyKey(key) {
				commands = append(commands, redis.NewIntCmd(ctx, "unlink", key))
			}
		}
		return m.store.conn.Send(ctx, commands...)
	})
}

// finishShards converts the list of calls in doubt, and makes every pending webhook due, because its task has been deleted.
func (m *migration) finishShards(ctx context.Context) error {
	_, err := shard.ForEach(func(shardID shard.Shard) (struct{}, error) {
		transaction := redisdb.NewTransaction()
		if err := m.convertInDoubtList(ctx, shardID, transaction); err != nil {
			return struct{}{}, err
		}
		transaction.Add("ZUNIONSTORE", outboxKey(shardID), 1, outboxKey(shardID), "WEIGHTS", newOutboxScore)
		if err := m.commit(ctx, shardID, transaction); err != nil {
			return struct{}{}, err
		}
		return struct{}{}, m.store.conn.Del(ctx, migrationTokenKey(shardID)).Err()
	})
	return err
}
