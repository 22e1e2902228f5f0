package dedupe

import (
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// addTo translates the change into guards and Redis commands.
func (c *change) addTo(transaction *redisdb.Transaction) error {
	transaction.AllowWhenFull = !c.rejectWhenFull
	c.view.addGuards(transaction)
	if records := c.next.Records(); len(records) > 0 && c.view.isEmpty() && c.restored == nil {
		// If the state is deleted before this commit is resent, only the id key shows that the commit has been applied.
		transaction.Expect(idKey(records[0].ID), "")
	}
	home := c.homeEntry()
	writer := stateWriter{transaction: transaction, shard: c.view.shard, fingerprint: home.fingerprint, now: c.now}
	if c.effects.StateChanged {
		// The state comes first, so that a Redis at maxmemory rejects the whole transaction.
		if err := writer.writeState(home.state, c.next); err != nil {
			return err
		}
		if err := c.addRecords(writer); err != nil {
			return err
		}
	}
	writer.deleteTimers(c.staleTimers, c.next)
	c.addLock(transaction)
	entries := c.newLedgerEntries()
	entries.addTo(transaction, c.view.shard)
	c.addCounters(transaction)
	c.addNotifications(transaction)
	if !c.recordsHistory {
		return nil
	}
	return c.addEvents(transaction, entries)
}

func (c *change) newArchive(snapshot state.Snapshot) archive {
	if slices.Contains(c.effects.Erased, snapshot.Record.ID) {
		return archive{Snapshot: snapshot}
	}
	return archive{Snapshot: snapshot, Fingerprint: c.homeEntry().fingerprint}
}

// getFieldTags requires a change that knows its identity, as every change that creates a verification does.
func (c *change) getFieldTags() keyring.FieldTags {
	if c.restored != nil {
		return c.restored.tags
	}
	return c.homeEntry().keys.TagFields(c.view.subject)
}

// addRecords maintains the keys through which verifications are found, other than the pointers of those in the state.
func (c *change) addRecords(writer stateWriter) error {
	transaction := writer.transaction
	home := c.homeEntry()
	for _, index := range c.moved {
		transaction.Add("DEL", stateKey(c.view.shard, c.view.entries[index].fingerprint))
	}
	for _, id := range c.effects.Erased {
		transaction.Add("DEL", idKey(id))
	}

	records := c.next.Records()
	for _, snapshot := range c.effects.Archived {
		if err := writer.writeArchive(c.newArchive(snapshot)); err != nil {
			return err
		}
		records = append(records, &snapshot.Record)
	}
	for _, record := range records {
		if home.state.FindRecord(record.ID) == nil {
			entry := newIndexEntry(record.ID, home.fingerprint, c.getFieldTags())
			transaction.Add("RPUSH", indexKey(c.view.shard), string(entry))
		}
	}
	return nil
}

func (c *change) addLock(transaction *redisdb.Transaction) {
	switch {
	case c.effects.ReleaseLock:
		transaction.Add("DEL", c.view.lockKey())
	case c.renewLock != "":
		transaction.Add("SET", c.view.lockKey(), string(c.renewLock), "PX", state.LockTTL.Milliseconds())
	}
}

func (c *change) addCounters(transaction *redisdb.Transaction) {
	shardID := c.view.shard
	check := c.next.Check
	for _, counter := range c.requestCounters() {
		ledger.AddCount(transaction, shardID, counter, 1)
	}
	for _, saving := range c.effects.Savings {
		counter := ledger.Counter{
			Event: ledger.Shared, Day: c.today, Client: saving.Client, Check: check, Vendor: saving.Vendor, Price: saving.Price,
			SimulatedFor: c.getSimulatedFor(saving.Vendor),
		}
		ledger.AddCount(transaction, shardID, counter, saving.RequestCount)
	}
	for _, failure := range c.effects.Failures {
		ledger.AddFailure(transaction, shardID, c.today, ledger.FailureGroup{Cause: string(failure.Failure), Client: failure.Client})
	}
}

func (c *change) requestCounters() []ledger.Counter {
	counters := make([]ledger.Counter, len(c.effects.Requests))
	for index, request := range c.effects.Requests {
		counters[index] = ledger.Counter{
			Event:  ledger.Event(request.Source),
			Day:    c.today,
			Client: request.Client,
			Check:  c.next.Check,
			Vendor: request.Vendor,
			Price:  request.Price,

			SimulatedFor: c.getSimulatedFor(request.Vendor),
		}
	}
	return counters
}

// getSimulatedFor returns the mark of the stored result, if the counter's vendor gave it.
func (c *change) getSimulatedFor(vendor string) string {
	if stored := c.next.Stored; stored != nil && stored.Vendor == vendor {
		return stored.SimulatedFor
	}
	return ""
}

func (c *change) addNotifications(transaction *redisdb.Transaction) {
	addWebhooks(transaction, c.effects.Webhooks)
	for _, id := range c.effects.Finished {
		transaction.Add("PUBLISH", finishedChannel, string(id))
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(c.effects.Wakeups))) {
		transaction.Add("PUBLISH", wakeupChannel, string(id))
	}
}

