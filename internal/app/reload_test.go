package app

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/config"
)

type reloaderFixture struct {
	*reloader

	t            *testing.T
	output       strings.Builder
	applyErr     error
	clientCounts []int // Of each config that was applied.
}

func newReloaderFixture(t *testing.T) *reloaderFixture {
	f := &reloaderFixture{t: t}
	f.reloader = &reloader{
		path:    filepath.Join(t.TempDir(), "verifyonce.yaml"),
		failed:  new(atomic.Bool),
		log:     slog.New(slog.NewTextHandler(&f.output, nil)),
		applied: config.Files{},
		apply: func(_ context.Context, cfg *config.Config) error {
			if f.applyErr == nil {
				f.clientCounts = append(f.clientCounts, len(cfg.Clients))
			}
			return f.applyErr
		},
	}
	f.writeClients("a", "b")
	_, err := f.applied.Load(f.path)
	require.NoError(t, err)
	return f
}

func (f *reloaderFixture) writeClients(names ...string) {
	text := `secret: AQIDBAUGBwgJCgsMDQ4PEBESExQVFhcYGRobHB0eHyA=
admin: {password: password}
vendors: [{name: main, endpoint: "https://vendor.example/"}]
clients:
`
	for _, name := range names {
		text += "  - {name: " + name + ", key: " + name + "}\n"
	}
	require.NoError(f.t, os.WriteFile(f.path, []byte(text), 0o600))
}

func (f *reloaderFixture) pollTimes(count int) {
	for range count {
		f.poll(f.t.Context())
	}
}

func TestReloader_SkipsAHalfWrittenFile(t *testing.T) {
	t.Parallel()
	f := newReloaderFixture(t)
	f.pollTimes(3)
	for range 2 {
		f.writeClients("a")
		f.pollTimes(1)
		f.writeClients("a", "b")
		f.pollTimes(1)
	}
	f.writeClients("a")
	f.pollTimes(1)
	f.writeClients("a", "b", "c")
	f.pollTimes(5)
	require.Equal(t, []int{3}, f.clientCounts)
}

func TestReloader_RetriesARejectedReloadAndLogsItOnce(t *testing.T) {
	t.Parallel()
	f := newReloaderFixture(t)
	f.applyErr = errors.New("connection refused")
	f.writeClients("a", "b", "c")
	f.pollTimes(5)
	require.True(t, f.failed.Load())
	require.Equal(t, 1, strings.Count(f.output.String(), "connection refused"))

	f.applyErr = nil
	f.pollTimes(5)
	require.False(t, f.failed.Load())
	require.Equal(t, []int{3}, f.clientCounts)
}

func TestReloader_LogsEachNewCauseOfARejectedReload(t *testing.T) {
	t.Parallel()
	f := newReloaderFixture(t)
	require.NoError(t, os.Remove(f.path))
	f.pollTimes(3)
	require.NoError(t, os.Mkdir(f.path, 0o700)) // It is unreadable, as a file with the wrong mode is, but for root too.
	f.pollTimes(3)
	require.NoError(t, os.Remove(f.path))
	f.writeClients("a")
	for _, cause := range []string{"connection refused", "wrong secret"} {
		f.applyErr = errors.New(cause)
		f.pollTimes(3)
	}
	for _, cause := range []string{"no such file", "is a directory", "connection refused", "wrong secret"} {
		require.Equal(t, 1, strings.Count(f.output.String(), cause), cause)
	}
}

func TestReloader_RecoversWhenADeletedFileReturns(t *testing.T) {
	t.Parallel()
	f := newReloaderFixture(t)
	require.NoError(t, os.Remove(f.path))
	f.pollTimes(3)
	require.True(t, f.failed.Load())

	f.writeClients("a", "b")
	f.pollTimes(2)
	require.False(t, f.failed.Load())
}

func TestReloader_AppliesASignalledChangeOnce(t *testing.T) {
	t.Parallel()
	f := newReloaderFixture(t)
	f.writeClients("a")
	f.reload(t.Context())
	f.pollTimes(3)
	require.Equal(t, []int{1}, f.clientCounts)
}
