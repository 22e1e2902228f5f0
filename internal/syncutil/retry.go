package syncutil

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// RetryInterval is about how soon to try again while Redis or the database is unavailable.
const RetryInterval = 250 * time.Millisecond

// Retry repeats operation while it returns an error that isTransient accepts, until timeout has passed. It returns the last error.
func Retry(ctx context.Context, timeout time.Duration, isTransient func(error) bool, operation func() error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := operation()
		if err != nil && !isTransient(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(RetryInterval)), backoff.WithMaxElapsedTime(timeout))
	return backoff.LastError(err)
}
