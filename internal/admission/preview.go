package admission

import (
	"cmp"
	"context"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/limiter"
)

// Preview gives each valid item its Source or QuotaExceeded, and estimates the cost. It spends nothing and reveals no verdict.
// It does reveal which identities other clients have requested, so it is audited and has a quota of its own.
func (s *Service) Preview(ctx context.Context, caller Caller, items []Item) (estimate Estimate, _ error) {
	s.applyDefaults(caller, items)
	err := s.batches.run(ctx, caller.Client, len(items), func() (err error) {
		estimate, err = s.previewItems(ctx, caller, items)
		return err
	})
	return estimate, s.classifyAndLog(ctx, caller, err)
}

func (s *Service) previewItems(ctx context.Context, caller Caller, items []Item) (Estimate, error) {
	if err := cmp.Or(s.Audit.Check(), s.CheckHistory()); err != nil {
		return Estimate{}, err
	}
	if err := s.findSources(ctx, caller, items); err != nil {
		return Estimate{}, err
	}
	if err := s.auditItems(caller, "preview", items); err != nil {
		return Estimate{}, err
	}
	return s.computeEstimate(ctx, caller, items)
}

func (s *Service) findSources(ctx context.Context, caller Caller, items []Item) error {
	uniqueItems, duplicates := splitDuplicates(s.selectValid(caller, items))
	strictestMaxAges := map[identity.Identity]time.Duration{}
	for _, item := range duplicates {
		item.Source = state.Joined
		item.isDuplicate = true
		strictestMaxAges[item.Request.Identity] = minMaxAge(strictestMaxAges[item.Request.Identity], item.Request.MaxAge)
	}
	for _, item := range uniqueItems { // An identity's first item carries the cost that any of its items would cause.
		item.Request.MaxAge = minMaxAge(strictestMaxAges[item.Request.Identity], item.Request.MaxAge)
	}
	uniqueItems, err := s.takeQuota(ctx, caller, limiter.Previews, uniqueItems)
	if err != nil {
		return err
	}
	return forEachItem(ctx, uniqueItems, func(ctx context.Context, item *Item) (err error) {
		item.Request.Client = caller.Client
		item.Source, err = s.Store.Preview(ctx, item.Request)
		return err
	})
}

// minMaxAge returns the stricter of two values of state.Request.MaxAge, in which zero is no limit.
func minMaxAge(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// mayBeCharged reports whether submitting a previewed item can cost the caller money.
// That includes an item that joins an open job, because the job's other requesters may cancel.
func (item *Item) mayBeCharged() bool {
	return Classify(item.Err).Code == QuotaExceeded || item.Source == state.New || (item.Source == state.Joined && !item.isDuplicate)
}
