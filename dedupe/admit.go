package dedupe

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
)

// maxAdmissionsPerCommit bounds the time for which one transaction blocks Redis.
const maxAdmissionsPerCommit = 200

// admitCall is one call of Admit. Concurrent calls for one identity share a read and a commit, so they never conflict.
type admitCall struct {
	command   state.AdmitCommand
	action    *event.Action
	admission state.Admission
}

// AdmitOptions apply to one call of Admit.
type AdmitOptions struct {
	ReuseOnly bool // A request that needs a new job gets the zero Admission.

	// Action, unless it is nil, is recorded for the history database with the admission's source and verification.
	Action *event.Action
}

// finishFunc completes a batch of admissions: it waits for durability, or counts the requests. The next batch does not wait for it.
type finishFunc func() error

// Admit gives a request the stored result, or else a share in the open job, or else a new job.
// The caller must enqueue the admission's Task, if it has one.
//
// Once Admit returns without an error, the verification will finish whatever else fails.
// After an error the request may have been admitted all the same, under the returned ID.
func (s *Store) Admit(ctx context.Context, request state.Request, options AdmitOptions) (state.Admission, error) {
	v := newIdentityView(s.Keyring(), request.Identity)
	if admission, isHit, err := s.admitFromCache(ctx, v, request, options.Action); isHit || err != nil {
		return admission, err
	}
	call := &admitCall{command: state.AdmitCommand{Request: request, ReuseOnly: options.ReuseOnly}, action: options.Action}
	deadline := time.Now().Add(redisdb.Timeout)
	finish := s.admissions.Do(v.entries[0].fingerprint, call, func(calls []*admitCall, results []finishFunc) {
		// The batch must not depend on its first caller's connection.
		ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
		finishBatch, err := s.admitAll(ctx, v, calls)
		syncutil.Fill(results, finishFunc(sync.OnceValue(func() error {
			defer cancel()
			if err != nil {
				return err
			}
			return finishBatch()
		})))
	})
	if err := finish(); err != nil {
		return state.Admission{Verification: state.Verification{ID: call.admission.ID}}, err
	}
	return call.admission, nil
}

func (s *Store) admitAll(ctx context.Context, v view, calls []*admitCall) (finish func() error, _ error) {
	if err := s.CheckSecret(ctx); err != nil {
		return nil, err
	}
	confirmedWrite := s.keyspaces[v.shard].ConfirmedWrite()
	v, err := s.loadOne(ctx, v)
	if err != nil {
		return nil, err
	}
	apply := func(c *change) {
		seal := func(jobID state.ID) []byte { return []byte(c.homeEntry().keys.Seal(v.subject.Pack(), string(jobID))) }
		for _, call := range calls {
			call.command.Seal = seal
			call.command.Earlier = call.admission
			call.admission = c.Admit(call.command)
			c.requestEvents = appendRequestEvent(c.requestEvents, call.action, call.admission, c.now)
		}
		// A full Redis still serves stored results.
		c.rejectWhenFull = !slices.ContainsFunc(calls, func(call *admitCall) bool { return !call.admission.IsOpen() })
	}

	c := s.newChange(v, apply)
	if !c.effects.StateChanged && c.effects.Webhooks == nil && v.isDurable(confirmedWrite) {
		counters := c.requestCounters()
		s.addToCache(c, calls, counters)
		return func() error { return s.countRequests(ctx, v.shard, counters, c.requestEvents)() }, nil
	}
	result, err := s.commit(ctx, c, redisdb.Durable, apply)
	return result.confirm, err
}

// Preview returns the source that Admit would give request, and writes nothing.
func (s *Store) Preview(ctx context.Context, request state.Request) (source state.Source, _ error) {
	v, err := s.loadOne(ctx, newIdentityView(s.Keyring(), request.Identity))
	if err != nil {
		return "", err
	}
	s.newChange(v, func(c *change) { source = c.Preview(request) })
	return source, nil
}
