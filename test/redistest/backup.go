package redistest

import (
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"
)

// getPartsDir returns the directory of the multi-part append-only file, or "" on Redis 6.2, which has a single file.
func (r *Redis) getPartsDir() string {
	dir := filepath.Join(r.Dir, "appendonlydir")
	if _, err := os.Stat(dir); err != nil {
		return ""
	}
	return dir
}

// AppendOnlyFile returns the commands that Redis has written to disk.
func (r *Redis) AppendOnlyFile() string {
	r.t.Helper()
	path := filepath.Join(r.Dir, "appendonly.aof")
	if dir := r.getPartsDir(); dir != "" {
		path = filepath.Join(dir, "appendonly.aof.1.incr.aof")
	}
	text, err := os.ReadFile(path)
	require.NoError(r.t, err)
	return string(text)
}

// Backup takes a snapshot as docs/operations.md describes, and returns its path.
func (r *Redis) Backup() string {
	r.t.Helper()
	path := filepath.Join(r.t.TempDir(), "backup.rdb")
	output, err := Command("redis-cli", "-p", ParsePort(r.Address), "--rdb", path).CombinedOutput()
	require.NoError(r.t, err, string(output))
	return path
}

// Restore kills Redis and starts it on a backup, as docs/operations.md describes.
func (r *Redis) Restore(backup string) {
	r.t.Helper()
	r.Kill()
	if dir := r.getPartsDir(); dir == "" {
		require.NoError(r.t, os.Rename(backup, filepath.Join(r.Dir, "appendonly.aof")))
	} else {
		require.NoError(r.t, os.RemoveAll(dir))
		require.NoError(r.t, os.Mkdir(dir, 0o700))
		require.NoError(r.t, os.Rename(backup, filepath.Join(dir, "appendonly.aof.1.base.rdb")))
		require.NoError(r.t, os.WriteFile(filepath.Join(dir, "appendonly.aof.manifest"),
			[]byte("file appendonly.aof.1.base.rdb seq 1 type b\n"), 0o600))
	}
	r.Start()
}

// RestartEmpty kills Redis, deletes its data files and starts it again.
func (r *Redis) RestartEmpty() {
	r.t.Helper()
	r.Kill()
	for _, name := range []string{"appendonlydir", "appendonly.aof", "dump.rdb"} {
		require.NoError(r.t, os.RemoveAll(filepath.Join(r.Dir, name)))
	}
	r.Start()
}
