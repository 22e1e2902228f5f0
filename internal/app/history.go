package app

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/verifyonce/verifyonce/internal/archive"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/history"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

// openArchive leaves Archive nil if cfg has no database.
func (s *Service) openArchive(cfg *config.Config) error {
	if !cfg.Database.IsSet() {
		return nil
	}
	db, err := history.Open(cfg.Database)
	if err != nil {
		return err
	}
	recorder := event.NewRecorder(s.Conn)
	s.Audit.RecordTo(recorder)
	s.Archive = archive.New(archive.Options{
		DB:       db,
		Conn:     s.Conn,
		Store:    s.Store,
		Ledger:   s.Ledger,
		Registry: s.Registry,
		Recorder: recorder,
		Config:   func() history.Config { return s.Config().Database },
		Calendar: cfg.Calendar,
		Log:      s.Log,

		LedgerRetention: func() time.Duration { return s.Config().Ledger.Retention },
		AcceptsDataLoss: cfg.Redis.AcceptDataLoss,
	})
	return nil
}

// checkDatabase returns an error if the history database is misconfigured or belongs to another Redis. An outage is only logged.
func (s *Service) checkDatabase(ctx context.Context) error {
	const timeout = 10 * time.Second
	if s.Archive == nil {
		return archive.CheckUnattached(ctx, s.Conn)
	}
	connectCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := s.Archive.Connect(connectCtx)
	if _, isDatabaseError := errors.AsType[*archive.Error](err); isDatabaseError && history.IsOutage(err) {
		s.Log.Warn("the history database is unavailable, so events wait in Redis", "error", err)
		return nil
	}
	return err
}

// CheckHistoryBacklog returns an error if the backlog of events for the history database is full.
func (s *Service) CheckHistoryBacklog() error {
	if s.Archive == nil {
		return nil
	}
	return s.Archive.CheckBacklog()
}

// Calls yields every call on the days from first to last, from the history database if there is one.
func (s *Service) Calls(ctx context.Context, first, last calendar.Day) iter.Seq2[ledger.Call, error] {
	if s.Archive == nil {
		return s.Ledger.Calls(ctx, first, last)
	}
	return s.Archive.Calls(ctx, first, last)
}

// ListVerificationCalls returns the calls that have served a verification, however long ago it expired.
func (s *Service) ListVerificationCalls(ctx context.Context, verificationID string) (calls []ledger.Call, _ error) {
	if s.Archive != nil {
		callsByID, err := s.Archive.DB.ReadCallsOf(ctx, []string{verificationID})
		return callsByID[verificationID], err
	}
	for call, err := range s.Ledger.Calls(ctx, s.FirstWholeDay(ctx).Add(-1), s.Config().Calendar.DayOf(s.Conn.Now())) {
		if err != nil {
			return nil, err
		}
		if call.HasServed(verificationID) {
			calls = append(calls, call)
		}
	}
	return calls, nil
}

// FirstWholeDay returns the first day for which Calls still has every call.
func (s *Service) FirstWholeDay(ctx context.Context) calendar.Day {
	cfg := s.Config()
	firstInRedis := s.Ledger.FirstWholeDay(ctx, cfg.Ledger.Retention, cfg.Calendar)
	if s.Archive == nil {
		return firstInRedis
	}
	firstRetained := cfg.Calendar.DayOf(s.Conn.Now().Add(-cfg.Database.Retention))
	progress, _ := s.Archive.DB.ReadProgress(ctx) // If the database is unavailable, Calls returns the error.
	return max(firstRetained, cmp.Or(progress.FirstWholeDay, firstInRedis))
}
