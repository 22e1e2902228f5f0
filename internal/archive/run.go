package archive

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/verifyonce/verifyonce/internal/history"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

const (
	batchInterval       = 500 * time.Millisecond
	idleBatchInterval   = 10 * time.Second // An empty batch only records that nothing is missing.
	maintenanceInterval = time.Minute
	leaseTTL            = 3 * time.Second
	updateTimeout       = 30 * time.Second
	finalDrainTimeout   = 2 * time.Second

	// lockPause lets another process get SQLite's write lock, for which it polls.
	lockPause = 20 * time.Millisecond
)

// Run archives events until ctx ends, and then tries to archive the remaining ones. Every API and worker runs it.
func (a *Archive) Run(ctx context.Context) {
	a.RecordKeys()
	var loops sync.WaitGroup
	loops.Go(func() { a.Recorder.Run(ctx) })
	loops.Go(func() { a.watchBacklog(ctx) })
	loops.Go(func() { a.runArchiver(ctx) })
	loops.Go(func() { a.runMaintenance(ctx) })
	loops.Wait()

	if a.Conn.Health().Err == nil {
		final, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalDrainTimeout)
		defer cancel()
		_ = a.Drain(final) // Otherwise the events wait for the next process.
	}
}

// watchBacklog also keeps the lease, so that a slow batch does not lose it.
func (a *Archive) watchBacklog(ctx context.Context) {
	var token redisdb.Version
	for {
		if backlog, err := ReadBacklog(ctx, a.Conn); err == nil {
			a.backlog.Store(&backlog)
		}
		token = a.acquireLease(ctx, token)
		a.holdsLease.Store(token != "")
		if !syncutil.Sleep(ctx, batchInterval) {
			return
		}
	}
}

// acquireLease renews the lease with token, or takes a free one, and returns its next token. It is empty if another process has it.
// The lease only saves work: the database's write lock is what makes archiving safe.
func (a *Archive) acquireLease(ctx context.Context, token redisdb.Version) redisdb.Version {
	if a.isFailing.Load() { // Another process may be able to reach the database.
		return ""
	}
	keyspace := a.Conn.Keyspace(shard.Shard(0).Prefix())
	transaction := redisdb.NewTransaction()
	transaction.AllowWhenFull = true
	transaction.Expect(keyspace.Key("history_lease"), token)
	transaction.Put(keyspace.Key("history_lease"), "", leaseTTL)
	if committed, err := keyspace.Commit(ctx, transaction, redisdb.Volatile); err != nil || !committed {
		return ""
	}
	return transaction.Version()
}

func (a *Archive) runArchiver(ctx context.Context) {
	var lastBatchAt time.Time
	for delay := batchInterval; syncutil.Sleep(ctx, delay); {
		delay = batchInterval
		if (!a.holdsLease.Load() && !a.isFailing.Load()) || a.Conn.CheckDataLoss() != nil {
			continue
		}
		end := a.readTarget(ctx)
		if end.isEmpty() && (end.err != nil || time.Since(lastBatchAt) < idleBatchInterval) {
			continue // The health monitor reports an unavailable Redis.
		}
		isReached := false
		err := a.Connect(ctx)
		if err == nil {
			isReached, err = a.archiveBatch(ctx, end)
		}
		a.logTransition(ctx, err)
		if err == nil {
			lastBatchAt = time.Now()
		}
		if err == nil && !isReached {
			delay = lockPause
		}
	}
}

func (a *Archive) logTransition(ctx context.Context, err error) {
	wasFailing := a.isFailing.Swap(err != nil)
	switch {
	case err != nil && !wasFailing && ctx.Err() == nil:
		a.Log.Warn("archiving is failing, so history events wait in Redis", "error", a.wrapError(err))
	case err == nil && wasFailing:
		a.Log.Info("archiving has resumed")
	}
}

// runMaintenance retries until it succeeds, so that a new database takes over promptly.
func (a *Archive) runMaintenance(ctx context.Context) {
	var (
		lastError    string
		maintainedAt time.Time
	)
	for syncutil.Sleep(ctx, batchInterval) {
		if !a.holdsLease.Load() || !a.isConnected.Load() || time.Since(maintainedAt) < maintenanceInterval {
			continue
		}
		err := cmp.Or(a.copyRecoveryData(ctx), a.takeOver(ctx), a.deleteExpired(ctx))
		if err == nil {
			maintainedAt = time.Now()
			lastError = ""
		} else if err.Error() != lastError && ctx.Err() == nil {
			lastError = err.Error()
			a.Log.Warn("the history database could not be maintained", "error", a.wrapError(err))
		}
	}
}

// update is history.DB.Update for a change that depends on Redis. It retries while the database is busy,
// and afterwards lets a waiting process get the write lock.
func (a *Archive) update(ctx context.Context, change func(*history.Tx) error) error {
	defer syncutil.Sleep(ctx, lockPause)
	return syncutil.Retry(ctx, updateTimeout, history.IsOutage, func() error {
		return a.DB.Update(ctx, func(tx *history.Tx) error {
			if err := cmp.Or(a.Conn.CheckDataLoss(), a.checkAttachment(ctx, &tx.Progress)); err != nil {
				return err
			}
			return change(tx)
		})
	})
}

// copyRecoveryData copies what can change with no event.
func (a *Archive) copyRecoveryData(ctx context.Context) error {
	return a.update(ctx, func(tx *history.Tx) (err error) {
		if end := a.readTarget(ctx); end.err != nil { // It proves that no shard has lost data.
			return end.err
		}
		if tx.Progress.PastTTLs, err = a.Store.ReadPastTTLs(ctx); err != nil {
			return wrapRedisError(err)
		}
		today := a.Calendar.DayOf(a.Conn.Now())
		return a.copyTotals(ctx, tx, listShardDays(today.Add(-1), today))
	})
}

func (a *Archive) deleteExpired(ctx context.Context) (err error) {
	for hasMore := true; hasMore && err == nil; {
		err = a.update(ctx, func(tx *history.Tx) (err error) {
			hasMore, err = tx.DeleteExpired(ctx, a.Conn.Now(), a.Config().Retention, a.Calendar)
			return err
		})
	}
	return err
}
