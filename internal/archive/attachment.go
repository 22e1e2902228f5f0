package archive

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"github.com/verifyonce/verifyonce/internal/history"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// attachment is Redis's record of its database. history.Progress is the database's record of its Redis.
type attachment struct {
	DatabaseID string `cbor:"1,keyasint,omitempty"`
	ID         string `cbor:"2,keyasint,omitempty"` // It is new each time that a database is attached.
	BatchCount int64  `cbor:"3,keyasint,omitempty"`
	Location   string `cbor:"4,keyasint,omitempty"` // For error messages.
	IsDetached bool   `cbor:"5,keyasint,omitempty"` // An operator has removed the record, so Redis has not lost it.
}

const attachmentShard shard.Shard = 0

func newAttachmentCell(conn *redisdb.Conn) *redisdb.Cell[attachment] {
	return redisdb.NewCell[attachment](conn.Keyspace(attachmentShard.Prefix()), "history_attachment")
}

func readAttachment(ctx context.Context, conn *redisdb.Conn) (current attachment, _ error) {
	err := conn.Query(ctx, newAttachmentCell(conn).Read(ctx, &current))
	return current, wrapRedisError(err)
}

// updateAttachment returns the new record once it is durable.
func updateAttachment(ctx context.Context, conn *redisdb.Conn, change func(*attachment)) (attachment, error) {
	cell := newAttachmentCell(conn)
	if err := cell.Update(ctx, change); err != nil {
		return attachment{}, wrapRedisError(err)
	}
	_, err := conn.Keyspace(attachmentShard.Prefix()).Commit(ctx, redisdb.NewTransaction(), redisdb.Durable)
	return cell.Cached(), wrapRedisError(err)
}

// ErrWrongDatabase means that archiving would split the history between two databases.
var ErrWrongDatabase = errors.New("this is not the database that Redis's history is in")

func (r attachment) newWrongDatabaseError() error {
	return fmt.Errorf("%w, which is %s. SQLite serves one host: for several, give every process the same MySQL database.url. "+
		"If that database is lost, or this one is its restored backup, run verifyonce detach-database", ErrWrongDatabase, r.Location)
}

// CheckUnattached rejects a process with no database if Redis has one, because its requests and calls would be missing there.
func CheckUnattached(ctx context.Context, conn *redisdb.Conn) error {
	current, err := readAttachment(ctx, conn)
	if err != nil || current.DatabaseID == "" {
		return err
	}
	return fmt.Errorf("this config has no database, but Redis's history is in %s: "+
		"set database.url, or run verifyonce detach-database to stop keeping a history", current.Location)
}

// Detach lets Redis be used with any database, or with none. It returns the location of the database that it had.
func Detach(ctx context.Context, conn *redisdb.Conn) (location string, _ error) {
	_, err := updateAttachment(ctx, conn, func(current *attachment) {
		if current.DatabaseID != "" {
			location = current.Location
		}
		*current = attachment{IsDetached: true}
	})
	return location, err
}

// Connect migrates the database and attaches it to Redis. It returns redisdb.ErrDataLost if the database shows that Redis has lost data.
func (a *Archive) Connect(ctx context.Context) error {
	if a.isConnected.Load() {
		return nil
	}
	_, err := a.open(ctx)
	if err == nil {
		err = a.attach(ctx)
	}
	a.isConnected.Store(err == nil)
	return a.wrapError(err)
}

// Check is Connect for a health check. It leaves a new database unattached.
func (a *Archive) Check(ctx context.Context) error {
	current, err := readAttachment(ctx, a.Conn)
	if err != nil || (current.DatabaseID == "" && a.DB.IsMissingFile()) { // It may run as a user whose file the processes could not open.
		return err
	}
	progress, err := a.open(ctx)
	if err != nil || (current.DatabaseID == "" && progress.AttachmentID == "") {
		return a.wrapError(err)
	}
	return a.Connect(ctx)
}

// open returns the progress of a database that has its tables and its id.
func (a *Archive) open(ctx context.Context) (progress history.Progress, _ error) {
	current, err := readAttachment(ctx, a.Conn)
	if err != nil {
		return progress, err
	}
	if current.DatabaseID != "" && a.DB.IsMissingFile() {
		return progress, current.newWrongDatabaseError()
	}
	if err := a.DB.Migrate(ctx); err != nil {
		return progress, err
	}
	progress, err = a.DB.ReadProgress(ctx)
	if err != nil || progress.DatabaseID != "" {
		return progress, err
	}
	err = a.DB.Update(ctx, func(tx *history.Tx) error {
		if tx.Progress.DatabaseID == "" {
			tx.Progress.DatabaseID = rand.Text()
		}
		progress = tx.Progress
		return nil
	})
	return progress, err
}

// attach takes the write lock only if the two records disagree, so that a start does not wait for a busy archiver.
func (a *Archive) attach(ctx context.Context) error {
	current, err := readAttachment(ctx, a.Conn)
	if err != nil {
		return err
	}
	progress, err := a.DB.ReadProgress(ctx) // It is read second, so its batch count is not behind Redis's.
	if err != nil {
		return err
	}
	if !current.matches(progress) {
		return a.DB.Update(ctx, func(tx *history.Tx) error { return a.checkAttachment(ctx, &tx.Progress) })
	}
	_, err = shard.ForEach(func(shardID shard.Shard) (struct{}, error) {
		return struct{}{}, a.Conn.Keyspace(shardID.Prefix()).RequireWrite(ctx, progress.Shards[shardID].WriteCount)
	})
	return wrapRedisError(err)
}

func (r attachment) matches(progress history.Progress) bool {
	return r.DatabaseID == progress.DatabaseID && r.ID == progress.AttachmentID && r.BatchCount <= progress.BatchCount
}

// checkAttachment attaches the database if Redis has none. The caller holds the write lock, and commits progress.
func (a *Archive) checkAttachment(ctx context.Context, progress *history.Progress) error {
	current, err := readAttachment(ctx, a.Conn)
	if err != nil || current.matches(*progress) {
		return err
	}
	if current == (attachment{}) && progress.AttachmentID != "" && !a.AcceptsDataLoss {
		return wrapRedisError(a.Conn.ReportLoss(ctx))
	}
	if current.DatabaseID == "" {
		current, err = updateAttachment(ctx, a.Conn, func(latest *attachment) {
			if latest.DatabaseID == "" {
				*latest = a.newAttachment(*progress, rand.Text())
			}
		})
		if err != nil {
			return err
		}
	}
	if current.DatabaseID != progress.DatabaseID || current.BatchCount > progress.BatchCount {
		return current.newWrongDatabaseError()
	}
	progress.AttachmentID = current.ID
	progress.HasTakenOver = false
	progress.Shards = [shard.Count]history.ShardProgress{}
	return nil
}

func (a *Archive) newAttachment(progress history.Progress, id string) attachment {
	host, _ := os.Hostname()
	return attachment{
		DatabaseID: progress.DatabaseID,
		ID:         id,
		BatchCount: progress.BatchCount,
		Location:   fmt.Sprintf("%s, as seen from the host %s", a.DB, host),
	}
}
