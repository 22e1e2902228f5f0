package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/filejob"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
)

type fileCommand struct {
	In   string    `arg:"" help:"The file to verify. It is not modified."`
	Out  string    `required:"" short:"o" placeholder:"FILE" help:"Where to write the rows with their results: .csv, .tsv, .xlsx or .jsonl."`
	Yes  bool      `short:"y" help:"Do not ask for confirmation of the cost."`
	Lang i18n.Lang `enum:"en,zh" default:"en" help:"Language of the result columns: en for the codes of the API, or zh for Chinese."`

	sheet.Options
	apiFlags
	filejob.Note
}

func (c *fileCommand) Run(ctx context.Context) error {
	debug.SetGCPercent(50) // The heap is mostly the list of identities, which only grows.
	table, err := sheet.Open(c.In, c.Options)
	if err != nil {
		return err
	}
	output, err := table.PrepareOutput(c.Out, c.Lang)
	if err != nil {
		return err
	}
	api := c.newClient()
	job, err := filejob.Read(ctx, table, filejob.Options{Service: api, Note: c.Note, Group: rand.Text()})
	if err != nil {
		return err
	}

	printOrigin(os.Stdout, table.Origin(), job.FirstIdentity())
	printOutputColumns(job, output)

	api.RetryFor = 5 * time.Second // A wrong address should be reported soon.
	quote, err := job.Quote(ctx)
	if err != nil {
		return fmt.Errorf("nothing was spent: %w", err)
	}
	printQuote(job, quote)
	if err := confirm(ctx, c.Yes, "nothing was spent"); err != nil {
		return err
	}

	api.Linger = filejob.CancelTimeout
	api.RetryFor = time.Hour // An outage or a quota should not end a long run.
	meter := &progressMeter{totalCount: job.IdentityCount(), newCount: quote.New, startedAt: time.Now()}
	err = job.Verify(ctx, filejob.NoJournal{}, meter.advance)
	meter.finish()
	rowCounts := filejob.Counts{}
	if err == nil && job.HasSimulated() {
		fmt.Println("The simulator gave verdicts, which say nothing about the identities. A last column, simulated, marks them.")
		err = output.AddSimulatedColumn()
	}
	if err == nil {
		err = output.Write(ctx, job.NewResultFunc(c.Lang, rowCounts))
	}
	if errors.Is(err, filejob.ErrNotCancelled) {
		err = fmt.Errorf("%w, and %w", errInterrupted, err)
	} else if ctx.Err() != nil && err != nil {
		err = fmt.Errorf("%w, and the requests not yet sent to a vendor are cancelled", errInterrupted)
	}
	if err != nil {
		return fmt.Errorf("%w; run the same command again to continue. A verified identity is free for as long as the server keeps "+
			"the result (its `results` settings), and is paid for again after that", err)
	}
	c.printSummary(job, rowCounts, meter)
	return nil
}

func printOutputColumns(job *filejob.Job, output *sheet.Output) {
	if job.HiddenCount > 0 {
		fmt.Printf("%d of %d rows are hidden. They are verified too.\n", job.HiddenCount, job.RowCount)
	}
	fmt.Printf("The results go in columns %s to %s.\n", output.FirstColumn, output.LastColumn)
	if output.UnextendedTable != "" {
		fmt.Printf("Table %q cannot be extended to the result columns, so sorting it would not move the results.\n", output.UnextendedTable)
	}
}

func printQuote(job *filejob.Job, quote filejob.Quote) {
	fmt.Printf("%d rows: %d new, %d known already, %d duplicate, %d invalid.\n",
		job.RowCount, quote.New, job.IdentityCount()-quote.New, job.RowCount-job.InvalidCount-job.IdentityCount(), job.InvalidCount)
	for _, rows := range job.InvalidRows {
		fmt.Printf("  %d invalid (row %s): %s\n", rows.Count, rows.FormatRowNumbers(), rows.Cause[i18n.English])
	}
	if quote.InProgress > 0 {
		fmt.Printf("%d known identities are still being verified. The maximum includes them, in case their other request is cancelled.\n",
			quote.InProgress)
	}
	if quote.Unchecked > 0 {
		fmt.Printf("%d of the new identities were not looked up, as this client's dry-run quota is used up. They may be free.\n", quote.Unchecked)
	}
	fmt.Printf("Expected cost %s, at most %s. About %s at the vendor's rate limit.\n", quote.Cost, quote.MaxCost,
		quote.Time.Round(time.Second))
	if quote.IsOverBudget() {
		fmt.Printf("Only %s of budget is left today. The remaining rows will wait until more budget is available.\n", *quote.BudgetLeft)
	}
}

func (c *fileCommand) printSummary(job *filejob.Job, rowCounts filejob.Counts, meter *progressMeter) {
	fmt.Printf("Wrote %d rows to %s in %s; %d identities were new.\n", rowCounts.Total(), c.Out,
		time.Since(meter.startedAt).Round(100*time.Millisecond), meter.newDoneCount)
	for _, outcome := range slices.Sorted(maps.Keys(rowCounts)) {
		fmt.Printf("  %-12s%d\n", outcome, rowCounts[outcome])
	}
	if rowCounts.Total() != job.RowCount {
		fmt.Printf("The input had %d rows at the start, and has been changed since. Run the command again.\n", job.RowCount)
	}
	if rowCounts[string(client.Failed)]+rowCounts[filejob.Invalid] > 0 {
		fmt.Println("The error column gives each cause.")
	}
}
