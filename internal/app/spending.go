package app

import (
	"context"
	"maps"
	"slices"

	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/syncutil"
)

// accountsByGroup has the budget account of each client or vendor. Each key sets only Client or only Vendor.
type accountsByGroup map[ledger.Group]budget.Account

func (s *Snapshot) listCappedClientAccounts() accountsByGroup {
	accounts := accountsByGroup{}
	for name, client := range s.Clients {
		if client.Limits.Budget.IsSet() {
			accounts[ledger.Group{Client: name}] = client.Account
		}
	}
	return accounts
}

// backfillClientSpending makes a client's new budget count what the ledger already has for the client.
func (s *Service) backfillClientSpending(ctx context.Context, snapshot *Snapshot) error {
	return s.raiseSpending(ctx, snapshot.listCappedClientAccounts())
}

// restoreSpending makes every budget count the totals that a recovery has restored.
func (s *Service) restoreSpending(ctx context.Context) error {
	snapshot := s.Snapshot()
	accounts := snapshot.listCappedClientAccounts()
	for _, vendor := range snapshot.Vendors {
		accounts[ledger.Group{Vendor: vendor.Limits.Vendor}] = vendor.Account()
	}
	return s.raiseSpending(ctx, accounts)
}

// raiseSpending makes each account's spending, today and this month, at least that of the ledger's totals.
func (s *Service) raiseSpending(ctx context.Context, accounts accountsByGroup) error {
	if len(accounts) == 0 {
		return nil
	}
	today := s.Config().Calendar.DayOf(s.Conn.Now())
	usage, err := s.Ledger.Usage(ctx, today.FirstOfMonth(), today)
	if err != nil {
		return err
	}
	byDay := groupByOwner(usage.Within(today, today))
	byMonth := groupByOwner(usage)
	groups := slices.Collect(maps.Keys(accounts))
	const parallelism = 200
	return syncutil.InParallel(ctx, parallelism, len(groups), func(ctx context.Context, index int) error {
		account := accounts[groups[index]]
		day := byDay[groups[index]]
		month := byMonth[groups[index]]
		err := account.Raise(ctx, today, budget.Spending{SpentToday: day.MaxRealSpent(), SpentThisMonth: month.MaxRealSpent()})
		if err != nil || month.SimulatedSpent == 0 {
			return err
		}
		return account.RaiseSimulated(ctx, today, budget.Spending{SpentToday: day.SimulatedSpent, SpentThisMonth: month.SimulatedSpent})
	})
}

// groupByOwner returns usage with one group for each client, and one for each vendor.
func groupByOwner(usage ledger.Usage) ledger.Usage {
	grouped := usage.ByNames("client")
	maps.Copy(grouped, usage.ByNames("vendor"))
	return grouped
}
