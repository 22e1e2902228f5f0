package upload

import (
	"cmp"
	"context"
	"time"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/admission"
	"github.com/verifyonce/verifyonce/internal/apitypes"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/filejob"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/note"
)

// retryDelay is the wait after a rejection for a full backlog, an outage, or a config that no longer supports the check.
const retryDelay = 5 * time.Second

// submitter adapts the admission service to filejob.Service.
type submitter struct {
	admission *admission.Service
	caller    admission.Caller
}

func (u *Uploads) newSubmitter(job Job) submitter {
	caller := job.Details.Caller
	caller.Client = job.Client
	caller.RequestID = job.ID
	return submitter{u.admission, caller}
}

func newItems(requests []client.Request) []admission.Item {
	items := make([]admission.Item, len(requests))
	for index, request := range requests {
		items[index].Request = state.Request{
			Identity: apitypes.ToIdentity(request),
			Priority: state.Bulk,
			Deadline: time.Duration(request.Deadline) * time.Second,
			Note:     note.New(request.Reference, request.Purpose),
			Group:    state.NewGroup(request.Group),
		}
		if request.MaxCost != "" {
			maxCost, _ := money.Parse(request.MaxCost) // An error gives zero, which allows no spending.
			items[index].Request.MaxCost = state.LimitCost(maxCost)
		}
	}
	return items
}

func (s submitter) DryRunBatch(ctx context.Context, requests []client.Request) (client.Batch, error) {
	items := newItems(requests)
	estimate, err := s.admission.Preview(ctx, s.caller, items)
	batch := client.Batch{Items: make([]client.Verification, len(items)), Estimate: estimate.ToAPI()}
	for index, item := range items {
		batch.Items[index].MaxCost = item.MaxCost.String()
	}
	return batch, err
}

// TrySubmitBatch reports every rejection as retryable.
func (s submitter) TrySubmitBatch(ctx context.Context, requests []client.Request) ([]client.Verification, error) {
	items := newItems(requests)
	s.admission.Submit(ctx, s.caller, items)
	verifications := make([]client.Verification, len(items))
	for index, item := range items {
		rejection := admission.Classify(item.Err)
		switch {
		case rejection.Code == admission.QuotaExceeded:
			retryAt := time.Now().Add(rejection.RetryAfter)
			verifications[index].Error = &client.Failure{Code: filejob.QuotaExceededCode, Retryable: true, RetryAt: retryAt}
		case item.Err != nil:
			verifications[index].Error = &client.Failure{Retryable: true, RetryAt: time.Now().Add(retryDelay)}
		default:
			verifications[index] = newVerification(item)
		}
	}
	return verifications, nil
}

const notFoundMessage i18n.Text = "The result has expired or has been erased."

func newVerification(item admission.Item) client.Verification {
	verification := apitypes.ToAPIVerification(item.Verification, item.Source)
	if item.Err != nil {
		verification.Status = client.Failed
		verification.Error = &client.Failure{Code: "not_found", Message: string(notFoundMessage)}
	}
	return verification
}

func (s submitter) Refresh(ctx context.Context, items []client.Verification, wait time.Duration) error {
	return updatePending(items, func(ids []string) ([]admission.Item, error) {
		found, _, err := s.admission.Find(ctx, s.caller, ids, wait)
		return found, cmp.Or(err, ctx.Err())
	})
}

func (s submitter) CancelGroup(ctx context.Context, group string, items []client.Verification) error {
	return updatePending(items, func(ids []string) ([]admission.Item, error) {
		return s.admission.Cancel(ctx, s.caller, state.NewGroup(group), ids)
	})
}

func updatePending(items []client.Verification, read func(ids []string) ([]admission.Item, error)) error {
	var (
		ids     []string
		indexes []int
	)
	for index, item := range items {
		if item.Pending() {
			ids = append(ids, item.ID)
			indexes = append(indexes, index)
		}
	}
	found, err := read(ids)
	if err != nil {
		return err
	}
	for position, item := range found {
		items[indexes[position]] = newVerification(item)
	}
	return nil
}
