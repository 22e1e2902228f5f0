package latency_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/limiter/latency"
)

const threshold = 5 * time.Second

var startTime = time.Date(2027, 1, 15, 0, 0, 0, 0, time.UTC)

// newState adds a sample for each duration in seconds. The samples start one second apart.
func newState(seconds ...int) (state latency.State) {
	for index, duration := range seconds {
		startedAt := startTime.Add(time.Duration(index) * time.Second)
		state.Add(latency.Sample{StartedAt: startedAt, Duration: time.Duration(duration) * time.Second}, threshold)
	}
	return state
}

func TestState_IsSlowIfMostRecentCallsAre(t *testing.T) {
	t.Parallel()
	for _, testCase := range []struct {
		seconds  []int
		expected time.Duration
	}{
		{nil, 0},
		{[]int{12, 12}, 0},
		{[]int{6, 12, 7}, 7 * time.Second},
		{[]int{1, 1, 1, 1, 1, 1, 1, 1, 12, 12, 12, 12}, 0},
		{[]int{1, 1, 1, 1, 1, 1, 1, 1, 12, 12, 12, 12, 12}, 12 * time.Second},
		{[]int{12, 12, 12, 12, 12, 12, 12, 12, 1, 1, 1}, 12 * time.Second},
		{[]int{12, 12, 12, 12, 12, 12, 12, 12, 1, 1, 1, 1}, 0},
	} {
		state := newState(testCase.seconds...)
		require.Equal(t, testCase.expected, state.SlowMedian(threshold, startTime.Add(time.Minute)), "%v", testCase.seconds)
		require.Zero(t, state.SlowMedian(threshold, startTime.Add(time.Hour)), "the samples expire")
	}
}

func TestState_CompleteReplacesLowerBoundsAndAddsNoSample(t *testing.T) {
	t.Parallel()
	state := newState(5, 5, 5)
	for index := range 8 {
		offset := time.Duration(index) * time.Second
		state.Complete(latency.Sample{StartedAt: startTime.Add(offset), Duration: 10*time.Second + offset})
	}
	require.Equal(t, 11*time.Second, state.SlowMedian(threshold, startTime.Add(time.Minute)))
}

func TestState_ClaimProbeGrantsOneForEachInterval(t *testing.T) {
	t.Parallel()
	state := newState(12, 12, 12)
	var probeSeconds []int
	for second := range 60 {
		if state.ClaimProbe(threshold, startTime.Add(time.Duration(second)*time.Second)) {
			probeSeconds = append(probeSeconds, second)
		}
	}
	require.Equal(t, []int{17, 32, 47}, probeSeconds)
}
