package revocation

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/archive"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/limiter"
)

// Service is safe for concurrent use. Its functions return the parts of the active config.
type Service struct {
	Store   *dedupe.Store
	Archive *archive.Archive // Nil if there is no history database.
	Audit   *audit.Log
	Now     func() time.Time // On Redis's clock.
	Config  func() *config.Config
	Clients func() map[string]*limiter.Client
}

// Operator is who acts, and through which entry point.
type Operator struct {
	Caller audit.Caller
	Source string
}

// Plan is a validated Request. Its period is fixed, so that Invalidate selects nothing newer than Preview has shown.
type Plan struct {
	selector   state.Selector
	unknownIDs []state.ID
}

// Period returns the ends of the selected period. from is zero if the period has no start.
func (p Plan) Period() (from, to time.Time) { return p.selector.From.Time(), p.selector.To.Time() }

// NewPlan returns a RequestError if the request is invalid.
func (s *Service) NewPlan(ctx context.Context, request Request) (plan Plan, err error) {
	plan.selector, err = request.toSelector(s.Config().Calendar, s.Now())
	if err == nil && request.IDs != nil {
		plan.selector.Origins, plan.unknownIDs, err = s.Store.FindOrigins(ctx, request.IDs)
	}
	return plan, err
}

// Preview changes nothing.
func (s *Service) Preview(ctx context.Context, plan Plan) (Report, error) {
	selection, err := s.Store.PreviewInvalidation(ctx, plan.selector)
	return s.newReport(plan, selection), err
}

// Invalidate is safe to repeat, and must be repeated after an error.
func (s *Service) Invalidate(ctx context.Context, operator Operator, plan Plan) (Report, error) {
	if err := s.Audit.Probe(); err != nil {
		return Report{}, err
	}
	selection, err := s.Store.Invalidate(ctx, plan.selector)
	if err == nil {
		err = s.AwaitHistory(ctx)
	}
	report := s.newReport(plan, selection)
	s.auditInvalidation(operator, plan.selector, report, err == nil)
	return report, cmp.Or(err, s.Audit.Sync())
}

// AwaitHistory returns once the history database, if there is one, has every invalidation. Until then, a recovery could undo one.
func (s *Service) AwaitHistory(ctx context.Context) error {
	if s.Archive == nil {
		return nil
	}
	return s.Archive.Drain(ctx)
}

func (s *Service) newReport(plan Plan, selection dedupe.Selection) Report {
	report := newReport(plan.selector, selection, s.Config())
	report.UnknownIDs = plan.unknownIDs
	return report
}

// auditInvalidation writes several lines if there are many ids, because log collectors cut long lines.
func (s *Service) auditInvalidation(operator Operator, selector state.Selector, report Report, isComplete bool) {
	const maxIDsPerLine = 300
	var ids []state.ID
	for _, selected := range report.verifications {
		if selected.InvalidatedAt.IsZero() {
			ids = append(ids, selected.ID)
		}
	}
	chunks := slices.Collect(slices.Chunk(ids, maxIDsPerLine))
	if chunks == nil {
		chunks = [][]state.ID{nil}
	}
	for _, chunk := range chunks {
		event := audit.Event{Action: "invalidate", Source: operator.Source, Verifications: audit.FormatIDs(chunk)}
		s.Audit.Append(operator.Caller, event,
			slog.String("vendor", selector.Vendor),
			slog.String("verdict", string(selector.Verdict)),
			slog.String("import", selector.ImportID),
			slog.Time("from", report.From),
			slog.Time("to", report.To),
			slog.Int("results", report.ResultCount),
			slog.Int("calls_in_flight", report.CallsInFlight),
			slog.Bool("complete", isComplete))
	}
}
