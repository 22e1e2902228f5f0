package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/config"
)

const passwordTemplate = `secret: AQIDBAUGBwgJCgsMDQ4PEBESExQVFhcYGRobHB0eHyA=
admin: {password: "VALUE"}
clients: [{name: orders, key: orders-key}]
vendors: [{name: main, endpoint: "https://vendor.example/"}]
`

func writeFile(t *testing.T, directory, name, content string) (path string) {
	t.Helper()
	path = filepath.Join(directory, name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func writePasswordConfig(t *testing.T, directory, password string) (path string) {
	t.Helper()
	return writeFile(t, directory, "verifyonce.yaml", strings.Replace(passwordTemplate, "VALUE", password, 1))
}

func TestLoad_ReadsValuesFromFiles(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	for _, test := range []struct{ value, content, expected string }{
		{"${file:password}", "abc", "abc"},
		{"${file:password}", "\ufeffabc\r\n\n", "abc"},
		{"${file: password}", " a b \n", " a b "},
		{"${file:" + filepath.Join(directory, "password") + "}", "abc\n", "abc"},
		{"<${file:password}|${file:./password}>", "abc\n", "<abc|abc>"},
		{"${file:password}", "\"}, a: ${HOME} ${file:other} #\nb", "\"}, a: ${HOME} ${file:other} #\nb"},
	} {
		writeFile(t, directory, "password", test.content)
		cfg, err := config.Load(writePasswordConfig(t, directory, test.value))
		require.NoError(t, err, test.value)
		require.Equal(t, test.expected, cfg.Admin.Password)
	}
}

func TestLoad_NamesTheFileThatItCannotUse(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	writeFile(t, directory, "empty", "\n")
	writeFile(t, directory, "password", "abc")
	for value, expected := range map[string]string{
		"${file:missing}${file:password}": filepath.Join(directory, "missing") + ": no such file",
		"${file:empty}":                   "the file empty is empty",
		"${file:.}":                       "is a directory",
		"${file:}":                        "needs a path",
	} {
		_, err := config.Load(writePasswordConfig(t, directory, value))
		require.ErrorContains(t, err, "line 2: admin.password: ")
		require.ErrorContains(t, err, expected)
	}
}

func TestFiles_DetectChangesOfContentOnly(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	path := writePasswordConfig(t, directory, "${file:password}")
	load := func() (config.Files, error) {
		files := config.Files{}
		_, err := files.Load(path)
		require.False(t, files.HaveChanged())
		return files, err
	}

	files, err := load()
	require.Error(t, err)
	writeFile(t, directory, "password", "abc")
	require.True(t, files.HaveChanged(), "a missing file has appeared")

	certificate := writeFile(t, directory, "tls.pem", "old")
	withTLS := passwordTemplate + "tls: {cert_file: '" + certificate + "', key_file: '" + certificate + "'}\n"
	writeFile(t, directory, "verifyonce.yaml", withTLS)
	files, err = load()
	require.NoError(t, err)
	writeFile(t, directory, "verifyonce.yaml", withTLS)
	require.False(t, files.HaveChanged(), "the same content was written again")
	writeFile(t, directory, "tls.pem", "new")
	require.True(t, files.HaveChanged(), "the certificate was renewed")
}
