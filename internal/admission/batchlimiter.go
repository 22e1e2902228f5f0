package admission

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// These bound the batches that are being sent to Redis, so that none times out there and single requests are not starved.
const (
	maxConcurrentBatches = 4
	maxBatchesPerClient  = 2
)

// BatchWaitTimeout is how long a batch waits for a slot.
const BatchWaitTimeout = 20 * time.Second

// batchLimiter bounds the batches that are in one stage of processing.
// A client's batches first wait for each other, so that they do not queue in front of another client's.
type batchLimiter struct {
	total        *semaphore.Weighted
	maxPerClient int64

	mu       sync.Mutex
	byClient map[string]*semaphore.Weighted
}

func newBatchLimiter(maxTotal, maxPerClient int64) *batchLimiter {
	return &batchLimiter{total: semaphore.NewWeighted(maxTotal), maxPerClient: maxPerClient, byClient: map[string]*semaphore.Weighted{}}
}

// run calls process once the batch has a slot, or returns TooManyBatches. A single item never waits.
func (l *batchLimiter) run(ctx context.Context, client string, itemCount int, process func() error) error {
	if itemCount <= 1 {
		return process()
	}
	release, err := l.acquire(ctx, client, BatchWaitTimeout)
	if err != nil {
		return err
	}
	defer release()
	return process()
}

// acquire waits up to timeout, and then returns TooManyBatches.
func (l *batchLimiter) acquire(ctx context.Context, client string, timeout time.Duration) (release func(), _ error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	clientLimit := l.getOrCreateLimit(client)
	if clientLimit.Acquire(ctx, 1) != nil {
		return nil, &Error{Code: TooManyBatches}
	}
	if l.total.Acquire(ctx, 1) != nil {
		clientLimit.Release(1)
		return nil, &Error{Code: TooManyBatches}
	}
	return func() {
		l.total.Release(1)
		clientLimit.Release(1)
	}, nil
}

func (l *batchLimiter) getOrCreateLimit(client string) *semaphore.Weighted {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byClient[client] == nil {
		l.byClient[client] = semaphore.NewWeighted(l.maxPerClient)
	}
	return l.byClient[client]
}
