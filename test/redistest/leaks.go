package redistest

import (
	"testing"

	"go.uber.org/goleak"
)

// RunWithoutLeaks runs a package's tests, and fails if they leak a goroutine.
func RunWithoutLeaks(m *testing.M) {
	// After a failed dial, go-redis sleeps for a second before it notices that its pool is closed.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.(*ConnPool).tryDial"))
}
