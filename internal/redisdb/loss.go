package redisdb

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/redis/go-redis/v9"
)

const (
	lossRecordPrefix = "vo:{recovery}:"
	lossRecordKey    = lossRecordPrefix + "record"

	// LossDetectionTime is how long a running process may take to detect and record a loss.
	LossDetectionTime = 3 * healthCheckInterval
)

// epoch is this process's view of one epoch of the lossRecord. Dataset markers are compared only within an epoch.
type epoch struct {
	record   lossRecord  // As it was when the process entered the epoch.
	lost     atomic.Bool // Once set, only a new epoch lets work continue.
	resuming atomic.Bool // The OnRecovery callback has yet to succeed. Scripts may run, but no new work starts.
}

// epochTracker holds the epoch of a Conn.
type epochTracker struct {
	current    atomic.Pointer[epoch] // Nil until the lossRecord has been read.
	onRecovery func(context.Context) error
}

func formatFenceField(epochID string) string { return "lost:" + epochID }

// OnRecovery sets the callback that CheckHealth runs after a recovery, until it succeeds, before new work may start.
// It must be set before Monitor runs.
func (c *Conn) OnRecovery(callback func(context.Context) error) { c.epochs.onRecovery = callback }

// Epoch returns an id that changes when the process resumes after a recovery.
func (c *Conn) Epoch() string {
	if current := c.epochs.current.Load(); current != nil {
		return current.record.Epoch
	}
	return ""
}

// CheckDataLoss returns ErrDataLost from when this process learns of a loss until it has resumed after the recovery.
func (c *Conn) CheckDataLoss() error {
	current := c.epochs.current.Load()
	if current != nil && (current.lost.Load() || current.resuming.Load()) {
		return ErrDataLost
	}
	return nil
}

// LoadEpoch writes nothing. Once it has returned, CheckDataLoss reports a loss that was recorded earlier.
func (c *Conn) LoadEpoch(ctx context.Context) error {
	if c.config.AcceptDataLoss {
		return nil
	}
	record, _, err := c.readLossRecord(ctx)
	if err == nil && record.Epoch != "" {
		c.enterFirstEpoch(record)
	}
	return err
}

func (c *Conn) enterFirstEpoch(record lossRecord) {
	first := &epoch{record: record}
	first.lost.Store(record.hasLoss())
	c.epochs.current.CompareAndSwap(nil, first)
}

func (c *Conn) getOrCreateEpoch(ctx context.Context) (*epoch, error) {
	if current := c.epochs.current.Load(); current != nil {
		return current, nil
	}
	var record lossRecord
	if !c.config.AcceptDataLoss {
		var err error
		if record, err = c.reportEpoch(ctx, &epoch{}); err != nil {
			return nil, err
		}
	}
	c.enterFirstEpoch(record)
	return c.epochs.current.Load(), nil
}

// recordLoss stops this process and tells all others. If Redis does not take the record now, synchronizeEpoch retries.
func (c *Conn) recordLoss(ctx context.Context, own *epoch) {
	if own.lost.CompareAndSwap(false, true) {
		_, _ = c.reportEpoch(context.WithoutCancel(ctx), own)
	}
}

// ReportLoss records a loss that something outside Redis has revealed, and returns ErrDataLost.
func (c *Conn) ReportLoss(ctx context.Context) error {
	own, err := c.getOrCreateEpoch(ctx)
	if err != nil {
		return err
	}
	c.recordLoss(ctx, own)
	return ErrDataLost
}

// synchronizeEpoch records a loss that Redis has no record of, stops at one that another process has recorded,
// and resumes after a recovery.
func (c *Conn) synchronizeEpoch(ctx context.Context) error {
	own, err := c.getOrCreateEpoch(ctx)
	if err != nil || c.config.AcceptDataLoss {
		return err
	}
	record, err := c.reportEpoch(ctx, own)
	if err != nil || record.hasLoss() {
		return err
	}
	if record.Epoch != own.record.Epoch {
		own = &epoch{record: record}
		own.resuming.Store(true)
		c.epochs.current.Store(own)
	}
	if !own.resuming.Load() {
		return nil
	}
	err = c.pingKeyspaces(ctx)
	if err == nil && c.epochs.onRecovery != nil {
		err = c.epochs.onRecovery(ctx)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errNotResumed, err)
	}
	own.resuming.Store(false)
	return nil
}

