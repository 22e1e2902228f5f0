package breaker

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// Breaker is a State in Redis.
type Breaker struct {
	*redisdb.Cell[State]

	now                func() time.Time
	unreportedAttempts atomic.Int64 // Counted here when they are sent, and in Redis with the next report.
}

// New returns the breaker that is stored under name in keyspace.
func New(keyspace *redisdb.Keyspace, name string, now func() time.Time) *Breaker {
	return &Breaker{Cell: redisdb.NewCell[State](keyspace, "circuit:"+name), now: now}
}

// CountAttempts counts first attempts that are sent while the breaker is closed.
func (b *Breaker) CountAttempts(count int) { b.unreportedAttempts.Add(int64(count)) }

// Admit applies State.Admit. It is needed only while the breaker is open.
func (b *Breaker) Admit(ctx context.Context, attempt Attempt, timeout time.Duration) (admitted bool, _ error) {
	err := b.Update(ctx, func(state *State) { admitted, _ = state.Admit(attempt, b.now(), timeout) })
	return admitted, err
}

// Report records the response to a call. The zero Response stands for a call that was not sent.
// wasOpen says that the call went through Admit.
func (b *Breaker) Report(ctx context.Context, attempt Attempt, wasOpen bool, response outcome.Response) error {
	attemptCount := int(b.unreportedAttempts.Swap(0))
	fault, isFault := faultOf(response)
	if cached := b.Cached(); !wasOpen && !isFault && (attemptCount == 0 || cached.isSaturated(b.now())) {
		return nil
	}
	return b.Update(ctx, func(state *State) {
		now := b.now()
		state.CountAttempts(attemptCount, now)
		switch {
		case isFault:
			state.RecordFailure(attempt, fault, now)
		case !wasOpen: // A call from before the breaker opened says nothing about the recovery.
		case response.Kind == "" || response.Kind == outcome.Throttled:
			state.ReleaseProbe(attempt, now)
		default:
			state.RecordSuccess(attempt, now)
		}
	})
}
