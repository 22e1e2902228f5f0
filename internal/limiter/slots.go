package limiter

import (
	"context"
	"slices"
	"sync"
	"time"
)

// When both priorities are waiting, bulk gets one released slot in bulkShare.
const bulkShare = 10

// slots is a semaphore that serves clients round robin, each with its oldest request. Bulk requests leave a quarter of
// the slots free, so that an interactive request never waits for a slow bulk call to end.
type slots struct {
	mu             sync.Mutex
	free           int
	freeForBulk    int
	contendedCount int
	waiters        []*waiter // Oldest first.

	grantCount  int
	lastGranted map[queueKey]int // The grantCount at each key's last grant.
}

type waiter struct {
	request *Request
	granted chan struct{}
}

func newSlots(size int) *slots {
	return &slots{free: size, freeForBulk: size - size/4, lastGranted: map[queueKey]int{}}
}

// acquire waits for a slot until deadline, or indefinitely if deadline is zero.
func (s *slots) acquire(ctx context.Context, request *Request, deadline time.Time) (acquired bool, err error) {
	own := &waiter{request: request, granted: make(chan struct{})}
	if s.enqueue(own) {
		return true, nil
	}
	var timeout <-chan time.Time
	if !deadline.IsZero() {
		timeout = time.After(time.Until(deadline))
	}
	select {
	case <-own.granted:
		return true, nil
	case <-timeout:
	case <-ctx.Done():
		err = ctx.Err()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	index := slices.Index(s.waiters, own)
	if index < 0 { // It was granted at the same moment.
		return true, nil
	}
	s.waiters = slices.Delete(s.waiters, index, index+1)
	return false, err
}

// enqueue reports whether the waiter got a slot at once.
func (s *slots) enqueue(own *waiter) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	index := len(s.waiters)
	for index > 0 && s.waiters[index-1].request.WaitingSince.After(own.request.WaitingSince) {
		index--
	}
	s.waiters = slices.Insert(s.waiters, index, own)
	return s.grantNext() == own
}

func (s *slots) release(request *Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free++
	if request.Bulk {
		s.freeForBulk++
	}
	s.grantNext()
}

// grantNext gives a free slot to the next waiter that may have it, and returns that waiter or nil.
func (s *slots) grantNext() *waiter {
	if s.free == 0 {
		return nil
	}
	index := s.findNext(false)
	bulkIndex := -1
	if s.freeForBulk > 0 {
		bulkIndex = s.findNext(true)
	}
	if index >= 0 && bulkIndex >= 0 {
		s.contendedCount++
	}
	if bulkIndex >= 0 && (index < 0 || s.contendedCount%bulkShare == 0) {
		index = bulkIndex
		s.freeForBulk--
	}
	if index < 0 {
		return nil
	}

	next := s.waiters[index]
	s.waiters = slices.Delete(s.waiters, index, index+1)
	s.free--
	s.grantCount++
	s.lastGranted[next.request.queueKey()] = s.grantCount
	close(next.granted)
	return next
}

// findNext returns the index of the oldest waiter of the client that was served least recently at a priority, or -1.
func (s *slots) findNext(bulk bool) int {
	best := -1
	for index, candidate := range s.waiters {
		if candidate.request.Bulk == bulk && (best < 0 || s.wasServedEarlier(candidate.request, s.waiters[best].request)) {
			best = index
		}
	}
	return best
}

func (s *slots) wasServedEarlier(a, b *Request) bool {
	return a.Client != b.Client && s.lastGranted[a.queueKey()] < s.lastGranted[b.queueKey()]
}
