// Package client calls a verifyonce API.
//
// Every call is safe to repeat, because requests for one identity share one verification.
// The client therefore retries automatically when the service is busy or unreachable.
package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// MaxBatch is the maximum number of items or ids in one HTTP request.
const MaxBatch = 1000

const (
	longPollTimeout = 30 * time.Second
	minPollInterval = 500 * time.Millisecond // It applies when the server is at its limit of long polls and responds at once.
)

// Client is safe for concurrent use. Set its fields before first use.
type Client struct {
	// HTTP sends the requests. Its timeout must allow for a long poll of 30 s.
	HTTP *http.Client
	// RetryFor is how long one call retries. The default is 30 s.
	RetryFor time.Duration
	// Linger is how long a batch submission that is in flight continues after its context has ended.
	// The caller then receives the ids, and can cancel them.
	Linger time.Duration

	verificationsURL   string
	key                string
	returnsQuotaErrors bool
}

// New returns a client for the API at baseURL, such as http://127.0.0.1:8080.
func New(baseURL, key string) *Client {
	return &Client{
		HTTP: &http.Client{
			Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Minute},
			Timeout:       longPollTimeout + 30*time.Second,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		RetryFor:         30 * time.Second,
		verificationsURL: strings.TrimRight(baseURL, "/") + "/v1/verifications",
		key:              key,
	}
}

// Verify submits an identity and waits for the final result. If that is a failure, the error is a *Failure.
// A mismatch is a verdict, not an error.
func (c *Client) Verify(ctx context.Context, request Request) (Verification, error) {
	submitted, err := c.fetchVerification(ctx, "", request, longPollTimeout)
	if err != nil {
		return submitted, err
	}
	items := []Verification{submitted}
	if err := c.Await(ctx, items); err != nil {
		return items[0], err
	}
	if items[0].Error != nil {
		return items[0], items[0].Error
	}
	return items[0], nil
}

// Submit returns at once, with the stored result or a pending verification.
func (c *Client) Submit(ctx context.Context, request Request) (Verification, error) {
	return c.fetchVerification(ctx, "", request, 0)
}

// Get returns the current state of a verification that this client has submitted.
func (c *Client) Get(ctx context.Context, id string) (Verification, error) {
	return c.fetchVerification(ctx, "/"+url.PathEscape(id), nil, 0)
}

// fetchVerification rejects a response that is JSON but no verification, such as a gateway's error with the status 200.
func (c *Client) fetchVerification(ctx context.Context, path string, body any, wait time.Duration) (Verification, error) {
	verification, err := send[Verification](ctx, c, path, body, wait)
	if err == nil && !slices.Contains([]Status{Queued, Running, Completed, Failed}, verification.Status) {
		return Verification{}, errUnexpectedResponse
	}
	return verification, err
}

type batchRequest struct {
	Items  []Request `json:"items"`
	DryRun bool      `json:"dry_run,omitempty"`
}

// SubmitBatch submits any number of identities at bulk priority, and returns an item for each, in order.
// Items that are rejected because of a quota, a full backlog or an outage are retried.
func (c *Client) SubmitBatch(ctx context.Context, requests []Request) ([]Verification, error) {
	items := make([]Verification, len(requests))
	isSelected := func(v Verification) bool { return v.Status == "" && (v.Error == nil || v.Error.Retryable) }
	for {
		err := updateSelected(ctx, c, items, isSelected, "/batch", 0, func(indexes []int) any {
			return batchRequest{Items: mapIndexes(indexes, func(i int) Request { return requests[i] })}
		})
		if err != nil || !slices.ContainsFunc(items, isSelected) {
			return items, err
		}
	}
}

// TrySubmitBatch is SubmitBatch for up to MaxBatch identities, but does not wait for the quota or submit an item again.
// An item that was rejected has no Status, and its Error says whether and when to retry. A delay longer than RetryFor is an error.
func (c *Client) TrySubmitBatch(ctx context.Context, requests []Request) ([]Verification, error) {
	noQuotaWait := *c
	noQuotaWait.returnsQuotaErrors = true
	batch, err := send[Batch](ctx, &noQuotaWait, "/batch", batchRequest{Items: requests}, 0)
	if problem, ok := errors.AsType[*Problem](err); ok && problem.isOverQuota() && problem.RetryAfter <= c.RetryFor {
		failure := &Failure{Code: problem.Code, Message: problem.Detail, Retryable: true, RetryAt: time.Now().Add(problem.RetryAfter)}
		return slices.Repeat([]Verification{{Error: failure}}, len(requests)), nil
	}
	if err == nil && len(batch.Items) != len(requests) {
		return nil, errUnexpectedResponse
	}
	for _, item := range batch.Items {
		if item.Status == "" && item.Error != nil && time.Until(item.Error.RetryAt) > c.RetryFor {
			return batch.Items, item.Error
		}
	}
	return batch.Items, err
}

