package api

import (
	"net/http"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/admission"
	"github.com/verifyonce/verifyonce/internal/apitypes"
)

func (a *api) submitOne(c call) (int, any, error) {
	body, err := c.readBody(maxSingleBodyBytes)
	if err != nil {
		return 0, nil, err
	}
	items := []admission.Item{readItem(body, state.Request{Priority: state.Interactive}, c.client)}
	a.admission.Submit(c.Context(), c.caller, items)
	if items[0].Err != nil {
		return 0, nil, items[0].Err
	}

	status, verifications := a.awaitItems(c, items)
	if status == http.StatusAccepted {
		c.writer.Header().Set("Location", basePath+"/"+verifications[0].ID)
	}
	return status, &verifications[0], nil
}

func (a *api) submitBatch(c call) (int, any, error) {
	body, err := c.readBody(maxBatchBodyBytes)
	if err != nil {
		return 0, nil, err
	}
	items, dryRun, err := readBatch(body, c.client)
	if err != nil {
		return 0, nil, err
	}
	if dryRun {
		return a.previewBatch(c, items)
	}

	a.admission.Submit(c.Context(), c.caller, items)
	if rejection := findBatchRejection(items); rejection != nil {
		return 0, nil, rejection
	}
	status, verifications := a.awaitItems(c, items)
	return status, client.Batch{Items: verifications}, nil
}

func (a *api) previewBatch(c call, items []admission.Item) (int, any, error) {
	estimate, err := a.admission.Preview(c.Context(), c.caller, items)
	if rejection := findBatchRejection(items); rejection != nil && err == nil {
		rejection.Detail = "This client's quota of dry runs is used up, so the estimate counts every identity as new."
		rejection.Estimate = estimate.ToAPI()
		rejection.Items = convertItems(items)
		return 0, nil, rejection
	}
	return http.StatusOK, client.Batch{Items: convertItems(items), Estimate: estimate.ToAPI()}, err
}

// findBatchRejection returns a problem if no item was admitted and one is retryable, so that the status and Retry-After show it.
func findBatchRejection(items []admission.Item) *client.Problem {
	if slices.ContainsFunc(items, func(item admission.Item) bool { return item.Err == nil }) {
		return nil
	}
	for _, item := range items {
		if problem := toProblem(item.Err); problem.RetryAfter > 0 {
			return new(*problem)
		}
	}
	return nil
}

// idAction finds or cancels the verifications with the given ids. Only a cancellation uses the group.
type idAction func(call, []string, state.Group) ([]admission.Item, error)

// newSingleIDHandler applies action to the id in the path.
func newSingleIDHandler(action idAction) handler {
	return func(c call) (int, any, error) {
		if err := c.checkQuery(); err != nil {
			return 0, nil, err
		}
		items, err := action(c, []string{c.PathValue("id")}, 0)
		if err != nil {
			return 0, nil, err
		}
		if items[0].Err != nil {
			return 0, nil, items[0].Err
		}
		return http.StatusOK, &convertItems(items)[0], nil
	}
}

// newIDListHandler applies action to the ids in the body, which may also have the field "group" if allowsGroup is set.
func newIDListHandler(action idAction, allowsGroup bool) handler {
	return func(c call) (int, any, error) {
		body, err := c.readBody(maxBatchBodyBytes)
		if err != nil {
			return 0, nil, err
		}
		f := newFieldReader(body, "ids")
		var group state.Group
		if allowsGroup {
			f = newFieldReader(body, "ids", "group")
			group = f.readGroup()
		}
		var ids []string
		for _, id := range f.readArray("ids") {
			ids = append(ids, id.Str)
		}
		if err := f.err(); err != nil {
			return 0, nil, err
		}
		items, err := action(c, ids, group)
		return http.StatusOK, client.Batch{Items: convertItems(items)}, err
	}
}

func (a *api) cancel(c call, ids []string, group state.Group) ([]admission.Item, error) {
	return a.admission.Cancel(c.Context(), c.caller, group, ids)
}

func (a *api) find(c call, ids []string, _ state.Group) ([]admission.Item, error) {
	items, wait, err := a.admission.Find(c.Context(), c.caller, ids, c.preferredWait())
	c.setWaitHeaders(wait)
	return items, err
}

// awaitItems waits for submitted items as long as the Prefer header requests. The status is 202 if any is still open.
func (a *api) awaitItems(c call, items []admission.Item) (status int, _ []client.Verification) {
	c.setWaitHeaders(a.admission.Await(c.Context(), c.caller, items, c.preferredWait()))
	if slices.ContainsFunc(items, admission.Item.IsOpen) {
		return http.StatusAccepted, convertItems(items)
	}
	return http.StatusOK, convertItems(items)
}

func convertItems(items []admission.Item) []client.Verification {
	verifications := make([]client.Verification, len(items))
	for index, item := range items {
		verification := apitypes.ToAPIVerification(item.Verification, item.Source)
		if item.Err != nil {
			verification.Error = toFailure(toProblem(item.Err))
		}
		if item.MaxCost > 0 {
			verification.MaxCost = item.MaxCost.String()
		}
		verifications[index] = verification
	}
	return verifications
}

// toFailure converts the problem of one rejected item in a list.
func toFailure(problem *client.Problem) *client.Failure {
	failure := &client.Failure{Code: problem.Code, Message: problem.Detail, Retryable: problem.RetryAfter > 0, Fields: problem.Fields}
	if failure.Retryable {
		failure.RetryAt = time.Now().UTC().Add(problem.RetryAfter).Truncate(time.Millisecond)
	}
	return failure
}
