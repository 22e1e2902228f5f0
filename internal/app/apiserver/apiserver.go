// Package apiserver wires the API role. It is separate from package app so that the worker does not link the console.
package apiserver

import (
	"context"
	"fmt"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/verifyonce/verifyonce/internal/admission"
	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/registry"
	"github.com/verifyonce/verifyonce/internal/server/api"
	"github.com/verifyonce/verifyonce/internal/server/console"
	"github.com/verifyonce/verifyonce/internal/server/dropin"
	"github.com/verifyonce/verifyonce/internal/tabular/upload"
)

type server struct {
	*app.Service

	admission      *admission.Service
	requestMetrics *api.Metrics
}

// Serve serves the API and the console until ctx ends, and then completes the requests in progress.
func Serve(ctx context.Context, service *app.Service, listeners app.Listeners) error {
	if err := listeners.RequireBoth(); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	s := server{Service: service, admission: newAdmission(ctx, service), requestMetrics: api.NewMetrics(service.Metrics)}
	inspectingClient := s.Queues.NewInspectingClient()
	defer inspectingClient.Close()
	uploads := upload.New(s.Conn, s.Store.Keyring, s.admission, s.Audit, s.Log)
	consoleHandler := console.New(ctx, console.Options{
		Monitor:       s.NewMonitor(),
		Authenticator: s.NewAuthenticator(),
		Admission:     s.admission,
		Uploads:       uploads,
		Revocation:    s.Revocation,
		Archive:       s.Archive,
		CallSource:    s,
		Reconciler:    s.NewReconciler(),
		Config:        s.Config,
		Redis:         inspectingClient,
		IsDemo:        s.IsDemo,
		Audit:         s.Audit,
		Metrics:       s.Metrics,
		Log:           s.Log,
	})
	s.Metrics.MustRegister(s.NewDetector())
	activeHandler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.Snapshot().APIHandler.ServeHTTP(w, r) })

	return s.RunRole(ctx, app.Role{Kind: registry.API, Extend: s.extendSnapshot}, func() error {
		group.Go(func() error { return s.ServeWithHealthChecks(ctx, listeners.API, activeHandler) })
		group.Go(func() error { return s.ServeWithHealthChecks(ctx, listeners.Admin, consoleHandler) })
		group.Go(func() error {
			uploads.Run(ctx)
			return nil
		})
		s.Log.Info("api is ready")
		return group.Wait()
	})
}

func newAdmission(ctx context.Context, s *app.Service) *admission.Service {
	return admission.New(ctx, admission.Options{
		Store:          s.Store,
		Ledger:         s.Ledger,
		Enqueue:        s.Queues.Enqueue,
		MemoryHeadroom: s.Conn.MemoryHeadroom,
		Settings:       func() *admission.Settings { return s.Snapshot().Admission },
		MaxLongPolls:   s.Config().Limits.MaxLongPolls,
		Calendar:       s.Config().Calendar,
		CheckHistory:   s.CheckHistoryBacklog,
		Audit:          s.Audit,
		Metrics:        s.Metrics,
		Log:            s.Log,
	})
}

// extendSnapshot adds the API's handler and admission settings to next, and registers its clients.
func (s server) extendSnapshot(ctx context.Context, next *app.Snapshot) error {
	cfg := next.Config
	next.APIHandler = s.newAPIHandler(cfg)
	next.Admission = &admission.Settings{
		Checks:         cfg.Checks(),
		Vendors:        next.Vendors,
		Clients:        next.Clients,
		Defaults:       collectClientDefaults(cfg.Clients),
		Routing:        cfg.Routing,
		MaxBacklog:     cfg.Limits.Backlog,
		InDoubtRetries: cfg.InDoubtRetries,
	}
	// Workers must know of a new client before its first request. Any other change applies even while Redis is unavailable.
	err := s.Registry.RegisterClients(ctx, next.ClientBudgets(), next.LoadedAt)
	if err != nil && s.addsClient(next) {
		return fmt.Errorf("register the clients: %w", err)
	}
	return nil
}

func collectClientDefaults(clients []config.Client) map[string]admission.Defaults {
	defaults := map[string]admission.Defaults{}
	for _, client := range clients {
		defaults[client.Name] = admission.Defaults(client.Defaults)
	}
	return defaults
}

// addsClient reports whether next has a client that this API does not serve yet.
func (s server) addsClient(next *app.Snapshot) bool {
	active := s.Snapshot()
	for name := range next.Clients {
		if active.Admission == nil || active.Clients[name] == nil {
			return true
		}
	}
	return false
}

func (s server) newAPIHandler(cfg *config.Config) http.Handler {
	var clients []api.Client
	keysByClient := map[string][]string{}
	for _, client := range cfg.Clients {
		keys := []string{client.Key}
		if client.PreviousKey != "" {
			keys = append(keys, client.PreviousKey)
		}
		keysByClient[client.Name] = keys
		clients = append(clients, api.Client{Name: client.Name, Keys: keys, HasWebhook: client.Webhook != nil})
	}
	return dropin.Handler{
		Admission: s.admission,
		Audit:     s.Audit,
		Secrets:   keysByClient,
		Wait:      cfg.Limits.DropInWait,
		Observe:   s.requestMetrics.Observe,
		Next:      api.New(s.admission, s.Audit, clients, s.requestMetrics),
	}
}
