package dedupe

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// The cache saves decoding a state and applying a transition when a client repeats a request for a stored result.
// Every hit is validated against the state's version in Redis, so an invalidation or an erasure applies at once.
const cacheCapacity = 10_000 // At about 1 kB each.

type cacheKey struct {
	fingerprint keyring.Fingerprint
	client      string
}

// cachedAdmission is an admission that changed nothing in a durable state. It is immutable.
type cachedAdmission struct {
	stateKey  string
	version   redisdb.Version
	stored    *state.Record
	admission state.Admission
	counter   ledger.Counter
}

// cacheHit is one request for a cached admission.
type cacheHit struct {
	*cachedAdmission

	action *event.Action
}

// cacheValidation is the result of validating one hit.
type cacheValidation struct {
	isCurrent bool
	finish    finishFunc
}

// isCacheable is false during a change of the secret, when an identity has two states.
func isCacheable(v view, request state.Request) bool { return len(v.entries) == 1 && !request.Notify }

// addToCache takes a durable change that has no effect but one request count for each of calls.
func (s *Store) addToCache(c *change, calls []*admitCall, counters []ledger.Counter) {
	if len(counters) != len(calls) {
		return
	}
	home := c.homeEntry()
	for index, call := range calls {
		if call.admission.Source == state.Stored && isCacheable(c.view, call.command.Request) {
			s.cache.Add(cacheKey{fingerprint: home.fingerprint, client: call.command.Client}, &cachedAdmission{
				stateKey:  stateKey(c.view.shard, home.fingerprint),
				version:   home.version,
				stored:    home.state.Stored,
				admission: call.admission,
				counter:   counters[index],
			})
		}
	}
}

// admitFromCache counts the request if it is a hit.
func (s *Store) admitFromCache(
	ctx context.Context, v view, request state.Request, action *event.Action,
) (_ state.Admission, isHit bool, _ error) {
	key := cacheKey{fingerprint: v.entries[0].fingerprint, client: request.Client}
	cached, found := s.cache.Get(key)
	if !found || !isCacheable(v, request) || !s.withPastTTLs(s.settings().Policy).CanReuse(cached.stored, request, s.now()) {
		return state.Admission{}, false, nil
	}

	shardID := s.ledger.SelectCountShard(v.shard)
	deadline := time.Now().Add(redisdb.Timeout)
	validation := s.validations.Do(shardID, cacheHit{cached, action}, func(hits []cacheHit, validations []cacheValidation) {
		ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
		confirm := s.validateHits(ctx, shardID, hits, validations)
		finish := sync.OnceValue(func() error {
			defer cancel()
			return confirm()
		})
		for index := range validations {
			validations[index].finish = finish
		}
	})
	err := validation.finish()
	if err != nil || !validation.isCurrent {
		s.cache.Remove(key)
		return state.Admission{}, false, err
	}
	return cached.admission, true, nil
}

// validateHits reads the hits' versions with one command, and counts the requests of those that are current.
func (s *Store) validateHits(ctx context.Context, shardID shard.Shard, hits []cacheHit, validations []cacheValidation) redisdb.Confirm {
	versions, err := s.readVersions(ctx, hits)
	if err != nil {
		return func() error { return err }
	}
	now := s.now()
	today := s.settings().Calendar.DayOf(now.Time())
	counters := make([]ledger.Counter, 0, len(hits))
	var events []event.Event
	for index, hit := range hits {
		if versions[index] == hit.version {
			validations[index].isCurrent = true
			counter := hit.counter
			counter.Day = today
			counters = append(counters, counter)
			events = appendRequestEvent(events, hit.action, hit.admission, now)
		}
	}
	return s.countRequests(ctx, shardID, counters, events)
}

func (s *Store) readVersions(ctx context.Context, hits []cacheHit) ([]redisdb.Version, error) {
	if err := cmp.Or(s.conn.Usable(), s.CheckSecret(ctx)); err != nil {
		return nil, err
	}
	words := []any{"mget"}
	for _, hit := range hits {
		words = append(words, hit.stateKey)
	}
	command := redis.NewStringSliceCmd(ctx, words...)
	if err := s.conn.Send(ctx, command); err != nil {
		return nil, err
	}
	versions := make([]redisdb.Version, len(hits))
	for index, raw := range command.Val() {
		versions[index] = redisdb.ParseValue(raw).Version
	}
	return versions, nil
}
