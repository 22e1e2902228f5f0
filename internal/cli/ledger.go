package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/ledger"
)

type ledgerCommand struct {
	periodFlags

	Format string `enum:"csv,jsonl" default:"csv" help:"csv, with values escaped for Excel, or jsonl, with the exact values."`
}

func (c *ledgerCommand) Run(ctx context.Context) error {
	return c.withPeriod(ctx, func(service *app.Service, period ledger.Period) error {
		if firstWholeDay := service.FirstWholeDay(ctx); period.From < firstWholeDay {
			setting := "database.retention"
			if service.Archive == nil {
				setting = "ledger.retention"
			}
			defer fmt.Fprintf(os.Stderr, "This list is incomplete: calls before %s are past %s. `usage` still has their totals.\n",
				firstWholeDay, setting)
		}
		calls := service.Calls(ctx, period.From, period.To)
		zone := service.Config().Calendar
		if c.Format == "jsonl" {
			return ledger.WriteCallsAsJSONLines(os.Stdout, calls, zone)
		}
		return ledger.WriteCalls(os.Stdout, calls, zone, i18n.English)
	})
}
