package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/verifyonce/verifyonce/internal/alerting"
	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/i18n"
)

// conditionFinding is how doctor reports a condition.
type conditionFinding struct {
	topic     string // Precedes the condition's subject.
	advice    string
	isFailure bool // The set-up cannot serve requests until an operator acts.
}

const budgetAdvice = "Raise the budget, or wait for the next day or month."

var findingsByCondition = map[alerting.Name]conditionFinding{
	alerting.RedisUnavailable:     {topic: "redis", isFailure: true},
	alerting.RedisFull:            {topic: "redis", advice: "Raise maxmemory.", isFailure: true},
	alerting.LogUnwritable:        {advice: "Restart its log collector, or free its disk.", isFailure: true},
	alerting.BacklogFull:          {topic: "backlog", advice: "Look for a cause among the other findings, or raise limits.backlog."},
	alerting.QueuePaused:          {topic: "queue"},
	alerting.VendorDown:           {topic: "vendor", advice: "See vendor_code in the ledger, and check its keys and credit."},
	alerting.VendorThrottling:     {topic: "vendor", advice: "Lower its rate."},
	alerting.VendorBudgetLow:      {topic: "vendor"},
	alerting.VendorBudgetReserve:  {topic: "vendor", advice: budgetAdvice},
	alerting.VendorBudgetSpent:    {topic: "vendor", advice: budgetAdvice},
	alerting.ClientBudgetLow:      {topic: "client"},
	alerting.ClientBudgetReserve:  {topic: "client", advice: budgetAdvice},
	alerting.ClientBudgetSpent:    {topic: "client", advice: budgetAdvice},
	alerting.QuotaSpent:           {topic: "client", advice: "Raise the quota if that traffic is expected."},
	alerting.VerdictShift:         {topic: "vendor", advice: "If the verdicts are wrong, run verifyonce invalidate."},
	alerting.HistoryLagging:       {topic: "database", advice: "The processes' logs have the cause."},
	alerting.HistoryBacklogFull:   {topic: "database", advice: "Restore the database, or raise database.backlog.", isFailure: true},
	alerting.NotificationsFailing: {advice: "Test the channel with verifyonce notify test."},
}

// checkConditions reports the conditions that the console's banners show.
func (c *doctorCommand) checkConditions(ctx context.Context, service *app.Service) {
	conditions, err := service.NewDetector().List(ctx)
	if err != nil {
		c.reportFailure("conditions", err)
		return
	}
	if !slices.ContainsFunc(conditions, func(condition alerting.Condition) bool { return condition.Name == alerting.NoWorkers }) {
		workerCount, err := service.Queues.CountWorkers()
		c.reportResult("workers", fmt.Sprint(workerCount, " running"), err)
	}
	for _, condition := range conditions {
		finding := findingsByCondition[condition.Name]
		subject := strings.TrimSpace(finding.topic + " " + condition.Subject)
		text := strings.TrimSpace(condition.Describe(i18n.English) + " " + finding.advice)
		switch {
		case condition.Name == alerting.NoWorkers:
			c.reportFailure("workers", fmt.Errorf("none is running: start one with worker --config %s", c.Config))
		case finding.isFailure:
			c.reportFailure(subject, errors.New(text))
		default:
			printWarning(subject, text)
		}
	}
}
