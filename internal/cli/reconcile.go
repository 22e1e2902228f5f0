package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/archive"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/reconcile"
	"github.com/verifyonce/verifyonce/internal/tabular/invoice"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
)

// reconcileMemoryLimit is a soft limit in bytes. Near it the garbage collector runs more often, which bounds the heap for a large invoice.
const reconcileMemoryLimit = 380 << 20

type reconcileCommand struct {
	periodFlags

	File   string `arg:"" help:"The vendor's invoice: a CSV, Excel or JSON Lines file with a row for each call, or with daily totals."`
	Vendor string `required:"" placeholder:"NAME" help:"The vendor's name in the config."`
	Out    string `placeholder:"FILE" help:"Write every difference to this CSV file."`
	JSON   bool   `help:"Print the counts and totals as JSON."`
	Apply  bool   `help:"Append the corrections to the ledger. They also update the totals and budgets."`

	invoice.Options
}

func (c *reconcileCommand) Run(ctx context.Context) error {
	if isSameFile(c.File, c.Out) {
		return errors.New("--out must not be the invoice")
	}
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), reconcileMemoryLimit)) // A negative argument only reads the limit.
	return c.withPeriod(ctx, func(service *app.Service, period ledger.Period) error {
		reconciler := service.NewReconciler()
		if reconciler == nil {
			return archive.ErrNoDatabase
		}
		if c.Apply {
			if err := service.Migrate(ctx); err != nil {
				return err
			}
		}
		report, err := c.compare(ctx, reconciler, period)
		if err != nil {
			return err
		}
		if err := c.writeDifferences(report); err != nil {
			return err
		}
		appliedCount := 0
		if c.Apply {
			appliedCount, err = reconciler.Apply(ctx, newCaller(), auditSource, report)
			if err != nil {
				return fmt.Errorf("%w; %d correction(s) were applied, and the same command applies the rest", err, appliedCount)
			}
		}
		return c.printReport(report, appliedCount)
	})
}

func isSameFile(path, otherPath string) bool {
	info, err := os.Stat(path)
	otherInfo, otherErr := os.Stat(otherPath)
	return err == nil && otherErr == nil && os.SameFile(info, otherInfo)
}

func (c *reconcileCommand) compare(ctx context.Context, reconciler *reconcile.Service, period ledger.Period) (*reconcile.Report, error) {
	isKnown, err := reconciler.IsKnownVendor(ctx, c.Vendor, period)
	if err != nil {
		return nil, err
	}
	if !isKnown {
		return nil, fmt.Errorf("--vendor %q is not in the config, and has no call in the period: choose one of %q",
			c.Vendor, reconciler.Vendors())
	}

	table, err := invoice.Open(sheet.File{Name: c.File}, c.Options)
	if err != nil {
		return nil, err
	}
	parsedInvoice, err := table.Read(ctx, c.Vendor, reconciler.Config().Calendar)
	if _, needsColumn := errors.AsType[invoice.ColumnError](err); needsColumn {
		return nil, fmt.Errorf("%w. The flags are --request-id-column, --amount-column, --time-column, --count-column, "+
			"and --filter-column with --filter-text", err)
	}
	if err != nil {
		return nil, err
	}
	origin := sheet.Origin{Sheet: table.Sheet, HeaderRow: table.Header.Number}
	for _, column := range table.Columns() {
		origin.Columns = append(origin.Columns, sheet.Column{Label: string(column.Label), Letter: column.Letter, Header: column.Header})
	}
	printOrigin(os.Stderr, origin, identity.Identity{})
	return reconciler.Compare(ctx, parsedInvoice, c.Vendor, period)
}

func (c *reconcileCommand) writeDifferences(report *reconcile.Report) error {
	if c.Out == "" {
		return nil
	}
	file, err := os.OpenFile(c.Out, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	return errors.Join(report.WriteCSV(file, i18n.English), file.Close())
}

func (c *reconcileCommand) printReport(report *reconcile.Report, appliedCount int) error {
	for _, warning := range report.Warnings(i18n.English) {
		fmt.Fprintln(os.Stderr, warning)
	}
	summary := report.Summary()
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(struct {
			reconcile.Summary

			Applied int `json:"applied"`
		}{summary, appliedCount})
	}

	method := "request id"
	if report.Invoice.IsDaily {
		method = "daily totals"
	}
	fmt.Printf("Compared with the calls to %s from %s to %s, by %s:\n", c.Vendor, report.Scope.From, report.Scope.To, method)
	fmt.Printf("  %d matched\n  %d missing from the invoice\n  %d missing from the ledger\n  %d duplicated\n  %d with another price\n",
		summary.Matched, summary.MissingFromInvoice, summary.MissingFromLedger, summary.Duplicated, summary.PriceDiffers)
	fmt.Printf("Calls in doubt: %d billed, %d free, %d undecided.\n", summary.InDoubtBilled, summary.InDoubtFree, summary.InDoubtUndecided)
	fmt.Printf("The invoice's total is %s. The ledger's is %s, and %s with the corrections.\n",
		summary.InvoiceTotal, summary.LedgerTotal, summary.CorrectedTotal)
	if err := c.printDifferences(report); err != nil {
		return err
	}
	switch {
	case c.Apply:
		fmt.Printf("Applied %d correction(s).\n", appliedCount)
	case summary.Corrections > 0:
		fmt.Printf("Nothing was changed. --apply appends %d correction(s).\n", summary.Corrections)
	}
	return nil
}

func (c *reconcileCommand) printDifferences(report *reconcile.Report) error {
	const maxShown = 20
	if len(report.Differences) == 0 {
		return nil
	}
	if c.Out != "" {
		fmt.Printf("The %d difference(s) are in %s.\n", len(report.Differences), c.Out)
		return nil
	}
	rows := [][]string{{"difference", "day", "row", "request id", "ledger", "invoice", "corrected", "explanation"}}
	for _, line := range report.Lines(maxShown) {
		requestID := strings.Trim(strconv.Quote(line.RequestID), `"`) // The invoice must not send control characters to a terminal.
		rows = append(rows, []string{
			string(line.Kind), line.Day, line.Row, requestID, line.LedgerAmount, line.InvoiceAmount, line.CorrectedAmount, string(line.Reason),
		})
	}
	fmt.Println()
	err := printRows(rows, false)
	fmt.Printf("\nThese are %d of %d difference(s). --out FILE writes all as CSV.\n", len(rows)-1, len(report.Differences))
	return err
}
