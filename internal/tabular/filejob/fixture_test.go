package filejob_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/tabular/filejob"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
)

const testGroup = "test-group"

// fakeService is a filejob.Service and a filejob.Journal. A verification changes only when the test or a cancellation changes it.
type fakeService struct {
	mu            sync.Mutex
	quota         int // The number of further requests that it admits.
	submitted     []client.Request
	idsByPhone    map[string]string
	verifications map[string]client.Verification
	sharedIDs     []string // Other requests keep these open after a cancellation.
	entries       map[int][]string
	afterSubmit   func() // Called with the lock held.
	submitErr     error  // Replaces the reply after the requests have been admitted.
	saveErr       error
	cancelErr     error
}

func newFakeService(quota int) *fakeService {
	return &fakeService{
		quota: quota, idsByPhone: map[string]string{}, verifications: map[string]client.Verification{}, entries: map[int][]string{},
		afterSubmit: func() {},
	}
}

func (s *fakeService) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *fakeService) getID(identityIndex int) string {
	return s.idsByPhone[simulator.NewIdentity(identityIndex).Phone]
}

// setStatus requires the caller to hold s.mu.
func (s *fakeService) setStatus(status client.Status, identityIndexes ...int) {
	for _, index := range identityIndexes {
		verification := client.Verification{ID: s.getID(index), Status: status}
		if status == client.Completed {
			verification.Verdict = client.Match
		}
		s.verifications[verification.ID] = verification
	}
}

// DryRunBatch says that the first item of each batch is stored, and that the others are new.
func (s *fakeService) DryRunBatch(_ context.Context, requests []client.Request) (client.Batch, error) {
	items := slices.Repeat([]client.Verification{{MaxCost: "0.60"}}, len(requests))
	items[0].MaxCost = ""
	return client.Batch{Items: items, Estimate: &client.Estimate{New: len(items) - 1, Cost: "1.00", Seconds: 3, BacklogSeconds: 1}}, nil
}

func (s *fakeService) TrySubmitBatch(_ context.Context, requests []client.Request) ([]client.Verification, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	items := make([]client.Verification, len(requests))
	for index, request := range requests {
		if s.quota == 0 {
			items[index].Error = &client.Failure{Code: filejob.QuotaExceededCode, Retryable: true}
			continue
		}
		s.quota--
		items[index] = client.Verification{ID: uuid.NewString(), Status: client.Queued}
		s.submitted = append(s.submitted, request)
		s.idsByPhone[request.Phone] = items[index].ID
		s.verifications[items[index].ID] = items[index]
	}
	s.afterSubmit()
	if s.submitErr != nil {
		return nil, s.submitErr
	}
	return items, nil
}

func (s *fakeService) Refresh(ctx context.Context, items []client.Verification, _ time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for index, item := range items {
		if item.Pending() {
			items[index] = s.verifications[item.ID]
		}
	}
	return ctx.Err()
}

func (s *fakeService) CancelGroup(ctx context.Context, group string, items []client.Verification) error {
	if s.cancelErr != nil {
		return s.cancelErr
	}
	s.update(func() {
		for _, item := range items {
			if group == testGroup && s.verifications[item.ID].Status == client.Queued && !slices.Contains(s.sharedIDs, item.ID) {
				s.verifications[item.ID] = client.Verification{ID: item.ID, Status: client.Failed, Error: &client.Failure{Code: "cancelled"}}
			}
		}
	})
	return s.Refresh(ctx, items, 0)
}

func (s *fakeService) Load(_ context.Context, offset int) (entries []string, _ error) {
	s.update(func() { entries = s.entries[offset] })
	return entries, nil
}

func (s *fakeService) Save(_ context.Context, offset int, entries []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.saveErr == nil {
		s.entries[offset] = entries
	}
	return s.saveErr
}

func (s *fakeService) FindAdmitted(_ context.Context, requests []client.Request) (ids []string, _ error) {
	s.update(func() {
		for _, request := range requests {
			ids = append(ids, s.idsByPhone[request.Phone])
		}
	})
	return ids, nil
}

// readJob returns a job with a row for each of identityCount identities, followed by extraRows.
func readJob(t *testing.T, service *fakeService, identityCount int, extraRows string) (*filejob.Job, *sheet.Table) {
	t.Helper()
	content := []byte("name,phone,id_number\n")
	for index := range identityCount {
		subject := simulator.NewIdentity(index)
		content = fmt.Appendf(content, "%s,%s,%s\n", subject.Name, subject.Phone, subject.IDNumber)
	}
	table, err := sheet.File{Name: "in.csv", Data: append(content, extraRows...)}.Open(sheet.Options{})
	require.NoError(t, err)
	job, err := filejob.Read(t.Context(), table, filejob.Options{Service: service, Group: testGroup})
	require.NoError(t, err)
	return job, table
}

func ignoreProgress(int, int) {}
