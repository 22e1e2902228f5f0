package history

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
)

// dialect is all that differs between SQLite and MySQL, other than the files in migrations.
type dialect struct {
	goose            goose.Dialect
	migrations       string
	rowsPerStatement int
	lockRow          string // Follows a SELECT that must lock its row.
	onConflict       string // Precedes the assignments of an upsert.
	insertedValue    string // A format for a column of the row that was to be inserted.
	deleteSome       string // A format that takes a table, a condition and a row count.
}

var (
	sqliteDialect = dialect{
		goose:            goose.DialectSQLite3,
		migrations:       "migrations/sqlite",
		rowsPerStatement: 16,
		onConflict:       "ON CONFLICT DO UPDATE SET",
		insertedValue:    "excluded.%s",
		deleteSome:       "DELETE FROM %[1]s WHERE rowid IN (SELECT rowid FROM %[1]s WHERE %[2]s LIMIT %[3]d)",
	}
	mysqlDialect = dialect{
		goose:            goose.DialectMySQL,
		migrations:       "migrations/mysql",
		rowsPerStatement: 500,
		lockRow:          " FOR UPDATE",
		onConflict:       "ON DUPLICATE KEY UPDATE",
		insertedValue:    "VALUES(%s)",
		deleteSome:       "DELETE FROM %s WHERE %s LIMIT %d",
	}
)

func openSQLite(path string) (*sql.DB, error) {
	absolutePath, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// A commit must survive a power failure, because its events are then deleted from Redis. Erased tags must be overwritten.
	pragmas := []string{
		"busy_timeout(3000)", "journal_mode(WAL)", "synchronous(FULL)", "secure_delete(ON)", "cache_size(-32000)",
		"wal_autocheckpoint(10000)", "journal_size_limit(67108864)", "temp_store(MEMORY)",
	}
	query := url.Values{"_txlock": {"immediate"}, "_pragma": pragmas}
	return sql.Open("sqlite", (&url.URL{Scheme: "file", Path: absolutePath, RawQuery: query.Encode()}).String())
}

func newMySQLConfig(rawURL string) (*mysql.Config, error) {
	parsed, err := url.Parse(rawURL)
	if err != nil || parsed.Scheme != "mysql" || parsed.Hostname() == "" || len(parsed.Path) < 2 || strings.Contains(parsed.Path, "@") {
		return nil, errInvalidURL
	}
	address := net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "3306"))
	config, err := mysql.ParseDSN("tcp(" + address + ")/?" + parsed.Query().Encode())
	if err != nil {
		return nil, fmt.Errorf("has an invalid parameter: %w", err)
	}
	config.User = parsed.User.Username()
	config.Passwd, _ = parsed.User.Password()
	config.DBName = parsed.Path[1:]
	config.InterpolateParams = true
	config.Timeout = cmp.Or(config.Timeout, 3*time.Second)
	config.ReadTimeout = cmp.Or(config.ReadTimeout, time.Minute)
	config.WriteTimeout = cmp.Or(config.WriteTimeout, time.Minute)
	config.Logger = &mysql.NopLogger{} // Its errors are returned too.
	if config.Params == nil {
		config.Params = map[string]string{}
	}
	config.Params["wait_timeout"] = "60"       // The server then releases the lock of a process that is frozen.
	config.Params["net_write_timeout"] = "600" // A download reads its rows no faster than its client.
	return config, nil
}

func openMySQL(rawURL string) (*sql.DB, error) {
	config, err := newMySQLConfig(rawURL)
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	pool := sql.OpenDB(connector)
	pool.SetConnMaxIdleTime(30 * time.Second)
	return pool, nil
}

// IsOutage reports whether err means that the database is unreachable or busy, and not that it is configured wrongly.
func IsOutage(err error) bool {
	const (
		sqliteBusy, sqliteFull                                = 5, 13
		tooManyConnections, shutdownInProgress, lockWaitLimit = 1040, 1053, 1205
	)
	if cause, isSQLite := errors.AsType[*sqlite.Error](err); isSQLite {
		return slices.Contains([]int{sqliteBusy, sqliteFull}, cause.Code()&0xff)
	}
	if cause, isMySQL := errors.AsType[*mysql.MySQLError](err); isMySQL {
		return slices.Contains([]uint16{tooManyConnections, shutdownInProgress, lockWaitLimit}, cause.Number)
	}
	_, isNetwork := errors.AsType[*net.OpError](err)
	return isNetwork || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, mysql.ErrInvalidConn)
}

// formatPlaceholders returns count placeholders in parentheses.
func formatPlaceholders(count int) string { return "(" + strings.Repeat("?,", count-1) + "?)" }
