// Package retryafter parses the HTTP Retry-After header.
package retryafter

import (
	"net/http"
	"strconv"
	"time"
)

// Parse returns the delay that header requests, or 0 if it has no valid Retry-After.
func Parse(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if value == "" {
		return 0
	}
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(date))
	}
	return 0
}
