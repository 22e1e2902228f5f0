package history

import (
	"errors"
	"net/url"
	"path/filepath"
	"strings"
	"time"
)

// Config is the database section of the config file.
type Config struct {
	URL       string        `yaml:"url"` // Empty if there is no database.
	Retention time.Duration `yaml:"retention"`
	Backlog   int           `yaml:"backlog"` // How many events may wait in Redis before requests are rejected.
}

// DefaultConfig keeps history for a little over three years.
func DefaultConfig() Config { return Config{Retention: 1100 * 24 * time.Hour, Backlog: 5_000_000} }

// IsSet reports whether there is a database.
func (c Config) IsSet() bool { return c.URL != "" }

const sqliteScheme = "sqlite:"

// sqlitePath returns the file of an SQLite URL. sqlite:///a/b and sqlite:/a/b are the same.
func (c Config) sqlitePath() (path string, isSQLite bool) {
	path, isSQLite = strings.CutPrefix(c.URL, sqliteScheme)
	return strings.TrimPrefix(path, "//"), isSQLite
}

// ResolvePath makes a relative SQLite path relative to directory, so that the working directory does not matter.
func (c *Config) ResolvePath(directory string) {
	if path, isSQLite := c.sqlitePath(); isSQLite && !filepath.IsAbs(path) {
		c.URL = sqliteScheme + filepath.Join(directory, path)
	}
}

var errInvalidURL = errors.New("must be sqlite:FILE or mysql://user:password@host:3306/name; " +
	"in a password, write characters such as # / ? and % as %23 %2F %3F and %25")

// ValidateURL returns an error that never contains the URL, which may have a password.
func (c Config) ValidateURL() error {
	if path, isSQLite := c.sqlitePath(); !c.IsSet() || (isSQLite && path != "") {
		return nil
	}
	_, err := newMySQLConfig(c.URL)
	return err
}

// String names the database without its password.
func (c Config) String() string {
	parsed, err := url.Parse(c.URL)
	if _, isSQLite := c.sqlitePath(); isSQLite || err != nil {
		return c.URL
	}
	return parsed.Scheme + "://" + parsed.Host + parsed.Path
}
