package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"text/tabwriter"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/tabular/calllog"
	"github.com/verifyonce/verifyonce/internal/value/money"
)

type savingsCommand struct {
	In    string       `arg:"" help:"A file with a row for each past call: identity, time and optional verdict. It is not modified."`
	Price money.Amount `required:"" placeholder:"0.30" help:"The price of one billed call."`
	JSON  bool         `help:"Print JSON."`

	calllog.Options
}

type savingsReport struct {
	Calls          int         `json:"calls"`
	Billed         int         `json:"billed"`
	Impossible     int         `json:"impossible"`
	Unreadable     int         `json:"unreadable"`
	WithoutVerdict int         `json:"without_verdict"`
	TTLs           []ttlReport `json:"lifetimes"`
}

type ttlReport struct {
	Reuse     string       `json:"reuse"`
	Billed    int          `json:"billed"`
	Saved     money.Amount `json:"saved"`
	Spellings int          `json:"spellings"`
	Outdated  int          `json:"outdated"`
}

func (c *savingsCommand) Run(ctx context.Context) error {
	defaults := config.Defaults()
	callLog, err := calllog.Open(c.In, c.Options, false, defaults.Calendar)
	if err != nil {
		return err
	}
	replay, err := callLog.Replay(ctx, defaults.Results)
	if err != nil {
		return err
	}

	printOrigin(os.Stderr, callLog.Origin, identity.Identity{})
	printReplayDetails(os.Stderr, replay)
	if len(replay.Estimates) == 0 {
		causes := append(replay.Rejected.Causes(), replay.InvalidCalls.Causes()...)
		if len(causes) == 0 {
			return fmt.Errorf("%s: has no calls with a valid identity", c.In)
		}
		return fmt.Errorf("%s: no row can be used; in row %d, %s", c.In, causes[0].FirstRow, causes[0].Cause)
	}

	report := savingsReport{
		Calls:          replay.CallCount,
		Billed:         replay.BilledCount,
		Impossible:     replay.InvalidCalls.RowCount,
		Unreadable:     replay.Rejected.RowCount,
		WithoutVerdict: replay.NoVerdictCount,
	}
	for _, estimate := range replay.Estimates {
		saved := c.Price.Times(int64(replay.BilledCount - estimate.BilledCount))
		report.TTLs = append(report.TTLs, ttlReport{
			Reuse:     fmt.Sprint(estimate.Days, "d"),
			Billed:    estimate.BilledCount,
			Saved:     saved,
			Spellings: estimate.SpellingVariantCount,
			Outdated:  estimate.OutdatedCount,
		})
	}
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(report)
	}
	fmt.Printf("%d calls over %.0f days, of which %d were billed, for %s.\n\n", report.Calls, replay.Span.Hours()/24, report.Billed,
		c.Price.Times(int64(report.Billed)))
	return report.printTable()
}

// printReplayDetails explains the rows that the estimate leaves out, or makes an assumption about.
func printReplayDetails(out io.Writer, replay *calllog.Replay) {
	if replay.Rejected.RowCount > 0 {
		fmt.Fprintf(out, "%d rows are left out:\n", replay.Rejected.RowCount)
		printRejections(out, replay.Rejected)
	}
	if replay.InvalidCalls.RowCount > 0 {
		fmt.Fprintf(out, "%d calls have impossible input, which would be rejected at no cost:\n", replay.InvalidCalls.RowCount)
		printRejections(out, replay.InvalidCalls)
	}
	if replay.NoVerdictCount > 0 {
		fmt.Fprintf(out, "%d calls have no verdict and count as matches, which may overstate the saving. "+
			"If a column has their verdicts, choose it with --verdict-column.\n", replay.NoVerdictCount)
	}
}

func (r savingsReport) printTable() error {
	formatShare := func(part, whole int) string { return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(max(1, whole))) }
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "reuse\tbills\tsaved\tof the cost\tby spellings\tby impossible input\toutdated\t")
	for _, row := range r.TTLs {
		savedCount := r.Billed - row.Billed
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\t%d\t\n", row.Reuse, row.Billed, row.Saved, formatShare(savedCount, r.Billed),
			formatShare(row.Spellings, savedCount), formatShare(r.Impossible, savedCount), row.Outdated)
	}
	fmt.Fprintln(table, "\nReuse is results.match; a mismatch is reused for 1 day. The two \"by\" columns are shares of the saving.")
	fmt.Fprintln(table, "Outdated counts the reused verdicts that differ from the verdict in the log.")
	return table.Flush()
}
