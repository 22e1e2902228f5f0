package program

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSelectGCPercent_KeepsTheDefaultForALargeHeap(t *testing.T) {
	t.Parallel()
	for liveBytes, expected := range map[uint64]int{0: 800, 4 << 20: 800, 12 << 20: 400, 25 << 20: 100, 1 << 30: 100} {
		require.Equal(t, expected, selectGCPercent(liveBytes), liveBytes)
	}
}
