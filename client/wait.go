package client

import (
	"context"
	"net/http"
	"strconv"
	"time"
)

// sleep waits for duration, and reports whether ctx is still active.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// parseRetryAfter returns the delay that the API sends in whole seconds, or 0.
func parseRetryAfter(header http.Header) time.Duration {
	seconds, _ := strconv.ParseUint(header.Get("Retry-After"), 10, 31)
	return time.Duration(seconds) * time.Second
}
