package admission

import (
	"context"
	"io"
	"time"
)

const (
	maxLargeRequests          = 32
	maxLargeRequestsPerClient = 8

	// bodyBytesPerID is about the memory of one id in a long poll. A request may retain its body, which therefore counts too.
	bodyBytesPerID = 1 << 10
)

// RequestSlot is a permit to keep one large request in memory, from before its body is read until its response is written.
// Only the request's own goroutine may use it.
type RequestSlot struct {
	io.ReadCloser // The request's body.

	bodySize int
	release  func()
}

type requestSlotKey struct{}

// AcquireRequestSlot waits up to timeout for a slot, or returns TooManyBatches. The request must then read its body from the slot,
// and pass the returned context to Find or Await, which free the slot for other requests during a long poll.
func (s *Service) AcquireRequestSlot(
	ctx context.Context, caller Caller, body io.ReadCloser, timeout time.Duration,
) (context.Context, *RequestSlot, error) {
	release, err := s.largeRequests.acquire(ctx, caller.Client, timeout)
	if err != nil {
		return nil, nil, err
	}
	slot := &RequestSlot{ReadCloser: body, release: release}
	return context.WithValue(ctx, requestSlotKey{}, slot), slot, nil
}

// getRequestSlot returns nil for a request that has none.
func getRequestSlot(ctx context.Context) *RequestSlot {
	slot, _ := ctx.Value(requestSlotKey{}).(*RequestSlot)
	return slot
}

// Read reads the request's body.
func (s *RequestSlot) Read(buffer []byte) (int, error) {
	count, err := s.ReadCloser.Read(buffer)
	s.bodySize += count
	return count, err
}

// Release must be called once, after the response is written.
func (s *RequestSlot) Release() { s.release() }

// bodyCost returns the number of ids that take as much memory as the body.
func (s *RequestSlot) bodyCost() int {
	if s == nil {
		return 0
	}
	return s.bodySize / bodyBytesPerID
}

// exchange frees the slot, and holds a long poll's capacity until Release instead. It returns what the long poll must still release.
func (s *RequestSlot) exchange(releaseLongPoll func()) (remaining func()) {
	if s == nil {
		return releaseLongPoll
	}
	s.release()
	s.release = releaseLongPoll
	return func() {}
}
