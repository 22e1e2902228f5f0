package redisdb

import (
	"context"
	"crypto/rand"
	_ "embed"
	"maps"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/singleflight"
)

// Keyspace is the group of keys with one hash-tagged prefix, which one script can change together.
//
// Its dataset marker holds a random id and the count of durable writes. Every script compares both with what
// this process has seen, and so does nothing on a Redis that was emptied, replaced or rolled back.
type Keyspace struct {
	conn       *Conn
	prefix     string
	scriptKeys []string

	initializing singleflight.Group
	marker       atomic.Pointer[marker]
}

// marker is what this process has seen of a dataset marker in one epoch. The zero marker matches any dataset.
type marker struct {
	epoch          *epoch
	datasetID      string
	fenceField     string
	confirmedWrite atomic.Int64
}

func newKeyspace(conn *Conn, prefix string) *Keyspace {
	return &Keyspace{conn: conn, prefix: prefix, scriptKeys: []string{prefix, prefix + "-"}}
}

// Keyspace returns the keyspace for prefix. Preflight, or else its first script, creates the dataset marker.
func (c *Conn) Keyspace(prefix string) *Keyspace {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.keyspaces[prefix] == nil {
		c.keyspaces[prefix] = newKeyspace(c, prefix)
	}
	return c.keyspaces[prefix]
}

func (c *Conn) listKeyspaces() []*Keyspace {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.keyspaces))
}

// Key returns the full name of a key in the keyspace.
func (k *Keyspace) Key(name string) string { return k.prefix + name }

// ConfirmedWrite returns the highest write number that this process knows to be durable.
// A Value that is read after this call is durable if its Write is not higher.
func (k *Keyspace) ConfirmedWrite() int64 {
	if current := k.getCurrentMarker(); current != nil {
		return current.confirmedWrite.Load()
	}
	return 0
}

// RequireWrite reports a loss if the keyspace lacks a write that some process once knew to be durable.
func (k *Keyspace) RequireWrite(ctx context.Context, confirmedWrite int64) error {
	current, err := k.getOrCreateMarker(ctx)
	if err != nil || k.conn.config.AcceptDataLoss {
		return err
	}
	storeMax(&current.confirmedWrite, confirmedWrite)
	_, err = k.Commit(ctx, NewTransaction(), Volatile)
	return err
}

// getCurrentMarker returns nil if the dataset marker has not been read in the current epoch.
func (k *Keyspace) getCurrentMarker() *marker {
	if seen := k.marker.Load(); seen != nil && seen.epoch == k.conn.epochs.current.Load() {
		return seen
	}
	return nil
}

var (
	//go:embed lua/init_dataset.lua
	initDatasetSource string
	initDatasetScript = NewScript(initDatasetSource)
)

func (k *Keyspace) getOrCreateMarker(ctx context.Context) (*marker, error) {
	if current := k.getCurrentMarker(); current != nil {
		return current, nil
	}
	_, err, _ := k.initializing.Do("", func() (any, error) { return nil, k.initializeMarker(context.WithoutCancel(ctx)) })
	if err != nil {
		return nil, err
	}
	return k.marker.Load(), nil
}

func (k *Keyspace) initializeMarker(ctx context.Context) error {
	own, err := k.conn.getOrCreateEpoch(ctx)
	if err != nil || k.getCurrentMarker() != nil {
		return err
	}
	if own.lost.Load() {
		return ErrDataLost
	}
	created := &marker{epoch: own}
	reply, confirm, err := k.send(ctx, initDatasetScript, Durable, created, []any{rand.Text()})
	if err == nil {
		err = confirm()
	}
	if err != nil {
		return err
	}
	if !k.conn.config.AcceptDataLoss {
		created.datasetID = reply.Text(0)
		created.fenceField = formatFenceField(own.record.Epoch)
	}
	k.marker.Store(created)
	return nil
}

// storeMax stores candidate in value unless value is already higher.
func storeMax(value *atomic.Int64, candidate int64) {
	for {
		current := value.Load()
		if current >= candidate || value.CompareAndSwap(current, candidate) {
			return
		}
	}
}
