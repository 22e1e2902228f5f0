// Package registry records the running processes and their configs, for other processes and for the doctor command.
package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
)

const (
	// HeartbeatInterval is how often a process must call Heartbeat.
	HeartbeatInterval = time.Second

	heartbeatTimeout = 3 * HeartbeatInterval
	entryTTL         = time.Hour
)

// The keys of the registry's keyspace.
const (
	processesKey     = "processes"      // A hash of Process in JSON, by id.
	clientLoadsKey   = "client_loads"   // A sorted set of client names, by when an API last loaded a config that has them.
	clientBudgetsKey = "client_budgets" // A hash of that config's budget in JSON, by client name.
)

// Role is what a process does.
type Role string

// The roles.
const (
	API    Role = "api"
	Worker Role = "worker"
)

// Process describes a process. Nothing in it is secret.
type Process struct {
	ID   string `json:"id"`
	Role Role   `json:"role"`
	Host string `json:"host"`
	PID  int    `json:"pid"`

	Sections     map[string]string        `json:"sections"` // A keyed digest for each top-level key of its config.
	Secrets      []string                 `json:"secrets"`  // As Keyring.CheckValues returns them.
	Clients      map[string]budget.Budget `json:"clients"`  // By name, for an API.
	ReloadFailed bool                     `json:"reload_failed"`

	LogUnwritable bool `json:"log_unwritable"`

	HeartbeatAt  time.Time     `json:"heartbeat_at"` // On the monotonic clock.
	HeartbeatAge time.Duration `json:"-"`
}

// IsRunning reports whether the process has sent a heartbeat recently.
func (p Process) IsRunning() bool { return p.HeartbeatAge < heartbeatTimeout }

func (p Process) String() string { return fmt.Sprintf("%s %d on %s", p.Role, p.PID, p.Host) }

// Registry is the list of processes in Redis.
type Registry struct {
	conn     *redisdb.Conn
	keyspace *redisdb.Keyspace
	lookups  syncutil.Batcher[string, struct{}, clientLookup]
}

// New returns the registry.
func New(conn *redisdb.Conn) *Registry {
	return &Registry{conn: conn, keyspace: conn.Keyspace("vo:{registry}:")}
}

// SendHeartbeat records that a process is running.
func (r *Registry) SendHeartbeat(ctx context.Context, process Process) error {
	process.HeartbeatAt = r.conn.MonotonicNow()
	encoded, err := json.Marshal(process)
	if err != nil {
		return err
	}
	return r.commitCommand(ctx, "HSET", r.keyspace.Key(processesKey), process.ID, string(encoded))
}

// Remove records that a process has stopped.
func (r *Registry) Remove(ctx context.Context, id string) error {
	return r.commitCommand(ctx, "HDEL", r.keyspace.Key(processesKey), id)
}

func (r *Registry) commitCommand(ctx context.Context, command ...any) error {
	transaction := redisdb.NewTransaction()
	transaction.AllowWhenFull = true
	transaction.Add(command...)
	_, err := r.keyspace.Commit(ctx, transaction, redisdb.Volatile)
	return err
}

// List includes processes whose last heartbeat is up to an hour old. They may be dead, frozen or partitioned.
func (r *Registry) List(ctx context.Context) (processes []Process, _ error) {
	command := redis.NewStringSliceCmd(ctx, "hvals", r.keyspace.Key(processesKey))
	if err := r.conn.Send(ctx, command); err != nil {
		return nil, fmt.Errorf("list the processes: %w", err)
	}
	for _, encoded := range command.Val() {
		var process Process
		if err := json.Unmarshal([]byte(encoded), &process); err != nil {
			return nil, fmt.Errorf("list the processes: %w", err)
		}
		process.HeartbeatAge = r.conn.MonotonicNow().Sub(process.HeartbeatAt)
		if process.HeartbeatAge < entryTTL {
			processes = append(processes, process)
		} else {
			_ = r.Remove(ctx, process.ID) // If this fails, the next call retries it.
		}
	}
	slices.SortFunc(processes, func(a, b Process) int { return strings.Compare(a.String(), b.String()) })
	return processes, nil
}
