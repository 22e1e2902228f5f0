package budget

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/money"
)

// adjustmentTTL outlasts the month that an adjustment belongs to.
const adjustmentTTL = 62 * 24 * time.Hour

// Adjustment is what invoices have changed in the spending of a day or a month.
type Adjustment struct {
	Total money.Amount // The sum of all changes so far.

	// MinSpent is the spending that the ledger shows. Calls in doubt at an idempotent vendor share one reservation,
	// so Total can refund more than was reserved.
	MinSpent money.Amount
}

// Adjust adds to the spending whatever part of each period's adjustment it has not added before, so it is safe to repeat,
// and to run concurrently. readAdjustments returns the current ones by day or month, all of which must be in month.
func (a Account) Adjust(ctx context.Context, month string, simulated bool, readAdjustments func() (map[string]Adjustment, error)) error {
	suffix := a.getFieldSuffix(simulated)
	key := a.Keyspace.Key("adjustments:" + month + suffix)
	for {
		applied, version, err := a.readAppliedTotals(ctx, key)
		if err != nil {
			return err
		}
		adjustments, err := readAdjustments() // After version was read, so that an older total never replaces a newer one.
		if err != nil {
			return err
		}
		spent := redis.NewMapStringStringCmd(ctx, "hgetall", a.Keyspace.Key("spent"))
		if err := a.Conn.Send(ctx, spent); err != nil {
			return err
		}

		transaction := redisdb.NewTransaction()
		transaction.AllowWhenFull = true
		transaction.Expect(key, version)
		for period, adjustment := range adjustments {
			if change := adjustment.Total - money.Amount(applied[period]); change != 0 {
				change = max(change, adjustment.MinSpent-parseAmount(spent.Val()[period+suffix]))
				transaction.Add("HINCRBY", a.Keyspace.Key("spent"), period+suffix, int64(change))
				applied[period] = int64(adjustment.Total)
			}
		}
		body, _ := json.Marshal(applied) // A map of integers cannot fail.
		transaction.Put(key, string(body), adjustmentTTL)
		if committed, err := a.Keyspace.Commit(ctx, transaction, redisdb.Durable); committed || err != nil {
			return err
		}
	}
}

func (a Account) readAppliedTotals(ctx context.Context, key string) (map[string]int64, redisdb.Version, error) {
	totals := map[string]int64{}
	command := redis.NewStringCmd(ctx, "get", key)
	if err := a.Conn.Send(ctx, command); err != nil {
		return nil, "", err
	}
	stored := redisdb.ParseValue(command.Val())
	if stored.Body == "" {
		return totals, stored.Version, nil
	}
	if err := json.Unmarshal([]byte(stored.Body), &totals); err != nil {
		return nil, "", fmt.Errorf("decode %s: %w", key, err)
	}
	return totals, stored.Version, nil
}
