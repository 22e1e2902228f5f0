// Package guess limits how many different identities one client may verify with the same phone or ID number in a day.
//
// A guess is counted before its call is sent, so that concurrent calls cannot exceed the limit.
// It is released if the job gets no verdict and costs nothing, so that an outage blocks no number.
package guess

import (
	"context"
	_ "embed"
	"encoding/hex"
	"time"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

var (
	//go:embed lua/reserve.lua
	reserveSource string
	reserveScript = redisdb.NewScript(reserveSource)

	//go:embed lua/release.lua
	releaseSource string
	releaseScript = redisdb.NewScript(releaseSource)
)

// Guess is one job's identity, as keyed hashes in hex.
type Guess struct {
	phoneTag    string
	idNumberTag string
	entry       string
}

// New returns the guess of the job with jobID, which is a UUID.
func New(keys *keyring.Keys, subject identity.Identity, jobID string) Guess {
	return Guess{
		phoneTag:    hexTag(keys, subject.Phone),
		idNumberTag: hexTag(keys, subject.IDNumber),
		entry:       hexTag(keys, subject.Pack())[:7] + ":" + jobID[len(jobID)-6:],
	}
}

func hexTag(keys *keyring.Keys, text string) string {
	if text == "" {
		return ""
	}
	tag := keys.Tag(text)
	return hex.EncodeToString(tag[:])
}

func (g Guess) numberTags() (tags []string) {
	for _, tag := range []string{g.phoneTag, g.idNumberTag} {
		if tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags
}

// Counter counts one client's guesses.
type Counter struct {
	Keyspace *redisdb.Keyspace
	Calendar calendar.Calendar
	Limit    int // Zero means no limit.
}

// Check reports whether the limit allows a guess. If it does and reserve is set, the guess is counted.
func (c Counter) Check(ctx context.Context, now time.Time, guess Guess, reserve bool) (allowed bool, _ error) {
	if c.Limit == 0 {
		return true, nil
	}
	ttl := c.Calendar.NextDay(now).Sub(now) + time.Minute
	args := []any{string(c.Calendar.DayOf(now)), ttl.Milliseconds(), c.Limit, reserve, guess.entry}
	for _, tag := range guess.numberTags() {
		args = append(args, tag)
	}
	reply, err := c.Keyspace.Run(ctx, reserveScript, redisdb.Volatile, args...)
	return reply.Int(0) == 1, err
}

// Release stops counting a guess, unless another job has counted its identity.
func (c Counter) Release(ctx context.Context, now time.Time, guess Guess) error {
	if c.Limit == 0 {
		return nil
	}
	args := []any{string(c.Calendar.DayOf(now)), guess.entry}
	for _, tag := range guess.numberTags() {
		args = append(args, tag)
	}
	_, err := c.Keyspace.Run(ctx, releaseScript, redisdb.Volatile, args...)
	return err
}

// Reset deletes today's guesses for the phone or ID numbers with numberTags.
func (c Counter) Reset(ctx context.Context, now time.Time, numberTags []keyring.Tag) error {
	transaction := redisdb.NewTransaction()
	transaction.AllowWhenFull = true
	for _, numberTag := range numberTags {
		tag := hex.EncodeToString(numberTag[:])
		transaction.Add("HDEL", c.Keyspace.Key("guesses:"+string(c.Calendar.DayOf(now))+":"+tag[:2]), tag[2:])
	}
	_, err := c.Keyspace.Commit(ctx, transaction, redisdb.Durable)
	return err
}
