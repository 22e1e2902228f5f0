// Package redisdb connects to Redis in any topology, checks that it is configured to keep its data,
// and runs scripts and compare-and-set transactions whose writes are confirmed as durable.
package redisdb

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// Timeout is the longest that any command waits for Redis.
	Timeout = 1800 * time.Millisecond

	poolSize = 64

	// Bounds memory while Redis is frozen and callers keep timing out.
	maxQueuedCommands = 100_000
)

// Conn is a Redis client whose commands share round trips with those of other goroutines.
type Conn struct {
	redis.UniversalClient

	config    Config
	options   redis.UniversalOptions
	dialer    *dialer
	pipeliner *redis.AutoPipeliner
	inFlight  atomic.Int32
	clock     clock

	mu        sync.Mutex
	keyspaces map[string]*Keyspace
	writers   map[*redis.Client]*writer

	topology      atomic.Pointer[topologyState]
	health        atomic.Pointer[Health]
	replicas      *replicaTracker
	files         fileTracker
	epochs        epochTracker
	slowestWrite  atomic.Int64 // Since the last health check.
	slowestWrites [healthHistoryLength]time.Duration
}

// Dial connects to Redis and reads the state of its primaries.
func Dial(ctx context.Context, config Config) (*Conn, error) {
	options, err := config.options()
	if err != nil {
		return nil, fmt.Errorf("redis: %w", err)
	}
	dialer := newDialer(options)
	conn := &Conn{
		UniversalClient: dialer.newClient(*options),
		dialer:          dialer,
		config:          config,
		options:         *options,
		keyspaces:       map[string]*Keyspace{},
		writers:         map[*redis.Client]*writer{},
		replicas:        newReplicaTracker(),
	}
	conn.health.Store(&Health{Reachable: true})
	pipelining := redis.DefaultAutoPipelineOptions()
	pipelining.MaxQueuedCommands = maxQueuedCommands
	pipelining.FullDuplex = conn.IsCluster() // That mode has a queue for each node, so a frozen one blocks no other.
	conn.pipeliner, err = conn.AsyncAutoPipelineWithOptions(pipelining)
	if err == nil {
		err = conn.discoverTopology(ctx)
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("cannot use Redis at %s: %w; start it, or correct the redis section of the config", options.Addrs[0], err)
	}
	return conn, nil
}

// discoverTopology counts the replicas before it asks about a failover, so that no promotion can fall between the two.
func (c *Conn) discoverTopology(ctx context.Context) error {
	err := c.refreshPrimaries(ctx)
	if c.dialer.failFast && isTimeout(err) {
		err = c.refreshPrimaries(ctx) // A frozen sentinel or node may have used up the time, and is skipped from now on.
	}
	if err != nil {
		return err
	}
	for _, node := range c.Primaries() {
		c.observeReplication(node)
	}
	if c.config.Topology == Sentinel {
		c.awaitPromotion(ctx)
	}
	c.synchronizeClock(ctx)
	return nil
}

// NewSeparateClient returns a client with its own connections and hooks. The caller closes it.
func (c *Conn) NewSeparateClient() redis.UniversalClient { return c.dialer.newClient(c.options) }

// Close closes the connections, and stops probing frozen servers.
func (c *Conn) Close() error {
	c.dialer.stop()
	return c.UniversalClient.Close()
}

// IsCluster reports whether keys are spread over several primaries.
func (c *Conn) IsCluster() bool { return c.config.Topology == Cluster }

// PrimaryFor returns a client of the node that holds key.
func (c *Conn) PrimaryFor(ctx context.Context, key string) (*redis.Client, error) {
	if single, ok := c.UniversalClient.(*redis.Client); ok {
		return single, nil
	}
	return c.cluster().MasterForKey(ctx, key)
}

func (c *Conn) forEachPrimary(ctx context.Context, visit func(context.Context, *redis.Client) error) error {
	if single, ok := c.UniversalClient.(*redis.Client); ok {
		return visit(ctx, single)
	}
	return c.cluster().ForEachMaster(ctx, visit)
}

// ForEachNode calls visit for the primary or, on a cluster, concurrently for every primary and replica.
func (c *Conn) ForEachNode(ctx context.Context, visit func(context.Context, *redis.Client) error) error {
	if c.IsCluster() {
		return c.cluster().ForEachShard(ctx, visit)
	}
	return c.forEachPrimary(ctx, visit)
}

// ScanKeys calls visit with each page of the keys that match pattern. On a cluster, the nodes are scanned concurrently.
func (c *Conn) ScanKeys(ctx context.Context, pattern string, visit func(keys []string) error) error {
	const pageSize = 2000
	return c.forEachPrimary(ctx, func(ctx context.Context, node *redis.Client) error {
		var cursor uint64
		for {
			keys, next, err := node.Scan(ctx, cursor, pattern, pageSize).Result()
			if err == nil && len(keys) > 0 {
				err = visit(keys)
			}
			if err != nil || next == 0 {
				return err
			}
			cursor = next
		}
	})
}

func (c *Conn) cluster() *redis.ClusterClient {
	cluster, _ := c.UniversalClient.(*redis.ClusterClient)
	return cluster
}

// debugLogger demotes go-redis's messages, which include every failed dial. Monitor reports an outage once instead.
type debugLogger struct{}

func (debugLogger) Printf(ctx context.Context, format string, args ...any) {
	slog.DebugContext(ctx, fmt.Sprintf(format, args...))
}

func init() { redis.SetLogger(debugLogger{}) }
