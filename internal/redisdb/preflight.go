package redisdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

// New work is rejected above this share of maxmemory, so that the responses to calls in flight still fit.
const memoryHighWater = 0.8

// NearlyFull reports whether any primary is close to its memory limit.
func (c *Conn) NearlyFull() bool { return c.MemoryUsed() > memoryHighWater }

// MemoryUsed is the fullest primary's share of its limit, or 0 if none has one.
func (c *Conn) MemoryUsed() (share float64) {
	for _, node := range c.Primaries() {
		if node.MaxMemory > 0 {
			share = max(share, float64(node.UsedMemory)/float64(node.MaxMemory))
		}
	}
	return share
}

// checkKeepsData names the fix for each setting by which a node could silently lose our data.
func (c Config) checkKeepsData(node Node) error {
	var problems []error
	if node.EvictionPolicy != "" && node.EvictionPolicy != "noeviction" {
		problems = append(problems, UnavailableError("Redis may evict paid results (maxmemory-policy "+node.EvictionPolicy+"): "+
			"set maxmemory-policy to noeviction"))
	}
	if !node.AppendOnly && c.requiresFile() {
		problems = append(problems, UnavailableError("Redis and its replicas would lose paid results on a restart: "+
			"set appendonly to yes or, if a managed service keeps the data by other means, redis.persistence to provider"))
	}
	return errors.Join(problems...)
}

func (c Config) checkKind(node Node) error {
	var major, minor int
	_, unknownVersion := fmt.Sscanf(node.Version, "%d.%d", &major, &minor)
	switch {
	case unknownVersion == nil && major*100+minor < 602:
		return UnavailableError("Redis is version " + node.Version + ": upgrade it to 6.2 or later")
	case c.Topology == Cluster:
	case node.ClusterEnabled:
		return UnavailableError("Redis is a cluster node: set redis.topology to cluster")
	case node.IsReplica:
		return errIsReplica
	}
	return nil
}

func checkEach(nodes []Node, check func(Node) error) error {
	var problems []error
	for _, node := range nodes {
		if err := check(node); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", node.Address, err))
		}
	}
	return errors.Join(problems...)
}

// CheckSettings returns an error, naming the fix, for each way in which a primary is set up wrongly.
func (c *Conn) CheckSettings() error {
	return errors.Join(checkEach(c.Primaries(), c.config.checkKind), checkEach(c.Primaries(), c.config.checkKeepsData))
}

// Preflight checks the settings, tries the commands that we need, and makes a durable write in every keyspace.
func (c *Conn) Preflight(ctx context.Context) error {
	if err := cmp.Or(c.CheckSettings(), c.CheckDataLoss()); err != nil {
		return err
	}
	if err := c.tryCommands(ctx); err != nil {
		return err
	}
	// A replica that is stuck is awaited for failoverTime, which is longer than one write waits.
	deadline := time.Now().Add(2 * failoverTime)
	for {
		err := c.pingKeyspaces(ctx)
		if err == nil {
			return nil
		}
		isTemporary := errors.Is(err, errNotReplicated) || errors.Is(err, errFirstRewrite)
		if !isTemporary || time.Now().After(deadline) {
			return fmt.Errorf("make a durable write: %w", err)
		}
	}
}

// pingKeyspaces creates or checks every dataset marker.
func (c *Conn) pingKeyspaces(ctx context.Context) error {
	if _, err := c.getOrCreateEpoch(ctx); err != nil {
		return err
	}
	var group errgroup.Group
	for _, keyspace := range c.listKeyspaces() {
		group.Go(func() error { return keyspace.ping(ctx) })
	}
	return group.Wait()
}
