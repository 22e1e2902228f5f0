package dedupe

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

const (
	// These keep each read to about a millisecond of Redis's time, and leave Redis time for other requests.
	scanPageSize      = 200
	parallelScanPages = 4

	parallelInvalidations = 50
)

// Selection is what a state.Selector has matched.
type Selection struct {
	Verifications []Selected // Oldest first.
	CallsInFlight int
}

// Selected is a verification with a selected result, as it was before the operation.
type Selected struct {
	state.Verification

	Origin      state.Origin
	Requesters  []state.Requester
	WasReusable bool // The next request would have received it.
}

// FindOrigins returns the origins of the completed verifications among ids, and the other ids.
func (s *Store) FindOrigins(ctx context.Context, ids []state.ID) (origins map[state.Origin]bool, otherIDs []state.ID, _ error) {
	lookups, err := s.lookUp(ctx, ids...)
	origins = map[state.Origin]bool{}
	for index, found := range lookups {
		if found.snapshot != nil && found.snapshot.Record.Verdict != "" {
			origins[found.snapshot.Record.Origin()] = true
		} else {
			otherIDs = append(otherIDs, ids[index])
		}
	}
	return origins, otherIDs, err
}

// PreviewInvalidation returns what Invalidate would select, and writes nothing.
func (s *Store) PreviewInvalidation(ctx context.Context, selector state.Selector) (Selection, error) {
	return (&invalidation{store: s, selector: selector, isPreview: true}).run(ctx)
}

// Invalidate revokes the selected results, and the selected calls that are in flight. Once it has returned without an error,
// no request receives one of them. It is safe to repeat.
func (s *Store) Invalidate(ctx context.Context, selector state.Selector) (Selection, error) {
	return (&invalidation{store: s, selector: selector}).run(ctx)
}

// invalidation is one pass over the store.
type invalidation struct {
	store     *Store
	selector  state.Selector
	isPreview bool

	mu            sync.Mutex
	selected      map[state.ID]Selected
	callsInFlight map[string]bool // By call id.
}

func (v *invalidation) run(ctx context.Context) (Selection, error) {
	v.selected = map[state.ID]Selected{}
	v.callsInFlight = map[string]bool{}
	err := v.store.loadPastTTLs(ctx)
	for _, shardID := range v.listShards() {
		if err == nil {
			err = redisdb.RetryBulkStep(ctx, func() error { return v.visitShard(ctx, shardID) })
		}
	}
	if err != nil {
		err = fmt.Errorf("invalidate: %w", err)
	}
	verifications := slices.SortedFunc(maps.Values(v.selected), func(a, b Selected) int {
		return cmp.Or(a.FinishedAt.Compare(b.FinishedAt), cmp.Compare(a.ID, b.ID))
	})
	return Selection{Verifications: verifications, CallsInFlight: len(v.callsInFlight)}, err
}

func (v *invalidation) listShards() []shard.Shard {
	hasOrigin := map[shard.Shard]bool{}
	for origin := range v.selector.Origins {
		hasOrigin[origin.ID.Shard()] = true
	}
	return slices.DeleteFunc(shard.All(), func(shardID shard.Shard) bool { return v.selector.Origins != nil && !hasOrigin[shardID] })
}

// visitShard reads every verification once. A result can reach further verifications between that read and the commit,
// so it then reads the verifications of the identities that it has changed, until nothing is left to change.
func (v *invalidation) visitShard(ctx context.Context, shardID shard.Shard) error {
	matches := func(indexEntry) bool { return true }
	for {
		entries, err := v.store.searchIndex(ctx, shardID, matches)
		if err != nil {
			return err
		}
		targets, err := v.findTargets(ctx, entries)
		if err != nil || v.isPreview || len(targets) == 0 {
			return err
		}
		err = syncutil.InParallel(ctx, parallelInvalidations, len(targets), func(ctx context.Context, index int) error {
			return v.apply(ctx, targets[index].lookup)
		})
		if err != nil {
			return err
		}

		changed := map[keyring.Tag]bool{}
		for _, target := range targets {
			changed[target.fingerprintTag] = true
		}
		matches = func(entry indexEntry) bool { return changed[entry.tagAt(fingerprintOffset)] }
	}
}

// target is a state or an archive that must be changed.
type target struct {
	lookup

	fingerprintTag keyring.Tag
}