// VerifyBatch is SubmitBatch and then Await.
func (c *Client) VerifyBatch(ctx context.Context, requests []Request) ([]Verification, error) {
	items, err := c.SubmitBatch(ctx, requests)
	if err != nil {
		return items, err
	}
	return items, c.Await(ctx, items)
}

// DryRun estimates the cost and duration of submitting up to MaxBatch identities, and spends nothing.
func (c *Client) DryRun(ctx context.Context, requests []Request) (Estimate, error) {
	batch, err := c.DryRunBatch(ctx, requests)
	if err != nil {
		return Estimate{}, err
	}
	return *batch.Estimate, nil
}

// DryRunBatch is DryRun, but also returns each item's Source and MaxCost.
func (c *Client) DryRunBatch(ctx context.Context, requests []Request) (Batch, error) {
	batch, err := send[Batch](ctx, c, "/batch", batchRequest{Items: requests, DryRun: true}, 0)
	if problem, ok := errors.AsType[*Problem](err); ok && problem.Estimate != nil {
		return Batch{Items: problem.Items, Estimate: problem.Estimate}, nil
	}
	if err == nil && batch.Estimate == nil {
		return Batch{}, errUnexpectedResponse
	}
	return batch, err
}

// Lookup returns the current state of any number of verifications, in order.
func (c *Client) Lookup(ctx context.Context, ids []string) ([]Verification, error) {
	items := make([]Verification, len(ids))
	for i, id := range ids {
		items[i] = Verification{ID: id, Status: Queued}
	}
	return items, c.Refresh(ctx, items, 0)
}

// Refresh updates the pending verifications in place. For each MaxBatch of them, it sends a long poll
// that ends when all have finished or wait has elapsed.
func (c *Client) Refresh(ctx context.Context, items []Verification, wait time.Duration) error {
	return c.updatePending(ctx, items, "/lookup", "", wait)
}

// Cancel withdraws this client's requests for the pending verifications, and updates them in place.
// A verification continues if another client has requested it, or if its vendor call has been sent.
func (c *Client) Cancel(ctx context.Context, items []Verification) error {
	return c.CancelGroup(ctx, "", items)
}

// CancelGroup is Cancel for the requests with one Request.Group only. An empty group selects all of this client's requests.
func (c *Client) CancelGroup(ctx context.Context, group string, items []Verification) error {
	return c.updatePending(ctx, items, "/cancel", group, 0)
}

type idListRequest struct {
	IDs   []string `json:"ids"`
	Group string   `json:"group,omitempty"`
}

func (c *Client) updatePending(ctx context.Context, items []Verification, path, group string, wait time.Duration) error {
	return updateSelected(ctx, c, items, Verification.Pending, path, wait, func(indexes []int) any {
		return idListRequest{IDs: mapIndexes(indexes, func(i int) string { return items[i].ID }), Group: group}
	})
}

// Await updates the verifications in place until none is pending.
func (c *Client) Await(ctx context.Context, items []Verification) error {
	nextPollAt := time.Now()
	for slices.ContainsFunc(items, Verification.Pending) {
		if !sleep(ctx, time.Until(nextPollAt)) {
			return ctx.Err()
		}
		nextPollAt = time.Now().Add(minPollInterval)
		if err := c.Refresh(ctx, items, longPollTimeout); err != nil {
			return err
		}
	}
	return nil
}

var errUnexpectedResponse = errors.New("the response is not that of a verifyonce API: check the URL")

// updateSelected replaces the selected items with the server's responses, MaxBatch at a time.
func updateSelected(
	ctx context.Context,
	c *Client,
	items []Verification,
	isSelected func(Verification) bool,
	path string,
	wait time.Duration,
	newBody func(indexes []int) any,
) error {
	var indexes []int
	for i, item := range items {
		if isSelected(item) {
			indexes = append(indexes, i)
		}
	}
	for chunk := range slices.Chunk(indexes, MaxBatch) {
		batch, err := send[Batch](ctx, c, path, newBody(chunk), wait)
		if err != nil {
			return err
		}
		if len(batch.Items) != len(chunk) {
			return errUnexpectedResponse
		}
		for offset, index := range chunk {
			updated := batch.Items[offset]
			if updated.Source == "" { // Only the response to a submission has a source.
				updated.Source = items[index].Source
			}
			items[index] = updated
		}
	}
	return nil
}

func mapIndexes[T any](indexes []int, getElement func(index int) T) []T {
	elements := make([]T, len(indexes))
	for offset, index := range indexes {
		elements[offset] = getElement(index)
	}
	return elements
}
