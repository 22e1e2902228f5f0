package dedupe

import (
	"context"

	"github.com/verifyonce/verifyonce/dedupe/state"
)

// Reuse compares a finished verification with what a new request for its identity would receive.
type Reuse struct {
	// IsOutdated means that its verdict is no longer reused, or that a verdict has followed its failure.
	IsOutdated bool

	Replacement *state.Snapshot // The result that is reused instead, if there is one.
}

// InspectReuse returns the zero Reuse for a verification that is unknown or open.
func (s *Store) InspectReuse(ctx context.Context, id state.ID) (Reuse, error) {
	lookups, err := s.lookUp(ctx, id)
	if err != nil || lookups[0].snapshot == nil || lookups[0].snapshot.Record.IsOpen() {
		return Reuse{}, err
	}
	found := lookups[0]
	if found.archiveVersion != "" {
		if found.view, err = s.loadOne(ctx, newFingerprintView(id.Shard(), found.fingerprint)); err != nil {
			return Reuse{}, err
		}
	}

	record, current := &found.snapshot.Record, found.view.entries[0].state
	hasVerdict := record.Verdict != ""
	request := state.Request{Vendors: record.LimitedTo} // A result that is limited to some vendors is current for their clients.
	if !s.withPastTTLs(s.settings().Policy).CanReuse(current.Stored, request, s.now()) {
		return Reuse{IsOutdated: hasVerdict}, nil
	}
	isSameResult := current.Stored.Origin() == record.Origin() && hasVerdict
	isOlderThanFailure := !hasVerdict && current.Stored.FinishedAt < record.FinishedAt
	if isSameResult || isOlderThanFailure {
		return Reuse{}, nil
	}
	return Reuse{IsOutdated: true, Replacement: new(current.Snapshot(current.Stored))}, nil
}
