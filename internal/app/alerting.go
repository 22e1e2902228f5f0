package app

import (
	"context"
	"sync"

	"github.com/verifyonce/verifyonce/internal/alerting"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/monitor"
	"github.com/verifyonce/verifyonce/internal/registry"
)

// NewMonitor returns a reader of the state that all processes share.
func (s *Service) NewMonitor() monitor.Monitor {
	return monitor.Monitor{
		Conn:     s.Conn,
		Registry: s.Registry,
		Store:    s.Store,
		Ledger:   s.Ledger,
		Queues:   s.Queues,
		Calendar: s.Config().Calendar,
		Vendors:  func() []*limiter.Vendor { return s.Snapshot().Vendors },
		Clients:  func() map[string]*limiter.Client { return s.Snapshot().Clients },
	}
}

// NewDetector returns a detector of the active conditions.
func (s *Service) NewDetector() alerting.Detector {
	return alerting.Detector{Monitor: s.NewMonitor(), Config: s.Config}
}

// startAlerting runs the notifier, and in a worker the verdict watcher, until ctx ends or stop is called. stop waits for them.
func (s *Service) startAlerting(ctx context.Context, role registry.Role) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var goroutines sync.WaitGroup
	goroutines.Go(func() { s.NewDetector().RunNotifier(ctx, s.Log) })
	if role == registry.Worker { // Verdicts arrive only while a worker runs.
		goroutines.Go(func() { s.NewDetector().WatchVerdicts(ctx, s.Log) })
	}
	return func() {
		cancel()
		goroutines.Wait()
	}
}
