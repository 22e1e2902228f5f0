package systemtest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// MountFiles replaces the files in directory as the kubelet updates a volume: each file is a symbolic link through
// the link ..data, which is swapped atomically.
func MountFiles(t testing.TB, directory string, contentByName map[string]string) {
	t.Helper()
	version, err := os.MkdirTemp(directory, "..version")
	require.NoError(t, err)
	for name, content := range contentByName {
		require.NoError(t, os.WriteFile(filepath.Join(version, name), []byte(content), 0o440))
	}
	require.NoError(t, os.Symlink(filepath.Base(version), filepath.Join(directory, "..data_tmp")))
	require.NoError(t, os.Rename(filepath.Join(directory, "..data_tmp"), filepath.Join(directory, "..data")))
	for name := range contentByName {
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(directory, name)); err != nil {
			require.ErrorIs(t, err, os.ErrExist)
		}
	}
}

// WatchConfig makes the APIs and workers that start from now on use --watch-config.
func (s *System) WatchConfig() { s.flags = append(s.flags, "--watch-config") }