// stateWriter adds the commands that store one identity's state, and the keys that are derived from it.
type stateWriter struct {
	transaction *redisdb.Transaction
	shard       shard.Shard
	fingerprint keyring.Fingerprint
	now         state.Timestamp
}

// ttlUntil returns 0, which means no TTL, for a zero expiresAt.
func (w stateWriter) ttlUntil(expiresAt state.Timestamp) time.Duration {
	if expiresAt == 0 {
		return 0
	}
	return max(time.Millisecond, expiresAt.Sub(w.now))
}

func (w stateWriter) writeState(before, after state.State) error {
	key := stateKey(w.shard, w.fingerprint)
	if after.IsEmpty() {
		w.transaction.Add("DEL", key)
	} else {
		body, err := encode(after)
		if err != nil {
			return err
		}
		w.transaction.Put(key, body, w.ttlUntil(after.ExpiresAt()))
	}
	w.writePointers(before, after)
	w.writeTimers(before.Timers(), after.Timers())
	w.writeOwnerCounts(before, after)
	return nil
}

// writePointers points the id of each new verification at the state. A pointer gets its TTL when the verification finishes.
func (w stateWriter) writePointers(before, after state.State) {
	pointer := pointerPrefix + string(w.fingerprint)
	for _, record := range after.Records() {
		previous := before.FindRecord(record.ID)
		switch {
		case previous != nil && previous.IsOpen() == record.IsOpen():
		case record.IsOpen():
			w.transaction.Add("SET", idKey(record.ID), pointer)
		default:
			w.transaction.Add("SET", idKey(record.ID), pointer, "PX", w.ttlUntil(record.ReadableUntil()).Milliseconds())
		}
	}
}

func (w stateWriter) writeTimers(before, after map[state.Timer]state.Timestamp) {
	for timer, at := range after {
		if before[timer] == at {
			continue
		}
		w.transaction.Add("ZADD", timerKey(w.shard, timer), int64(at), string(w.fingerprint))
		if timer.Kind == state.TaskTimer {
			w.transaction.Add("SADD", queuesKey(w.shard), timer.Queue.String())
		}
	}
	for timer := range before {
		if _, kept := after[timer]; !kept {
			w.transaction.Add("ZREM", timerKey(w.shard, timer), string(w.fingerprint))
		}
	}
}

// deleteTimers deletes those of timers that current lacks.
func (w stateWriter) deleteTimers(timers []state.Timer, current state.State) {
	for _, timer := range timers {
		if _, kept := current.Timers()[timer]; !kept {
			w.transaction.Add("ZREM", timerKey(w.shard, timer), string(w.fingerprint))
		}
	}
}

func (w stateWriter) writeArchive(archived archive) error {
	body, err := encode(archived)
	if err != nil {
		return err
	}
	record := &archived.Snapshot.Record
	w.transaction.Put(idKey(record.ID), body, w.ttlUntil(record.ReadableUntil()))
	return nil
}
