package admission

import (
	"cmp"
	"context"
	"slices"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/syncutil"
)

// batchParallelism is the number of items of a batch that share round trips to Redis.
const batchParallelism = 200

// Submit gives each valid item an admission or an Err. An item keeps its admission only if its audit line has been written.
func (s *Service) Submit(ctx context.Context, caller Caller, items []Item) {
	defer s.countSubmissions(caller, items)
	detached := context.WithoutCancel(ctx) // A caller that disconnects must not leave a verification without its task.
	s.applyDefaults(caller, items)
	valid := s.selectValid(caller, items)
	err := cmp.Or(s.Audit.Check(), s.CheckHistory())
	if err != nil {
		rejectPending(items, new(Classify(err)))
		return
	}
	if len(valid) < len(items) {
		s.countInvalid(detached, caller, items)
	}

	// A batch is submitted in chunks, so that each item is audited or withdrawn before the sweeper would enqueue its task.
	remaining := items
	err = s.batches.run(ctx, caller.Client, len(valid), func() error {
		_, err := s.takeQuota(detached, caller, limiter.Submissions, valid)
		for err == nil && len(remaining) > 0 {
			chunk := remaining[:min(len(remaining), batchParallelism)]
			remaining = remaining[len(chunk):]
			err = s.submitChunk(detached, caller, chunk)
		}
		return err
	})
	if len(remaining) > 0 {
		rejectPending(remaining, s.classifyAndLog(detached, caller, err))
		_ = s.auditItems(caller, audit.Submit, remaining) // They are rejected already.
	}
}

// submitChunk admits and audits items, and only then enqueues their tasks. It gives every item an admission or an Err.
func (s *Service) submitChunk(ctx context.Context, caller Caller, items []Item) error {
	admitErr := s.Audit.Check() // The batch may have waited since the first check.
	if admitErr == nil {
		admitErr = s.admitAll(ctx, caller, selectItems(items, (*Item).isPending))
	}
	rejectPending(items, s.classifyAndLog(ctx, caller, admitErr))

	auditErr := s.classifyAndLog(ctx, caller, s.auditItems(caller, audit.Submit, items))
	if auditErr != nil {
		s.withdrawAll(ctx, caller, items, auditErr)
		return auditErr
	}
	s.enqueueTasks(ctx, items)
	return admitErr
}

// admitAll starts no more admissions after an error, but completes those that it has started.
func (s *Service) admitAll(ctx context.Context, caller Caller, items []*Item) error {
	admit := func(untilFirstError context.Context, item *Item) error {
		if untilFirstError.Err() != nil {
			return nil //nolint:nilerr // The first error is the one that is returned.
		}
		return s.admit(ctx, caller, item)
	}

	// Duplicates go second, so that it is always an identity's first item whose source is new.
	uniqueItems, duplicates := splitDuplicates(items)
	if err := forEachItem(ctx, uniqueItems, admit); err != nil {
		return err
	}
	return forEachItem(ctx, duplicates, admit)
}

func (s *Service) admit(ctx context.Context, caller Caller, item *Item) error {
	item.Request.Client = caller.Client
	hasCapacity, release := s.backlog.reserve(item.Request, s.Settings().MaxBacklog)
	item.action = s.Audit.NewAction(caller, audit.Event{Action: audit.Submit, Identity: item.Request.Identity, Note: item.Request.Note})
	admission, err := s.Store.Admit(ctx, item.Request, dedupe.AdmitOptions{ReuseOnly: !hasCapacity, Action: item.action})
	release(admission.Source == state.New)
	if err != nil {
		item.UnconfirmedID = admission.ID
		return err
	}
	if admission.Source == "" {
		item.Err = &Error{Code: BacklogFull}
		return nil
	}
	item.Admission = admission
	return nil
}

func (s *Service) enqueueTasks(ctx context.Context, items []Item) {
	withTask := selectItems(items, func(item *Item) bool { return item.Task != nil })
	_ = forEachItem(ctx, withTask, func(ctx context.Context, item *Item) error {
		err := s.Enqueue(ctx, *item.Task)
		if err != nil {
			s.Log.Warn("left a task to the sweeper", "verification", item.ID, "error", err)
		}
		return nil
	})
}

// withdrawAll rejects the admitted items with cause. Their audit lines are still buffered, so it appends a correction for each.
// If another request has joined one of them meanwhile and relies on its task, the sweeper enqueues that.
func (s *Service) withdrawAll(ctx context.Context, caller Caller, items []Item, cause error) {
	admitted := selectItems(items, func(item *Item) bool { return item.Err == nil })
	_ = forEachItem(ctx, admitted, func(ctx context.Context, item *Item) error {
		item.Err = cause
		err := s.Store.Withdraw(ctx, item.Admission)
		if err == nil {
			s.Audit.Append(caller, item.newAuditEvent("withdraw"))
		} else {
			item.UnconfirmedID = item.ID
			s.Log.Error("an unaudited request could not be withdrawn", "verification", item.ID, "error", err)
		}
		item.Admission = state.Admission{}
		return nil
	})
}

// isPending reports whether the item has been neither admitted nor rejected.
func (item *Item) isPending() bool { return item.Source == "" && item.Err == nil }

func rejectPending(items []Item, err error) {
	for _, item := range selectItems(items, (*Item).isPending) {
		item.Err = err
	}
}

func selectItems(items []Item, matches func(*Item) bool) (selected []*Item) {
	for index := range items {
		if matches(&items[index]) {
			selected = append(selected, &items[index])
		}
	}
	return selected
}

func (s *Service) countSubmissions(caller Caller, items []Item) {
	for index := range items {
		s.submissionCount.WithLabelValues(caller.Client, items[index].auditSource()).Inc()
	}
}

// selectValid restricts items to the caller's vendors, rejects those of a check that none of them supports, and returns the valid ones.
func (s *Service) selectValid(caller Caller, items []Item) (valid []*Item) {
	settings := s.Settings()
	allowed := settings.getAllowedVendors(caller.Client)
	checks := settings.listChecks(allowed)
	for index := range items {
		item := &items[index]
		item.Request.Vendors = allowed
		if item.Err == nil && !slices.Contains(checks, item.Request.Identity.Check) {
			item.Err = &Error{Code: CheckNotSupported}
		}
		if item.Err == nil {
			valid = append(valid, item)
		}
	}
	return valid
}

func (s *Service) countInvalid(ctx context.Context, caller Caller, items []Item) {
	var counters []ledger.Counter
	today := s.Calendar.Today()
	for _, item := range items {
		if item.Err != nil {
			counters = append(counters, ledger.Counter{Event: ledger.Invalid, Day: today, Client: caller.Client, Check: item.Request.Identity.Check})
		}
	}
	_ = s.Ledger.Count(ctx, 0, counters) // The caller must get the validation errors even if this fails.
}

func splitDuplicates(items []*Item) (uniqueItems, duplicates []*Item) {
	if len(items) < 2 {
		return items, nil
	}
	seen := make(map[identity.Identity]bool, len(items))
	for _, item := range items {
		if seen[item.Request.Identity] {
			duplicates = append(duplicates, item)
		} else {
			uniqueItems = append(uniqueItems, item)
		}
		seen[item.Request.Identity] = true
	}
	return uniqueItems, duplicates
}

func forEachItem(ctx context.Context, items []*Item, process func(context.Context, *Item) error) error {
	return syncutil.InParallel(ctx, batchParallelism, len(items), func(ctx context.Context, index int) error {
		return process(ctx, items[index])
	})
}
