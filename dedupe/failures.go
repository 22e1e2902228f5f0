package dedupe

import (
	"context"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
)

// StopSharingFailures applies state.Transition.StopSharingFailure to every identity with a phone or ID number.
func (s *Store) StopSharingFailures(ctx context.Context, field identity.Field, number string, cause state.Failure) error {
	ids, err := s.FindByNumber(ctx, field, number)
	if err != nil {
		return err
	}
	lookups, err := s.lookUp(ctx, ids...)
	if err != nil {
		return err
	}
	for _, found := range lookups {
		if found.snapshot == nil || found.archiveVersion != "" || found.snapshot.Record.Failure != cause {
			continue
		}
		if err := s.updateDurably(ctx, found.view, func(c *change) { c.StopSharingFailure(cause) }); err != nil {
			return err
		}
	}
	return nil
}
