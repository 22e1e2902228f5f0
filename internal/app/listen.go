package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// Listeners are the listeners of a process. A field is nil if its address is empty.
type Listeners struct{ API, Admin net.Listener }

// RequireBoth returns an error that names the flag of a missing listener. An API needs both.
func (l Listeners) RequireBoth() error {
	switch {
	case l.API == nil:
		return errors.New("--listen must be an address such as 127.0.0.1:8080")
	case l.Admin == nil:
		return errors.New("--admin-listen must be an address such as 127.0.0.1:8081")
	}
	return nil
}

// Listen binds the addresses, with TLS if the config has a certificate.
func (s *Service) Listen(ctx context.Context, apiAddress, adminAddress string) (listeners Listeners, err error) {
	listeners.API, err = s.openListener(ctx, "api", apiAddress)
	if err != nil {
		return listeners, err
	}
	listeners.Admin, err = s.openListener(ctx, "admin", adminAddress)
	if err != nil && listeners.API != nil {
		_ = listeners.API.Close()
	}
	return listeners, err
}

func (s *Service) openListener(ctx context.Context, name, address string) (net.Listener, error) {
	if address == "" {
		return nil, nil //nolint:nilnil // An empty address disables the listener.
	}
	tlsConfig, err := s.Config().TLS.Load()
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s listener: %w", name, err)
	}
	s.Log.Info("listening", "listener", name, "address", listener.Addr().String(), "tls", tlsConfig != nil)
	if tlsConfig != nil {
		getActiveConfig := func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.Snapshot().TLS, nil }
		listener = tls.NewListener(listener, &tls.Config{GetConfigForClient: getActiveConfig, MinVersion: tlsConfig.MinVersion})
	}
	return listener, nil
}

// ServeWithHealthChecks is Serve with /healthz and /readyz, and with the client addresses that trusted proxies report.
func (s *Service) ServeWithHealthChecks(ctx context.Context, listener net.Listener, next http.Handler) error {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, s.Config().TrustedProxies.ResolveClient(r))
	})
	return Serve(ctx, listener, s.Log, s.withHealthChecks(handler))
}

// Serve runs an HTTP server until ctx ends, then lets requests in progress finish.
func Serve(ctx context.Context, listener net.Listener, log *slog.Logger, handler http.Handler) error {
	server := &http.Server{
		Handler:        handler,
		ReadTimeout:    20 * time.Second,
		WriteTimeout:   2 * time.Minute, // Covers a slow request body followed by the longest long poll.
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 16 << 10,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),

		DisableGeneralOptionsHandler: true, // Passes "OPTIONS *" to handler, which the simulator needs.
	}
	serveErr := make(chan error, 1)
	go func() { serveErr <- server.Serve(listener) }()
	select {
	case err := <-serveErr:
		return err
	case <-ctx.Done():
	}

	shutdownCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if server.Shutdown(shutdownCtx) != nil {
		return server.Close()
	}
	return nil
}
