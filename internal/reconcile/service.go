package reconcile

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// Service compares invoices with the calls in the history database, and applies them.
type Service struct {
	Conn   *redisdb.Conn
	Store  *dedupe.Store
	Ledger *ledger.Ledger
	Audit  *audit.Log
	Config func() *config.Config

	// Calls yields the calls of some days, with every correction that has been committed.
	Calls func(ctx context.Context, first, last calendar.Day) iter.Seq2[ledger.Call, error]
	// Drain copies the waiting events to the database.
	Drain func(context.Context) error
}

// Vendors returns the names in the config.
func (s *Service) Vendors() (names []string) {
	for _, offer := range s.Config().Offers {
		names = append(names, offer.Vendor)
	}
	return slices.Compact(names)
}

// IsKnownVendor reports whether a name is in the config, or in the totals of period.
func (s *Service) IsKnownVendor(ctx context.Context, vendor string, period ledger.Period) (bool, error) {
	if slices.Contains(s.Vendors(), vendor) {
		return true, nil
	}
	usage, err := s.Ledger.Usage(ctx, period.From, period.To)
	totals := usage.ByNames("vendor")[ledger.Group{Vendor: vendor}]
	return totals.Billed+totals.InDoubt+totals.Free > 0, err
}

// Compare changes nothing.
func (s *Service) Compare(ctx context.Context, invoice *Invoice, vendor string, period ledger.Period) (*Report, error) {
	versions, err := s.readVersions(ctx) // Before the calls, so that Apply detects any correction that they lack.
	if err != nil {
		return nil, err
	}
	scope := Scope{Period: period, Vendor: vendor, Calendar: s.Config().Calendar, Now: s.Conn.Now(), VendorSet: s.Ledger.VendorSet()}
	first, last := scope.WithMargin()
	report, err := Match(invoice, s.Calls(ctx, first, last), scope)
	if err != nil {
		return nil, err
	}
	report.versions = versions
	return report, s.postponeActiveJobs(ctx, report)
}

func (s *Service) postponeActiveJobs(ctx context.Context, report *Report) error {
	jobIDs := map[state.ID]bool{}
	for _, current := range report.corrected {
		if current.billing == outcome.InDoubt {
			jobIDs[state.ID(current.verification)] = true
		}
	}
	active, err := s.Store.FindActiveJobs(ctx, slices.Collect(maps.Keys(jobIDs)), report.Scope.Now.Add(-lateReportWindow))
	isActive := map[string]bool{}
	for _, jobID := range active {
		isActive[string(jobID)] = true
	}
	report.postponeCorrections(isActive)
	return err
}

// getVersionKey returns the key that each commit of corrections from an invoice changes.
func getVersionKey(shardID shard.Shard) string { return shardID.Prefix() + "invoice_version" }

func (s *Service) readVersions(ctx context.Context) ([shard.Count]redisdb.Version, error) {
	return shard.ForEach(func(shardID shard.Shard) (redisdb.Version, error) {
		command := redis.NewStringCmd(ctx, "get", getVersionKey(shardID))
		if err := s.Conn.Send(ctx, command); err != nil {
			return "", err
		}
		return redisdb.ParseValue(command.Val()).Version, nil
	})
}
