package config

import (
	"crypto/sha256"
	"os"
	"path/filepath"
)

// Files has a digest of each file that a config was loaded from, by path. The digest of an unreadable file is zero.
type Files map[string][sha256.Size]byte

func (f Files) read(path string) ([]byte, error) {
	content, err := os.ReadFile(path) //nolint:gosec // The operator names the file.
	if err != nil {
		f[path] = [sha256.Size]byte{}
		return nil, err
	}
	f[path] = sha256.Sum256(content)
	return content, nil
}

// newReader returns a read function that resolves relative paths against directory.
func (f Files) newReader(directory string) func(path string) ([]byte, error) {
	return func(path string) ([]byte, error) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(directory, path)
		}
		return f.read(path)
	}
}

// addCertificate records the files of a certificate. TLS.Load reports their errors.
func (f Files) addCertificate(certificate TLS) {
	if certificate.CertFile != "" {
		_, _ = f.read(certificate.CertFile)
		_, _ = f.read(certificate.KeyFile)
	}
}

// HaveChanged reads each file again. It compares content, so it also detects a replaced symbolic link.
func (f Files) HaveChanged() bool {
	current := Files{}
	for path, digest := range f {
		_, _ = current.read(path) // An error is recorded as a zero digest.
		if current[path] != digest {
			return true
		}
	}
	return false
}