// reportEpoch adds the state of own to the lossRecord, and marks own as lost if the record then has a loss.
func (c *Conn) reportEpoch(ctx context.Context, own *epoch) (lossRecord, error) {
	record, confirm, err := c.updateLossRecord(ctx, func(record *lossRecord) bool {
		return record.addReport(own.record, own.lost.Load(), c.Now())
	})
	if err != nil {
		return record, err
	}
	if record.hasLoss() {
		own.lost.Store(true)
	}
	if confirm == nil {
		return record, nil
	}
	if record.hasLoss() {
		c.fenceKeyspaces(ctx, own.record.Epoch, record.Epoch)
	}
	return record, confirm()
}

// fenceKeyspaces makes the scripts of the given epochs fail at once, even in a process that started after the loss.
// A fence is never removed, because a recovery begins a new epoch. Without it, a process stops at its next health check.
func (c *Conn) fenceKeyspaces(ctx context.Context, ownEpoch, storedEpoch string) {
	var commands []redis.Cmder
	for _, keyspace := range c.listKeyspaces() {
		key := keyspace.Key("dataset")
		commands = append(commands, redis.NewIntCmd(ctx, "hset", key, formatFenceField(ownEpoch), 1, formatFenceField(storedEpoch), 1))
	}
	_ = c.Send(ctx, commands...)
}

func (c *Conn) readLossRecord(ctx context.Context) (record lossRecord, _ Version, _ error) {
	command := redis.NewStringCmd(ctx, "get", lossRecordKey)
	if err := c.Send(ctx, command); err != nil {
		return record, "", nameForbiddenCommand("GET", err)
	}
	stored := ParseValue(command.Val())
	if stored.Body == "" {
		return record, stored.Version, nil
	}
	if err := cbor.Unmarshal([]byte(stored.Body), &record); err != nil {
		return record, "", fmt.Errorf("decode %s: %w", lossRecordKey, err)
	}
	return record, stored.Version, nil
}

// updateLossRecord commits change with compare-and-set, without checking any dataset marker.
// The returned Confirm is nil if change reports that it has changed nothing.
func (c *Conn) updateLossRecord(ctx context.Context, change func(*lossRecord) bool) (lossRecord, Confirm, error) {
	keyspace := newKeyspace(c, lossRecordPrefix)
	for {
		record, version, err := c.readLossRecord(ctx)
		if err != nil || !change(&record) {
			return record, nil, err
		}
		body, err := cellEncoder.Marshal(record)
		if err != nil {
			return record, nil, fmt.Errorf("encode %s: %w", lossRecordKey, err)
		}
		transaction := NewTransaction()
		transaction.AllowWhenFull = true
		transaction.Expect(lossRecordKey, version)
		transaction.Put(lossRecordKey, string(body), 0)
		reply, confirm, err := keyspace.send(ctx, commitScript, Durable, &marker{}, transaction.listArguments())
		if err != nil || parseCommitReply(reply, confirm).Conflict == nil {
			return record, confirm, err
		}
	}
}

// ReadLossTime returns when the loss that awaits a recovery was detected, or the zero time if none is recorded.
func (c *Conn) ReadLossTime(ctx context.Context) (time.Time, error) {
	record, _, err := c.readLossRecord(ctx)
	return record.DetectedAt, err
}

var errRecoveryInterrupted = errors.New("data was lost again, or another recovery finished first: run verifyonce recover again")

// Recover ends the recorded loss. It first calls restore, which may use c while every other process is still stopped.
// After an error it may be repeated on a new Conn. It must not be used on a Conn whose health is monitored.
func (c *Conn) Recover(ctx context.Context, restore func(context.Context) error) error {
	initial, _, err := c.readLossRecord(ctx)
	if err != nil || !initial.hasLoss() {
		return err
	}
	nextEpoch := rand.Text()
	c.epochs.current.Store(&epoch{record: lossRecord{Epoch: nextEpoch}})
	for _, step := range []func(context.Context) error{c.Preflight, restore, c.pingKeyspaces} {
		if err := step(ctx); err != nil {
			return err
		}
	}

	_, confirm, err := c.updateLossRecord(ctx, func(record *lossRecord) bool {
		if record.Epoch != initial.Epoch {
			return false
		}
		record.endEpochs(nextEpoch)
		return true
	})
	if err != nil {
		return err
	}
	if confirm == nil {
		return errRecoveryInterrupted
	}
	return confirm()
}
