package filejob_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/tabular/filejob"
)

func TestRead_CountsDuplicatesAndGroupsInvalidRowsByCause(t *testing.T) {
	t.Parallel()
	subject := simulator.NewIdentity(0)
	duplicate := fmt.Sprintf("%s,+86 %s,%s\n", subject.Name, subject.Phone, subject.IDNumber)
	shortPhone := fmt.Sprintf("%s,138,%s\n", subject.Name, subject.IDNumber)
	job, _ := readJob(t, nil, 2, duplicate+strings.Repeat(shortPhone, 6)+"a,b,c,d\n")

	require.Equal(t, []int{10, 2, 7}, []int{job.RowCount, job.IdentityCount(), job.InvalidCount})
	require.Len(t, job.InvalidRows, 2)
	assert.Equal(t, "5, 6, 7, 8, 9, …", job.InvalidRows[0].FormatRowNumbers())
	assert.Equal(t, "手机号必须是 11 位数字", job.InvalidRows[0].Cause[i18n.Chinese])
	assert.Equal(t, "11", job.InvalidRows[1].FormatRowNumbers())
}

func TestQuote_SumsBatchesAndLimitsEachRequest(t *testing.T) {
	t.Parallel()
	const identityCount = client.MaxBatch + 2
	service := newFakeService(identityCount)
	job, _ := readJob(t, service, identityCount, "")
	quote, err := job.Quote(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "1000 2.00 600.00 5s", fmt.Sprint(quote.New, quote.Cost, quote.MaxCost, quote.Time))

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	service.afterSubmit = func() {
		if service.quota == 0 {
			cancel()
		}
	}
	require.ErrorIs(t, job.Verify(ctx, service, ignoreProgress), context.Canceled)
	maxCosts := map[string]string{}
	for _, request := range service.submitted {
		maxCosts[request.Phone] = request.MaxCost
	}
	for index, expected := range map[int]string{0: "0.00", 1: "0.60", client.MaxBatch: "0.00", client.MaxBatch + 1: "0.60"} {
		assert.Equal(t, expected, maxCosts[simulator.NewIdentity(index).Phone], index)
	}
}

func TestVerify_ReportsProgressWhileTheQuotaIsExhausted(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		service := newFakeService(2)
		job, _ := readJob(t, service, 3, "")
		service.afterSubmit = func() { service.setStatus(client.Completed, []int{0, 1, 2}[:len(service.submitted)]...) }
		var doneCounts []int
		require.NoError(t, job.Verify(t.Context(), service, func(doneCount, _ int) {
			if doneCount > 0 {
				doneCounts = append(doneCounts, doneCount)
				service.update(func() { service.quota = 1 })
			}
		}))
		assert.Equal(t, []int{2, 1}, doneCounts)
		assert.Len(t, service.submitted, 3)
	})
}

func TestVerify_CancelsWhenInterruptedUnlessSuspended(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		cause, cancelErr, expectedErr error
		expectedStatus                client.Status
	}{
		{nil, nil, context.Canceled, client.Failed},
		{filejob.ErrSuspended, nil, context.Canceled, client.Queued},
		{nil, errors.New("unreachable"), filejob.ErrNotCancelled, client.Queued},
	} {
		service := newFakeService(1)
		job, _ := readJob(t, service, 1, "")
		ctx, cancel := context.WithCancelCause(t.Context())
		service.afterSubmit = func() { cancel(test.cause) }
		service.cancelErr = test.cancelErr
		require.ErrorIs(t, job.Verify(ctx, service, ignoreProgress), test.expectedErr)
		assert.Equal(t, test.expectedStatus, service.verifications[service.getID(0)].Status)
	}
}

func TestVerify_ReportsRequestsThatALostReplyLeavesUncancelled(t *testing.T) {
	t.Parallel()
	verifyUntilInterrupted := func(service *fakeService, journal filejob.Journal) error {
		job, _ := readJob(t, service, 1, "")
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		service.afterSubmit = cancel
		service.submitErr = context.Canceled
		return job.Verify(ctx, journal, ignoreProgress)
	}

	service := newFakeService(1)
	require.ErrorIs(t, verifyUntilInterrupted(service, filejob.NoJournal{}), filejob.ErrNotCancelled)
	assert.Equal(t, client.Queued, service.verifications[service.getID(0)].Status)

	service = newFakeService(1)
	require.ErrorIs(t, verifyUntilInterrupted(service, service), context.Canceled, "a journal finds the ids")
	assert.Equal(t, client.Failed, service.verifications[service.getID(0)].Status)
}

func TestDrain_RecoversUnjournaledRequestsAndAllowsResuming(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		// Identity 0 is completed, 1 is in flight, 2 is shared with another request, 3 is queued and 4 is over the quota.
		service := newFakeService(4)
		job, table := readJob(t, service, 5, "")
		errCrash := errors.New("crash")
		service.afterSubmit = func() { service.saveErr = errCrash }
		require.ErrorIs(t, job.Verify(t.Context(), service, ignoreProgress), errCrash)
		service.saveErr = nil
		service.setStatus(client.Completed, 0)
		service.setStatus(client.Running, 1)
		service.sharedIDs = []string{service.getID(2)}

		hasUnconfirmed, err := filejob.CancelJournal(t.Context(), filejob.Options{Service: service, Group: testGroup}, service, 5)
		require.NoError(t, err)
		require.True(t, hasUnconfirmed)
		time.AfterFunc(time.Minute, func() { service.update(func() { service.setStatus(client.Completed, 1) }) })
		require.NoError(t, job.Drain(t.Context(), service))
		counts, failureCounts := job.CountIdentities()
		assert.Equal(t, filejob.Counts{"match": 2}, counts)
		assert.Empty(t, failureCounts)

		require.NoError(t, job.Collect(t.Context(), service))
		var causes []string
		getResult := job.NewResultFunc(i18n.English, filejob.Counts{})
		for row, err := range table.Rows() {
			require.NoError(t, err)
			causes = append(causes, getResult(row).Error)
		}
		const stopped = "the job was stopped before this row had a result"
		assert.Equal(t, []string{"", "", stopped, "cancelled: ", stopped}, causes)

		service.setStatus(client.Completed, 2)
		service.quota = 5
		service.afterSubmit = func() { service.setStatus(client.Completed, 3, 4) }
		require.NoError(t, job.Verify(t.Context(), service, ignoreProgress))
		counts, _ = job.CountIdentities()
		assert.Equal(t, filejob.Counts{"match": 5}, counts)
		assert.Len(t, service.submitted, 6, "only identities 3 and 4 are submitted on resuming")
	})
}
