package dedupe

import (
	"context"
	"slices"
	"strings"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// History is a verification with its requesters and calls.
type History struct {
	state.Verification

	Requesters []state.Requester // By client name.
	Calls      []ledger.Call
	ImportID   string
}

// Inspect returns a verification for an operator, whichever clients requested it. It returns nil if there is none.
func (s *Store) Inspect(ctx context.Context, id state.ID) (history *History, _ error) {
	lookups, err := s.lookUp(ctx, id)
	if err != nil || lookups[0].snapshot == nil {
		return history, err
	}
	snapshot := lookups[0].snapshot
	history = &History{Verification: snapshot.Verification(), Requesters: snapshot.Record.Requesters, ImportID: snapshot.Record.ImportID}
	slices.SortFunc(history.Requesters, func(a, b state.Requester) int { return strings.Compare(a.Client, b.Client) })
	for _, call := range snapshot.Calls {
		history.Calls = append(history.Calls, toLedgerCall(call, snapshot.Check))
	}
	history.Calls, err = s.ledger.ApplyCorrections(ctx, id.Shard(), history.Calls) // An archived call may have been corrected since.
	return history, err
}

// FindByNumber returns the ids of the verifications with a phone or ID number. Some of them may have expired.
func (s *Store) FindByNumber(ctx context.Context, field identity.Field, number string) (ids []state.ID, _ error) {
	query := newNumberQuery(s.Keyring(), field, number)
	for shardID := range shard.Shard(shard.Count) {
		entries, err := s.searchIndex(ctx, shardID, query.matches)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			ids = append(ids, entry.id())
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids))), nil
}
