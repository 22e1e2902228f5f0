package limiter_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/limiter/rate"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/test/redistest"
)

func TestMain(m *testing.M) { redistest.RunWithoutLeaks(m) }

const price money.Amount = 3

var (
	highRate = rate.Rate{Limit: 1000, Window: time.Second}

	matched   = outcome.Response{Kind: outcome.Kind(outcome.Match), Billing: outcome.Billed}
	lockedOut = outcome.Response{Kind: outcome.Locked, Billing: outcome.Free}
	throttled = outcome.Response{Kind: outcome.Throttled, Billing: outcome.Free}
)

func newDailyBudget(amount money.Amount) budget.Budget { return budget.Budget{Daily: &amount} }

// fixture is a Redis with a clock that the test advances.
type fixture struct {
	*redistest.Clock

	t     *testing.T
	redis *redistest.Redis
	conn  *redisdb.Conn
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	redis := redistest.StartRedis(t)
	conn := redis.Dial()
	return &fixture{Clock: redis.SetClock(conn), t: t, redis: redis, conn: conn}
}

// newProcess returns the fixture of another process, with its own connection to address and the same clock.
func (f *fixture) newProcess(address string) *fixture {
	other := *f
	other.conn = redistest.Dial(f.t, address)
	other.conn.SetClock(f.Now)
	return &other
}

func (f *fixture) newVendor(limits limiter.VendorLimits) testVendor {
	limits.Vendor = "v"
	limits.Price = price
	limits.Timeout = time.Minute
	limits.Calendar = calendar.Default()
	if limits.Slots == 0 {
		limits.Slots = 1000
	}
	if limits.Rate == (rate.Rate{}) {
		limits.Rate = highRate
	}
	return testVendor{Vendor: limiter.NewVendor(f.conn, limits), t: f.t}
}

func (f *fixture) newClient(limits limiter.ClientLimits) *limiter.Client {
	limits.Name = "orders"
	limits.Calendar = calendar.Default()
	return limiter.NewClient(f.conn, limits)
}

type testVendor struct {
	*limiter.Vendor

	t *testing.T
}

// tryAcquire does not wait for a rate token.
func (v testVendor) tryAcquire(request limiter.Request) limiter.Decision {
	v.t.Helper()
	request.Price = price
	request.TokenDeadline = time.Now()
	decision, err := v.Acquire(v.t.Context(), request)
	require.NoError(v.t, err)
	return decision
}

func (v testVendor) requirePermit(request limiter.Request) *limiter.Permit {
	v.t.Helper()
	decision := v.tryAcquire(request)
	require.Zero(v.t, decision.Denial)
	require.NotNil(v.t, decision.Permit)
	return decision.Permit
}

func (v testVendor) requireDenial(request limiter.Request, expected limiter.Reason) (retryAfter time.Duration) {
	v.t.Helper()
	decision := v.tryAcquire(request)
	require.Nil(v.t, decision.Permit)
	require.Equal(v.t, expected, decision.Reason)
	return decision.RetryAfter
}

func (v testVendor) finishCall(permit *limiter.Permit, response outcome.Response) {
	v.t.Helper()
	require.NoError(v.t, permit.Report(v.t.Context(), response))
	permit.ReleaseSlot()
}

func (v testVendor) readStatus() limiter.Status {
	v.t.Helper()
	status, err := v.Status(v.t.Context())
	require.NoError(v.t, err)
	return status
}
