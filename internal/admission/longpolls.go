package admission

import (
	"context"
	"errors"
	"time"
)

// maxLongPollIDs bounds the memory of the long polls that have several ids, and the Redis reads that follow their wait.
const maxLongPollIDs = 50_000

var errLongPollLimit = errors.New("the limit on long polls is reached")

// pollOwner is the unit of fair sharing for long polls. Each client is two owners, so that its lists cannot starve its single requests.
type pollOwner struct {
	client string
	isList bool
}

// longPollLimiter bounds the number of long polls and the number of their ids.
type longPollLimiter struct {
	polls *fairPool[pollOwner]
	ids   *fairPool[string] // By client.
}

func newLongPollLimiter(maxPolls int) longPollLimiter {
	return longPollLimiter{polls: newFairPool[pollOwner](maxPolls), ids: newFairPool[string](maxLongPollIDs)}
}

func (l longPollLimiter) tryAcquire(client string, idCount int, preempt func()) (release func(), acquired bool) {
	owner := pollOwner{client: client, isList: idCount > 1}
	if !owner.isList {
		return l.polls.tryAcquire(owner, 1, preempt)
	}
	releaseIDs, acquired := l.ids.tryAcquire(client, idCount, preempt)
	if !acquired {
		return nil, false
	}
	releasePoll, acquired := l.polls.tryAcquire(owner, 1, preempt)
	if !acquired {
		releaseIDs()
		return nil, false
	}
	return func() {
		releasePoll()
		releaseIDs()
	}, true
}

// startLongPoll returns a context that ends when the request must get its response, and a function to call after the wait.
// itemCount includes the items that have finished, since the request keeps them in memory too.
func (s *Service) startLongPoll(ctx context.Context, client string, itemCount int, timeout time.Duration) (context.Context, func() Wait) {
	ctx, cancel := context.WithCancelCause(ctx)
	if timeout == 0 {
		cancel(nil)
		return ctx, func() Wait { return NoWait }
	}
	slot := getRequestSlot(ctx)
	release, acquired := s.longPolls.tryAcquire(client, max(itemCount, slot.bodyCost()), func() { cancel(errLongPollLimit) })
	if !acquired {
		cancel(nil)
		return ctx, func() Wait { return LongPollLimitReached }
	}
	release = slot.exchange(release)

	s.longPollCount.Inc()
	waitCtx, stopWaiting := context.WithTimeout(ctx, timeout)
	stopWatchingShutdown := context.AfterFunc(s.running, stopWaiting)
	return waitCtx, func() Wait {
		stopWatchingShutdown()
		cancel(nil)
		s.longPollCount.Dec()
		release()
		if errors.Is(context.Cause(waitCtx), errLongPollLimit) {
			return LongPollLimitReached
		}
		return Waited
	}
}
