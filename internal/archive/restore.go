package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/history"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// Recovery restores a Redis that has lost data. Its methods that write must run inside redisdb.Conn.Recover.
type Recovery struct {
	archive  *Archive
	progress history.Progress

	ResultCount int // The reusable results that were restored.
	LostCount   int // The verifications that were open, and that Redis no longer has.
}

// NewRecovery writes nothing to Redis.
func (a *Archive) NewRecovery(ctx context.Context) (*Recovery, error) {
	progress, err := a.open(ctx)
	if err != nil {
		return nil, a.wrapError(err)
	}
	current, err := readAttachment(ctx, a.Conn)
	if err == nil && current.DatabaseID != "" && (current.DatabaseID != progress.DatabaseID || current.BatchCount > progress.BatchCount) {
		err = a.wrapError(current.newWrongDatabaseError())
	}
	return &Recovery{archive: a, progress: progress}, err
}

// HasHistory reports whether the database has ever been attached to a Redis.
func (r *Recovery) HasHistory() bool { return r.progress.AttachmentID != "" }

// HasTakenOver reports whether the database has what Redis held before it was attached.
func (r *Recovery) HasTakenOver() bool { return r.progress.HasTakenOver }

// ArchivedUntil returns the time after which the database may lack events. It is zero if that is unknown.
func (r *Recovery) ArchivedUntil() time.Time { return r.progress.ArchivedUntil }

var errUnknownSecret = errors.New("it was written under another secret: restore that secret, or give it as previous_secret")

// RestoreRootKey must precede every other use of the store.
func (r *Recovery) RestoreRootKey(ctx context.Context) error {
	links, err := r.archive.DB.ReadKeyLinks(ctx)
	if err != nil || links == nil {
		return r.archive.wrapError(err)
	}
	ring := r.archive.Store.Keyring()
	chain := ring.OpenChain(links)
	if chain.RootKey == nil {
		return r.archive.wrapError(errUnknownSecret)
	}
	return dedupe.RestoreRootKey(ctx, r.archive.Conn, ring.WithChain(chain))
}

// Restore puts back erasures, results, revocations and totals. It is safe to repeat.
func (r *Recovery) Restore(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		r.archiveRemainingEvents,
		r.restoreErasures,
		r.restoreVerifications,
		r.restoreTotals,
		r.markLostVerifications,
		r.reattach,
	} {
		if err := step(ctx); err != nil {
			return fmt.Errorf("restore from %s: %w", r.archive.DB, err)
		}
	}
	return nil
}

// archiveRemainingEvents takes what Redis still has, but not its totals, which may have been rolled back.
func (r *Recovery) archiveRemainingEvents(ctx context.Context) error {
	a := r.archive
	end := a.readTarget(ctx)
	err := end.err
	for err == nil && !end.isReached(r.progress) {
		err = a.DB.Update(ctx, func(tx *history.Tx) error {
			_, err := a.copyEvents(ctx, tx, end)
			r.progress = tx.Progress
			return err
		})
	}
	return err
}

func (r *Recovery) restoreErasures(ctx context.Context) error {
	a := r.archive
	markers, err := a.DB.ReadMarkers(ctx)
	if err != nil {
		return err
	}
	if err := a.Store.RestoreMarkers(ctx, markers); err != nil {
		return err
	}
	ids, err := a.DB.ReadErasedIDs(ctx, a.Conn.Now().Add(-state.ReadableFor))
	if err != nil {
		return err
	}
	return a.Store.RepeatErasures(ctx, state.ParseIDs(ids))
}

// restoreVerifications reads the next page from the database while Redis takes the current one.
func (r *Recovery) restoreVerifications(ctx context.Context) error {
	const pageSize = 5000
	a := r.archive
	if err := a.Store.RestorePastTTLs(ctx, r.progress.PastTTLs); err != nil {
		return err
	}
	writer, writing := errgroup.WithContext(ctx)
	writer.SetLimit(1)
	var page []event.Verification
	flush := func() {
		verifications := page
		page = nil
		writer.Go(func() error {
			count, err := a.Store.Restore(writing, verifications)
			r.ResultCount += count
			return err
		})
	}
	readErr := a.DB.ForEachSnapshot(ctx, a.Conn.Now(), func(verification event.Verification) error {
		page = append(page, verification)
		if len(page) == pageSize {
			flush()
		}
		return writing.Err()
	})
	flush()
	return cmp.Or(writer.Wait(), readErr)
}

func (r *Recovery) restoreTotals(ctx context.Context) error {
	const parallelism = 50
	copies, err := r.archive.DB.ReadTotals(ctx)
	if err != nil {
		return err
	}
	return syncutil.InParallel(ctx, parallelism, len(copies), func(ctx context.Context, index int) error {
		return r.archive.Ledger.RestoreTotals(ctx, copies[index])
	})
}

func (r *Recovery) markLostVerifications(ctx context.Context) error {
	a := r.archive
	open, err := a.DB.ReadOpenIDs(ctx)
	if err != nil {
		return err
	}
	lost, err := a.Store.FindUnknown(ctx, state.ParseIDs(open))
	if err != nil {
		return err
	}
	r.LostCount = len(lost)
	return a.DB.Update(ctx, func(tx *history.Tx) error { return tx.MarkLost(ctx, lost, a.Conn.Now()) })
}

// reattach makes the two records agree again.
func (r *Recovery) reattach(ctx context.Context) error {
	a := r.archive
	return a.DB.Update(ctx, func(tx *history.Tx) error {
		for shardID := range shard.Shard(shard.Count) {
			position := &tx.Progress.Shards[shardID]
			position.WriteCount = 0
			if err := r.raiseStreamID(ctx, shardID, position.LastEventID); err != nil {
				return err
			}
		}
		_, err := updateAttachment(ctx, a.Conn, func(current *attachment) { *current = a.newAttachment(tx.Progress, tx.Progress.AttachmentID) })
		return err
	})
}

// raiseStreamID makes new events follow the archived ones, even if this Redis's clock is behind that of the lost one.
func (r *Recovery) raiseStreamID(ctx context.Context, shardID shard.Shard, archivedID string) error {
	if archivedID == "" {
		return nil
	}
	err := r.archive.Conn.Send(ctx, redis.NewStringCmd(ctx, "xadd", event.StreamKey(shardID), archivedID, event.BodyField, ""))
	if redis.HasErrorPrefix(err, "The ID specified in XADD is equal or smaller") {
		return nil
	}
	return err
}
