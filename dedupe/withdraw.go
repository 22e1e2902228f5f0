package dedupe

import (
	"context"
	"fmt"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/syncutil"
)

// Withdraw reverts the one request that got admission, so that no call starts for it. Call it at most once for each admission.
// Concurrent calls for one verification share a commit, so they never conflict.
func (s *Store) Withdraw(ctx context.Context, admission state.Admission) error {
	if !admission.IsOpen() {
		return nil
	}
	err := s.withdrawals.Do(admission.ID, admission, func(admissions []state.Admission, results []error) {
		syncutil.Fill(results, s.withdrawAll(context.WithoutCancel(ctx), admissions))
	})
	if err != nil {
		return fmt.Errorf("withdraw: %w", err)
	}
	return nil
}

// withdrawAll takes admissions that have the same ID.
func (s *Store) withdrawAll(ctx context.Context, admissions []state.Admission) error {
	lookups, err := s.lookUp(ctx, admissions[0].ID)
	if err != nil {
		return err
	}
	found := lookups[0]
	if found.snapshot == nil || !found.snapshot.Record.IsOpen() {
		return nil
	}
	return s.updateDurably(ctx, found.view, func(c *change) {
		for _, admission := range admissions {
			c.Withdraw(admission)
		}
	})
}
