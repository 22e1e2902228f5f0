package app

import (
	"context"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/internal/archive"
)

// Recover lets every process run again after a loss of data. It does nothing if no loss is recorded.
// Other processes stay stopped until every step has completed. history is nil if there is nothing to restore from.
func (s *Service) Recover(ctx context.Context, history *archive.Recovery) error {
	steps := []func(context.Context) error{s.rebuildSnapshot, s.migrateRedis} // A restored backup may be in an earlier format.
	if history != nil {
		steps = []func(context.Context) error{history.RestoreRootKey, s.rebuildSnapshot, s.migrateRedis, history.Restore}
		// In this order, or the restored spending would get the corrections from invoices a second time.
		steps = append(steps, s.NewReconciler().AdjustBudgets, s.restoreSpending)
	}
	return s.Conn.Recover(ctx, func(ctx context.Context) error {
		for _, step := range steps {
			if err := step(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

// rebuildSnapshot adopts the root key that Redis has after a recovery, and registers the active config there again.
func (s *Service) rebuildSnapshot(ctx context.Context) error {
	s.snapshotMu.Lock()
	defer s.snapshotMu.Unlock()
	active := s.Snapshot()
	next, err := s.newSnapshot(ctx, active.Config)
	if err != nil {
		return err
	}
	next.LoadedAt = active.LoadedAt // It orders the configs of all processes.
	next.Store.Keyring, err = dedupe.OpenKeyring(ctx, s.Conn, active.Config.Secret, active.Config.PreviousSecret)
	if err != nil {
		return err
	}
	if err := s.extendSnapshot(ctx, next, s.roles...); err != nil {
		return err
	}
	s.activateSnapshot(ctx, next)
	return nil
}
