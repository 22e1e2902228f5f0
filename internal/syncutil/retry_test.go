package syncutil_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/syncutil"
)

func TestRetry(t *testing.T) {
	t.Parallel()
	errTransient, errPermanent := errors.New("transient"), errors.New("permanent")
	isTransient := func(err error) bool { return errors.Is(err, errTransient) }
	for name, test := range map[string]struct {
		results          []error // The last one is repeated.
		contextTimeout   time.Duration
		expectedErr      error
		expectedDuration time.Duration
	}{
		"success":           {[]error{errTransient, errTransient, nil}, time.Hour, nil, 500 * time.Millisecond},
		"permanent error":   {[]error{errTransient, errPermanent}, time.Hour, errPermanent, 250 * time.Millisecond},
		"timeout":           {[]error{errTransient}, time.Hour, errTransient, time.Minute},
		"cancelled context": {[]error{errTransient}, 600 * time.Millisecond, context.DeadlineExceeded, 600 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), test.contextTimeout)
				defer cancel()
				startedAt, attemptCount := time.Now(), 0
				err := syncutil.Retry(ctx, time.Minute, isTransient, func() error {
					attemptCount++
					return test.results[min(attemptCount, len(test.results))-1]
				})
				require.Equal(t, test.expectedErr, err)
				require.Equal(t, test.expectedDuration, time.Since(startedAt))
			})
		})
	}
}
