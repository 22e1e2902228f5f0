package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/archive"
	"github.com/verifyonce/verifyonce/internal/program"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
)

const lossWithoutHistory = `If you have a backup that is newer than what Redis has now, restore it first. Whatever Redis lacks stays lost:
  - Lost results will be billed again when their identities are next requested.
  - Budgets, totals and the ledger restart from what Redis has, so money that was spent can be spent again.
    To keep a cap, first lower its budget by the lost spending.
  - Lost verifications are unknown to the API, so clients must submit them again.
  - If Redis was rolled back, repeat every erasure and invalidation since then.
`

const lossWithHistory = `Results, totals and the use of budgets will be restored from %s. Erased and invalidated results are not restored.
What happened from %s to %s cannot be restored, unless Redis still has it:
  - Results from that interval will be billed again, and its calls are in no total or budget. reconcile finds them on the invoice.
  - Verifications that were open are unknown to the API, so clients must submit them again.
  - Pending webhooks, uploaded files, console sessions and today's counts of guesses are lost.
`

const timeWithOffset = time.DateTime + " -07:00"

type recoverCommand struct {
	program.ConfigFlag

	Yes bool `help:"Do not ask for confirmation."`
}

func (c *recoverCommand) Run(ctx context.Context) error {
	if !syncutil.Sleep(ctx, redisdb.LossDetectionTime) { // Running processes may have yet to record a loss that has just happened.
		return errInterrupted
	}
	return withService(ctx, c.Config, func(service *app.Service) error {
		detectedAt, err := detectLoss(ctx, service)
		if err != nil {
			return err
		}
		if detectedAt.IsZero() {
			fmt.Println("Nothing was lost, as far as any process has detected, so there is nothing to recover.")
			return nil
		}
		history, err := describeRecovery(ctx, service, detectedAt)
		if err != nil {
			return err
		}
		if err := confirm(ctx, c.Yes, "nothing was changed, and every process stays stopped"); err != nil {
			return err
		}
		if err := service.Audit.Probe(); err != nil {
			return err
		}
		err = service.Recover(ctx, history)
		err = cmp.Or(err, auditCommand(service, "recover", slog.Time("loss_detected_at", detectedAt), slog.Bool("succeeded", err == nil)))
		if err != nil {
			return err
		}
		if history != nil {
			fmt.Printf("Restored %d reusable result(s). %d open verification(s) were lost.\n", history.ResultCount, history.LostCount)
		}
		fmt.Println("Recovered. Running processes resume automatically within a second, and new ones can start.")
		return nil
	})
}

// detectLoss returns when a loss was detected, or the zero time. Connecting to the history database detects a loss that no
// process has recorded.
func detectLoss(ctx context.Context, service *app.Service) (time.Time, error) {
	if service.Archive != nil && service.Conn.CheckDataLoss() == nil {
		if err := service.Archive.Connect(ctx); err != nil && !errors.Is(err, redisdb.ErrDataLost) {
			return time.Time{}, err
		}
	}
	return service.Conn.ReadLossTime(ctx)
}

// describeRecovery prints what cannot be restored. It returns nil if there is no history to restore from.
func describeRecovery(ctx context.Context, service *app.Service, detectedAt time.Time) (history *archive.Recovery, err error) {
	formatTime := func(instant time.Time) string { return service.Config().Calendar.In(instant).Format(timeWithOffset) }
	fmt.Printf("A loss of data in Redis was detected at %s.\n", formatTime(detectedAt))
	if service.Archive == nil {
		fmt.Print(lossWithoutHistory)
		return history, nil
	}
	recovery, err := service.Archive.NewRecovery(ctx)
	if err != nil {
		return nil, err
	}
	if !recovery.HasHistory() {
		fmt.Printf("%s has no history. If that is in a file on another host, run this command there.\n", service.Archive.DB)
		fmt.Print(lossWithoutHistory)
		return history, nil
	}
	archivedUntil := "the first request"
	if recovery.HasTakenOver() && !recovery.ArchivedUntil().IsZero() {
		archivedUntil = formatTime(recovery.ArchivedUntil())
	}
	fmt.Printf(lossWithHistory, service.Archive.DB, archivedUntil, formatTime(detectedAt))
	return recovery, nil
}
