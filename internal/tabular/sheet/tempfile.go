package sheet

import (
	"io"
	"os"
	"path/filepath"
)

// writeAtomically calls write with a temporary file, syncs that and renames it to path.
func writeAtomically(path string, write func(io.Writer) error) error {
	temp, err := newTempFile(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer temp.discard()
	if err := write(temp.file); err != nil {
		return err
	}
	if err := temp.file.Sync(); err != nil {
		return err
	}
	if err := temp.link(); err != nil {
		return err
	}
	return os.Rename(temp.name, path)
}

// tempFile is a temporary file that only its owner can read. Where the system allows, it has no directory entry while it is written, so
// that even a killed process does not leave it behind.
type tempFile struct {
	file *os.File
	dir  string
	name string // Empty while the file has no directory entry.
}

const tempFilePrefix = ".verifyonce-"

func newNamedTempFile(dir string) (*tempFile, error) {
	file, err := os.CreateTemp(dir, tempFilePrefix)
	if err != nil {
		return nil, err
	}
	return &tempFile{file, dir, file.Name()}, nil
}

func (f *tempFile) discard() {
	_ = f.file.Close()
	_ = os.Remove(f.name)
}