func (v *invalidation) findTargets(ctx context.Context, entries []indexEntry) ([]target, error) {
	pages := slices.Collect(slices.Chunk(entries, scanPageSize))
	targetsByPage := make([][]target, len(pages))
	err := syncutil.InParallel(ctx, parallelScanPages, len(pages), func(ctx context.Context, page int) (err error) {
		targetsByPage[page], err = v.findPageTargets(ctx, pages[page])
		return err
	})
	return slices.Concat(targetsByPage...), err
}

// findPageTargets also reads the states of archived verifications. A state can have an abandoned call and no verification,
// and then only an archive leads to it.
func (v *invalidation) findPageTargets(ctx context.Context, entries []indexEntry) (targets []target, _ error) {
	ids := make([]state.ID, len(entries))
	for index, entry := range entries {
		ids[index] = entry.id()
	}
	lookups, err := v.store.lookUp(ctx, ids...)
	if err != nil {
		return nil, err
	}
	var views []view
	for index, found := range lookups {
		if found.snapshot != nil && v.inspect(found) {
			targets = append(targets, target{lookup: found, fingerprintTag: entries[index].tagAt(fingerprintOffset)})
		}
		if found.archiveVersion != "" && found.fingerprint != "" {
			views = append(views, newFingerprintView(ids[index].Shard(), found.fingerprint))
		}
	}
	if err := v.store.load(ctx, views); err != nil {
		return nil, err
	}
	for _, loaded := range views {
		own := loaded.entries[0]
		if own.state.HasPendingCalls() && v.store.newChange(loaded, func(c *change) { c.Invalidate(v.selector) }).effects.StateChanged {
			targets = append(targets, target{lookup: lookup{view: loaded}, fingerprintTag: own.fingerprint.Tag()})
		}
	}
	return targets, nil
}

// inspect adds a verification to the selection if it is selected, and reports whether there is something to change.
func (v *invalidation) inspect(found lookup) (needsChange bool) {
	isSelected := v.selector.Matches(*found.snapshot)
	var result state.Invalidation
	if found.archiveVersion != "" {
		needsChange = isSelected && found.snapshot.Record.InvalidatedAt == 0
	} else if isSelected || found.view.entries[0].state.HasPendingCalls() {
		needsChange = v.store.newChange(found.view, func(c *change) { result = c.Invalidate(v.selector) }).effects.StateChanged
	}

	v.mu.Lock()
	defer v.mu.Unlock()
	if result.CallInFlight {
		v.callsInFlight[found.view.entries[0].state.Job.Intent.ID] = true
	}
	record := &found.snapshot.Record
	if isSelected {
		selected, isKnown := v.selected[record.ID]
		if !isKnown {
			selected = Selected{Verification: found.snapshot.Verification(), Origin: record.Origin(), WasReusable: result.WasReusable}
		}
		selected.Requesters = record.Requesters // Another client may have received it since the first read.
		v.selected[record.ID] = selected
	}
	return needsChange
}

func (v *invalidation) apply(ctx context.Context, found lookup) error {
	if found.archiveVersion == "" {
		return v.store.updateDurably(ctx, found.view, func(c *change) { c.Invalidate(v.selector) })
	}
	record := found.snapshot.Record
	shardID := record.ID.Shard()
	if found.fingerprint != "" {
		err := v.store.updateDurably(ctx, newFingerprintView(shardID, found.fingerprint), func(c *change) { c.RevokeVerdict(record.Verdict) })
		if err != nil {
			return err
		}
	}

	transaction := redisdb.NewTransaction()
	transaction.AllowWhenFull = true
	transaction.Expect(idKey(record.ID), found.archiveVersion) // After a conflict, the next pass reads it again.
	writer := stateWriter{transaction: transaction, shard: shardID, now: v.store.now()}
	addWebhooks(transaction, found.snapshot.Record.Invalidate(writer.now))
	invalidated := archive{Snapshot: *found.snapshot, Fingerprint: found.fingerprint}
	if err := writer.writeArchive(invalidated); err != nil {
		return err
	}
	if v.store.recordsHistory {
		next, err := changedVerification{archive: invalidated}.toEvent(v.store.settings().Policy, writer.now)
		if err != nil {
			return err
		}
		event.Add(transaction, shardID, next)
	}
	_, err := v.store.keyspaces[shardID].Commit(ctx, transaction, redisdb.Durable)
	return err
}
