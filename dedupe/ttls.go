package dedupe

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/dedupe/state"
)

// RecordTTLs records that this process uses its result TTLs, and loads those that any process has ever used.
// A process that serves or stores results must call it when it starts, and about every second from then on.
func (s *Store) RecordTTLs(ctx context.Context) error {
	words := []any{"hset", ttlsKey}
	for _, class := range state.TTLClasses {
		words = append(words, string(class)+":"+s.settings().Policy.TTLs.OfClass(class).String(), int64(s.now()))
	}
	if err := s.conn.Send(ctx, redis.NewIntCmd(ctx, words...)); err != nil {
		return err
	}
	return s.loadPastTTLs(ctx)
}

// ReadPastTTLs returns when each TTL was last used, in the form that RestorePastTTLs takes.
func (s *Store) ReadPastTTLs(ctx context.Context) (map[string]int64, error) {
	command := redis.NewMapStringIntCmd(ctx, "hgetall", ttlsKey)
	if err := s.conn.Send(ctx, command); err != nil {
		return nil, err
	}
	return command.Val(), nil
}

// RestorePastTTLs adds saved to the TTLs that Redis has.
func (s *Store) RestorePastTTLs(ctx context.Context, saved map[string]int64) error {
	current, err := s.ReadPastTTLs(ctx)
	for field, usedUntil := range saved {
		if err == nil && usedUntil > current[field] {
			err = s.conn.HSet(ctx, ttlsKey, field, usedUntil).Err()
		}
	}
	return cmp.Or(err, s.loadPastTTLs(ctx))
}

func (s *Store) loadPastTTLs(ctx context.Context) error {
	fields, err := s.ReadPastTTLs(ctx)
	if err != nil {
		return err
	}
	var pastTTLs []state.PastTTL
	for field, usedUntil := range fields {
		class, duration, _ := strings.Cut(field, ":")
		ttl, _ := time.ParseDuration(duration)
		pastTTLs = append(pastTTLs, state.PastTTL{Class: state.TTLClass(class), TTL: ttl, UsedUntil: state.Timestamp(usedUntil)})
	}
	s.pastTTLs.Store(&pastTTLs)
	return nil
}

func (s *Store) withPastTTLs(policy state.Policy) state.Policy {
	if pastTTLs := s.pastTTLs.Load(); pastTTLs != nil {
		policy.PastTTLs = *pastTTLs
	}
	return policy
}
