package filejob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/value/money"
)

// Quote is the cost and duration of running a job. Stored uploads have it as JSON.
type Quote struct {
	New, Unchecked int
	InProgress     int // Identities that another request is verifying. The job pays for one only if that request is cancelled or denied.
	Cost, MaxCost  money.Amount
	BudgetLeft     *money.Amount // The rest of today's budget, or nil if there is no budget.
	Time           time.Duration
}

// IsOverBudget reports whether part of the job would have to wait for the budget to renew.
func (q Quote) IsOverBudget() bool { return q.BudgetLeft != nil && *q.BudgetLeft < q.Cost }

// Quote estimates the job with dry runs, which spend nothing. It sets MaxCosts, whose sum is the quote's MaxCost.
func (j *Job) Quote(ctx context.Context) (quote Quote, _ error) {
	var (
		mu                         sync.Mutex
		ownSeconds, backlogSeconds float64
		maxCosts                   = make([]money.Amount, len(j.identities))
	)
	err := j.forEachBatch(ctx, func(ctx context.Context, offset int, requests []client.Request) error {
		batch, err := j.options.Service.DryRunBatch(ctx, requests)
		if err != nil {
			return err
		}
		if len(batch.Items) != len(requests) {
			return fmt.Errorf("the dry run returned %d items for %d requests", len(batch.Items), len(requests))
		}
		estimate := batch.Estimate
		cost, err := money.Parse(estimate.Cost)

		mu.Lock()
		defer mu.Unlock()
		for index, item := range batch.Items {
			maxCost, parseErr := money.Parse(cmp.Or(item.MaxCost, "0"))
			err = errors.Join(err, parseErr)
			maxCosts[offset+index] = maxCost
			quote.MaxCost += maxCost
		}
		quote.New += estimate.New
		quote.Unchecked += estimate.Unchecked
		quote.InProgress += estimate.Duplicate
		quote.Cost += cost
		ownSeconds += estimate.Seconds - estimate.BacklogSeconds
		backlogSeconds = estimate.BacklogSeconds
		if left, err := money.Parse(estimate.BudgetLeft); err == nil {
			quote.BudgetLeft = &left
		}
		return err
	})
	quote.Time = time.Duration((ownSeconds + backlogSeconds) * float64(time.Second))
	j.MaxCosts = maxCosts
	return quote, err
}
