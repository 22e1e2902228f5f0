package limiter

import (
	"context"

	"github.com/verifyonce/verifyonce/internal/limiter/breaker"
	"github.com/verifyonce/verifyonce/internal/limiter/rate"
)

// ReadBreaker returns the state of the vendor's circuit breaker without changing it.
func (v *Vendor) ReadBreaker(ctx context.Context) (state breaker.State, _ error) {
	err := v.conn.Query(ctx, v.local.breaker.Read(ctx, &state))
	return state, err
}

// IsQuotaSpent reports whether the client's submissions have used up its quota. See rate.Quota.ReadSpent.
func (c *Client) IsQuotaSpent(ctx context.Context) (spent bool, _ error) {
	if c.Limits.Quota == nil {
		return false, nil
	}
	quota := rate.Quota{Keyspace: c.Account.Keyspace, Name: string(Submissions), Rate: *c.Limits.Quota}
	err := c.conn.Query(ctx, quota.ReadSpent(ctx, c.conn.Now(), &spent))
	return spent, err
}
