package app

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/internal/archive"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/registry"
	"github.com/verifyonce/verifyonce/internal/revocation"
	"github.com/verifyonce/verifyonce/internal/server/admin"
	"github.com/verifyonce/verifyonce/internal/users"
	"github.com/verifyonce/verifyonce/tasks"
	"github.com/verifyonce/verifyonce/vendorclient"
)

// Service is one process's connection to the state that all processes share.
type Service struct {
	Conn       *redisdb.Conn
	Store      *dedupe.Store
	Ledger     *ledger.Ledger
	Archive    *archive.Archive // Nil if there is no history database.
	Queues     *tasks.Queues
	Registry   *registry.Registry
	Audit      *audit.Log
	Revocation *revocation.Service
	Metrics    *prometheus.Registry
	Log        *slog.Logger
	IsDemo     bool

	snapshot       atomic.Pointer[Snapshot]
	reloadFailed   atomic.Bool
	secretReplaced atomic.Bool // As of the last heartbeat.

	snapshotMu sync.Mutex // Serializes the replacement of the snapshot, and guards roles.
	roles      []*runningRole
}

// Snapshot returns the active snapshot.
func (s *Service) Snapshot() *Snapshot { return s.snapshot.Load() }

// Config returns the active config.
func (s *Service) Config() *config.Config { return s.Snapshot().Config }

// Connect connects to Redis and builds the first snapshot. The caller must close the service.
func Connect(ctx context.Context, cfg *config.Config, log *slog.Logger) (*Service, error) {
	conn, err := redisdb.Dial(ctx, cfg.Redis)
	if err != nil {
		return nil, err
	}
	s := &Service{Conn: conn, Ledger: ledger.New(conn), Registry: registry.New(conn), Log: log}
	s.Ledger.VendorSet = func() string { return s.Snapshot().Store.Policy.VendorSet }
	s.Store = dedupe.New(dedupe.Options{
		Conn:           conn,
		Ledger:         s.Ledger,
		Settings:       func() *dedupe.Settings { return &s.Snapshot().Store },
		MaxLockWaiters: tasks.MaxLockWaiters(cfg.Worker.Concurrency),
		RecordsHistory: cfg.Database.IsSet(),
	})
	s.Queues = tasks.NewQueues(conn, func() []string { return s.Snapshot().QueueNames })
	s.Audit = audit.New(log, s.Store.Keyring)
	if err := s.openArchive(cfg); err != nil {
		s.Close()
		return nil, err
	}
	s.Revocation = &revocation.Service{
		Store:   s.Store,
		Archive: s.Archive,
		Audit:   s.Audit,
		Now:     conn.Now,
		Config:  s.Config,
		Clients: func() map[string]*limiter.Client { return s.Snapshot().Clients },
	}
	s.Metrics = s.newMetrics()
	s.registerHistoryMetrics()
	conn.OnRecovery(s.rebuildSnapshot)

	var snapshot *Snapshot
	err = conn.LoadEpoch(ctx)
	if err == nil {
		snapshot, err = s.newSnapshot(ctx, cfg)
	}
	if err != nil {
		s.Close()
		// A misconfigured Redis fails here too. The error of CheckSettings comes first, because it says how to fix that.
		return nil, errors.Join(conn.CheckSettings(), conn.CheckDataLoss(), err)
	}
	s.snapshot.Store(snapshot)
	return s, nil
}

// Close closes the connections to Redis and to the history database.
func (s *Service) Close() {
	if s.Archive != nil {
		_ = s.Archive.DB.Close()
	}
	_ = s.Conn.Close()
}

// Preflight rejects a Redis that cannot run our commands, that could lose paid responses, or whose data cannot be migrated.
func (s *Service) Preflight(ctx context.Context) error {
	if err := s.Conn.CheckDataLoss(); err != nil {
		return err
	}
	_, err := s.newMigrationOptions(ctx)
	return errors.Join(s.Conn.Preflight(ctx), err)
}

// NewVendorClients returns a client for each offer of cfg.
func (s *Service) NewVendorClients(ctx context.Context, cfg *config.Config) ([]*vendorclient.Client, error) {
	simulators, err := s.Store.Simulators(ctx)
	if err != nil {
		return nil, err
	}
	clients, err := vendorclient.New(cfg.VendorClientConfigs()...)
	for index, client := range clients {
		if slices.Contains(simulators, cfg.Offers[index].ClientConfig.Origin()) {
			client.AssumeSimulator()
		}
	}
	return clients, err
}

// NewAuthenticator returns an authenticator for an admin listener.
func (s *Service) NewAuthenticator() *admin.Authenticator {
	return admin.NewAuthenticator(s.Conn, func() users.Config { return s.Config().Admin }, s.Store.Keyring, s.Audit)
}
