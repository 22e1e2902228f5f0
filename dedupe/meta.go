package dedupe

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
)

// CurrentFormat changes only when stored data must be rewritten. A new optional field or key needs no new format.
const CurrentFormat = 3

// Fields of the meta hash.
const (
	formatField        = "format"
	migratingFromField = "migrating_from"
	secretCheckField   = "secret_check"
	writtenSecretField = "written_secret" // The check value of the last new secret under which states have been written.
	rootKeyField       = "shard_key"
	lastUsedField      = "used:" // Followed by a secret's check value: when something may last have been written under that secret.
)

type meta struct {
	Format        int    `redis:"format"`
	MigratingFrom int    `redis:"migrating_from"` // Set from the start of a migration to its end.
	SecretCheck   string `redis:"secret_check"`
	RootKey       string `redis:"shard_key"`
}

func (m meta) isCurrent() bool { return m.Format == CurrentFormat && m.MigratingFrom == 0 }

var errWrongSecret = errors.New("the data in Redis was written with another secret, and every identity would be billed again: " +
	"restore that secret, give it as previous_secret, or use an empty Redis database")

// OpenKeyring returns the keyring for the data in Redis, and claims an empty Redis for secret unless a loss is recorded.
// It fails if the data was written under neither secret, or in a newer format.
func OpenKeyring(ctx context.Context, conn *redisdb.Conn, secret, previousSecret keyring.Secret) (*keyring.Keyring, error) {
	ring := keyring.New(secret, previousSecret)
	exists, err := conn.Exists(ctx, metaKey).Result()
	if err == nil && exists == 0 {
		// After a loss, only a running process has the root key of the results that remain. RecordSecretUse stores it again.
		if conn.CheckDataLoss() != nil {
			return ring, nil
		}
		if conn.IsCluster() { // One node may just have been emptied.
			syncutil.Sleep(ctx, redisdb.LossDetectionTime)
		}
	}
	stored, err := getOrCreateMeta(ctx, conn, ring)
	if err != nil {
		return nil, err
	}
	sealer := ring.Find(stored.SecretCheck)
	if sealer == nil {
		return nil, errWrongSecret
	}
	return ring.WithRootKey(sealer, stored.RootKey)
}

// getOrCreateMeta writes nothing to a Redis that is in use.
func getOrCreateMeta(ctx context.Context, conn *redisdb.Conn, ring *keyring.Keyring) (stored meta, _ error) {
	err := conn.HGetAll(ctx, metaKey).Scan(&stored)
	if err == nil && (stored.Format == 0 || stored.SecretCheck == "") {
		_, err = conn.TxPipelined(ctx, func(pipeline redis.Pipeliner) error {
			pipeline.HSetNX(ctx, metaKey, formatField, CurrentFormat)
			pipeline.HSetNX(ctx, metaKey, secretCheckField, ring.Current().CheckValue())
			pipeline.HSetNX(ctx, metaKey, rootKeyField, ring.SealRootKey())
			return nil
		})
		err = errors.Join(err, conn.HGetAll(ctx, metaKey).Scan(&stored))
	}
	if err != nil {
		return stored, fmt.Errorf("read %s in Redis: %w", metaKey, err)
	}
	if stored.Format > CurrentFormat {
		return stored, fmt.Errorf("the data in Redis is in format %d and this program reads up to format %d: "+
			"run the release that wrote it, or a later one", stored.Format, CurrentFormat)
	}
	return stored, nil
}

// StoredFormat returns the format of the data in Redis. During a migration, that is still the old one.
func (s *Store) StoredFormat(ctx context.Context) (int, error) {
	stored, err := getOrCreateMeta(ctx, s.conn, s.Keyring())
	return cmp.Or(stored.MigratingFrom, stored.Format), err
}
