package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/program"
	"github.com/verifyonce/verifyonce/internal/revocation"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

type invalidateCommand struct {
	program.ConfigFlag

	Vendor  string `placeholder:"NAME" help:"Only this vendor's results. The vendor of imported results is 'imported'."`
	From    string `placeholder:"TIME" help:"The start of the period, such as '2027-01-31 09:30' in the config's time zone, or in RFC 3339."`
	To      string `placeholder:"TIME" help:"The end of the period (default: now)."`
	Verdict string `placeholder:"VERDICT" help:"Only this verdict: match, mismatch, no_record or unsupported."`
	IDs     string `name:"ids" placeholder:"FILE" help:"Only the results of the verification ids in this text or CSV file."`
	Import  string `placeholder:"ID" help:"Only the results of the import with this id."`

	Out string `placeholder:"FILE" help:"Write the selected verification ids, by client, to this CSV file."`
	Yes bool   `short:"y" help:"Skip the preview and the confirmation."`
}

func (c *invalidateCommand) Run(ctx context.Context) error {
	if err := c.checkOutput(); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	request, err := c.readRequest()
	if err != nil {
		return err
	}
	return withService(ctx, c.Config, func(service *app.Service) error {
		if err := service.Migrate(ctx); err != nil {
			return err
		}
		plan, err := service.Revocation.NewPlan(ctx, request)
		if err != nil {
			return err
		}
		printPeriod(plan, service.Config().Calendar)
		if !c.Yes {
			hasChanges, err := c.previewAndConfirm(ctx, service, plan)
			if err != nil {
				return err
			}
			if !hasChanges { // An earlier run may have changed only Redis.
				return service.Revocation.AwaitHistory(ctx)
			}
		}
		report, err := service.Revocation.Invalidate(ctx, newOperator(), plan)
		if err != nil {
			return fmt.Errorf("%w; some of the results may still be served, so run the command again with the printed --to", err)
		}
		return c.showReport(report, "Invalidated")
	})
}

// checkOutput fails if --out is the input or cannot be written. It leaves the file as it is.
func (c *invalidateCommand) checkOutput() error {
	info, err := os.Lstat(c.Out)
	exists := err == nil
	if c.Out == "" || (exists && info.Mode()&os.ModeNamedPipe != 0) { // Closing a pipe would end its reader's input.
		return nil
	}
	if isSameFile(c.IDs, c.Out) {
		return errors.New("must not be the file of --ids")
	}
	file, err := os.OpenFile(c.Out, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil || exists {
		return err
	}
	return os.Remove(c.Out)
}

func (c *invalidateCommand) readRequest() (revocation.Request, error) {
	request := revocation.Request{Vendor: c.Vendor, From: c.From, To: c.To, Verdict: c.Verdict, ImportID: c.Import}
	if c.IDs == "" {
		return request, nil
	}
	text, err := os.ReadFile(c.IDs)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err == nil {
		request.IDs, err = revocation.ParseIDs(string(text))
	}
	if err != nil {
		return request, fmt.Errorf("--ids: %w", err)
	}
	return request, nil
}

func (c *invalidateCommand) previewAndConfirm(ctx context.Context, service *app.Service, plan revocation.Plan) (hasChanges bool, _ error) {
	report, err := service.Revocation.Preview(ctx, plan)
	if err == nil {
		err = c.showReport(report, "Would invalidate")
	}
	if err != nil || !report.HasChanges() {
		return false, err
	}
	return true, confirm(ctx, false, "nothing was invalidated")
}

// showReport fails if nothing is selected, because the operator has probably mistyped a name or a time.
func (c *invalidateCommand) showReport(report revocation.Report, verb string) error {
	if count := len(report.UnknownIDs); count > 0 {
		fmt.Printf("%d id(s) have no stored result, such as %s. They are unknown, expired, failed or still open.\n", count, report.UnknownIDs[0])
	}
	if report.IsEmpty() {
		return errors.New("no stored result is selected: check the vendor, the import id, and the period with its time zone")
	}
	fmt.Printf("%s %d result(s); %d had been invalidated before.\n", verb, report.ResultCount, report.AlreadyInvalidated)
	printCounts("By verdict", report.ByVerdict)
	printCounts("By client", report.ByClient)
	fmt.Printf("Verifying the %d reusable one(s) again costs %s.\n", report.ReusableCount, report.Cost)
	if report.CallsInFlight > 0 {
		fmt.Printf("%d call(s) of the period are in flight. A selected verdict from one is discarded, and the call is repeated.\n",
			report.CallsInFlight)
	}
	if c.Out == "" {
		return nil
	}
	var table bytes.Buffer
	if err := report.WriteCSV(&table); err != nil {
		return err
	}
	return os.WriteFile(c.Out, table.Bytes(), 0o600)
}

func printPeriod(plan revocation.Plan, zone calendar.Calendar) {
	from, to := plan.Period()
	fmt.Print("Period:")
	if !from.IsZero() {
		fmt.Print(" --from ", zone.In(from).Format(time.RFC3339Nano))
	}
	fmt.Println(" --to", zone.In(to).Format(time.RFC3339Nano))
}

func printCounts(title string, counts []revocation.Count) {
	var parts []string
	for _, count := range counts {
		parts = append(parts, fmt.Sprintf("%d %s", count.Count, count.Name))
	}
	if parts != nil {
		fmt.Printf("  %s: %s\n", title, strings.Join(parts, ", "))
	}
}
