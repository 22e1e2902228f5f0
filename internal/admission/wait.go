package admission

import (
	"context"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
)

// Wait indicates whether a request became a long poll.
type Wait int

// The values of Wait.
const (
	NoWait               Wait = iota // It had no timeout, or every verification had finished.
	Waited                           // Until all had finished, the timeout had passed or the process was stopping.
	LongPollLimitReached             // There were too many long polls already, or it has been preempted by another.
)

// Find returns an item for each id, with the caller's verification or NotFound. It waits up to timeout for them to finish.
func (s *Service) Find(ctx context.Context, caller Caller, ids []string, timeout time.Duration) ([]Item, Wait, error) {
	items := make([]Item, len(ids))
	var wellFormed []*Item
	for index, text := range ids {
		if id, ok := state.ParseID(text); ok {
			items[index].ID = id
			wellFormed = append(wellFormed, &items[index])
		}
	}
	wait, err := s.awaitItems(ctx, caller, wellFormed, len(items), timeout)
	for index := range items {
		if items[index].Status == "" {
			items[index].Err = &Error{Code: NotFound}
		}
	}
	return items, wait, s.classifyAndLog(ctx, caller, err)
}

// Await waits up to timeout for submitted items to finish, and updates them.
func (s *Service) Await(ctx context.Context, caller Caller, items []Item, timeout time.Duration) Wait {
	var open []*Item
	for index := range items {
		if items[index].IsOpen() {
			open = append(open, &items[index])
		}
	}
	if timeout == 0 || open == nil {
		return NoWait
	}
	wait, _ := s.awaitItems(ctx, caller, open, len(items), timeout) // They are accepted, whether or not Redis can be read now.
	return max(wait, Waited)
}

// awaitItems updates items, which are some of the itemCount items of one request.
func (s *Service) awaitItems(ctx context.Context, caller Caller, items []*Item, itemCount int, timeout time.Duration) (Wait, error) {
	ids := make([]state.ID, len(items))
	for index, item := range items {
		ids[index] = item.ID
	}
	endLongPoll := func() Wait { return NoWait }
	verifications, err := s.Store.Await(ctx, caller.Client, ids, func() (waiting context.Context) {
		waiting, endLongPoll = s.startLongPoll(ctx, caller.Client, itemCount, timeout)
		return waiting
	})
	for index, verification := range verifications {
		if verification.Status != "" {
			items[index].Verification = verification
		}
	}
	return endLongPoll(), err
}
