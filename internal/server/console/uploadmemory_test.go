package console

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestUploadMemory_AbortsAStalledUploadOnlyWhenItIsFull(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		memory := newUploadMemory(4 * uploadChunkSize)
		var interrupted []string
		receive := func(name string, chunkCount int) (*uploadBody, error) {
			content := io.NopCloser(strings.NewReader(strings.Repeat("x", 9*uploadChunkSize)))
			body := memory.track(content, func() { interrupted = append(interrupted, name) })
			_, err := io.CopyN(io.Discard, body, int64(chunkCount*uploadChunkSize))
			return body, err
		}
		stalled, err := receive("stalled", 2)
		require.NoError(t, err)
		_, err = receive("over the limit", 3)
		require.ErrorIs(t, err, errUploadMemoryFull)

		time.Sleep(2 * uploadStallTimeout)
		complete, err := receive("complete", 2)
		require.NoError(t, err)
		complete.finishReceiving()
		require.Empty(t, interrupted)

		time.Sleep(2 * uploadStallTimeout)
		_, err = receive("latest", 2)
		require.NoError(t, err)
		require.Equal(t, []string{"stalled"}, interrupted)
		_, err = stalled.Read(make([]byte, 1))
		require.ErrorIs(t, err, errUploadMemoryFull)

		stalled.release()
		require.Zero(t, memory.freeBytes)
		complete.release()
		require.Equal(t, 2*uploadChunkSize, memory.freeBytes)
	})
}
