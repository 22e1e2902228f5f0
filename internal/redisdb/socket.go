package redisdb

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// minSilence is how long a read must have waited for its timeout to count against the server, and not the caller's deadline.
const minSilence = 750 * time.Millisecond

// socket is a connection on which every request has a deadline for its reply, and which reports a timeout to its endpoint.
//
// go-redis checks a subscription by writing PING, but reads with no deadline. With this one, it reconnects if no reply
// arrives. That also covers the subscriptions that we do not own: Asynq's, and go-redis's own to Sentinel.
type socket struct {
	net.Conn

	endpoint *endpoint

	mu          sync.Mutex
	requestedAt time.Time // Of the first write since the last read. Zero while no reply is due.
	receivedAt  time.Time
}

func (s *socket) Write(data []byte) (int, error) {
	s.mu.Lock()
	if s.requestedAt.IsZero() {
		s.requestedAt = time.Now()
		_ = s.Conn.SetReadDeadline(s.requestedAt.Add(Timeout)) // If the connection is closed, the write reports it.
	}
	s.mu.Unlock()
	return s.Conn.Write(data)
}

// SetReadDeadline does not remove the deadline of a reply that is due.
func (s *socket) SetReadDeadline(deadline time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if deadline.IsZero() && !s.requestedAt.IsZero() {
		deadline = s.requestedAt.Add(Timeout)
	}
	return s.Conn.SetReadDeadline(deadline)
}

func (s *socket) Read(buffer []byte) (int, error) {
	byteCount, err := s.Conn.Read(buffer)
	s.mu.Lock()
	requestedAt := s.requestedAt
	if byteCount > 0 {
		s.requestedAt, s.receivedAt = time.Time{}, time.Now()
	}
	s.mu.Unlock()
	if errors.Is(err, os.ErrDeadlineExceeded) && !requestedAt.IsZero() && time.Since(requestedAt) >= minSilence {
		s.endpoint.reportTimeout(requestedAt)
	}
	return byteCount, err
}

func (s *socket) Close() error {
	s.endpoint.removeSocket(s)
	return s.Conn.Close()
}

// SyscallConn lets go-redis's pool discard a closed connection before it is used.
func (s *socket) SyscallConn() (syscall.RawConn, error) {
	transport, ok := s.transport().(syscall.Conn)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	raw, err := transport.SyscallConn()
	if _, isEncrypted := s.Conn.(*tls.Conn); isEncrypted {
		return encryptedRawConn{raw}, err
	}
	return raw, err
}

// encryptedRawConn hides unread TLS records, such as session tickets, which the pool would take for a protocol error.
type encryptedRawConn struct{ syscall.RawConn }

// Read only reports whether the connection has been closed.
func (c encryptedRawConn) Read(func(uintptr) bool) error { return c.Control(func(uintptr) {}) }

// transport returns the TCP connection.
func (s *socket) transport() net.Conn {
	if encrypted, ok := s.Conn.(*tls.Conn); ok {
		return encrypted.NetConn()
	}
	return s.Conn
}

// disconnectIfIdle closes the transport if no reply is due, and nothing was received after since.
func (s *socket) disconnectIfIdle(since time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.requestedAt.IsZero() && s.receivedAt.Before(since) {
		_ = s.transport().Close()
	}
}
