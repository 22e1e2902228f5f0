package app

import (
	"context"
	"errors"
	"slices"

	"github.com/verifyonce/verifyonce/dedupe"
)

// Migrate converts data that an earlier release has stored to the current format, if there is any.
// Every command that writes calls it first, so it also fails after a loss of data, or if the history database is the wrong one.
func (s *Service) Migrate(ctx context.Context) error {
	if err := s.migrateRedis(ctx); err != nil {
		return err
	}
	return s.checkDatabase(ctx)
}

func (s *Service) migrateRedis(ctx context.Context) error {
	if err := s.Conn.CheckDataLoss(); err != nil {
		return err
	}
	options, err := s.newMigrationOptions(ctx)
	if err != nil {
		return err
	}
	return s.Store.Migrate(ctx, options)
}

// newMigrationOptions names the vendors whose verdicts are simulated. Format 1 stores only the origins at which a simulator responded.
func (s *Service) newMigrationOptions(ctx context.Context) (dedupe.MigrationOptions, error) {
	options := dedupe.MigrationOptions{DeleteTasks: s.Queues.DeleteLegacyTasks, Log: s.Log}
	format, err := s.Store.StoredFormat(ctx)
	if err != nil || format != 1 {
		return options, err
	}
	origins, err := s.Store.Simulators(ctx)
	if err != nil {
		return options, err
	}

	snapshot := s.Snapshot()
	for _, vendor := range snapshot.Config.Vendors {
		if slices.Contains(origins, vendor.Origin()) {
			options.SimulatorNames = append(options.SimulatorNames, vendor.Name)
		}
	}
	if len(origins) > 0 && options.SimulatorNames == nil {
		return options, errors.New("the data in Redis has verdicts from the simulated vendor, which only its entry in vendors " +
			"distinguishes from paid ones: put that back for one start, or point redis.url at an empty database")
	}
	options.SimulatedFor = "retired"
	if len(options.SimulatorNames) == len(snapshot.Config.Vendors) {
		options.SimulatedFor = snapshot.Store.Policy.VendorSet
	}
	return options, nil
}
