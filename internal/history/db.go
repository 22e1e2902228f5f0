// Package history is the SQL database that keeps every request, call, correction and action for years.
// It knows no Redis: package archive feeds it. docs/history.md describes the tables.
package history

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/fxamacker/cbor/v2"
	"github.com/pressly/goose/v3"

	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

//go:embed migrations
var migrations embed.FS

// DB is safe for concurrent use.
type DB struct {
	config  Config
	dialect dialect
	pool    *sql.DB
}

// Open makes no connection, so it succeeds during an outage.
func Open(config Config) (*DB, error) {
	db := &DB{config: config}
	var err error
	if path, isSQLite := config.sqlitePath(); isSQLite {
		db.dialect = sqliteDialect
		db.pool, err = openSQLite(path)
	} else {
		db.dialect = mysqlDialect
		db.pool, err = openMySQL(config.URL)
	}
	if err != nil {
		return nil, fmt.Errorf("database.url %w", err)
	}
	db.pool.SetMaxOpenConns(8)
	return db, nil
}

// Close closes every connection.
func (d *DB) Close() error { return d.pool.Close() }

// String names the database without its password.
func (d *DB) String() string { return d.config.String() }

// SQL returns the connections, for tests and benchmarks.
func (d *DB) SQL() *sql.DB { return d.pool }

// IsMissingFile reports whether the database is an SQLite file that Migrate would create.
func (d *DB) IsMissingFile() bool {
	path, isSQLite := d.config.sqlitePath()
	if !isSQLite {
		return false
	}
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// Migrate creates or upgrades the tables. Several processes may run it at once.
func (d *DB) Migrate(ctx context.Context) error {
	if d.IsMissingFile() {
		path, _ := d.config.sqlitePath()
		file, err := os.OpenFile(path, os.O_CREATE, 0o600) //nolint:gosec // The operator names the file.
		if err != nil {
			return err
		}
		_ = file.Close()
	}
	files, _ := fs.Sub(migrations, d.dialect.migrations)
	provider, err := goose.NewProvider(d.dialect.goose, d.pool, files)
	if err != nil {
		return err
	}
	_, err = backoff.Retry(ctx, func() ([]*goose.MigrationResult, error) { // Another process may be creating the same table.
		return provider.Up(ctx)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(syncutil.RetryInterval)), backoff.WithMaxTries(4))
	if err != nil {
		return backoff.LastError(err)
	}
	current, latest, err := provider.GetVersions(ctx)
	if err == nil && current > latest {
		return fmt.Errorf("its tables have version %d and this program knows up to %d: run the release that wrote them", current, latest)
	}
	return err
}

// Progress says which Redis the database belongs to, and how much of it has been archived.
type Progress struct {
	DatabaseID   string `cbor:"1,keyasint"`
	AttachmentID string `cbor:"2,keyasint"` // Redis has the same. It is empty until the database is first attached.
	HasTakenOver bool   `cbor:"3,keyasint"` // It has what Redis held before the attachment.
	BatchCount   int64  `cbor:"4,keyasint"` // A lower count than Redis's reveals a copy or a backup.

	Shards [shard.Count]ShardProgress `cbor:"5,keyasint"`

	PastTTLs map[string]int64 `cbor:"7,keyasint"` // See dedupe.Store.ReadPastTTLs.

	FirstWholeDay calendar.Day `cbor:"8,keyasint"` // Earlier calls had left the ledger before the database took it over.

	ArchivedUntil time.Time `cbor:"-"` // Every event before this time is in the database.
}

// ShardProgress is the position in one shard's stream.
type ShardProgress struct {
	LastEventID string `cbor:"1,keyasint"`
	WriteCount  int64  `cbor:"2,keyasint"` // A shard with fewer writes has lost data.
}

const selectProgress = "SELECT archived_until, body FROM archive_progress WHERE id = 1"

func scanProgress(row *sql.Row) (progress Progress, _ error) {
	var (
		archivedUntil int64
		body          []byte
	)
	if err := row.Scan(&archivedUntil, &body); err != nil || len(body) == 0 {
		return progress, err
	}
	err := cbor.Unmarshal(body, &progress)
	progress.ArchivedUntil = toTime(archivedUntil)
	return progress, err
}

// ReadProgress waits for no writer.
func (d *DB) ReadProgress(ctx context.Context) (Progress, error) {
	return scanProgress(d.pool.QueryRowContext(ctx, selectProgress))
}

// Tx is a transaction that holds the database's one write lock.
type Tx struct {
	Progress Progress // Changes to it are committed with the transaction.

	tx      *sql.Tx
	dialect dialect
}

// Update calls change with the write lock, and commits unless it returns an error.
func (d *DB) Update(ctx context.Context, change func(*Tx) error) error {
	tx, err := d.pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails after a commit.
	locked := &Tx{tx: tx, dialect: d.dialect}
	locked.Progress, err = scanProgress(tx.QueryRowContext(ctx, selectProgress+d.dialect.lockRow))
	if err != nil {
		return err
	}
	if err := change(locked); err != nil {
		return err
	}
	body, err := cbor.Marshal(locked.Progress)
	if err != nil {
		return err
	}
	archivedUntil := max(0, locked.Progress.ArchivedUntil.UnixMilli())
	if err := locked.execute(ctx, "UPDATE archive_progress SET archived_until = ?, body = ? WHERE id = 1", archivedUntil, body); err != nil {
		return err
	}
	return tx.Commit()
}

// PurgeLog empties SQLite's write-ahead log, which still has the old content of erased rows. A long read may prevent that.
func (d *DB) PurgeLog(ctx context.Context) error {
	if _, isSQLite := d.config.sqlitePath(); !isSQLite {
		return nil
	}
	_, err := d.pool.ExecContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)")
	return err
}
