package app

import (
	"context"
	"fmt"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

// ConfigWarning is a conflict between a valid config and what is stored.
type ConfigWarning struct{ Subject, Advice string }

// ListConfigWarnings checks the active config against the open jobs and the ledger.
func (s *Service) ListConfigWarnings(ctx context.Context) ([]ConfigWarning, error) {
	cfg := s.Config()
	openCounts, err := s.Store.CountOpen(ctx)
	if err != nil {
		return nil, err
	}
	today := cfg.Calendar.DayOf(s.Conn.Now())
	usage, err := s.Ledger.Usage(ctx, today.FirstOfMonth(), today)
	if err != nil {
		return nil, err
	}
	return append(findChecksWithoutVendor(cfg, openCounts.ByCheck), findRenamedVendors(cfg, usage, today)...), nil
}

func (s *Service) logConfigWarnings(ctx context.Context) {
	warnings, _ := s.ListConfigWarnings(ctx) // The health monitor reports an unavailable Redis.
	for _, warning := range warnings {
		s.Log.Warn("check the config: " + warning.Subject + " " + warning.Advice)
	}
}

func findChecksWithoutVendor(cfg *config.Config, openCounts map[identity.Check]int) (warnings []ConfigWarning) {
	for _, check := range identity.Checks() {
		if count := openCounts[check]; count > 0 && cfg.FirstOffer(check) == nil {
			warnings = append(warnings, ConfigWarning{
				Subject: "check " + check.String(),
				Advice: fmt.Sprintf("has %d open verification(s) but no vendor, so they will fail at their deadlines: "+
					"add the check to a vendor again, or run verifyonce cancel", count),
			})
		}
	}
	return warnings
}

// findRenamedVendors looks for spending that a budget would count if its vendor still had its former name.
func findRenamedVendors(cfg *config.Config, usage ledger.Usage, today calendar.Day) (warnings []ConfigWarning) {
	var firstDay calendar.Day // Of the longest period that a vendor's budget covers.
	configured := map[string]bool{}
	for _, vendor := range cfg.Vendors {
		configured[vendor.Name] = true
		if vendor.Budget.Monthly != nil {
			firstDay = today.FirstOfMonth()
		} else if vendor.Budget.Daily != nil && firstDay == "" {
			firstDay = today
		}
	}
	if firstDay == "" {
		return nil
	}
	byVendor := usage.Within(firstDay, today).ByNames("vendor")
	for _, group := range byVendor.Groups() {
		if spent := byVendor[group].MaxSpent(); spent > 0 && !configured[group.Vendor] {
			warnings = append(warnings, ConfigWarning{
				Subject: "vendor " + group.Vendor,
				Advice: fmt.Sprintf("has spent %s since %s but is not in the config. If it was renamed, the new name's budget "+
					"starts from zero: restore the name, or lower the budget by that amount", spent, firstDay),
			})
		}
	}
	return warnings
}
