// Package app wires the components together, for the commands and for the demo.
package app

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/verifyonce/verifyonce/internal/config"
)

// Run calls serve with a service that has passed its preflight check, and whose data is in the current format.
// The health monitor and the archiver outlive ctx, because shutting down needs them.
func Run(ctx context.Context, cfg *config.Config, log *slog.Logger, serve func(*Service) error) error {
	s, err := Connect(ctx, cfg, log)
	if err != nil {
		return err
	}
	defer s.Close()
	for _, step := range []func(context.Context) error{s.Preflight, s.Migrate, s.trackSecrets} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	s.Queues.Register(ctx)
	s.logConfigWarnings(ctx)

	var goroutines sync.WaitGroup
	defer goroutines.Wait()
	backgroundCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	goroutines.Go(func() { s.Conn.Monitor(backgroundCtx, log) })
	if s.Archive != nil {
		goroutines.Go(func() { s.Archive.Run(backgroundCtx) })
	}
	defer s.Audit.FlushRejections()
	return serve(s)
}

// RunFile is Run with the config file at path, which SIGHUP reloads. With watchFiles, a change of its content does too.
func RunFile(ctx context.Context, path string, watchFiles bool, serve func(*Service) error) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP)
	files := config.Files{}
	cfg, err := files.Load(path)
	if err != nil {
		return err
	}
	return Run(ctx, cfg, slog.Default(), func(s *Service) error {
		reloader := &reloader{path: path, apply: s.Reload, failed: &s.reloadFailed, log: s.Log, applied: files}
		go reloader.run(ctx, signals, watchFiles)
		return serve(s)
	})
}
