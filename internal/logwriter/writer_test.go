package logwriter

import (
	"fmt"
	"io"
	"log/slog"
	"math"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// fakeOutput blocks until unblocked is closed, and returns ENOSPC once freeBytes is zero.
type fakeOutput struct {
	unblocked chan struct{}

	mu        sync.Mutex
	freeBytes int
	writes    []string
}

func (o *fakeOutput) Write(data []byte) (int, error) {
	<-o.unblocked
	o.mu.Lock()
	defer o.mu.Unlock()
	byteCount := min(len(data), o.freeBytes)
	o.freeBytes -= byteCount
	o.writes = append(o.writes, string(data[:byteCount]))
	if byteCount < len(data) {
		return byteCount, syscall.ENOSPC
	}
	return byteCount, nil
}

func (o *fakeOutput) setFreeBytes(freeBytes int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.freeBytes = freeBytes
}

func runWithBlockedOutput(t *testing.T, test func(*testing.T, *fakeOutput, *Handler)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		output := &fakeOutput{unblocked: make(chan struct{}), freeBytes: math.MaxInt}
		test(t, output, New(output, func(writer io.Writer) slog.Handler { return slog.NewJSONHandler(writer, nil) }))
	})
}

func TestHandler_DropsAndCountsOnlyOrdinaryLinesWhenFull(t *testing.T) {
	runWithBlockedOutput(t, func(t *testing.T, output *fakeOutput, handler *Handler) {
		const lineCount = 100
		padding := strings.Repeat("x", maxBufferedBytes/50)
		for range lineCount {
			slog.New(handler).Info("ordinary", "padding", padding)
		}
		slog.New(handler.Lossless).Info("lossless", "padding", padding)
		require.Equal(t, 51, handler.DroppedLineCount())

		close(output.unblocked)
		synctest.Wait()
		log := strings.Join(output.writes, "")
		require.Equal(t, 49, strings.Count(log, `"msg":"ordinary"`))
		require.Contains(t, log, `"msg":"lossless"`)
		require.Equal(t, 1, strings.Count(log, `"count":51`))

		slog.New(handler).Info("ordinary", "padding", padding)
		require.Equal(t, 51, handler.DroppedLineCount())
	})
}

func TestSync_TimesOutWhileTheOutputIsBlocked(t *testing.T) {
	runWithBlockedOutput(t, func(t *testing.T, output *fakeOutput, handler *Handler) {
		startedAt := time.Now()
		fmt.Fprintln(handler.Writer, "line")
		require.NoError(t, handler.Err())
		require.ErrorIs(t, handler.Sync(), ErrTimeout)
		require.ErrorIs(t, handler.Err(), ErrTimeout)
		require.ErrorIs(t, handler.Sync(), ErrTimeout)
		require.Equal(t, SyncTimeout, time.Since(startedAt), "the second Sync must not wait")

		close(output.unblocked)
		synctest.Wait()
		require.NoError(t, handler.Err())
		require.Equal(t, []string{"line\n"}, output.writes)
	})
}

func TestWriter_CompletesAPartialWriteWithNoFurtherLine(t *testing.T) {
	runWithBlockedOutput(t, func(t *testing.T, output *fakeOutput, handler *Handler) {
		output.setFreeBytes(8)
		close(output.unblocked)
		fmt.Fprint(handler.Writer, "first\nsecond\nthird\n")
		require.ErrorIs(t, handler.Sync(), syscall.ENOSPC)
		require.ErrorIs(t, handler.Flush(time.Minute), syscall.ENOSPC)

		output.setFreeBytes(math.MaxInt)
		synctest.Sleep(retryInterval)
		require.NoError(t, handler.Err())
		require.Equal(t, "first\nsecond\nthird\n", strings.Join(output.writes, ""))
	})
}

func TestWriter_GroupsWholeLinesIntoAtomicWrites(t *testing.T) {
	runWithBlockedOutput(t, func(t *testing.T, output *fakeOutput, handler *Handler) {
		for _, length := range []int{10, 2000, 2000, 2000, 5000, 10} {
			fmt.Fprintln(handler.Writer, strings.Repeat("x", length-1))
			synctest.Wait()
		}
		close(output.unblocked)
		require.NoError(t, handler.Sync())
		var lengths []int
		for _, write := range output.writes {
			lengths = append(lengths, len(write))
		}
		require.Equal(t, []int{10, 4000, 2000, 5000, 10}, lengths)
	})
}
