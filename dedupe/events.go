package dedupe

import (
	"context"
	"reflect"
	"slices"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// changedVerification is a verification as a change leaves it.
type changedVerification struct {
	archive

	isStored bool
	tags     *keyring.FieldTags // Nil if they are unknown, or recorded already.
}

func (v changedVerification) toEvent(policy state.Policy, now state.Timestamp) (event.Event, error) {
	record := &v.Snapshot.Record
	verification := &event.Verification{
		ID:            string(record.ID),
		Check:         v.Snapshot.Check.String(),
		CreatedAt:     int64(record.CreatedAt),
		Tags:          v.tags,
		FinishedAt:    int64(record.FinishedAt),
		ExpiresAt:     int64(record.ExpiresAt),
		InvalidatedAt: int64(record.InvalidatedAt),
		Verdict:       string(record.Verdict),
		Detail:        record.Detail,
		Failure:       string(record.Failure),
		Vendor:        record.Vendor,
		Carrier:       record.Carrier,
		Price:         record.Price,
		IsSimulated:   record.SimulatedFor != "",
		ImportID:      record.ImportID,
	}
	if record.CallID != "" {
		verification.CallID = ledger.Call{Verification: string(record.ID), Entry: record.CallID}.ID()
	}
	if record.IsOpen() || v.Fingerprint == "" {
		return event.Event{At: int64(now), Verification: verification}, nil
	}
	body, err := encode(archive{Snapshot: v.Snapshot})
	verification.Snapshot = &event.Snapshot{
		Fingerprint: v.Fingerprint,
		Body:        []byte(body),
		IsStored:    v.isStored,
		DeleteAfter: int64(policy.RestorableUntil(record)),
	}
	return event.Event{At: int64(now), Verification: verification}, err
}

// listChangedVerifications leaves out an open verification that existed before, because the history has nothing new of it.
func (c *change) listChangedVerifications() (changed []changedVerification) {
	home := c.homeEntry()
	for _, record := range c.next.Records() {
		previous := home.state.FindRecord(record.ID)
		if previous == nil || (!record.IsOpen() && !reflect.DeepEqual(previous, record)) {
			current := archive{Snapshot: c.next.Snapshot(record), Fingerprint: home.fingerprint}
			changed = append(changed, changedVerification{archive: current, isStored: record == c.next.Stored})
		}
	}
	for _, snapshot := range c.effects.Archived {
		changed = append(changed, changedVerification{archive: c.newArchive(snapshot)})
	}
	for index := range changed {
		if home.state.FindRecord(changed[index].Snapshot.Record.ID) == nil {
			changed[index].tags = new(c.getFieldTags())
		}
	}
	return changed
}

// addEvents tells the history database of the change.
func (c *change) addEvents(transaction *redisdb.Transaction, entries ledgerEntries) error {
	shardID, now := c.view.shard, int64(c.now)
	if c.effects.StateChanged {
		for _, changed := range c.listChangedVerifications() {
			next, err := changed.toEvent(c.policy, c.now)
			if err != nil {
				return err
			}
			event.Add(transaction, shardID, next)
		}
	}
	for _, call := range entries.calls {
		event.Add(transaction, shardID, event.Event{At: now, Call: &call})
	}
	for _, correction := range entries.corrections {
		event.AddCorrection(transaction, shardID, correction, event.ByWorker, c.now.Time())
	}
	for _, link := range entries.links {
		event.Add(transaction, shardID, event.Event{At: now, Link: &link})
	}
	addRequestEvents(transaction, shardID, c.requestEvents)
	return nil
}

// appendRequestEvent appends the event of an admitted request, if the request has an action to record.
func appendRequestEvent(events []event.Event, action *event.Action, admission state.Admission, now state.Timestamp) []event.Event {
	if action == nil || admission.Source == "" {
		return events
	}
	admitted := *action
	admitted.Source = string(admission.Source)
	admitted.Verification = string(admission.ID)
	return append(events, event.Event{At: int64(now), Action: &admitted})
}

func addRequestEvents(transaction *redisdb.Transaction, shardID shard.Shard, events []event.Event) {
	for _, next := range events {
		event.Add(transaction, shardID, next)
	}
}

// countRequests records requests that change no state. If they have events, the result waits until those are durable.
func (s *Store) countRequests(ctx context.Context, shardID shard.Shard, counters []ledger.Counter, events []event.Event) redisdb.Confirm {
	counts := ledger.Counts{Counters: counters}
	if events != nil {
		counts.AddDurable = func(transaction *redisdb.Transaction, shardID shard.Shard) {
			addRequestEvents(transaction, shardID, events)
		}
	}
	return s.ledger.StartCount(ctx, shardID, counts)
}

// RecordErasure appends an erasure to every shard's stream, so that it follows each event that it concerns.
func (s *Store) RecordErasure(ctx context.Context, erasure event.Erasure) error {
	_, err := shard.ForEach(func(shardID shard.Shard) (bool, error) {
		transaction := redisdb.NewTransaction()
		transaction.AllowWhenFull = true
		event.Add(transaction, shardID, event.Event{At: int64(s.now()), Erasure: &erasure})
		return s.keyspaces[shardID].Commit(ctx, transaction, redisdb.Durable)
	})
	return err
}

// ExportPage returns the events that describe some verifications as they are when it is called.
type ExportPage func(context.Context) ([]event.Event, error)

// Export visits everything that a new history database must take over from the store, a page at a time.
func (s *Store) Export(ctx context.Context, visit func(ExportPage) error) error {
	const pageSize = 2000
	for shardID := range shard.Shard(shard.Count) {
		entries, err := s.searchIndex(ctx, shardID, func(indexEntry) bool { return true })
		if err != nil {
			return err
		}
		for page := range slices.Chunk(entries, pageSize) {
			if err := visit(func(ctx context.Context) ([]event.Event, error) { return s.exportEntries(ctx, page) }); err != nil {
				return err
			}
		}
	}
	return visit(s.exportMarkers)
}

func (s *Store) exportEntries(ctx context.Context, entries []indexEntry) (events []event.Event, _ error) {
	ids := make([]state.ID, len(entries))
	for index, entry := range entries {
		ids[index] = entry.id()
	}
	lookups, err := s.lookUp(ctx, ids...)
	if err != nil {
		return nil, err
	}
	for index, found := range lookups {
		// A verification that has moved to another secret has an entry for each.
		if found.snapshot == nil || found.fingerprint == "" || found.fingerprint.Tag() != entries[index].tagAt(fingerprintOffset) {
			continue
		}
		current := changedVerification{
			archive:  archive{Snapshot: *found.snapshot, Fingerprint: found.fingerprint},
			isStored: found.isStored(),
			tags:     new(entries[index].fieldTags()),
		}
		next, err := current.toEvent(s.settings().Policy, s.now())
		if err != nil {
			return nil, err
		}
		events = append(events, next)
		for _, call := range found.snapshot.Calls {
			if call.JobID != ids[index] {
				events = append(events, event.Event{Link: new(toLedgerCall(call, found.snapshot.Check).LinkTo(string(ids[index])))})
			}
		}
	}
	return events, nil
}

// isStored reports whether the verification is its identity's stored result.
func (l lookup) isStored() bool {
	if l.snapshot == nil || l.archiveVersion != "" {
		return false
	}
	stored := l.view.entries[0].state.Stored
	return stored != nil && stored.ID == l.snapshot.Record.ID
}
