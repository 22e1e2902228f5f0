package app

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"sync/atomic"
	"time"

	"github.com/verifyonce/verifyonce/internal/config"
)

// Reload makes cfg the active config, or else changes nothing and returns the reason.
func (s *Service) Reload(ctx context.Context, cfg *config.Config) error {
	s.snapshotMu.Lock()
	defer s.snapshotMu.Unlock()
	if err := s.Config().CheckReload(cfg); err != nil {
		return err
	}
	next, err := s.newSnapshot(ctx, cfg)
	if err != nil {
		return err
	}
	if err := s.extendSnapshot(ctx, next, s.roles...); err != nil {
		return err
	}

	s.reloadFailed.Store(false)
	s.activateSnapshot(ctx, next)
	s.logConfigWarnings(ctx)
	return nil
}

// activateSnapshot replaces the active snapshot, and registers its queues and roles. The caller holds s.snapshotMu.
func (s *Service) activateSnapshot(ctx context.Context, next *Snapshot) {
	s.snapshot.Swap(next).retire()
	if s.Archive != nil {
		s.Archive.RecordKeys()
	}
	s.Queues.Register(ctx)
	for _, role := range s.roles {
		_ = s.sendHeartbeat(ctx, role) // The heartbeat loop retries it within a second.
	}
}

const watchInterval = time.Second

// reloader loads a config file again, and applies it.
type reloader struct {
	path   string
	apply  func(context.Context, *config.Config) error
	failed *atomic.Bool // Whether the last reload was rejected.
	log    *slog.Logger

	applied config.Files // The content of the last reload, even if it was rejected.
	polled  config.Files // The content at the previous poll.
	lastErr error        // The result of the last reload.
}

// run reloads at each signal until ctx ends. With watchFiles it also polls the files, since inotify misses changes on
// network and container mounts.
func (r *reloader) run(ctx context.Context, signals <-chan os.Signal, watchFiles bool) {
	for {
		var nextPoll <-chan time.Time
		if watchFiles {
			nextPoll = time.After(watchInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-signals:
			r.reload(ctx)
		case <-nextPoll:
			r.poll(ctx)
		}
	}
}

func (r *reloader) reload(ctx context.Context) {
	files := config.Files{}
	cfg, err := files.Load(r.path)
	if err == nil {
		err = r.apply(ctx, cfg)
	}
	r.recordResult(files, err)
}

// poll applies content that two consecutive polls have read: a half-written file can be valid, and lack clients.
// It also retries a rejected reload, whose cause can be a Redis outage.
func (r *reloader) poll(ctx context.Context) {
	if !r.failed.Load() && !r.applied.HaveChanged() {
		r.polled = nil
		return
	}
	files := config.Files{}
	cfg, err := files.Load(r.path)
	if !maps.Equal(files, r.polled) {
		r.polled = files
		return
	}
	if err == nil {
		err = r.apply(ctx, cfg)
	}
	isRepeatedFailure := err != nil && r.lastErr != nil && err.Error() == r.lastErr.Error() && maps.Equal(files, r.applied)
	if !isRepeatedFailure {
		r.recordResult(files, err)
	}
}

func (r *reloader) recordResult(files config.Files, err error) {
	r.applied = files
	r.lastErr = err
	r.failed.Store(err != nil)
	if err != nil {
		r.log.Error("the config was not reloaded, and the old one stays active", "error", err)
		return
	}
	r.log.Info("the config was reloaded")
}
