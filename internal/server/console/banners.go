package console

import (
	"github.com/verifyonce/verifyonce/internal/alerting"
	"github.com/verifyonce/verifyonce/internal/users"
	"github.com/verifyonce/verifyonce/tasks"
)

// maxBanners keeps a page usable while many clients have conditions. The overview has no limit.
const maxBanners = 4

func (c *console) listConditions(req *request) ([]alerting.Condition, error) {
	return alerting.Detector{Monitor: c.Monitor, Config: c.Config}.List(req.ctx())
}

// readBanners returns the banners for a page whose handler has not read the conditions itself.
func (c *console) readBanners(req *request) []string {
	conditions, err := c.listConditions(req)
	if err != nil {
		return []string{formatError(req.Lang, err)}
	}
	return req.formatBanners(conditions, maxBanners)
}

// formatBanners returns the texts of the critical conditions that the principal may see, and puts the others into req.Warnings.
func (req *request) formatBanners(conditions []alerting.Condition, maxCount int) []string {
	req.Warnings = nil
	banners := []string{} // Nil would tell render that they are yet to be read.
	omittedCount := 0
	for _, condition := range conditions {
		switch {
		case !req.canSeeCondition(condition):
		case len(banners)+len(req.Warnings) >= maxCount:
			omittedCount++
		case condition.Severity() == alerting.Critical:
			banners = append(banners, condition.Describe(req.Lang))
		default:
			req.Warnings = append(req.Warnings, condition.Describe(req.Lang))
		}
	}
	if omittedCount > 0 {
		req.Warnings = append(req.Warnings, req.Lang.T("Further conditions: %d. An admin can see them all on the overview.", omittedCount))
	}
	return banners
}

// canSeeCondition hides from staff the conditions of other clients, and the warnings that only operators can act on.
func (req *request) canSeeCondition(condition alerting.Condition) bool {
	if req.Role != users.Staff {
		return true
	}
	switch condition.Name {
	case alerting.QueuePaused:
		return tasks.IsQueueOf(req.Client, condition.Subject)
	case alerting.VendorBudgetLow, alerting.HistoryLagging, alerting.NotificationsFailing:
		return false
	}
	return condition.Client() == "" || condition.Client() == req.Client
}
