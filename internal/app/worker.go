package app

import (
	"context"
	"net"

	"golang.org/x/sync/errgroup"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/registry"
	"github.com/verifyonce/verifyonce/internal/server/admin"
	"github.com/verifyonce/verifyonce/internal/webhook"
	"github.com/verifyonce/verifyonce/tasks"
)

// RunWorker processes tasks until ctx ends, and then finishes the calls in flight. adminListener may be nil.
func (s *Service) RunWorker(ctx context.Context, adminListener net.Listener) error {
	worker := tasks.NewWorker(tasks.Options{
		Conn:        s.Conn,
		Store:       s.Store,
		Ledger:      s.Ledger,
		Queues:      s.Queues,
		Settings:    func() *tasks.Settings { return s.Snapshot().Worker },
		Concurrency: s.Config().Worker.Concurrency,
		Calendar:    s.Config().Calendar,
		Metrics:     s.Metrics,
		Log:         s.Log,
	})
	extend := func(ctx context.Context, next *Snapshot) (err error) {
		next.Worker, err = s.newWorkerSettings(ctx, worker, next)
		if err != nil {
			return err
		}
		return s.backfillClientSpending(ctx, next)
	}
	return s.RunRole(ctx, Role{Kind: registry.Worker, Extend: extend}, func() error {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return worker.Run(ctx) })
		if adminListener != nil {
			group.Go(func() error {
				return s.ServeWithHealthChecks(ctx, adminListener, admin.NewDiagnostics(s.NewAuthenticator(), s.Metrics))
			})
		}
		return group.Wait()
	})
}

func (s *Service) newWorkerSettings(ctx context.Context, worker *tasks.Worker, snapshot *Snapshot) (*tasks.Settings, error) {
	cfg := snapshot.Config
	vendors, err := s.newVendors(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	endpoints, err := newWebhookEndpoints(cfg)
	if err != nil {
		return nil, err
	}
	allowedVendors := map[string]state.AllowedVendors{}
	for _, client := range cfg.Clients {
		allowedVendors[client.Name] = state.NewAllowedVendors(client.Vendors...)
	}
	worker.InitMetrics(vendors)
	return &tasks.Settings{
		Vendors:         tasks.NewVendorSet(ctx, s.Store, snapshot.Store.Policy.VendorSet, vendors, s.Log),
		Routing:         cfg.Routing,
		AllowedVendors:  allowedVendors,
		Webhooks:        endpoints,
		InDoubtRetries:  cfg.InDoubtRetries,
		LedgerRetention: cfg.Ledger.Retention,
		Active:          snapshot.active,
		FindClient: func(ctx context.Context, name string) (tasks.ClientStatus, error) {
			return s.findClient(ctx, snapshot, name)
		},
	}, nil
}

func (s *Service) newVendors(ctx context.Context, snapshot *Snapshot) (vendors []*tasks.Vendor, _ error) {
	clients, err := s.NewVendorClients(ctx, snapshot.Config)
	if err != nil {
		return nil, err
	}
	for index, offer := range snapshot.Config.Offers {
		vendors = append(vendors, &tasks.Vendor{
			Name:       offer.Vendor,
			Check:      offer.Check,
			Origin:     offer.ClientConfig.Origin(),
			Limits:     offer.VendorLimits,
			Idempotent: offer.ClientConfig.Idempotent,
			Client:     clients[index],
			Limiter:    snapshot.Vendors[index],
		})
	}
	return vendors, nil
}

func newWebhookEndpoints(cfg *config.Config) (map[string]*webhook.Endpoint, error) {
	endpoints := map[string]*webhook.Endpoint{}
	for _, client := range cfg.Clients {
		if client.Webhook == nil {
			continue
		}
		endpoint, err := webhook.NewEndpoint(client.Webhook.URL, client.Webhook.Secret, client.Webhook.PreviousSecret)
		if err != nil {
			return nil, err
		}
		endpoints[client.Name] = endpoint
	}
	return endpoints, nil
}

// findClient applies the API's budget to a client that the worker's own config does not have yet.
func (s *Service) findClient(ctx context.Context, snapshot *Snapshot, name string) (tasks.ClientStatus, error) {
	if client := snapshot.Clients[name]; client != nil {
		return tasks.ClientStatus{Limiter: client}, nil
	}
	status, clientBudget, err := s.Registry.FindClient(ctx, name, snapshot.LoadedAt)
	if status == registry.ClientAdded {
		return tasks.ClientStatus{Limiter: s.newClientLimiter(snapshot.Config, config.Client{Name: name, Budget: clientBudget})}, nil
	}
	return tasks.ClientStatus{Removed: status == registry.ClientRemoved}, err
}
