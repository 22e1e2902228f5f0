package redisdb

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/syncutil"
)

const (
	maxWriteBatchSize = 256
	redirectPause     = 25 * time.Millisecond
)

// write is a script on its way to being durable.
type write struct {
	cmd      *redis.Cmd
	deadline time.Time
	progress chan error // The reply; then, unless that is an error, the confirmation.

	blockedBy atomic.Pointer[UnavailableError]
	position  position // Known to the session alone.
}

// await returns the write's next progress.
func (w *write) await(ctx context.Context) error {
	select {
	case err := <-w.progress:
		return err
	default:
	}
	timer := time.NewTimer(time.Until(w.deadline))
	defer timer.Stop()
	select {
	case err := <-w.progress:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-timer.C:
	}
	if cause := w.blockedBy.Load(); cause != nil {
		return *cause
	}
	return context.DeadlineExceeded
}

// sendDurably returns a script's reply. It follows a slot that has moved, and replaces one broken connection.
func (c *Conn) sendDurably(
	ctx context.Context, deadline time.Time, keyspace *Keyspace, expected *marker, command func() *redis.Cmd,
) (*redis.Cmd, Confirm, error) {
	c.inFlight.Add(1)
	defer c.inFlight.Add(-1)
	for resent := false; ; resent = true {
		client, err := c.PrimaryFor(ctx, keyspace.prefix)
		if err != nil {
			return nil, nil, err
		}
		w := &write{cmd: command(), deadline: deadline, progress: make(chan error, 2)}
		c.writerFor(client).add(w)
		if err = w.await(ctx); err == nil {
			return w.cmd, func() error { return c.confirm(ctx, expected, w) }, nil
		}

		if c.IsCluster() && !redis.HasErrorPrefix(err, "NOSCRIPT") {
			c.cluster().ReloadState(ctx) // A node's own client follows no redirection.
		}
		shouldResend := redis.HasErrorPrefix(err, "MOVED") || (!resent && !isErrorReply(err))
		if !shouldResend || time.Until(deadline) < redirectPause || !syncutil.Sleep(ctx, redirectPause) {
			return nil, nil, err
		}
	}
}

func (c *Conn) confirm(ctx context.Context, expected *marker, w *write) error {
	err := w.await(ctx)
	if number := writeNumberOf(w.cmd); number > 0 {
		storeMax(&c.slowestWrite, int64(Timeout-time.Until(w.deadline)))
		if err == nil {
			storeMax(&expected.confirmedWrite, number)
		}
	}
	return err
}

// writer queues the writes for one primary. Those that arrive while its session is busy share the next round trip.
type writer struct {
	conn   *Conn
	client *redis.Client

	mu      sync.Mutex
	queue   []*write
	running bool // A session is.
}

func (c *Conn) writerFor(client *redis.Client) *writer {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.writers[client] == nil {
		c.writers[client] = &writer{conn: c, client: client}
	}
	return c.writers[client]
}

// add queues a write. A caller who finds no session takes the first step of one itself, which
// spares an idle system two thread wake-ups. Timeout bounds that step.
func (w *writer) add(next *write) {
	w.mu.Lock()
	w.queue = append(w.queue, next)
	running := w.running
	w.running = true
	w.mu.Unlock()
	if running {
		return
	}

	s := &session{conn: w.conn, client: w.client}
	first, _ := w.take(s)
	s.step(first)
	if batch, active := w.take(s); active {
		go func() {
			for ; active; batch, active = w.take(s) {
				s.step(batch)
			}
		}()
	}
}

// take returns a session's next batch. It ends the session if that has nothing left to send or confirm.
func (w *writer) take(s *session) (batch []*write, active bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queue) == 0 && len(s.unconfirmed) == 0 {
		s.close()
		w.queue, w.running = nil, false
		return nil, false
	}
	n := min(len(w.queue), maxWriteBatchSize)
	batch, w.queue = w.queue[:n:n], w.queue[n:]
	return batch, true
}
