package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/ledger"
)

type usageCommand struct {
	periodFlags

	By  []string `enum:"day,month,client,vendor,check" help:"What to group by: day, month, client, vendor, check (default: day, client and vendor, and also check if a two-field check was used)."`
	CSV bool     `help:"Write CSV."`

	Scorecard bool `help:"Compare the vendors instead, by carrier: cost for each usable verdict, verdict shares, in-doubt rate and latency."`
}

func (c *usageCommand) Run(ctx context.Context) error {
	if c.Scorecard {
		return c.printScorecard(ctx)
	}
	return c.withPeriod(ctx, func(service *app.Service, period ledger.Period) error {
		usage, err := service.Ledger.Usage(ctx, period.From, period.To)
		if err != nil {
			return err
		}
		if c.By == nil {
			c.By = []string{"day", "client", "vendor"}
			if slices.ContainsFunc(usage.Groups(), func(g ledger.Group) bool { return g.Check != identity.PhoneIDName.String() }) {
				c.By = append(c.By, "check")
			}
		}
		usage = usage.ByNames(c.By...)
		if c.CSV {
			return printRows(usage.CSVRows(i18n.English), true)
		}
		if total := usage.Total(); total.HasSimulated {
			defer fmt.Fprintf(os.Stderr, "These totals include simulated calls (%s), which cost nothing and are left out once the vendors change.\n",
				total.SimulatedSpent)
		}
		return printRows(usage.Rows(true, i18n.English), false)
	})
}

func (c *usageCommand) printScorecard(ctx context.Context) error {
	if c.By != nil {
		return errors.New("--scorecard always groups by vendor, check and carrier: remove --by")
	}
	return c.withPeriod(ctx, func(service *app.Service, period ledger.Period) error {
		scorecard, err := service.Ledger.Scorecard(ctx, period.From, period.To)
		if err != nil {
			return err
		}
		return printRows(scorecard.Table(), c.CSV)
	})
}
