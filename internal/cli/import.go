package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/program"
	"github.com/verifyonce/verifyonce/internal/revocation"
	"github.com/verifyonce/verifyonce/internal/tabular/calllog"
)

type importCommand struct {
	In      string `arg:"" help:"A file with an identity, a verdict and its time in each row. It is not modified."`
	Yes     bool   `short:"y" help:"Do not ask for confirmation."`
	Replace bool   `help:"Overwrite an imported result that has another verdict for the same identity and time."`

	program.ConfigFlag
	calllog.Options
}

func (c *importCommand) Run(ctx context.Context) error {
	cfg, err := config.Load(c.Config)
	if err != nil {
		return err
	}
	offer := cfg.FirstOffer(c.Check)
	if offer == nil {
		return fmt.Errorf("no vendor in %s supports the check %s, so no client could request these results: add it under a vendor's checks",
			c.Config, c.Check)
	}
	callLog, err := calllog.Open(c.In, c.Options, true, cfg.Calendar)
	if err != nil {
		return err
	}
	plan, err := callLog.Plan(ctx, cfg.Results, time.Now())
	if err != nil {
		return err
	}

	printOrigin(os.Stdout, callLog.Origin, plan.FirstIdentity)
	printPlan(plan)
	if plan.RowCount > 0 && plan.Rejected.RowCount == plan.RowCount {
		return errors.New("nothing was stored: no row can be used")
	}
	if err := confirm(ctx, c.Yes, "nothing was stored"); err != nil {
		return err
	}
	options := dedupe.ImportOptions{ID: rand.Text()[:12], Price: offer.Price, Replace: c.Replace}
	return app.Run(ctx, cfg, slog.Default(), func(service *app.Service) error { return storePlan(ctx, service, plan, options) })
}

func printPlan(plan *calllog.Plan) {
	fmt.Printf("%d rows: %d fresh, %d too old, %d superseded, %d invalid.\n", plan.RowCount, plan.FreshCount, plan.ExpiredCount,
		plan.SupersededCount, plan.Rejected.RowCount)
	printPlanDetails(os.Stdout, plan)
	var counts []revocation.Count
	for _, verdict := range slices.Sorted(maps.Keys(plan.FreshByVerdict)) {
		counts = append(counts, revocation.Count{Name: string(verdict), Count: plan.FreshByVerdict[verdict]})
	}
	printCounts("Fresh rows by verdict", counts)
}

var errNearlyFull = errors.New("redis is over 80% of its memory limit, so new jobs are rejected: " +
	"raise maxmemory, by about 1 kB for each result")

func storePlan(ctx context.Context, service *app.Service, plan *calllog.Plan, options dedupe.ImportOptions) error {
	if err := service.Audit.Probe(); err != nil {
		return err
	}
	importer, err := service.Store.NewImporter(ctx, options)
	if err != nil {
		return err
	}
	fmt.Printf("The id of this import is %s. `verifyonce invalidate --import %[1]s` revokes its results.\n", options.ID)
	startedAt := time.Now()
	err = importBatches(ctx, service, plan, importer)

	replacedCount := importer.Count(state.ImportReplaced)
	storedCount := importer.Count(state.ImportStored) + replacedCount
	attrs := []slog.Attr{slog.String("import", options.ID), slog.Int("results", storedCount), slog.Int("replaced", replacedCount)}
	err = cmp.Or(err, auditCommand(service, "import", attrs...))
	if ctx.Err() != nil && err != nil {
		err = errInterrupted
	}
	if err != nil {
		return fmt.Errorf("%w; at least %d results were stored, and running the same command again stores the rest", err, storedCount)
	}
	fmt.Printf("Stored %d results in %s; %d were there already, or had a newer one. Nothing was billed.\n",
		storedCount, time.Since(startedAt).Round(100*time.Millisecond), importer.Count(state.ImportSuperseded))
	return reportExceptions(importer)
}

func importBatches(ctx context.Context, service *app.Service, plan *calllog.Plan, importer *dedupe.Importer) error {
	const (
		batchSize          = 1600
		maxBatchesInFlight = 2 // One batch is prepared while Redis writes the other.
	)
	meter := &progressMeter{totalCount: plan.FreshCount, startedAt: time.Now()}
	defer meter.finish()
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(maxBatchesInFlight)
	for batch, freshCount := range plan.Batches(batchSize) {
		if groupCtx.Err() != nil {
			break
		}
		group.Go(func() error {
			if service.Conn.NearlyFull() {
				return errNearlyFull
			}
			if service.Archive != nil {
				if err := service.Archive.LimitBacklog(groupCtx); err != nil {
					return err
				}
			}
			err := importer.Import(groupCtx, batch)
			if err == nil && freshCount > 0 {
				meter.advance(freshCount, 0)
			}
			return err
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// reportExceptions fails if there are conflicts, because a verdict that the table contradicts is still being served.
func reportExceptions(importer *dedupe.Importer) error {
	printIfAny := func(result state.ImportOutcome, text string) {
		if count := importer.Count(result); count > 0 {
			fmt.Printf("  %d %s\n", count, text)
		}
	}
	printIfAny(state.ImportReplaced, "replaced a conflicting result of an earlier import, which is now invalidated.")
	printIfAny(state.ImportErased, "not stored: verified before an erasure that may concern the identity.")
	printIfAny(state.ImportInvalidated, "not stored: the identity's verdict has been invalidated since.")
	if count := importer.Count(state.ImportConflict); count > 0 {
		return fmt.Errorf("%d conflict(s) not stored: an earlier import has another verdict for the same identity and time, "+
			"and it is still served. Add --replace to overwrite it", count)
	}
	return nil
}
