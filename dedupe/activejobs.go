package dedupe

import (
	"context"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// FindActiveJobs returns those of jobIDs whose calls a worker may still correct: the jobs that are open,
// and those with a call that was abandoned after abandonedAfter.
func (s *Store) FindActiveJobs(ctx context.Context, jobIDs []state.ID, abandonedAfter time.Time) (active []state.ID, _ error) {
	lookups, err := s.lookUp(ctx, jobIDs...)
	if err != nil {
		return nil, err
	}
	for index, found := range lookups {
		if found.fingerprint == "" {
			continue
		}
		jobID := jobIDs[index]
		if found.archiveVersion != "" { // The job may go on for its verification of the other priority.
			if found.view, err = s.loadOne(ctx, newFingerprintView(jobID.Shard(), found.fingerprint)); err != nil {
				return nil, err
			}
		}
		current := found.view.entries[0].state
		awaitsReport := slices.ContainsFunc(current.CallsOf(jobID), func(call state.Call) bool {
			return call.Kind == outcome.Abandoned && call.FinishedAt > state.TimestampOf(abandonedAfter)
		})
		if awaitsReport || (current.Job != nil && current.Job.ID == jobID) {
			active = append(active, jobID)
		}
	}
	return active, nil
}
