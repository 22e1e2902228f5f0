package redisdb

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/verifyonce/verifyonce/internal/syncutil"
)

const (
	// probeGracePeriod is how long dials wait for a probe's reply before they start to fail.
	probeGracePeriod = 250 * time.Millisecond

	// probeIdleTimeout ends the probing of an address that is no longer dialed.
	probeIdleTimeout = time.Minute
)

// endpoint is a circuit breaker for one address. It opens when a reply times out, and closes when a probe gets one.
type endpoint struct {
	dialer  *dialer
	address string

	mu       sync.Mutex
	sockets  map[*socket]struct{}
	dialedAt time.Time
	probe    *probe // Nil while the breaker is closed.
}

type probe struct {
	startedAt time.Time
	done      chan struct{}
}

func (e *endpoint) addSocket(connection net.Conn) *socket {
	opened := &socket{Conn: connection, endpoint: e, receivedAt: time.Now()}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sockets[opened] = struct{}{}
	return opened
}

func (e *endpoint) removeSocket(closed *socket) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.sockets, closed)
}

// disconnectIdle closes the pooled connections and subscriptions that have received nothing after since.
func (e *endpoint) disconnectIdle(since time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for open := range e.sockets {
		open.disconnectIfIdle(since)
	}
}

// reportTimeout closes the idle connections, each of which would otherwise cost its next user a timeout.
func (e *endpoint) reportTimeout(requestedAt time.Time) {
	e.mu.Lock()
	if e.dialer.failFast && e.probe == nil {
		e.probe, e.dialedAt = &probe{startedAt: time.Now(), done: make(chan struct{})}, time.Now()
		go e.runProbe()
	}
	e.mu.Unlock()
	e.disconnectIdle(requestedAt)
}

// awaitProbe reports whether the address may be dialed.
func (e *endpoint) awaitProbe(ctx context.Context) bool {
	e.mu.Lock()
	current := e.probe
	e.dialedAt = time.Now()
	e.mu.Unlock()
	if current == nil {
		return true
	}
	syncutil.Await(ctx, current.done, probeGracePeriod-time.Since(current.startedAt))
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.probe == nil
}

// runProbe closes the breaker on any result but a timeout. A server that rejects connections delays no request.
func (e *endpoint) runProbe() {
	for isProbing := true; isProbing; {
		err := e.ping()
		e.mu.Lock()
		isProbing = isTimeout(err) && time.Since(e.dialedAt) < probeIdleTimeout
		if !isProbing {
			close(e.probe.done)
			e.probe = nil
		}
		e.mu.Unlock()
	}
}

// ping waits for any reply on a new connection. NOAUTH is one too, so it sends no password.
func (e *endpoint) ping() error {
	connection, err := e.dialer.connect(e.dialer.running, "tcp", e.address)
	if err != nil {
		return err
	}
	defer connection.Close()
	defer context.AfterFunc(e.dialer.running, func() { _ = connection.Close() })()
	_ = connection.SetDeadline(time.Now().Add(Timeout)) // If the connection is closed, the write reports it.
	if _, err := connection.Write([]byte("*1\r\n$4\r\nPING\r\n")); err != nil {
		return err
	}
	_, err = connection.Read(make([]byte, 64))
	return err
}

func isTimeout(err error) bool {
	cause, ok := errors.AsType[net.Error](err)
	return ok && cause.Timeout()
}
