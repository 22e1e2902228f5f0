package sheet

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func newTempFile(dir string) (*tempFile, error) {
	file, err := os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, 0o600) //nolint:gosec // The user has chosen dir.
	if err != nil {                                                  // Network file systems do not support O_TMPFILE.
		return newNamedTempFile(dir)
	}
	if _, err := os.Stat(getDescriptorPath(file)); err != nil {
		_ = file.Close()
		return newNamedTempFile(dir)
	}
	return &tempFile{file: file, dir: dir}, nil
}

func getDescriptorPath(file *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", file.Fd()) }

// link gives the file a directory entry, if it has none.
func (f *tempFile) link() error {
	if f.name != "" {
		return nil
	}
	f.name = filepath.Join(f.dir, tempFilePrefix+rand.Text())
	return unix.Linkat(unix.AT_FDCWD, getDescriptorPath(f.file), unix.AT_FDCWD, f.name, unix.AT_SYMLINK_FOLLOW)
}
