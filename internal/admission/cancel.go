package admission

import (
	"cmp"
	"context"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/audit"
)

// Cancel withdraws the caller's requests for some verifications, and returns them as Find does.
// Unless group is zero, it withdraws only that group's requests.
func (s *Service) Cancel(ctx context.Context, caller Caller, group state.Group, ids []string) ([]Item, error) {
	detached := context.WithoutCancel(ctx) // Complete the cancellation even if the HTTP client disconnects.
	err := s.batches.run(ctx, caller.Client, len(ids), func() error {
		err := s.Audit.Check()
		if err != nil {
			return err
		}
		if group != 0 {
			return s.Store.CancelGroup(detached, caller.Client, group, state.ParseIDs(ids)...)
		}
		return s.Store.Cancel(detached, caller.Client, state.ParseIDs(ids)...)
	})
	if err != nil {
		return nil, s.classifyAndLog(detached, caller, err)
	}
	items, _, err := s.Find(detached, caller, ids, 0)
	for _, item := range items {
		if item.Err == nil {
			source := cmp.Or(string(item.Failure), string(item.Status))
			s.Audit.Append(caller, audit.Event{Action: "cancel", Source: source, Verification: string(item.ID)})
		}
	}
	return items, cmp.Or(err, s.classifyAndLog(detached, caller, s.Audit.Sync()))
}

// FindAdmitted sets the ID of each item whose request has been admitted before in its group. It spends nothing and reveals no verdict.
func (s *Service) FindAdmitted(ctx context.Context, caller Caller, items []Item) error {
	all := selectItems(items, func(*Item) bool { return true })
	return s.classifyAndLog(ctx, caller, forEachItem(ctx, all, func(ctx context.Context, item *Item) (err error) {
		item.Request.Client = caller.Client
		item.ID, err = s.Store.FindAdmitted(ctx, item.Request)
		return err
	}))
}
