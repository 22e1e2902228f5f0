package breaker_test

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/limiter/breaker"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/test/redistest"
)

const callTimeout = time.Minute

var (
	// responses are the symbols of a response pattern.
	responses = map[byte]outcome.Response{
		'.': {Kind: outcome.Kind(outcome.Match), Billing: outcome.Billed},
		'x': {Kind: outcome.Unavailable, Billing: outcome.Free},
		'?': {Kind: outcome.Unknown, Billing: outcome.InDoubt},
		'k': {Kind: outcome.Locked, Billing: outcome.Free},
		'K': {Kind: outcome.Locked, Billing: outcome.InDoubt},
		't': {Kind: outcome.Throttled, Billing: outcome.Free},
		'-': {}, // The call was not sent.
	}

	firstAttempt    = breaker.Attempt{}
	retry           = breaker.Attempt{Retry: true}
	lastResort      = breaker.Attempt{LastResort: true}
	lastResortRetry = breaker.Attempt{LastResort: true, Retry: true}
)

// fixture is the only process that uses a breaker, so its cached state is current.
type fixture struct {
	*redistest.Clock

	t       *testing.T
	breaker *breaker.Breaker
}

type call struct {
	attempt breaker.Attempt
	wasOpen bool
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	t.Parallel()
	redis := redistest.StartRedis(t)
	conn := redis.Dial()
	return fixture{Clock: redis.SetClock(conn), t: t, breaker: breaker.New(conn.Keyspace("{test}:"), "", conn.Now)}
}

func (f fixture) isOpen() bool { return f.breaker.Cached().Open != "" }

// startCall returns nil if the breaker denies the attempt.
func (f fixture) startCall(attempt breaker.Attempt) *call {
	attempt.Token = rand.Text()
	started := &call{attempt: attempt, wasOpen: f.isOpen()}
	if started.wasOpen {
		admitted, err := f.breaker.Admit(f.t.Context(), attempt, callTimeout)
		require.NoError(f.t, err)
		if !admitted {
			return nil
		}
	} else if !attempt.Retry {
		f.breaker.CountAttempts(1)
	}
	return started
}

func (f fixture) finishCall(started *call, symbol byte) {
	require.NotNil(f.t, started)
	require.NoError(f.t, f.breaker.Report(f.t.Context(), started.attempt, started.wasOpen, responses[symbol]))
}

// sendCalls makes up to maxCount sequential calls, whose responses repeat pattern. It stops at the first denial.
func (f fixture) sendCalls(attempt breaker.Attempt, maxCount int, pattern string) (sentCount int) {
	for index := range maxCount {
		started := f.startCall(attempt)
		if started == nil {
			return index
		}
		f.finishCall(started, pattern[index%len(pattern)])
	}
	return maxCount
}

func TestBreaker_OpensByTheRecentFailureRatio(t *testing.T) {
	t.Parallel()
	for name, testCase := range map[string]struct {
		successCount  int
		idleTime      time.Duration
		pattern       string
		expectedCount int
	}{
		"five of five":               {0, 0, "x", 5},
		"one in two":                 {0, 0, ".?", 10},
		"one in five":                {0, 0, "....x", 200},
		"throttling":                 {0, 0, "t", 200},
		"an outage under load":       {200, 0, "x", 41},
		"an outage after idle hours": {200, 8 * time.Hour, "x", 5},
		"a burst of twenty":          {200, 0, strings.Repeat("x", 20) + strings.Repeat(".", 180), 200},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.sendCalls(firstAttempt, testCase.successCount, ".")
			f.Advance(testCase.idleTime)
			require.Equal(t, testCase.expectedCount, f.sendCalls(firstAttempt, 200, testCase.pattern))
		})
	}
}

func TestBreaker_FailureRatioIncludesCallsInFlight(t *testing.T) {
	f := newFixture(t)
	var calls []*call
	for range 205 {
		calls = append(calls, f.startCall(firstAttempt))
	}
	for _, started := range calls[:5] {
		f.finishCall(started, 'x')
	}
	require.False(t, f.isOpen())
}

func TestBreaker_RetriesNeitherOpenItNorDelayOtherProbes(t *testing.T) {
	f := newFixture(t)
	require.Equal(t, 50, f.sendCalls(retry, 50, "x?k"))
	require.Equal(t, 5, f.sendCalls(firstAttempt, 50, "x"))
	for range 5 {
		f.Advance(10 * time.Second)
		require.Equal(t, 1, f.sendCalls(retry, 50, "x"))
	}

	probe := f.startCall(firstAttempt)
	require.Nil(t, f.startCall(firstAttempt), "one probe at a time")
	f.finishCall(probe, '.')
	require.True(t, f.isOpen(), "it closes after three successes")
	f.sendCalls(firstAttempt, 2, ".")
	require.False(t, f.isOpen())
}

func TestBreaker_ProbeIntervalGrowsWhileEveryOtherCallFails(t *testing.T) {
	f := newFixture(t)
	f.sendCalls(firstAttempt, 50, ".?")
	sentCount := 0
	for range 60 {
		f.Advance(5 * time.Second)
		sentCount += f.sendCalls(firstAttempt, 50, ".?")
	}
	require.Equal(t, 2*6, sentCount, "two calls after each of 5, 10, 20, 40, 80 and 120 s")
	require.True(t, f.isOpen())
}

func TestBreaker_ProbeIsReplacedIfItIsNotSentOrTimesOut(t *testing.T) {
	f := newFixture(t)
	f.sendCalls(firstAttempt, 5, "x")
	f.Advance(time.Second)
	require.Equal(t, 10, f.sendCalls(firstAttempt, 10, "-t"))
	require.True(t, f.isOpen())

	require.NotNil(t, f.startCall(firstAttempt))
	f.Advance(callTimeout)
	require.Nil(t, f.startCall(firstAttempt))
	f.Advance(time.Second)
	require.NotNil(t, f.startCall(firstAttempt))
}

func TestBreaker_LastResortCallsHaveAnAllowance(t *testing.T) {
	t.Parallel()
	for pattern, expected := range map[string]struct{ firstCount, retryCount int }{
		"x":  {5 + 100, 0},
		"?":  {5 + 20, 0},
		"k":  {1 + 100, 0},
		"K":  {1, 0},
		".?": {10 + 20, 0},
		".x": {300, 9},
	} {
		t.Run(pattern, func(t *testing.T) {
			f := newFixture(t)
			require.Equal(t, expected.firstCount, f.sendCalls(lastResort, 300, pattern))
			require.Equal(t, expected.retryCount, f.sendCalls(lastResortRetry, 9, "x"))
		})
	}
}

func TestBreaker_OnlyALaterSuccessEndsALockOut(t *testing.T) {
	f := newFixture(t)
	earlier := f.startCall(firstAttempt)
	f.sendCalls(firstAttempt, 1, "k")
	f.finishCall(earlier, '.')
	require.Equal(t, breaker.LockedOut, f.breaker.Cached().Open)
	f.sendCalls(lastResort, 1, ".")
	require.False(t, f.isOpen())
}
