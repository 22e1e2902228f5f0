package app

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/registry"
	"github.com/verifyonce/verifyonce/internal/syncutil"
)

// Role is a component of a process, the API or the worker, that derives its settings from each snapshot.
type Role struct {
	Kind registry.Role

	// Extend adds the role's part to a snapshot that is not yet active. An error prevents it from becoming active.
	Extend func(context.Context, *Snapshot) error
}

type runningRole struct {
	Role

	id string
}

// RunRole extends the active snapshot and every later one, and sends heartbeats and notifications until run returns.
func (s *Service) RunRole(ctx context.Context, role Role, run func() error) error {
	running := &runningRole{Role: role, id: rand.Text()}
	if err := s.addRole(ctx, running); err != nil {
		return err
	}
	detachedCtx := context.WithoutCancel(ctx)        // A worker that is stopping still has calls in flight.
	defer s.Registry.Remove(detachedCtx, running.id) //nolint:errcheck // Otherwise its entry times out.

	var heartbeats sync.WaitGroup
	defer heartbeats.Wait()
	heartbeatCtx, stop := context.WithCancel(detachedCtx)
	defer stop()
	heartbeats.Go(func() {
		for syncutil.Sleep(heartbeatCtx, registry.HeartbeatInterval) {
			s.snapshotMu.Lock()
			_ = s.sendHeartbeat(heartbeatCtx, running) // The health monitor reports an unavailable Redis.
			s.snapshotMu.Unlock()
		}
	})
	defer s.startAlerting(ctx, role.Kind)()
	return run()
}

func (s *Service) addRole(ctx context.Context, role *runningRole) error {
	s.snapshotMu.Lock()
	defer s.snapshotMu.Unlock()
	next := *s.Snapshot()
	if err := s.extendSnapshot(ctx, &next, role); err != nil {
		return err
	}
	s.snapshot.Store(&next)
	s.roles = append(s.roles, role)
	return s.sendHeartbeat(ctx, role)
}

// extendSnapshot loads the TLS certificate into next, and lets each of roles add its settings.
func (s *Service) extendSnapshot(ctx context.Context, next *Snapshot, roles ...*runningRole) (err error) {
	next.TLS, err = next.Config.TLS.Load()
	if err != nil {
		return err
	}
	for _, role := range roles {
		if err := role.Extend(ctx, next); err != nil {
			return err
		}
	}
	return nil
}

// ClientBudgets returns the budget of every client, by name.
func (s *Snapshot) ClientBudgets() map[string]budget.Budget {
	budgets := map[string]budget.Budget{}
	for _, client := range s.Config.Clients {
		budgets[client.Name] = client.Budget
	}
	return budgets
}

// DescribeProcess returns this process's entry for the registry. It has digests in place of config values.
func (s *Service) DescribeProcess() registry.Process {
	snapshot := s.Snapshot()
	ring := snapshot.Store.Keyring
	host, _ := os.Hostname()
	process := registry.Process{
		Host:         host,
		PID:          os.Getpid(),
		Secrets:      ring.CheckValues(),
		Sections:     map[string]string{},
		ReloadFailed: s.reloadFailed.Load(),

		LogUnwritable: s.Audit.Check() != nil,
	}
	for key, text := range snapshot.Config.Sections {
		process.Sections[key] = ring.Digest(text)
	}
	return process
}

func (s *Service) sendHeartbeat(ctx context.Context, role *runningRole) error {
	process := s.DescribeProcess()
	process.ID = role.id
	process.Role = role.Kind
	if role.Kind == registry.API {
		process.Clients = s.Snapshot().ClientBudgets()
	}
	err := errors.Join(s.Registry.SendHeartbeat(ctx, process), s.trackSecrets(ctx), s.Store.RecordTTLs(ctx))
	s.secretReplaced.Store(errors.Is(s.Store.CheckSecret(ctx), dedupe.ErrSecretReplaced))
	return err
}

// trackSecrets records that the secret is in use and, during a rotation, finds out whether every process has it.
func (s *Service) trackSecrets(ctx context.Context) error {
	const maxHeartbeatAge = 30 * time.Second // Until then, a frozen or partitioned process may resume.
	ring := s.Store.Keyring()
	if len(ring.All()) > 1 {
		processes, err := s.Registry.List(ctx)
		if err != nil {
			return err
		}
		isMissingInAProcess := slices.ContainsFunc(processes, func(process registry.Process) bool {
			return process.HeartbeatAge < maxHeartbeatAge && !slices.Contains(process.Secrets, ring.Current().CheckValue())
		})
		if err := s.Store.SetSecretDistributed(ctx, ring, !isMissingInAProcess); err != nil {
			return err
		}
	}
	return s.Store.RecordSecretUse(ctx)
}
