package redistest

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// StartSlowRedis starts a Redis in which each fsync of the append-only file is delayed by fsyncDelay.
func StartSlowRedis(t testing.TB, fsyncDelay time.Duration, settings ...string) *Redis {
	t.Helper()
	return startServer(t, buildSlowLauncher(t, fsyncDelay), settings)
}

const slowDiskFile = "slow-disk"

// StartSlowableRedis starts a Redis that supports SlowDown and SetClockOffset, as do its replicas.
func StartSlowableRedis(t testing.TB, settings ...string) *Redis {
	t.Helper()
	return startServer(t, append(buildSlowLauncher(t, 1500*time.Millisecond), "SLOW_WHILE="+slowDiskFile), settings)
}

// SlowDown delays each fsync by 1.5 s, until restore is called.
func (r *Redis) SlowDown() (restore func()) {
	r.t.Helper()
	path := filepath.Join(r.Dir, slowDiskFile)
	require.NoError(r.t, os.WriteFile(path, nil, 0o600))
	return func() { require.NoError(r.t, os.Remove(path)) }
}

func buildSlowLauncher(t testing.TB, fsyncDelay time.Duration) []string {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the slow disk needs LD_PRELOAD")
	}
	library := filepath.Join(t.TempDir(), "slowsync.so")
	sources := filepath.Join(Root(), "test", "redistest", "testdata")
	output, err := Command("cc", "-shared", "-fPIC", "-o", library,
		filepath.Join(sources, "slowsync.c"), filepath.Join(sources, "stepclock.c")).CombinedOutput()
	require.NoError(t, err, string(output))
	return []string{"env", "LD_PRELOAD=" + library, fmt.Sprint("SYNC_MS=", fsyncDelay.Milliseconds())}
}

// AwaitSync waits until an fsync is in progress and Redis is buffering acknowledged writes in memory because of it.
func (r *Redis) AwaitSync() {
	r.t.Helper()
	WaitUntil(r.t, "Redis buffers writes during an fsync", func() bool {
		r.Client.Incr(r.t.Context(), "unsynced")
		return r.InfoInt("aof_buffer_length") > 0 && r.InfoInt("aof_pending_bio_fsync") > 0
	})
}
