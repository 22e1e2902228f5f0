package admin

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// attemptLocks has a FIFO lock for each key that is in use. The zero value is ready to use.
type attemptLocks struct {
	mu    sync.Mutex
	byKey map[string]*attemptLock
}

type attemptLock struct {
	semaphore      *semaphore.Weighted
	referenceCount int
	failureCount   int
}

// lock waits for the lock of key. failuresAhead is the number of holders that have failed during that wait.
func (l *attemptLocks) lock(ctx context.Context, key string) (unlock func(failed bool), failuresAhead int, _ error) {
	entry, earlierFailures := l.addReference(key)
	err := entry.semaphore.Acquire(ctx, 1)
	if err != nil {
		l.removeReference(key, false)
		return nil, 0, err
	}
	unlock = func(failed bool) {
		l.removeReference(key, failed)
		entry.semaphore.Release(1)
	}
	return unlock, entry.failureCount - earlierFailures, nil // Only the lock's holder changes failureCount.
}

func (l *attemptLocks) addReference(key string) (_ *attemptLock, failureCount int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byKey == nil {
		l.byKey = map[string]*attemptLock{}
	}
	if l.byKey[key] == nil {
		l.byKey[key] = &attemptLock{semaphore: semaphore.NewWeighted(1)}
	}
	entry := l.byKey[key]
	entry.referenceCount++
	return entry, entry.failureCount
}

func (l *attemptLocks) removeReference(key string, failed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry := l.byKey[key]
	if failed {
		entry.failureCount++
	}
	entry.referenceCount--
	if entry.referenceCount == 0 {
		delete(l.byKey, key)
	}
}
