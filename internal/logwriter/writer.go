package logwriter

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"runtime"
	"sync"
	"time"
)

const (
	// SyncTimeout is how long a line may stay unwritten before the output counts as blocked. It must be well below the 3 s after
	// which the sweeper enqueues a task for an admitted request, so that an unaudited request is withdrawn first.
	SyncTimeout = 1500 * time.Millisecond

	retryInterval    = 100 * time.Millisecond
	maxBufferedBytes = 4 << 20

	// maxAtomicWriteBytes is Linux's PIPE_BUF. A longer write could interleave with those of other processes that share the pipe.
	maxAtomicWriteBytes = 4096
)

// ErrTimeout means that the output is blocked, or is too slow.
var ErrTimeout = errors.New("a write has not completed within " + SyncTimeout.String())

// Writer buffers lines and writes them in order from one goroutine, which runs only while there are lines.
// It retries a failed write from the first unwritten byte until it succeeds, so no buffered line is lost or truncated.
type Writer struct {
	output        io.Writer
	reportDropped func(lineCount int)

	mu       sync.Mutex
	current  *batch // Is being written. Nil if the writer is idle.
	next     *batch // Collects the lines that arrive meanwhile.
	writeErr error  // Of the last write.

	bufferedBytes     int
	droppedLineCount  int
	reportedLineCount int // The part of droppedLineCount that has been reported.
}

// batch is a group of lines that are acknowledged together.
type batch struct {
	lines     []byte
	createdAt time.Time
	written   chan struct{}
}

// Write buffers whole lines, even if the buffer is full. It never blocks or fails.
func (w *Writer) Write(lines []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.enqueueLocked(lines)
	return len(lines), nil
}

func (w *Writer) enqueueLocked(lines []byte) {
	if w.next == nil {
		w.next = &batch{createdAt: time.Now(), written: make(chan struct{})}
		if w.current == nil {
			go w.writeBatches()
		}
	}
	w.next.lines = append(w.next.lines, lines...)
	w.bufferedBytes += len(lines)
}

// Err returns why lines cannot be written now, or nil. It becomes nil again once the output has accepted the buffered lines.
func (w *Writer) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.writeErr == nil && w.current != nil && time.Since(w.current.createdAt) >= SyncTimeout {
		return ErrTimeout
	}
	return w.writeErr
}

// Sync waits up to SyncTimeout until every line that is buffered now has been written. After an error, the lines stay buffered.
func (w *Writer) Sync() error {
	err := w.Err()
	if err != nil {
		return err
	}
	return w.Flush(SyncTimeout)
}

// Flush is Sync with another timeout. It waits even if the output is failing now.
func (w *Writer) Flush(timeout time.Duration) error {
	w.mu.Lock()
	last := cmp.Or(w.next, w.current)
	w.mu.Unlock()
	if last == nil {
		return nil
	}
	select {
	case <-last.written:
		return nil
	case <-time.After(timeout):
		return cmp.Or(w.Err(), ErrTimeout)
	}
}

// DroppedLineCount returns how many lines did not fit in the buffer.
func (w *Writer) DroppedLineCount() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.droppedLineCount
}

func (w *Writer) writeBatches() {
	runtime.Gosched() // Runnable goroutines add their lines first, so that they share a system call.
	for current := w.advanceBatch(); current != nil; current = w.advanceBatch() {
		w.writeLines(current.lines)
		unreportedCount := w.takeUnreportedCount()
		if unreportedCount > 0 {
			w.reportDropped(unreportedCount)
		}
	}
}

// advanceBatch acknowledges the current batch, and returns the next one or nil.
func (w *Writer) advanceBatch() *batch {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.current != nil {
		close(w.current.written)
	}
	w.current = w.next
	w.next = nil
	return w.current
}

func (w *Writer) writeLines(lines []byte) {
	for len(lines) > 0 {
		byteCount, err := w.output.Write(cutChunk(lines))
		lines = lines[byteCount:]
		w.mu.Lock()
		w.writeErr = err
		w.bufferedBytes -= byteCount
		w.mu.Unlock()
		if err != nil {
			time.Sleep(retryInterval)
		}
	}
}

// cutChunk returns the leading lines that fit in one atomic write, or else the first line.
func cutChunk(lines []byte) []byte {
	end := bytes.LastIndexByte(lines[:min(len(lines), maxAtomicWriteBytes)], '\n') + 1
	if end == 0 {
		end = bytes.IndexByte(lines, '\n') + 1
	}
	return lines[:cmp.Or(end, len(lines))]
}

func (w *Writer) takeUnreportedCount() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	unreportedCount := w.droppedLineCount - w.reportedLineCount
	w.reportedLineCount = w.droppedLineCount
	return unreportedCount
}
