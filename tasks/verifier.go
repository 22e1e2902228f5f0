package tasks

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hibiken/asynq"
	"golang.org/x/time/rate"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/internal/keyring"
)

// verifier handles the tasks of verifications.
type verifier struct {
	*Worker

	unknownSecretWarning rate.Sometimes

	mu           sync.Mutex
	retryWaiters map[string]int // By queue.
}

func newVerifier(worker *Worker) *verifier {
	return &verifier{Worker: worker, unknownSecretWarning: rate.Sometimes{Interval: time.Minute}, retryWaiters: map[string]int{}}
}

// nextStep is what a task does after an attempt.
type nextStep int

const (
	endTask      nextStep = iota // The job has finished, or another task will continue it.
	attemptAgain                 // After the job's backoff, if it has one.
)

// ProcessTask implements asynq.Handler.
func (v *verifier) ProcessTask(ctx context.Context, task *asynq.Task) error {
	content, err := parsePayload(task)
	queue, _ := asynq.GetQueueName(ctx)
	for next := attemptAgain; next == attemptAgain && err == nil; {
		next = endTask
		err = v.Store.WithLock(ctx, content.ID, func(ctx context.Context, lock *dedupe.Lock) (err error) {
			current := &attempt{verifier: v, settings: v.Settings(), lock: lock, queue: queue, queueClient: content.Client}
			next, err = current.run(ctx)
			return err
		})
	}

	// In both cases the sweeper enqueues a new task if the job still needs one.
	switch {
	case errors.Is(err, keyring.ErrUnknownSecret):
		v.unknownSecretWarning.Do(func() { v.Log.Warn("a job was sealed under a secret that this worker lacks: see previous_secret") })
		return nil
	case errors.Is(err, context.Canceled), errors.Is(err, dedupe.ErrSecretReplaced): // /readyz reports the second.
		return nil
	}
	return err
}

// addRetryWaiter reports whether another task of a queue may wait for a second or later call.
func (v *verifier) addRetryWaiter(queue string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.retryWaiters[queue] >= v.maxRetryWaiters() {
		return false
	}
	v.retryWaiters[queue]++
	return true
}

func (v *verifier) removeRetryWaiter(queue string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.retryWaiters[queue]--
}
