package admission_test

import (
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/admission"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/logwriter"
	"github.com/verifyonce/verifyonce/test/redistest"
)

func TestSubmit_WithdrawsOnlyUnauditedRequestsAndEnqueuesNoTask(t *testing.T) {
	f := newFixture(t)
	f.Settings().MaxBacklog = 10 // A request that joins a job also holds capacity while it is being admitted.
	caller := admission.Caller{Client: "has-no-quota"}
	f.Submit(t.Context(), caller, newItems(0))

	reader, writer := io.Pipe()
	handler := logwriter.New(writer, func(output io.Writer) slog.Handler { return slog.NewTextHandler(output, nil) })
	f.Audit = audit.New(slog.New(handler), f.Store.Keyring)
	invalid := slices.Repeat([]admission.Item{{Err: admission.NewInvalid(errors.New("validation error"))}}, 200)
	items := slices.Concat(newItems(0, 1, 1), invalid, newItems(2)) // The last item is in the second chunk.
	f.Submit(t.Context(), caller, items)
	for _, index := range []int{0, 1, 2, len(items) - 1} {
		require.ErrorIs(t, items[index].Err, audit.ErrUnwritable)
		require.Equal(t, admission.Unavailable, admission.Classify(items[index].Err).Code)
		require.Zero(t, items[index].Admission)
	}
	require.EqualValues(t, 1, f.taskCount.Load())

	for index, expected := range []state.Source{state.Joined, state.New, state.New} {
		source, err := f.Store.Preview(t.Context(), newItems(index)[0].Request)
		require.NoError(t, err)
		require.Equal(t, expected, source, "identity %d", index)
	}

	go func() {
		_ = handler.Flush(redistest.Timeout)
		_ = writer.Close()
	}()
	lines, err := io.ReadAll(reader)
	require.NoError(t, err)
	require.Equal(t, len(items), strings.Count(string(lines), "action=submit"))
	require.Equal(t, 3, strings.Count(string(lines), "action=withdraw"))
}
