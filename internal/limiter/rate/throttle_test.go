package rate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/limiter/rate"
)

// simulation sends evenly spaced first calls, as fast as a Throttle allows, to a vendor that responds at once.
type simulation struct {
	throttle   rate.Throttle
	configured rate.Rate
	now        time.Time
	random     *rand.Rand

	capacity       int     // What the vendor accepts in any second.
	throttledShare float64 // The probability that it throttles a call within its capacity.
	retryAfter     time.Duration

	sentAt, acceptedAt []time.Time // Within the last second.
}

func newSimulation(limit int, seed uint64) *simulation {
	return &simulation{
		configured: rate.Rate{Limit: limit, Window: time.Second},
		now:        time.Date(2027, 1, 15, 0, 0, 0, 0, time.UTC),
		random:     rand.New(rand.NewPCG(seed, 0)),
		capacity:   limit,
	}
}

func (s *simulation) getLimit() int { return s.throttle.Limit(s.now, s.configured.Limit) }

func (s *simulation) dropExpired(times []time.Time) []time.Time {
	index, _ := slices.BinarySearchFunc(times, s.now.Add(-time.Second), time.Time.Compare)
	return times[index:]
}

// run returns the calls a second that were sent and accepted during duration.
func (s *simulation) run(duration time.Duration) (sentRate, acceptedRate float64) {
	for end := s.now.Add(duration); s.now.Before(end); {
		s.now = s.now.Add(max(s.throttle.PauseLeft(s.now), 1020*time.Millisecond/time.Duration(s.getLimit())))
		s.sentAt = append(s.dropExpired(s.sentAt), s.now)
		s.acceptedAt = s.dropExpired(s.acceptedAt)
		sentRate += 1 / duration.Seconds()
		if len(s.acceptedAt) >= s.capacity || s.random.Float64() < s.throttledShare {
			rejection := rate.Rejection{Throttled: true, RetryAfter: s.retryAfter, TakenAt: s.now, Used: len(s.sentAt)}
			s.throttle.RecordRejection(s.now, rejection, s.configured)
			continue
		}
		s.throttle.RecordAccepted()
		s.acceptedAt = append(s.acceptedAt, s.now)
		acceptedRate += 1 / duration.Seconds()
	}
	return sentRate, acceptedRate
}

func TestThrottle_RandomThrottlingKeepsMostOfTheRate(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{5, 20, 100, 500} {
		for throttledShare, minRatio := range map[float64]float64{0.001: 0.97, 0.01: 0.95, 0.05: 0.9, 0.1: 0.7} {
			for seed := range uint64(3) {
				s := newSimulation(limit, seed)
				s.throttledShare = throttledShare
				s.retryAfter = time.Duration(seed) * time.Minute
				_, acceptedRate := s.run(3 * time.Minute)
				require.Greater(t, acceptedRate/float64(limit), minRatio, "limit %d, share %v, seed %d", limit, throttledShare, seed)
			}
		}
	}
}

func TestThrottle_FollowsTheVendorsCapacityAndRecovers(t *testing.T) {
	t.Parallel()
	for _, testCase := range []struct{ limit, capacity int }{{5, 2}, {20, 10}, {100, 10}, {100, 50}, {100, 70}, {500, 100}} {
		t.Run(fmt.Sprint(testCase), func(t *testing.T) {
			t.Parallel()
			s := newSimulation(testCase.limit, 1)
			s.capacity = testCase.capacity
			s.throttledShare = 0.01
			s.run(10 * time.Second)
			sentRate, acceptedRate := s.run(3 * time.Minute)
			t.Logf("sent %.1f and accepted %.1f calls a second", sentRate, acceptedRate)
			require.Greater(t, acceptedRate, 0.7*float64(testCase.capacity))
			require.Less(t, sentRate, 1.25*float64(testCase.capacity)+0.5)

			s.capacity = testCase.limit
			s.run(time.Minute)
			require.Equal(t, testCase.limit, s.getLimit())
		})
	}
}

func TestThrottle_PauseGrowsToRetryAfterWhileEveryCallIsRejected(t *testing.T) {
	t.Parallel()
	s := newSimulation(100, 1)
	recordEpisode := func() (pause time.Duration) {
		s.now = s.now.Add(s.throttle.PauseLeft(s.now) + time.Millisecond)
		for s.throttle.PauseLeft(s.now) == 0 {
			s.throttle.RecordRejection(s.now, rate.Rejection{RetryAfter: 5 * time.Second, TakenAt: s.now}, s.configured)
		}
		return s.throttle.PauseLeft(s.now)
	}
	for _, expectedSeconds := range []int{1, 2, 4, 5, 5} {
		require.Equal(t, time.Duration(expectedSeconds)*time.Second, recordEpisode())
	}
	require.Equal(t, 100, s.getLimit(), "an unavailable vendor does not lower the limit")
	s.throttle.RecordAccepted()
	require.Equal(t, time.Second, recordEpisode())
}

func TestThrottle_LowersTheLimitOnlyIfThrottlingRecurs(t *testing.T) {
	t.Parallel()
	const configured = 100
	s := newSimulation(configured, 1)
	recordEpisode := func(throttledCount int) {
		s.now = s.now.Add(time.Second)
		for range throttledCount {
			s.throttle.RecordRejection(s.now, rate.Rejection{Throttled: true, TakenAt: s.now.Add(-time.Millisecond), Used: configured}, s.configured)
		}
	}

	recordEpisode(60)
	require.Equal(t, configured, s.getLimit())
	recordEpisode(60)
	require.Equal(t, 40, s.getLimit())
	require.Equal(t, 80, s.throttle.Limit(s.now.Add(10*time.Second), configured))
	require.Equal(t, configured, s.throttle.Limit(s.now.Add(time.Minute), configured))
	recordEpisode(configured)
	require.Equal(t, 10, s.getLimit(), "one episode lowers the limit to a quarter at most")
}
