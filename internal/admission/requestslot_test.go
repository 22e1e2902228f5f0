package admission_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/admission"
)

func TestAcquireRequestSlot_LimitsEachClientAndIsFreedByALongPoll(t *testing.T) {
	f := newFixture(t)
	items := newItems(0)
	f.Submit(t.Context(), orders, items)
	acquire := func(caller admission.Caller, timeout time.Duration) error {
		_, _, err := f.AcquireRequestSlot(t.Context(), caller, nil, timeout)
		return err
	}
	polling, slot, err := f.AcquireRequestSlot(t.Context(), orders, io.NopCloser(strings.NewReader("")), time.Minute)
	require.NoError(t, err)
	for range 7 {
		require.NoError(t, acquire(orders, time.Minute))
	}
	require.Equal(t, admission.TooManyBatches, admission.Classify(acquire(orders, time.Millisecond)).Code)
	require.NoError(t, acquire(admission.Caller{Client: "lending"}, time.Minute))

	require.Equal(t, admission.Waited, f.Await(polling, orders, items, time.Second))
	require.NoError(t, acquire(orders, time.Minute))
	require.Equal(t, admission.LongPollLimitReached, f.Await(t.Context(), orders, items, time.Minute), "the response is not written yet")
	slot.Release()
	require.Equal(t, admission.Waited, f.Await(t.Context(), orders, items, time.Millisecond))
}
