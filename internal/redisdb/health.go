package redisdb

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/verifyonce/verifyonce/internal/syncutil"
)

const (
	healthCheckInterval = 500 * time.Millisecond
	healthHistoryLength = 20

	slowWriteThreshold = 500 * time.Millisecond
)

// Health is the result of the latest health checks.
type Health struct {
	Reachable    bool
	Err          error         // Why new work would be rejected.
	SlowestWrite time.Duration // From sending a script until it was durable.
}

// Cause returns Err in a form that anyone may see. It is empty if Err is nil.
func (h Health) Cause() string {
	if h.Err == nil {
		return ""
	}
	cause, _ := Diagnose(h.Err)
	return string(cmp.Or(cause, "Redis returned an unexpected error: see the log"))
}

// Warning describes a Redis that works but is slow. It is empty otherwise.
func (h Health) Warning() string {
	if h.SlowestWrite < slowWriteThreshold {
		return ""
	}
	latency := h.SlowestWrite.Round(10 * time.Millisecond)
	return "Redis took " + latency.String() + " to make a write durable: its disk is slow, or a replica lags"
}

// Health returns the result of the last CheckHealth.
func (c *Conn) Health() Health {
	health := *c.health.Load()
	if !errors.Is(health.Err, errNotResumed) {
		health.Err = cmp.Or(c.Usable(), health.Err)
	}
	return health
}

// Usable returns the reason why no new work may start, if only an operator can remove it.
func (c *Conn) Usable() error {
	return cmp.Or(c.CheckDataLoss(), c.topology.Load().unsafeSettings)
}

// Primaries returns the primaries as the last health check found them.
func (c *Conn) Primaries() []Node { return c.topology.Load().nodes }

// Monitor runs health checks, and logs each change of health, until ctx ends.
func (c *Conn) Monitor(ctx context.Context, log *slog.Logger) {
	var loggedCause string
	for syncutil.Sleep(ctx, healthCheckInterval) {
		health := c.CheckHealth(ctx)
		cause := health.Cause()
		switch {
		case cause == loggedCause || ctx.Err() != nil:
		case cause == "":
			log.Info("Redis is available again")
		default:
			log.Error(cause, "error", health.Err)
		}
		loggedCause = cause
	}
}

// CheckHealth reads the state of every primary and makes a durable write on each. It must not be called concurrently.
func (c *Conn) CheckHealth(ctx context.Context) Health {
	err := c.refreshPrimaries(ctx)
	health := Health{Reachable: err == nil, Err: err}
	if err == nil {
		c.synchronizeClock(ctx)
		c.storeClockCheckpoint(ctx)
		health.Err = c.synchronizeEpoch(ctx)
	} else if c.IsCluster() {
		c.cluster().ReloadState(ctx)
	}
	if health.Err == nil {
		health.Err = c.pingPrimaries(ctx)
	}
	copy(c.slowestWrites[1:], c.slowestWrites[:])
	c.slowestWrites[0] = time.Duration(c.slowestWrite.Swap(0))
	health.SlowestWrite = slices.Max(c.slowestWrites[:])
	c.health.Store(&health)
	return c.Health()
}

func (c *Conn) pingPrimaries(ctx context.Context) error {
	var group errgroup.Group
	pinged := map[*redis.Client]bool{}
	for _, keyspace := range c.listKeyspaces() {
		client, _ := c.PrimaryFor(ctx, keyspace.prefix)
		if !pinged[client] {
			pinged[client] = true
			group.Go(func() error { return keyspace.ping(ctx) })
		}
	}
	return group.Wait()
}

// ping checks the dataset marker and makes a durable write.
func (k *Keyspace) ping(ctx context.Context) error {
	_, err := k.Commit(ctx, NewTransaction(), Durable)
	return err
}

type topologyState struct {
	nodes          []Node
	unsafeSettings error
}

// refreshPrimaries stores the state of the primaries that reply, even if others do not.
func (c *Conn) refreshPrimaries(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	var (
		mu              sync.Mutex
		nodes           []Node
		reachable       *redis.Client
		errorsByAddress = map[string]error{}
	)
	err := c.forEachPrimary(ctx, func(ctx context.Context, client *redis.Client) error {
		node, err := readNode(ctx, client)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			errorsByAddress[node.Address] = err
			return err
		}
		c.files.observe(node)
		nodes = append(nodes, node)
		reachable = client
		return nil
	})
	if len(nodes) == 0 {
		return err
	}
	// A primary that has just been demoted may have dropped its append-only file to resynchronize.
	primaries := slices.DeleteFunc(slices.Clone(nodes), func(node Node) bool { return node.IsReplica })
	c.topology.Store(&topologyState{nodes: nodes, unsafeSettings: checkEach(primaries, c.config.checkKeepsData)})
	if err == nil {
		return nil
	}

	// A cluster keeps listing a dead primary after a replica has taken over its slots.
	slots, err := reachable.ClusterSlots(context.WithoutCancel(ctx)).Result() //nolint:staticcheck // Its successor needs Redis 7.
	for _, slot := range slots {
		err = cmp.Or(err, errorsByAddress[slot.Nodes[0].Addr])
	}
	return err
}

func readNode(ctx context.Context, client *redis.Client) (Node, error) {
	info, err := client.Info(ctx).Result()
	node := parseInfo(info)
	node.Address = client.Options().Addr
	if node.loading {
		return node, errLoading
	}
	return node, nameForbiddenCommand("INFO", err)
}
