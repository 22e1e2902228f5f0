package systemtest

import (
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/test/redistest"
)

// SQLite is a Setup.Database whose file is in the config's directory.
const SQLite = "sqlite:verifyonce.db"

func formatDatabaseKey(url string) string {
	if url == "" {
		return ""
	}
	return fmt.Sprintf("database: {url: %q}\n", url)
}

// DrainHistory returns once the history database has every event so far.
func (s *System) DrainHistory() {
	s.t.Helper()
	redistest.RetryOnTimeout(s.t, func() (struct{}, error) { return struct{}{}, s.Service().Archive.Complete(s.t.Context()) })
}

// CountRows runs a query on the history database that returns a single number.
func (s *System) CountRows(query string, args ...any) (count int) {
	s.t.Helper()
	require.NoError(s.t, s.Service().Archive.DB.SQL().QueryRowContext(s.t.Context(), query, args...).Scan(&count))
	return count
}

var usesMySQL = flag.Bool("mysql", false, "StartDatabase starts MySQL instead of using SQLite")

// Database is a history database that a test can make unavailable.
type Database struct {
	URL       string // For Setup.Database.
	Directory string // The directory of its data files.

	t     testing.TB
	mysql *redistest.MySQL
}

// StartDatabase returns a new SQLite database, or a MySQL one under the flag -mysql, as in `make test-tools`.
func StartDatabase(t testing.TB) *Database {
	t.Helper()
	if *usesMySQL {
		server := redistest.StartMySQL(t)
		return &Database{URL: server.URL, Directory: server.DataDir, t: t, mysql: server}
	}
	directory := t.TempDir()
	return &Database{URL: "sqlite:" + filepath.Join(directory, "history.db"), Directory: directory, t: t}
}

// StartOutage kills MySQL, or holds SQLite's write lock, until end is called.
func (d *Database) StartOutage() (end func()) {
	d.t.Helper()
	if d.mysql != nil {
		d.mysql.Kill()
		return d.mysql.Start
	}
	pool, err := sql.Open("sqlite", "file:"+strings.TrimPrefix(d.URL, "sqlite:")+"?_txlock=immediate&_pragma=busy_timeout(90000)")
	require.NoError(d.t, err)
	tx, err := pool.BeginTx(d.t.Context(), nil)
	require.NoError(d.t, err)
	return func() { require.NoError(d.t, errors.Join(tx.Rollback(), pool.Close())) }
}
