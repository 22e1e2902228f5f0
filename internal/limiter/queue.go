package limiter

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/verifyonce/verifyonce/internal/syncutil"
)

// queueKey identifies the requests that take one turn in a round robin.
type queueKey struct {
	client string
	bulk   bool
}

func (r *Request) queueKey() queueKey { return queueKey{client: r.Client, bulk: r.Bulk} }

func (r *Request) willWait() bool {
	return r.TokenDeadline.IsZero() || time.Now().Before(r.TokenDeadline)
}

// tokenQueue has the requests of one queueKey that wait for the rate limit in this process. Only its head polls Redis.
type tokenQueue struct {
	length atomic.Int64
	head   *slots
}

func (v *Vendor) getOrCreateQueue(request *Request) *tokenQueue {
	local := v.local
	local.mu.Lock()
	defer local.mu.Unlock()
	key := request.queueKey()
	if local.queues[key] == nil {
		local.queues[key] = &tokenQueue{head: newSlots(1)}
	}
	return local.queues[key]
}

// wait repeats try until it is no longer delayed, or the request's TokenDeadline has passed.
func (q *tokenQueue) wait(ctx context.Context, request *Request, try func(_ context.Context, hasMore bool) (grant, error)) (Denial, error) {
	if q.length.Load() == 0 {
		if result, err := try(ctx, false); err != nil || result.status != delayed {
			return result.denial, err
		}
	}
	if !request.willWait() {
		return busy, nil
	}

	q.length.Add(1)
	defer q.length.Add(-1)
	if acquired, err := q.head.acquire(ctx, request, request.TokenDeadline); !acquired {
		return busy, err
	}
	defer q.head.release(request)
	for {
		result, err := try(ctx, q.length.Load() > 1)
		switch {
		case err != nil || result.status != delayed:
			return result.denial, err
		case !request.willWait():
			return busy, nil
		case !syncutil.Sleep(ctx, result.delay):
			return Denial{}, ctx.Err()
		}
	}
}
