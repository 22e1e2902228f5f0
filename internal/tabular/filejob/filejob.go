// Package filejob verifies the identities in a table, in batches.
//
// A job's requests form one group, so cancelling it leaves the client's other requests alone. Each request carries the
// maximum cost that was quoted for its identity, so the job cannot cost more than its quote.
package filejob

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/apitypes"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
	"github.com/verifyonce/verifyonce/internal/value/money"
)

const (
	// maxConcurrentBatches keeps the workers busy, and bounds the requests that a killed process leaves queued.
	maxConcurrentBatches = 3

	// requestDeadlineSeconds overrides a client's default deadline, which is meant for single requests. deadlines.bulk still applies.
	requestDeadlineSeconds = 365 * 24 * 60 * 60
)

// Service is the part of the API that a job needs. client.Client implements it.
// TrySubmitBatch must return the ids of the requests that it has sent even if ctx ends, so that they can be cancelled.
type Service interface {
	DryRunBatch(ctx context.Context, requests []client.Request) (client.Batch, error)
	TrySubmitBatch(ctx context.Context, requests []client.Request) ([]client.Verification, error)
	Refresh(ctx context.Context, items []client.Verification, wait time.Duration) error
	CancelGroup(ctx context.Context, group string, items []client.Verification) error
}

// Note is the audit metadata that is sent with every request.
type Note struct {
	Reference string `help:"An order or consent number, for the audit log and the ledger."`
	Purpose   string `help:"The reason for the request, as one ASCII word, for the audit log and the ledger."`
}

// Validate rejects a note that is malformed, or that contains the phone or ID number of any of identities.
func (n Note) Validate(identities ...identity.Identity) error {
	if err := cmp.Or(identity.CheckToken(n.Reference, identities...), identity.CheckToken(n.Purpose, identities...)); err != nil {
		return i18n.Errorf("the reference and the purpose %w", err)
	}
	return nil
}

// Options say how a job's requests are sent.
type Options struct {
	Service Service
	Note    Note
	Group   string // Unique to the job. If it is empty, cancelling withdraws the client's other requests for the same identities too.
}

// Job holds each distinct identity once, compactly: a million take about 140 MB.
type Job struct {
	RowCount, InvalidCount, HiddenCount int
	InvalidRows                         []InvalidRows // In order of first appearance.

	// MaxCosts has the cost limit of each identity, in order of first appearance. Quote sets it. If it is nil, there are no limits.
	MaxCosts []money.Amount

	options    Options
	identities []string         // Packed identities, in order of first appearance.
	indexes    map[string]int32 // The index in identities, by packed identity.
	results    []storedResult   // In the order of identities.
}

// Read finds the identities in a table. It sends nothing.
func Read(ctx context.Context, table *sheet.Table, options Options) (*Job, error) {
	job := &Job{options: options, indexes: map[string]int32{}}
	for row, err := range table.Rows() {
		if err := cmp.Or(err, ctx.Err(), options.Note.Validate(row.Identity)); err != nil {
			return nil, err
		}
		job.RowCount++
		if row.Hidden {
			job.HiddenCount++
		}
		if row.Err != nil {
			job.addInvalidRow(row)
			continue
		}
		packed := row.Identity.Pack()
		if _, isDuplicate := job.indexes[packed]; !isDuplicate {
			job.indexes[packed] = int32(len(job.identities)) //nolint:gosec // A table has at most a few million rows.
			job.identities = append(job.identities, packed)
		}
	}
	return job, nil
}

// IdentityCount returns the number of distinct identities.
func (j *Job) IdentityCount() int { return len(j.identities) }

// FirstIdentity returns the zero Identity if there is none.
func (j *Job) FirstIdentity() identity.Identity {
	if j.identities == nil {
		return identity.Identity{}
	}
	return identity.Unpack(j.identities[0])
}

// forEachBatch calls process concurrently with each batch's requests and the index of its first identity.
func (j *Job) forEachBatch(ctx context.Context, process func(ctx context.Context, offset int, requests []client.Request) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentBatches)
	for offset := 0; offset < len(j.identities) && groupCtx.Err() == nil; offset += client.MaxBatch {
		group.Go(func() error {
			requests := make([]client.Request, min(client.MaxBatch, len(j.identities)-offset))
			for index := range requests {
				requests[index] = j.newRequest(offset + index)
			}
			return process(groupCtx, offset, requests)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

func (j *Job) newRequest(index int) client.Request {
	request := apitypes.ToAPIRequest(identity.Unpack(j.identities[index]))
	request.Reference = j.options.Note.Reference
	request.Purpose = j.options.Note.Purpose
	request.Group = j.options.Group
	request.Deadline = requestDeadlineSeconds
	if j.MaxCosts != nil {
		request.MaxCost = j.MaxCosts[index].String()
	}
	return request
}
