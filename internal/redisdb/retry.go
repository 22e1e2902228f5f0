package redisdb

import (
	"context"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/internal/syncutil"
)

// bulkStepTimeout is longer than a failover, or than the stall that a rewrite of the append-only file causes.
const bulkStepTimeout = 20 * time.Second

// RetryBulkStep repeats step after an error that passes by itself, so that one slow reply does not end an operation that takes minutes.
// step must be idempotent, because its writes may have happened.
func RetryBulkStep(ctx context.Context, step func() error) error {
	return syncutil.Retry(ctx, bulkStepTimeout, IsTransient, step)
}

// IsTransient reports whether err says that Redis is unavailable for a reason that passes by itself.
func IsTransient(err error) bool {
	cause, _ := Diagnose(err)
	return slices.Contains([]UnavailableError{ErrUnreachable, errLoading, errNotReplicated, errNotOnDisk}, cause)
}
