package alerting

import (
	"cmp"
	"maps"
	"slices"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/monitor"
	"github.com/verifyonce/verifyonce/internal/value/money"
)

const lowBudgetPercent = 80

// budgetStages are the names of the conditions through which a budget passes.
type budgetStages struct{ low, reserve, spent Name }

var (
	vendorStages = budgetStages{low: VendorBudgetLow, reserve: VendorBudgetReserve, spent: VendorBudgetSpent}
	clientStages = budgetStages{low: ClientBudgetLow, reserve: ClientBudgetReserve, spent: ClientBudgetSpent}
)

// account is the budget of a vendor or a client, with what it must pay for.
type account struct {
	owner          string
	caps           budget.Budget
	spending       budget.Spending
	prices         map[identity.Check]money.Amount
	hasBulkBacklog bool
}

func (a account) listUnaffordableChecks(bulk bool) []identity.Check {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a.prices)), func(check identity.Check) bool {
		return a.caps.Affordable(a.spending, budget.Charge{Price: a.prices[check], Bulk: bulk}) > 0
	})
}

// listConditions returns the latest stage that the account has reached, if any.
func (a account) listConditions(stages budgetStages) []Condition {
	if !a.caps.IsSet() {
		return nil
	}
	condition := Condition{Key: Key{Subject: a.owner}, Checks: a.listUnaffordableChecks(false)}
	condition.Budget = slices.MaxFunc(monitor.ListBudgetUses(a.caps, a.spending), func(x, y monitor.BudgetUse) int {
		return cmp.Compare(x.Ratio(), y.Ratio())
	})
	switch {
	case len(condition.Checks) > 0:
		condition.Name = stages.spent
	case a.hasBulkBacklog && len(a.listUnaffordableChecks(true)) > 0:
		condition.Name = stages.reserve
	case condition.Budget.Limit > 0 && 100*condition.Budget.Used >= lowBudgetPercent*condition.Budget.Limit:
		condition.Name = stages.low
	default:
		return nil
	}
	return []Condition{condition}
}

func (o *observation) listVendorBudgetConditions() (conditions []Condition) {
	hasBulkBacklog := slices.ContainsFunc(o.Backlogs, func(b monitor.Backlog) bool { return b.Priority == state.Bulk && b.Count > 0 })
	accounts := map[string]account{}
	for _, f := range o.offers {
		if _, found := accounts[f.Vendor]; !found {
			prices := map[identity.Check]money.Amount{}
			accounts[f.Vendor] = account{owner: f.Vendor, caps: f.Budget, spending: f.Spending, prices: prices, hasBulkBacklog: hasBulkBacklog}
		}
		accounts[f.Vendor].prices[f.Check] = f.MaxPrice()
	}
	for _, vendor := range slices.Sorted(maps.Keys(accounts)) {
		conditions = append(conditions, accounts[vendor].listConditions(vendorStages)...)
	}
	return conditions
}

// findLowestPrices returns what a client must reserve for each check. A vendor that cannot be called counts only if no other can.
// A nil allowedVendors allows all.
func (o *observation) findLowestPrices(allowedVendors []string) map[identity.Check]money.Amount {
	lowest, lowestCallable := map[identity.Check]money.Amount{}, map[identity.Check]money.Amount{}
	include := func(prices map[identity.Check]money.Amount, f offer) {
		if price, found := prices[f.Check]; !found || f.MaxPrice() < price {
			prices[f.Check] = f.MaxPrice()
		}
	}
	for _, f := range o.offers {
		if allowedVendors != nil && !slices.Contains(allowedVendors, f.Vendor) {
			continue
		}
		include(lowest, f)
		if f.Denied == "" || f.Denied == limiter.Throttled {
			include(lowestCallable, f)
		}
	}
	maps.Copy(lowest, lowestCallable)
	return lowest
}

func (o *observation) listClientConditions() (conditions []Condition) {
	for _, name := range slices.Sorted(maps.Keys(o.Clients)) {
		client := o.Clients[name]
		clientAccount := account{
			owner:          name,
			caps:           client.Budget,
			spending:       client.Spending,
			prices:         o.findLowestPrices(client.AllowedVendors),
			hasBulkBacklog: o.openByOwner[dedupe.Owner{Priority: state.Bulk, Client: name}] > 0,
		}
		conditions = append(conditions, clientAccount.listConditions(clientStages)...)
		if client.IsQuotaSpent {
			conditions = append(conditions, Condition{Key: Key{Name: QuotaSpent, Subject: name}})
		}
	}
	return conditions
}
