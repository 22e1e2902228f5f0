package guess_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/limiter/guess"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/test/redistest"
)

var keys = keyring.New(keyring.Secret{1}, keyring.Secret{}).Current()

func newIdentity(phoneIndex, idNumberIndex int) identity.Identity {
	return identity.Identity{Phone: fmt.Sprint("phone ", phoneIndex), IDNumber: fmt.Sprint("ID number ", idNumberIndex)}
}

func newGuess(phoneIndex, idNumberIndex int) guess.Guess {
	return guess.New(keys, newIdentity(phoneIndex, idNumberIndex), "job-000001")
}

type fixture struct {
	*redistest.Clock

	t       *testing.T
	redis   *redistest.Redis
	counter guess.Counter
}

func newFixture(t *testing.T, limit int) fixture {
	t.Helper()
	t.Parallel()
	redis := redistest.StartRedis(t)
	conn := redis.Dial()
	counter := guess.Counter{Keyspace: conn.Keyspace("{test}:"), Calendar: calendar.Default(), Limit: limit}
	return fixture{Clock: redis.SetClock(conn), t: t, redis: redis, counter: counter}
}

func (f fixture) reserveGuess(attempt guess.Guess) (allowed bool) {
	f.t.Helper()
	allowed, err := f.counter.Check(f.t.Context(), f.Now(), attempt, true)
	require.NoError(f.t, err)
	return allowed
}

func (f fixture) releaseGuess(attempt guess.Guess) {
	f.t.Helper()
	require.NoError(f.t, f.counter.Release(f.t.Context(), f.Now(), attempt))
}

func TestCheck_CountsDistinctIdentitiesForOneDay(t *testing.T) {
	f := newFixture(t, 2)
	for _, idNumberIndex := range []int{1, 1, 2, 1} {
		require.True(t, f.reserveGuess(newGuess(1, idNumberIndex)))
	}
	require.False(t, f.reserveGuess(newGuess(1, 3)))
	require.True(t, f.reserveGuess(newGuess(2, 3)))
	require.True(t, f.reserveGuess(newGuess(3, 3)), "a denied guess does not count against its other number")
	require.False(t, f.reserveGuess(newGuess(4, 3)))
	f.Advance(24 * time.Hour)
	require.True(t, f.reserveGuess(newGuess(1, 3)))
}

func TestCheck_EveryKeyExpires(t *testing.T) {
	f := newFixture(t, 5)
	for index := range 100 {
		require.True(t, f.reserveGuess(newGuess(index/2, index)))
	}
	names := f.redis.Client.Keys(t.Context(), "*guesses*").Val()
	require.NotEmpty(t, names)
	require.Less(t, len(names), 150, "numbers share hashes")
	for _, name := range names {
		require.Positive(t, f.redis.Client.TTL(t.Context(), name).Val(), name)
	}
}

func TestCheck_UnusedNumberHasNoLimit(t *testing.T) {
	f := newFixture(t, 1)
	for _, subject := range []identity.Identity{{Phone: "1"}, {Phone: "2"}, {IDNumber: "3"}, {IDNumber: "4"}} {
		require.True(t, f.reserveGuess(guess.New(keys, subject, "job-000001")))
	}
}

func TestRelease_ReleasedGuessNoLongerCounts(t *testing.T) {
	f := newFixture(t, 2)
	for _, attempt := range []guess.Guess{newGuess(1, 1), newGuess(1, 2), newGuess(2, 1)} {
		require.True(t, f.reserveGuess(attempt))
	}
	require.False(t, f.reserveGuess(newGuess(1, 3)))
	require.False(t, f.reserveGuess(newGuess(3, 1)))

	f.releaseGuess(newGuess(1, 1))
	f.releaseGuess(newGuess(1, 1))
	require.True(t, f.reserveGuess(newGuess(1, 3)))
	require.True(t, f.reserveGuess(newGuess(3, 1)))
	require.False(t, f.reserveGuess(newGuess(1, 4)), "the other guesses for the phone number still count")
	require.False(t, f.reserveGuess(newGuess(4, 1)), "the other guesses for the ID number still count")
}

func TestRelease_KeepsAGuessThatAnEarlierJobCounted(t *testing.T) {
	f := newFixture(t, 1)
	require.True(t, f.reserveGuess(newGuess(1, 1)))
	laterJob := guess.New(keys, newIdentity(1, 1), "job-000002")
	require.True(t, f.reserveGuess(laterJob))
	f.releaseGuess(laterJob)
	require.False(t, f.reserveGuess(newGuess(1, 2)))
}

func TestReset_DeletesTheGuessesOfOneNumber(t *testing.T) {
	f := newFixture(t, 1)
	require.True(t, f.reserveGuess(newGuess(1, 1)))
	require.NoError(t, f.counter.Reset(t.Context(), f.Now(), []keyring.Tag{keys.Tag(newIdentity(1, 1).Phone)}))
	require.True(t, f.reserveGuess(newGuess(1, 2)))
	require.False(t, f.reserveGuess(newGuess(2, 1)))
}
