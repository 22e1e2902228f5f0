// Package monitor reads the state that all processes share, for the console and for the metrics.
package monitor

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/registry"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/tasks"
)

// Monitor reads the shared state from Redis. It is also a prometheus.Collector.
type Monitor struct {
	Conn     *redisdb.Conn
	Registry *registry.Registry
	Store    *dedupe.Store
	Ledger   *ledger.Ledger
	Queues   *tasks.Queues
	Calendar calendar.Calendar

	// These return the limiters of the active config.
	Vendors func() []*limiter.Vendor
	Clients func() map[string]*limiter.Client
}

// State is the current state of the deployment.
type State struct {
	tasks.Status

	WorkerCount    int
	Backlogs       []Backlog
	VendorStatuses []limiter.Status
	Clients        map[string]Client
	Failures       map[ledger.FailureGroup]int64 // Today's.
}

// Backlog describes the open verifications of one priority.
type Backlog struct {
	Priority  state.Priority
	Count     int
	OldestAge time.Duration
}

// Client is the state of one client. Spending is zero unless Budget is set.
type Client struct {
	budget.Budget
	budget.Spending

	IsQuotaSpent   bool
	AllowedVendors []string // Nil means all.
}

// ReadState reads the state from Redis.
func (m Monitor) ReadState(ctx context.Context) (current State, err error) {
	current.Backlogs, err = m.readBacklogs(ctx)
	if err != nil {
		return current, err
	}
	for _, vendor := range m.Vendors() {
		status, err := vendor.Status(ctx)
		if err != nil {
			return current, err
		}
		current.VendorStatuses = append(current.VendorStatuses, status)
	}
	current.Clients, err = m.readClients(ctx)
	if err != nil {
		return current, err
	}
	current.Failures, err = m.Ledger.Failures(ctx, m.Calendar.Today())
	if err != nil {
		return current, err
	}
	current.Status, err = m.Queues.Status(ctx)
	if err != nil {
		return current, err
	}
	current.WorkerCount, err = m.Queues.CountWorkers()
	return current, err
}

func (m Monitor) readBacklogs(ctx context.Context) (backlogs []Backlog, _ error) {
	counts, err := m.Store.CountOpen(ctx)
	if err != nil {
		return nil, err
	}
	ages, err := m.Store.OldestOpen(ctx)
	for _, priority := range state.Priorities {
		backlogs = append(backlogs, Backlog{Priority: priority, Count: counts.ByPriority[priority], OldestAge: ages[priority]})
	}
	return backlogs, err
}

func (m Monitor) readClients(ctx context.Context) (map[string]Client, error) {
	const parallelism = 200
	limiters := slices.Collect(maps.Values(m.Clients()))
	states := make([]Client, len(limiters))
	err := syncutil.InParallel(ctx, parallelism, len(limiters), func(ctx context.Context, index int) (err error) {
		states[index].Budget = limiters[index].Limits.Budget
		states[index].AllowedVendors = limiters[index].Limits.Vendors
		states[index].Spending, err = limiters[index].Spending(ctx)
		if err != nil {
			return err
		}
		states[index].IsQuotaSpent, err = limiters[index].IsQuotaSpent(ctx)
		return err
	})
	clients := map[string]Client{}
	for index, client := range limiters {
		clients[client.Limits.Name] = states[index]
	}
	return clients, err
}

// BudgetUse is how much of one cap is spent or reserved.
type BudgetUse struct {
	Period      string
	Used, Limit money.Amount
}

// Ratio returns Used divided by Limit, or 1 if Limit is zero.
func (b BudgetUse) Ratio() float64 {
	if b.Limit == 0 {
		return 1
	}
	return b.Used.Float() / b.Limit.Float()
}

// ListBudgetUses returns a BudgetUse for each of the daily and monthly caps that is set.
func ListBudgetUses(caps budget.Budget, spent budget.Spending) (budgets []BudgetUse) {
	if limit := caps.Daily; limit != nil {
		budgets = append(budgets, BudgetUse{Period: "daily", Used: spent.SpentToday, Limit: *limit})
	}
	if limit := caps.Monthly; limit != nil {
		budgets = append(budgets, BudgetUse{Period: "monthly", Used: spent.SpentThisMonth, Limit: *limit})
	}
	return budgets
}
