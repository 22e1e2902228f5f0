package admin

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRemainingBackoff_DoublesUpToItsMaximum(t *testing.T) {
	t.Parallel()
	now := time.Now()
	for count, expected := range map[int64]time.Duration{4: 0, 5: 2 * time.Second, 7: 8 * time.Second, 1000: maxBackoff} {
		counter := failureCounter{count: count, failedAt: now}
		require.Equal(t, expected, counter.remainingBackoff(now), count)
		require.Zero(t, counter.remainingBackoff(now.Add(-time.Hour)), "the clock has stepped back")
		require.Zero(t, counter.remainingBackoff(now.Add(expected)), count)
	}
}

func TestGroupAddress_JoinsAnIPv6Subnet(t *testing.T) {
	t.Parallel()
	require.Equal(t, "2001:db8:0:1::/64", groupAddress("2001:db8:0:1:2:3:4:5"))
	require.Equal(t, "192.0.2.1", groupAddress("192.0.2.1"))
}
