package event

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

const (
	maxBufferedEvents = 100_000 // Beyond this, an action during an outage of Redis is only in the audit log.
	maxEventsPerWrite = 200

	recorderShard shard.Shard = 0
)

// Recorder writes the events that have no commit of their own. It is safe for concurrent use.
type Recorder struct {
	conn     *redisdb.Conn
	appended syncutil.Signal
	flushes  syncutil.Batcher[struct{}, struct{}, error]

	mu       sync.Mutex
	buffered []Event
}

// NewRecorder returns a recorder with an empty buffer.
func NewRecorder(conn *redisdb.Conn) *Recorder {
	return &Recorder{conn: conn, appended: syncutil.NewSignal()}
}

// Now returns the time on Redis's clock.
func (r *Recorder) Now() time.Time { return r.conn.Now() }

// Append buffers an event, and gives it the current time. It never blocks.
func (r *Recorder) Append(event Event) {
	event.At = r.Now().UnixMilli()
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.buffered) < maxBufferedEvents {
		r.buffered = append(r.buffered, event)
	}
	r.appended.Notify()
}

// Run flushes each event as soon as Redis takes it, until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	for syncutil.Await(ctx, r.appended, time.Second) {
		if r.Flush(ctx) != nil {
			syncutil.Sleep(ctx, syncutil.RetryInterval)
		}
	}
}

// Flush returns once the buffered events are durable. After an error they stay buffered.
func (r *Recorder) Flush(ctx context.Context) error {
	return r.flushes.Do(struct{}{}, struct{}{}, func(_ []struct{}, results []error) {
		syncutil.Fill(results, r.writeBuffered(context.WithoutCancel(ctx)))
	})
}

func (r *Recorder) writeBuffered(ctx context.Context) error {
	r.mu.Lock()
	events := r.buffered
	r.mu.Unlock()
	for chunk := range slices.Chunk(events, maxEventsPerWrite) {
		transaction := redisdb.NewTransaction()
		transaction.AllowWhenFull = true
		for _, event := range chunk {
			Add(transaction, recorderShard, event)
		}
		if _, err := r.conn.Keyspace(recorderShard.Prefix()).Commit(ctx, transaction, redisdb.Durable); err != nil {
			return fmt.Errorf("record an action for the history database: %w", err)
		}
		r.mu.Lock()
		r.buffered = r.buffered[len(chunk):]
		r.mu.Unlock()
	}
	return nil
}
