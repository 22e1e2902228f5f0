package monitor

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/limiter"
)

func newDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("verifyonce_"+name, help, labels, nil)
}

var (
	workersDesc = newDesc("workers", "Live worker processes.")
	backlogDesc = newDesc("backlog", "Open verifications.", "priority")
	oldestDesc  = newDesc("backlog_oldest_seconds", "Age of the open verification that is nearest its deadline.", "priority")
	breakerDesc = newDesc("breaker_open", "1 while the circuit breaker of any of a vendor's checks is open.", "vendor")
	rateDesc    = newDesc("rate_allowed_ratio",
		"Share of the configured rate limit that is currently allowed. It falls while the vendor throttles calls.", "vendor")
	budgetDesc  = newDesc("budget_used_ratio", "Share of a budget that is spent or reserved.", "vendor", "period")
	spentDesc   = newDesc("spent_today", "Money billed today.", "vendor")
	savedDesc   = newDesc("saved_today", "Money saved today by reusing results.", "vendor")
	inDoubtDesc = newDesc("calls_in_doubt_today", "Today's calls that may or may not have been billed.", "vendor")

	clientBudgetDesc      = newDesc("client_budget_used_ratio", "Share of a client's budget that is spent or reserved.", "client", "period")
	webhooksDesc          = newDesc("webhooks_failing", "Webhooks that have failed and will be tried again.")
	exhaustedWebhooksDesc = newDesc("webhooks_given_up_today", "Webhooks whose retries were exhausted today.", "client")
	failedDesc            = newDesc("failed_today",
		"Today's failed verifications. Those past limits.guesses have the cause too_many_attempts.", "client", "cause")
)

// Describe leaves the collector unchecked, so that registering it needs no Redis.
func (Monitor) Describe(chan<- *prometheus.Desc) {}

// Collect reads Redis on each scrape, so every API process reports the same values.
// While Redis is unavailable it reports none.
func (m Monitor) Collect(out chan<- prometheus.Metric) {
	current, err := m.ReadState(context.Background())
	if err != nil {
		return
	}
	todayUsage, err := m.Ledger.Usage(context.Background(), m.Calendar.Today(), m.Calendar.Today())
	if err != nil {
		return
	}
	sendGauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	sendGauge(workersDesc, float64(current.WorkerCount))
	for _, backlog := range current.Backlogs {
		sendGauge(backlogDesc, float64(backlog.Count), string(backlog.Priority))
		sendGauge(oldestDesc, backlog.OldestAge.Seconds(), string(backlog.Priority))
	}
	sendGauge(webhooksDesc, float64(current.FailingWebhooks))
	for client, clientState := range current.Clients {
		sendGauge(exhaustedWebhooksDesc, float64(current.Failures[ledger.FailureGroup{Cause: ledger.WebhookGivenUp, Client: client}]), client)
		for _, use := range ListBudgetUses(clientState.Budget, clientState.Spending) {
			sendGauge(clientBudgetDesc, use.Ratio(), client, use.Period)
		}
		for _, cause := range state.Failures {
			sendGauge(failedDesc, float64(current.Failures[ledger.FailureGroup{Cause: string(cause), Client: client}]), client, string(cause))
		}
	}
	usage := todayUsage.ByNames("vendor")
	for vendor, status := range mergeStatusesByVendor(current.VendorStatuses) {
		totals := usage[ledger.Group{Vendor: vendor}]
		breakerValue := 0.0
		if status.BreakerOpen {
			breakerValue = 1
		}
		sendGauge(breakerDesc, breakerValue, vendor)
		sendGauge(rateDesc, getAllowedRateRatio(status), vendor)
		sendGauge(spentDesc, totals.Spent.Float(), vendor)
		sendGauge(savedDesc, totals.Saved.Float(), vendor)
		sendGauge(inDoubtDesc, float64(totals.InDoubt), vendor)
		for _, use := range ListBudgetUses(status.Budget, status.Spending) {
			sendGauge(budgetDesc, use.Ratio(), vendor, use.Period)
		}
	}
}

func getAllowedRateRatio(status limiter.Status) float64 {
	return float64(status.RateAllowed) / float64(status.Rate.Limit)
}

// mergeStatusesByVendor returns the status of each vendor's most throttled check. BreakerOpen is set if any of its checks has it.
func mergeStatusesByVendor(statuses []limiter.Status) map[string]limiter.Status {
	worst := map[string]limiter.Status{}
	for _, status := range statuses {
		other, seen := worst[status.Vendor]
		isBreakerOpen := status.BreakerOpen || other.BreakerOpen
		if seen && getAllowedRateRatio(other) < getAllowedRateRatio(status) {
			status = other
		}
		status.BreakerOpen = isBreakerOpen
		worst[status.Vendor] = status
	}
	return worst
}
