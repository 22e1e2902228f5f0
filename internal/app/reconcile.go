package app

import "github.com/verifyonce/verifyonce/internal/reconcile"

// NewReconciler returns nil if there is no history database.
func (s *Service) NewReconciler() *reconcile.Service {
	if s.Archive == nil {
		return nil
	}
	return &reconcile.Service{
		Conn:   s.Conn,
		Store:  s.Store,
		Ledger: s.Ledger,
		Audit:  s.Audit,
		Config: s.Config,
		Calls:  s.Calls,
		Drain:  s.Archive.Drain,
	}
}
