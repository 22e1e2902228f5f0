package redistest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// MySQL is a real server on loopback, with one empty database.
type MySQL struct {
	*Process

	URL     string
	DataDir string
}

// StartMySQL runs the mysqld on PATH.
func StartMySQL(t testing.TB) *MySQL {
	t.Helper()
	program, err := exec.LookPath("mysqld")
	require.NoError(t, err, "install MySQL, such as conda-forge's mysql-server")
	directory := t.TempDir()
	dataDir := filepath.Join(directory, "data")
	args := []string{program, "--no-defaults", "--datadir=" + dataDir, "--performance-schema=OFF", "--skip-log-bin"}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	output, err := Command(append(args, "--initialize-insecure", "--innodb-flush-method=nosync")...).CombinedOutput()
	require.NoError(t, err, "%s", output)

	initFile := filepath.Join(directory, "init.sql")
	require.NoError(t, os.WriteFile(initFile, []byte(`CREATE DATABASE IF NOT EXISTS history;
CREATE USER IF NOT EXISTS verifyonce IDENTIFIED BY 'p@ss/word';
GRANT ALL ON history.* TO verifyonce;
`), 0o600))
	address := FindFreeAddress()
	args = append(args, "--bind-address=127.0.0.1", "--port="+ParsePort(address), "--socket=", "--mysqlx=OFF", "--init-file="+initFile,
		"--innodb-buffer-pool-size=512M")
	return &MySQL{
		Process: StartProcess(t, "ready for connections", args...),
		URL:     "mysql://verifyonce:p%40ss%2Fword@" + address + "/history",
		DataDir: dataDir,
	}
}
