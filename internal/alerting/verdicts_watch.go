package alerting

import (
	"context"
	"log/slog"
	"time"

	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

const verdictPollInterval = 2 * time.Second

// formatOfferID includes the endpoint's host, so that a real vendor is not compared with the simulator that had its name.
func formatOfferID(configured config.Offer) string {
	return configured.Vendor + "\t" + configured.Check.String() + "\t" + configured.ClientConfig.Origin()
}

// WatchVerdicts adds new verdicts to the shared samples until ctx ends. Any number of processes may run it.
func (d Detector) WatchVerdicts(ctx context.Context, log *slog.Logger) {
	for syncutil.Sleep(ctx, verdictPollInterval) {
		_, err := verdictDocument.update(ctx, d.Monitor.Conn, func(shared *verdictState) error { return d.recordVerdicts(ctx, shared) })
		if err == nil || ctx.Err() != nil {
			continue
		}
		if _, isOutage := d.diagnoseOutage(err); !isOutage {
			log.Error("the verdict shares could not be updated", "error", err)
		}
	}
}

// recordVerdicts reads the counters after shared was read, so that they are never older than those that it includes.
func (d Detector) recordVerdicts(ctx context.Context, shared *verdictState) error {
	cfg := d.Config()
	today := cfg.Calendar.DayOf(d.Monitor.Conn.Now())
	scorecard, err := d.Monitor.Ledger.Scorecard(ctx, today, today)
	if err != nil {
		return err
	}
	scores := scorecard.ByVendor()
	counters := map[string]sample{}
	for _, configured := range cfg.Offers {
		score := scores[ledger.ScoreGroup{Vendor: configured.Vendor, Check: configured.Check.String()}]
		counters[formatOfferID(configured)] = sample{
			outcome.Match:       float64(score.Match),
			outcome.Mismatch:    float64(score.Mismatch),
			outcome.NoRecord:    float64(score.NoRecord),
			outcome.Unsupported: float64(score.Unsupported),
		}
	}
	shared.record(today, counters, d.Monitor.Conn.MonotonicNow())
	return nil
}
