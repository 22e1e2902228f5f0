package dedupe

import (
	"context"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/redisdb"
)

// TimerKey returns the name of a timer's sorted set.
var TimerKey = timerKey

// DecodeState decodes the value of a state key.
func DecodeState(raw string) (state.State, error) {
	return decode[state.State](redisdb.ParseValue(raw).Body)
}

// TryLock never waits, and does not renew the lock.
func (s *Store) TryLock(ctx context.Context, id state.ID) (*Lock, state.ClaimDecision, error) {
	return s.tryLock(ctx, id)
}

// Renew extends the lock once.
func (l *Lock) Renew(ctx context.Context) (unchanged bool, _ error) { return l.renew(ctx) }

// RetryCommit repeats Commit, as happens after a timeout.
func (l *Lock) RetryCommit(ctx context.Context, attempt state.Attempt) error {
	return l.commitOnce(ctx, redisdb.Critical, attempt, &state.AttemptReceipt{})
}
