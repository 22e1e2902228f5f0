package redistest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/redisdb"
)

// Redis is a redis-server process with the append-only file enabled.
type Redis struct {
	*Process

	Client   *redis.Client
	Address  string
	Dir      string
	Password string // Empty unless it was started with RequirePassword.

	launcher []string
}

// RequirePassword returns the settings of a server that needs password, and that can replicate another such server.
func RequirePassword(password string) []string {
	return []string{"requirepass " + password, "masterauth " + password}
}

// StartRedis starts a server. Each of settings is an additional line of redis.conf.
func StartRedis(t testing.TB, settings ...string) *Redis {
	t.Helper()
	return startServer(t, nil, settings)
}

func startServer(t testing.TB, launcher, settings []string) *Redis {
	t.Helper()
	return startRedis(t, "Ready to accept connections", launcher, nil,
		append([]string{"appendonly yes", `save ""`, "repl-diskless-sync-delay 0"}, settings...))
}

func startRedis(t testing.TB, readyText string, launcher, flags, settings []string) *Redis {
	t.Helper()
	r := &Redis{Address: FindFreeAddress(), Dir: t.TempDir(), launcher: launcher}
	for _, setting := range settings {
		if password, found := strings.CutPrefix(setting, "requirepass "); found {
			r.Password = password
		}
	}
	conf := filepath.Join(r.Dir, "redis.conf")
	settings = append(settings, "bind 127.0.0.1", "port "+ParsePort(r.Address), "dir "+strconv.Quote(r.Dir))
	require.NoError(t, os.WriteFile(conf, []byte(strings.Join(settings, "\n")+"\n"), 0o600))
	r.Process = StartProcess(t, readyText, slices.Concat(launcher, []string{"redis-server", conf}, flags)...)
	r.Client = redis.NewClient(&redis.Options{Addr: r.Address, Password: r.Password})
	t.Cleanup(func() { _ = r.Client.Close() })
	return r
}

// ParsePort returns the port of an address.
func ParsePort(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// FormatSingleNode returns the redis section of a config for the single node at address.
func FormatSingleNode(address string) string { return fmt.Sprintf(`{url: "redis://%s"}`, address) }

// Dial connects as the product does.
func (r *Redis) Dial() *redisdb.Conn { return Dial(r.t, r.Address) }

// Dial connects to a single node, or to a proxy in front of one.
func Dial(t testing.TB, address string) *redisdb.Conn {
	t.Helper()
	conn := RetryOnTimeout(t, func() (*redisdb.Conn, error) {
		return redisdb.Dial(t.Context(), redisdb.Config{URL: "redis://" + address})
	})
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// RetryOnTimeout calls query again after each network timeout, and requires it to succeed.
// A busy machine can stall the tests for longer than the product's Redis timeout.
func RetryOnTimeout[T any](t testing.TB, query func() (T, error)) (result T) {
	t.Helper()
	var err error
	WaitUntil(t, "Redis replies", func() bool {
		result, err = query()
		cause, ok := errors.AsType[net.Error](err)
		return !ok || !cause.Timeout()
	})
	require.NoError(t, err)
	return result
}

// Do runs a command that must succeed.
func (r *Redis) Do(args ...any) *redis.Cmd {
	r.t.Helper()
	cmd := r.Client.Do(r.t.Context(), args...)
	require.NoError(r.t, cmd.Err(), args)
	return cmd
}

// FindKeys returns the keys that match pattern, or nil if the command fails.
func (r *Redis) FindKeys(pattern string) []string { return r.Client.Keys(r.t.Context(), pattern).Val() }

// Info returns one field of INFO, or "" if the server is down.
func (r *Redis) Info(field string) string {
	_, rest, _ := strings.Cut(r.Client.Info(r.t.Context()).Val(), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// InfoInt returns a numeric field of INFO, or 0 if the server is down.
func (r *Redis) InfoInt(field string) int {
	value, _ := strconv.Atoi(r.Info(field))
	return value
}
