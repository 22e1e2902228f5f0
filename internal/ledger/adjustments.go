package ledger

import (
	"context"

	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// adjustment counts, in the units of money.Amount, how much invoices have changed what calls take from budgets.
const adjustment Event = "adjustment"

// AddAdjustment records the change to the budgets that the correction of a call requires. No worker makes that change,
// and the budgets are in other keyspaces, so it is read back with ReadAccounts.
func AddAdjustment(transaction *redisdb.Transaction, shardID shard.Shard, correction Correction) {
	before, after := correction.Before, correction.After
	counter := Counter{
		Event: adjustment, Day: after.Day, Client: after.Client, Check: after.Check, Vendor: after.Vendor, SimulatedFor: after.SimulatedFor,
	}
	AddCount(transaction, shardID, counter, int(after.maxCost()-before.maxCost()))
}

func (c Call) maxCost() money.Amount {
	if c.Billing == outcome.Free {
		return 0
	}
	return c.Price
}

// Account identifies the real or the simulated spending of a vendor or of a client.
type Account struct {
	Vendor, Client string // One is empty.
	SimulatedFor   string
}

// AccountDay is an account's totals on one day.
type AccountDay struct {
	MaxSpent money.Amount // See Totals.MaxSpent.
	Adjusted money.Amount // The sum of the adjustments, which MaxSpent includes.

	IsAdjusted bool // There are adjustments, even if they cancel out.
}

// ReadAccounts returns the totals of every account on the days from first to last.
func (l *Ledger) ReadAccounts(ctx context.Context, first, last calendar.Day) (map[Account]map[calendar.Day]AccountDay, error) {
	accounts := map[Account]map[calendar.Day]AccountDay{}
	err := l.forEachDailySum(ctx, usageKey, first, last, func(day calendar.Day, field string, count int64) {
		if counter, valid := parseCounter(day, field); valid {
			addToAccounts(accounts, counter, count)
		}
	})
	return accounts, err
}

func addToAccounts(accounts map[Account]map[calendar.Day]AccountDay, counter Counter, count int64) {
	for _, account := range []Account{{Vendor: counter.Vendor}, {Client: counter.Client}} {
		account.SimulatedFor = counter.SimulatedFor
		totals := accounts[account][counter.Day]
		switch counter.Event {
		case adjustment:
			totals.Adjusted += money.Amount(count)
			totals.IsAdjusted = true
		case billedCall, inDoubtCall:
			totals.MaxSpent += counter.Price.Times(count)
		default:
			return
		}
		if accounts[account] == nil {
			accounts[account] = map[calendar.Day]AccountDay{}
		}
		accounts[account][counter.Day] = totals
	}
}
