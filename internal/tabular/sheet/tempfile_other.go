//go:build !linux

package sheet

func newTempFile(dir string) (*tempFile, error) { return newNamedTempFile(dir) }

func (*tempFile) link() error { return nil }
