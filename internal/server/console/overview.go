package console

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/monitor"
	"github.com/verifyonce/verifyonce/internal/value/money"
)

const (
	shownDayCount        = 30
	maxInDoubtCallsShown = 8
)

type overviewPage struct {
	*request
	monitor.State

	Total, Today ledger.Totals
	Charts       []chart
	Offers       []offerRow
	ByClient     ledger.Usage
	InDoubtCalls []ledger.Call

	Failed                []failureRow
	FailedToday           int64
	ExhaustedWebhookCount int64
}

type offerRow struct {
	vendorHealth

	Totals  ledger.Totals
	Budgets []budgetRow
}

// budgetRow splits the used part of a budget into what is billed, and what is reserved for calls in doubt or in flight.
type budgetRow struct {
	monitor.BudgetUse

	Billed, Reserved money.Amount
}

type failureRow struct {
	ledger.FailureGroup

	Count int64
}

func (c *console) showOverview(req *request) (err error) {
	p := overviewPage{request: req}
	today := c.Calendar.Today()
	first := today.Add(1 - shownDayCount)
	p.State, err = c.ReadState(req.ctx())
	if err != nil {
		return err
	}
	p.InDoubtCalls, err = c.Ledger.InDoubt(req.ctx(), maxInDoubtCallsShown)
	if err != nil {
		return err
	}
	conditions, err := c.listConditions(req)
	if err != nil {
		return err
	}
	recentCalls, err := c.Ledger.Recent(req.ctx(), sampledCallCount)
	if err != nil {
		return err
	}
	slices.SortStableFunc(recentCalls, func(a, b ledger.Call) int { return a.FinishedAt.Compare(b.FinishedAt) })
	allUsage, err := c.Ledger.Usage(req.ctx(), min(first, today.FirstOfMonth()), today)
	if err != nil {
		return err
	}

	usage := allUsage.Within(first, today)
	p.Total = usage.Total()
	p.Today = usage.Within(today, today).Total()
	p.ByClient = usage.ByNames("client")
	p.Charts = []chart{c.traffic.newChart(req.Lang), newMoneyChart(req.Lang, usage, first, today)}
	usageByOffer := usage.ByNames("vendor", "check")
	usageByPeriod := map[string]ledger.Usage{
		"daily":   allUsage.Within(today, today).ByNames("vendor"),
		"monthly": allUsage.Within(today.FirstOfMonth(), today).ByNames("vendor"),
	}
	for index, status := range p.VendorStatuses {
		health := newVendorHealth(status, recentCalls, conditions)
		row := offerRow{vendorHealth: health, Totals: usageByOffer[ledger.Group{Vendor: health.Vendor, Check: health.Check.String()}]}
		for _, use := range monitor.ListBudgetUses(health.Budget, health.Spending) {
			billed := min(use.Used, usageByPeriod[use.Period][ledger.Group{Vendor: health.Vendor}].Spent)
			if index == 0 || p.VendorStatuses[index-1].Vendor != health.Vendor { // A vendor's checks share its budget.
				row.Budgets = append(row.Budgets, budgetRow{BudgetUse: use, Billed: billed, Reserved: use.Used - billed})
			}
		}
		p.Offers = append(p.Offers, row)
	}
	p.countFailures()
	req.Banners = req.formatBanners(conditions, len(conditions))
	req.setURL("/", true)
	return req.render("overview", p)
}

func (p *overviewPage) countFailures() {
	for group, count := range p.Failures {
		if group.Cause == ledger.WebhookGivenUp {
			p.ExhaustedWebhookCount += count
		} else {
			p.Failed = append(p.Failed, failureRow{FailureGroup: group, Count: count})
			p.FailedToday += count
		}
	}
	slices.SortFunc(p.Failed, func(a, b failureRow) int {
		return cmp.Or(cmp.Compare(a.Client, b.Client), cmp.Compare(a.Cause, b.Cause))
	})
}

// FormatDuplicateShare returns the percentage of the valid requests that needed no call of their own.
func (overviewPage) FormatDuplicateShare(totals ledger.Totals) string {
	return fmt.Sprintf("%.0f%%", 100*float64(totals.Shared())/float64(max(1, totals.Valid())))
}

// ListClientBudgets returns the use of each of a client's budgets.
func (p overviewPage) ListClientBudgets(client string) []monitor.BudgetUse {
	return monitor.ListBudgetUses(p.State.Clients[client].Budget, p.State.Clients[client].Spending)
}
