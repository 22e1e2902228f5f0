package systemtest

import (
	"context"
	"fmt"

	"github.com/hibiken/asynq"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/apitypes"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/tasks"
	"github.com/verifyonce/verifyonce/test/redistest"
)

// NewRequest returns a request for the simulator's identity with the given number.
func NewRequest(number int) client.Request {
	return apitypes.ToAPIRequest(simulator.NewIdentity(number))
}

// NewRequests returns requests for count consecutive identities, starting at the number first.
func NewRequests(first, count int) []client.Request {
	requests := make([]client.Request, count)
	for i := range requests {
		requests[i] = NewRequest(first + i)
	}
	return requests
}

// ReformatRequest returns r in one of four equivalent formats, selected by variant. Variant 0 is unchanged.
func ReformatRequest(r client.Request, variant int) client.Request {
	name := []rune(r.Name)
	switch variant % 4 {
	case 1:
		r.Phone = "+86 " + r.Phone[:3] + "-" + r.Phone[3:7] + "-" + r.Phone[7:]
	case 2:
		r.IDNumber = r.IDNumber[:6] + " " + r.IDNumber[6:14] + " " + r.IDNumber[14:]
	case 3:
		r.Phone = "\u202d" + r.Phone + "\u202c"
		r.Name = string(name[:1]) + "\u3000" + string(name[1:])
	}
	return r
}

// CheckVerdict returns an error unless actual has the verdict that the simulator gives for request, which must be canonical.
func CheckVerdict(request client.Request, actual client.Verification) error {
	expected := client.Match
	if simulator.GetScenario(identity.Identity{Phone: request.Phone}) == simulator.WrongName {
		expected = client.Mismatch
	}
	if actual.Verdict != expected {
		return fmt.Errorf("expected verdict %s for phone %s, got %+v", expected, request.Phone, actual)
	}
	return nil
}

// SubmitAll submits each request individually, with interactive priority, up to 32 at a time.
func (a *API) SubmitAll(requests []client.Request) []client.Verification {
	a.t.Helper()
	results := make([]client.Verification, len(requests))
	require.NoError(a.t, syncutil.InParallel(a.t.Context(), 32, len(requests), func(ctx context.Context, i int) (err error) {
		results[i], err = a.Submit(ctx, requests[i])
		return err
	}))
	return results
}

// AwaitAll waits for every final result.
func (a *API) AwaitAll(results []client.Verification) {
	a.t.Helper()
	ctx, cancel := context.WithTimeout(a.t.Context(), redistest.Timeout)
	defer cancel()
	require.NoError(a.t, a.Await(ctx, results))
}

// RequireVerdicts waits for every final result, and checks each against its request.
func (a *API) RequireVerdicts(requests []client.Request, results []client.Verification) {
	a.t.Helper()
	a.AwaitAll(results)
	for i, request := range requests {
		require.NoError(a.t, CheckVerdict(request, results[i]))
	}
}

// VerifyAll is SubmitAll and RequireVerdicts.
func (a *API) VerifyAll(requests ...client.Request) []client.Verification {
	a.t.Helper()
	results := a.SubmitAll(requests)
	a.RequireVerdicts(requests, results)
	return results
}

// InteractiveQueue is the Asynq queue for the single requests of the client "orders".
const InteractiveQueue = "verifyonce-interactive-orders"

// EnqueueDuplicates enqueues count tasks for the verification id directly, bypassing the API.
func (s *System) EnqueueDuplicates(id string, count int) {
	s.t.Helper()
	// The timeouts are long, because a busy machine can stall the tests.
	queue := asynq.NewClient(asynq.RedisClientOpt{Addr: s.Redis.Address, DialTimeout: redistest.Timeout, ReadTimeout: redistest.Timeout})
	defer queue.Close()
	require.NoError(s.t, syncutil.InParallel(s.t.Context(), 10, count, func(ctx context.Context, _ int) error {
		_, err := queue.EnqueueContext(ctx, asynq.NewTask(tasks.TypeVerify, fmt.Appendf(nil, `{"id":%q}`, id)), asynq.Queue(InteractiveQueue))
		return err
	}))
}
