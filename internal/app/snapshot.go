package app

import (
	"context"
	"crypto/tls"
	"net/http"
	"time"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/admission"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/tasks"
	"github.com/verifyonce/verifyonce/vendorclient"
)

// Snapshot is a config with everything that is derived from it. It is immutable once it is active, and a reload
// replaces it with one atomic swap. Each component gets a function that returns its own part of the active snapshot.
type Snapshot struct {
	Config   *config.Config
	LoadedAt time.Time // On the monotonic clock.

	Store      dedupe.Settings
	Vendors    []*limiter.Vendor          // One for each offer of the config.
	Clients    map[string]*limiter.Client // By name.
	QueueNames []string

	// These are set by the roles that the process runs.
	TLS        *tls.Config
	Admission  *admission.Settings
	APIHandler http.Handler
	Worker     *tasks.Settings

	active context.Context //nolint:containedctx // It ends when a reload replaces the snapshot.
	retire context.CancelFunc
}

// newSnapshot carries over from the active snapshot, if there is one, whatever must survive a reload.
func (s *Service) newSnapshot(ctx context.Context, cfg *config.Config) (*Snapshot, error) {
	ring, err := s.openKeyring(ctx, cfg)
	if err != nil {
		return nil, err
	}
	policy := state.Policy{TTLs: cfg.Results, Deadlines: cfg.Deadlines, VendorSet: vendorclient.Fingerprint(cfg.VendorClientConfigs())}
	next := &Snapshot{
		Config:   cfg,
		LoadedAt: s.Conn.MonotonicNow(),
		Store:    dedupe.Settings{Keyring: ring, Policy: policy, Calendar: cfg.Calendar},
		Clients:  map[string]*limiter.Client{},
	}
	next.active, next.retire = context.WithCancel(context.WithoutCancel(ctx))
	for _, offer := range cfg.Offers {
		limits := offer.VendorLimits
		limits.VendorSet = policy.VendorSet
		next.Vendors = append(next.Vendors, s.newVendorLimiter(limits))
	}
	checks := cfg.Checks()
	for _, client := range cfg.Clients {
		next.Clients[client.Name] = s.newClientLimiter(cfg, client)
		next.QueueNames = append(next.QueueNames, tasks.QueueNames(client.Name, checks, client.Webhook != nil)...)
	}
	return next, nil
}

func (s *Service) openKeyring(ctx context.Context, cfg *config.Config) (*keyring.Keyring, error) {
	if active := s.Snapshot(); active != nil && active.Config.Secret == cfg.Secret && active.Config.PreviousSecret == cfg.PreviousSecret {
		return active.Store.Keyring, nil
	}
	return dedupe.OpenKeyring(ctx, s.Conn, cfg.Secret, cfg.PreviousSecret)
}

func (s *Service) newVendorLimiter(limits limiter.VendorLimits) *limiter.Vendor {
	if active := s.Snapshot(); active != nil {
		for _, vendor := range active.Vendors {
			if vendor.Limits.Vendor == limits.Vendor && vendor.Limits.Check == limits.Check {
				return vendor.WithLimits(limits)
			}
		}
	}
	return limiter.NewVendor(s.Conn, limits)
}

func (s *Service) newClientLimiter(cfg *config.Config, client config.Client) *limiter.Client {
	return limiter.NewClient(s.Conn, limiter.ClientLimits{
		Name:       client.Name,
		Quota:      client.Quota,
		Budget:     client.Budget,
		Vendors:    client.Vendors,
		MaxGuesses: cfg.Limits.Guesses,
		Calendar:   cfg.Calendar,
		VendorSet:  vendorclient.Fingerprint(cfg.VendorClientConfigs()),
	})
}
