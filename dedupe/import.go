package dedupe

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// PastResult is a verdict that was paid for elsewhere.
type PastResult struct {
	Identity   identity.Identity
	Verdict    outcome.Verdict // If it is empty, the result only ends the reuse of an older one.
	VerifiedAt time.Time
}

// ImportOptions apply to every result of one import.
type ImportOptions struct {
	ID      string       // Unique to this run.
	Price   money.Amount // What each reuse of a result saves.
	Replace bool         // Overwrite an imported result that has another verdict for the same time.
}

// Importer is one run of an import. It is safe for concurrent use.
type Importer struct {
	store   *Store
	options ImportOptions
	markers markerCache

	mu     sync.Mutex
	counts map[state.ImportOutcome]int
}

// NewImporter starts an import.
func (s *Store) NewImporter(ctx context.Context, options ImportOptions) (*Importer, error) {
	return &Importer{store: s, options: options, counts: map[state.ImportOutcome]int{}}, s.loadPastTTLs(ctx)
}

// Count returns how many results have had an outcome so far.
func (i *Importer) Count(result state.ImportOutcome) int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.counts[result]
}

// Import stores results, whose TTLs run from when they were verified. It is safe to repeat.
func (i *Importer) Import(ctx context.Context, results []PastResult) error {
	ring := i.store.Keyring()
	rows := make([]importRow, len(results))
	for index, result := range results {
		rows[index] = importRow{PastResult: result, view: newIdentityView(ring, result.Identity)}
	}
	viewOf := func(row importRow) view { return row.view }
	err := commitInBatches(ctx, rows, viewOf, func(batch []importRow) (bool, error) { return i.tryBatch(ctx, batch[0].view.shard, batch) })
	if err != nil {
		return fmt.Errorf("store imported results: %w", err)
	}
	return nil
}

type importRow struct {
	PastResult

	view view
}

func (i *Importer) tryBatch(ctx context.Context, shardID shard.Shard, rows []importRow) (committed bool, _ error) {
	markers, err := i.store.getMarkers(ctx, &i.markers, nil)
	if err != nil {
		return false, err
	}
	views := make([]view, len(rows))
	for index, row := range rows {
		views[index] = row.view
	}
	if err := i.store.load(ctx, views); err != nil {
		return false, err
	}

	transaction := redisdb.NewTransaction()
	transaction.Expect(erasureVersionKey(shardID), markers.versions[shardID])
	outcomes := make([]state.ImportOutcome, len(rows))
	for index, row := range rows {
		c := i.store.newChange(views[index], func(c *change) {
			c.rejectWhenFull = true
			outcomes[index] = c.Import(i.newCommand(row, markers))
		})
		if err := c.addTo(transaction); err != nil {
			return false, err
		}
	}
	result, err := i.store.keyspaces[shardID].StartCommit(ctx, transaction, redisdb.Durable)
	switch {
	case err != nil:
	case result.Conflict == nil:
		if err = result.Confirm(); err == nil {
			i.addCounts(outcomes)
		}
	case result.Conflict[0].Version != markers.versions[shardID]:
		_, err = i.store.getMarkers(ctx, &i.markers, markers)
	}
	return result.Conflict == nil, err
}

func (i *Importer) newCommand(row importRow, markers *markerSet) state.ImportCommand {
	return state.ImportCommand{
		ImportID:   i.options.ID,
		Check:      row.Identity.Check,
		Verdict:    row.Verdict,
		VerifiedAt: state.TimestampOf(row.VerifiedAt),
		Price:      i.options.Price,
		Replace:    i.options.Replace,
		ErasedAt:   markers.findErasure(row.view),
	}
}

func (i *Importer) addCounts(outcomes []state.ImportOutcome) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, result := range outcomes {
		i.counts[result]++
	}
}
