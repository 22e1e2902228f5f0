// Package alerting computes the conditions that need an operator's attention, and sends a notification when one starts or ends.
// The console's banners, doctor, the metric and the notifications all use the list that Detector.List returns.
package alerting

import (
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/monitor"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// Name identifies a type of condition in metrics, logs and webhooks.
type Name string

// The names.
const (
	RedisUnavailable     Name = "redis_unavailable"
	RedisFull            Name = "redis_full"
	NoWorkers            Name = "no_workers"
	LogUnwritable        Name = "log_unwritable"
	BacklogFull          Name = "backlog_full"
	QueuePaused          Name = "queue_paused"
	VendorDown           Name = "vendor_down"
	VendorThrottling     Name = "vendor_throttling"
	VendorBudgetLow      Name = "vendor_budget_low"
	VendorBudgetReserve  Name = "vendor_budget_reserve"
	VendorBudgetSpent    Name = "vendor_budget_spent"
	ClientBudgetLow      Name = "client_budget_low"
	ClientBudgetReserve  Name = "client_budget_reserve"
	ClientBudgetSpent    Name = "client_budget_spent"
	QuotaSpent           Name = "quota_spent"
	VerdictShift         Name = "verdict_shift"
	HistoryLagging       Name = "history_lagging"
	HistoryBacklogFull   Name = "history_backlog_full"
	NotificationsFailing Name = "notifications_failing"
)

// Severity says whether a condition stops verifications.
type Severity string

// The severities.
const (
	Critical Severity = "critical" // Some requests are rejected, fail or wait.
	Warning  Severity = "warning"
)

// definition is what all conditions with one name have in common.
type definition struct {
	severity Severity

	// supersededBy are the later stages of the same problem. While one of them is announced, this condition neither starts nor ends.
	supersededBy []Name
}

var definitions = map[Name]definition{
	RedisUnavailable:     {severity: Critical},
	RedisFull:            {severity: Critical},
	NoWorkers:            {severity: Critical},
	LogUnwritable:        {severity: Critical},
	BacklogFull:          {severity: Critical},
	QueuePaused:          {severity: Critical},
	VendorDown:           {severity: Critical},
	VendorThrottling:     {severity: Warning, supersededBy: []Name{VendorDown}},
	VendorBudgetLow:      {severity: Warning, supersededBy: []Name{VendorBudgetReserve, VendorBudgetSpent}},
	VendorBudgetReserve:  {severity: Critical, supersededBy: []Name{VendorBudgetSpent}},
	VendorBudgetSpent:    {severity: Critical},
	ClientBudgetLow:      {severity: Warning, supersededBy: []Name{ClientBudgetReserve, ClientBudgetSpent}},
	ClientBudgetReserve:  {severity: Critical, supersededBy: []Name{ClientBudgetSpent}},
	ClientBudgetSpent:    {severity: Critical},
	QuotaSpent:           {severity: Critical},
	VerdictShift:         {severity: Warning},
	HistoryLagging:       {severity: Warning, supersededBy: []Name{HistoryBacklogFull}},
	HistoryBacklogFull:   {severity: Critical},
	NotificationsFailing: {severity: Warning},
}

// Key identifies a condition for as long as it lasts.
type Key struct {
	Name    Name   `json:"name"`
	Subject string `json:"subject,omitempty"` // A vendor, client, queue, priority, process or channel.
	Check   string `json:"check,omitempty"`   // By name, if each check of the subject has a condition of its own.
}

// Condition is one active problem. It has no personal data. Which of its details are set depends on its Name.
type Condition struct {
	Key

	Checks  []identity.Check  `json:"checks,omitempty"` // Those that a spent budget cannot pay for.
	Budget  monitor.BudgetUse `json:"budget,omitzero"`
	Failure outcome.Kind      `json:"failure,omitempty"` // Empty for a vendor whose calls are still in flight.
	Shift   ShareChange       `json:"shift,omitzero"`
	Cause   string            `json:"cause,omitempty"` // An error's text, which anyone may see.
	Count   int               `json:"count,omitempty"`
	Lag     time.Duration     `json:"lag,omitempty"`
}

// Severity returns that of the condition's name.
func (c Condition) Severity() Severity { return definitions[c.Name].severity }

// Client returns the name of the client that is the condition's subject, or "" if it is about something else.
func (c Condition) Client() string {
	switch c.Name {
	case ClientBudgetLow, ClientBudgetReserve, ClientBudgetSpent, QuotaSpent:
		return c.Subject
	}
	return ""
}

// Describe returns the sentences that a banner, doctor and a notification show.
func (c Condition) Describe(lang i18n.Lang) string {
	switch c.Name {
	case RedisUnavailable:
		if c.Cause == string(redisdb.ErrUnreachable) {
			return lang.T("Redis cannot be reached, so nothing can be verified.")
		}
		return lang.T("Redis cannot be used, so nothing can be verified: %s.", i18n.Text(c.Cause))
	case RedisFull:
		return lang.T("Redis has used %d%% of its memory limit, so requests for new identities are being rejected.", c.Count)
	case NoWorkers:
		return lang.T("No worker is running, so nothing new is being verified.")
	case LogUnwritable:
		return lang.T("The process %s cannot write its audit log, so it is rejecting requests.", c.Subject)
	case BacklogFull:
		return lang.T("The backlog of %s has reached its limit of %d, so further ones are being rejected.", lang.Code(c.Subject), c.Count)
	case QueuePaused:
		return lang.T("The queue %s is paused, so its work is waiting. An admin can resume it under Queues.", c.Subject)
	case VendorDown:
		if c.Failure == "" {
			return lang.T("The vendor %s is not responding to calls (%s).", c.Subject, lang.Code(c.Check))
		}
		return lang.T("Calls to the vendor %s are failing (%s): %s.", c.Subject, lang.Code(c.Check), lang.Code(string(c.Failure)))
	case VendorThrottling:
		return lang.T("The vendor %s keeps throttling our calls (%s), so they are being slowed.", c.Subject, lang.Code(c.Check))
	case QuotaSpent:
		return lang.T("The client %s has used up its quota, so its requests are rejected until the quota renews.", c.Subject)
	case VerdictShift:
		return lang.T(`The share of "%s" in the verdicts of %s (%s) has changed from %d%% to %d%%. Check whether they are correct.`,
			lang.Code(string(c.Shift.Verdict)), c.Subject, lang.Code(c.Check), c.Shift.UsualPercent, c.Shift.RecentPercent)
	case HistoryLagging:
		return lang.T("The history database is %s behind, and %d events are waiting in Redis.", formatDuration(lang, c.Lag), c.Count)
	case HistoryBacklogFull:
		return lang.T("Requests are being rejected, because %d events are waiting for the history database.", c.Count)
	case NotificationsFailing:
		return lang.T("Messages to %s are not being delivered: %s.", c.Subject, c.Cause)
	}
	return c.describeBudget(lang)
}

func (c Condition) describeBudget(lang i18n.Lang) string {
	percent := int(100 * c.Budget.Used / max(1, c.Budget.Limit))
	period := strings.ToLower(lang.Code(c.Budget.Period))
	var checkNames []string
	for _, check := range c.Checks {
		checkNames = append(checkNames, lang.Code(check.String()))
	}
	checks := strings.Join(checkNames, lang.T("; "))

	switch c.Name {
	case VendorBudgetLow:
		return lang.T("The vendor %s has used %d%% of its %s: %s of %s.", c.Subject, percent, period, c.Budget.Used, c.Budget.Limit)
	case ClientBudgetLow:
		return lang.T("The client %s has used %d%% of its %s: %s of %s.", c.Subject, percent, period, c.Budget.Used, c.Budget.Limit)
	case VendorBudgetReserve, ClientBudgetReserve:
		return lang.T("%s has only its reserve left, so files and batches are waiting.", c.Subject)
	case VendorBudgetSpent:
		return lang.T("%s Affected checks: %s.", lang.T("The budget of %s is spent, so it is not being called.", c.Subject), checks)
	case ClientBudgetSpent:
		return lang.T("%s Affected checks: %s.", lang.T("The budget of the client %s is spent. It gets only stored results.", c.Subject), checks)
	}
	return string(c.Name) // A later release has stored it.
}
