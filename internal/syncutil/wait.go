// Package syncutil has waits, bounded parallelism and request batching that respect a context.
package syncutil

import (
	"context"
	"time"
)

// Sleep waits for duration, and reports whether ctx is still active.
func Sleep(ctx context.Context, duration time.Duration) bool { return Await(ctx, nil, duration) }

// Await waits until signal fires or timeout passes, and reports whether ctx is still active.
func Await(ctx context.Context, signal <-chan struct{}, timeout time.Duration) bool {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case <-signal:
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Linger returns a context that is cancelled delay after ctx is.
func Linger(ctx context.Context, delay time.Duration) (_ context.Context, release func()) {
	delayed, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(delay, cancel) })
	return delayed, func() {
		stop()
		cancel()
	}
}

// Signal holds at most one pending notification.
type Signal chan struct{}

// NewSignal returns a signal with no pending notification.
func NewSignal() Signal { return make(Signal, 1) }

// Notify leaves a notification pending. It never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}
