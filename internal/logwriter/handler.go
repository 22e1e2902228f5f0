// Package logwriter writes a process's log asynchronously, so that a blocked, closed or full output never blocks a caller.
package logwriter

import (
	"io"
	"log/slog"
)

// Handler is a slog.Handler that drops a line if the buffer is full.
type Handler struct {
	slog.Handler
	*Writer

	// Lossless formats lines in the same way, and never drops one. Its callers must bound their lines by checking Err.
	Lossless slog.Handler
}

// New returns a handler that writes to output. newFormatter must return a handler that calls Write once for each line.
func New(output io.Writer, newFormatter func(io.Writer) slog.Handler) *Handler {
	writer := &Writer{output: output}
	handler := &Handler{Handler: newFormatter(lossyWriter{writer}), Writer: writer, Lossless: newFormatter(writer)}
	writer.reportDropped = func(lineCount int) {
		slog.New(handler.Lossless).Warn("log lines were dropped because the buffer was full", "count", lineCount)
	}
	return handler
}

// HandlerOf returns the handler of log. For a logger that New did not create, it returns one whose Writer is always idle.
func HandlerOf(log *slog.Logger) *Handler {
	handler, isAsynchronous := log.Handler().(*Handler)
	if isAsynchronous {
		return handler
	}
	return &Handler{Handler: log.Handler(), Writer: &Writer{}, Lossless: log.Handler()}
}

// lossyWriter drops a line that does not fit in the buffer.
type lossyWriter struct{ writer *Writer }

func (l lossyWriter) Write(line []byte) (int, error) {
	w := l.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bufferedBytes+len(line) > maxBufferedBytes {
		w.droppedLineCount++
	} else {
		w.enqueueLocked(line)
	}
	return len(line), nil
}
