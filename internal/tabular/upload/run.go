package upload

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/verifyonce/verifyonce/internal/admission"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/tabular/filejob"
)

const (
	pollInterval  = time.Second
	leaseInterval = 500 * time.Millisecond
	leaseTTL      = 4 * time.Second
)

// Run runs every active job for which no other API has the lease, until ctx ends.
func (u *Uploads) Run(ctx context.Context) {
	var (
		runners sync.WaitGroup
		ownIDs  sync.Map
	)
	defer runners.Wait()
	for syncutil.Await(ctx, u.activated, pollInterval) {
		jobs, _ := u.store.list(ctx, func(job Job) bool {
			_, isOwn := ownIDs.Load(job.ID)
			return job.IsActive() && !isOwn
		})
		for _, job := range jobs {
			ownIDs.Store(job.ID, true)
			runners.Go(func() {
				defer ownIDs.Delete(job.ID)
				if err := u.runWithLease(ctx, job); err != nil {
					u.log.Warn("a file's job was interrupted, and will be retried", "file", job.ID, "error", describeError(err))
				}
			})
		}
	}
}

func (u *Uploads) runWithLease(serviceCtx context.Context, job Job) error {
	ctx, stop := context.WithCancelCause(context.WithoutCancel(serviceCtx))
	defer stop(nil)
	unregister := context.AfterFunc(serviceCtx, func() { stop(filejob.ErrSuspended) })
	defer unregister()
	verifyCtx, stopVerifying := context.WithCancel(ctx)
	defer stopVerifying()

	lease := &lease{journal: u.newJournal(job), owner: rand.Text(), stopJob: stop, stopVerifying: stopVerifying}
	if lease.renew(ctx) != nil {
		return nil //nolint:nilerr // Another API has the lease, or the monitor reports that Redis is unavailable.
	}
	go func() {
		for syncutil.Sleep(ctx, leaseInterval) {
			_ = lease.renew(ctx) // If the lease expires, two APIs poll the same verifications, which costs nothing.
		}
	}()

	err := u.runJob(ctx, verifyCtx, job, lease)
	if ctx.Err() != nil || errors.Is(err, errStatusChanged) {
		return nil
	}
	return err
}

// runJob takes a job to Done or Cancelled. verifyCtx ends before ctx if the job is being cancelled.
func (u *Uploads) runJob(ctx, verifyCtx context.Context, job Job, lease *lease) error {
	fileJob, err := u.readFileJob(ctx, job)
	if err != nil {
		return err
	}
	if job.Details.Reading.HasMaxCosts {
		fileJob.MaxCosts, err = u.store.readMaxCosts(ctx, job)
		if err != nil {
			return err
		}
	}

	job.Status = Running
	finalStatus := Done
	err = fileJob.Verify(verifyCtx, lease, func(doneCount, _ int) { lease.doneCount.Add(int64(doneCount)) })
	if err == nil {
		err = lease.renew(ctx) // The requests may have finished because they were cancelled.
	}
	if verifyCtx.Err() != nil && ctx.Err() == nil {
		job.Status = Cancelling
		finalStatus = Cancelled
		err = fileJob.Drain(ctx, lease)
	}
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}

	job.Details.Counts, job.Details.FailureCounts = fileJob.CountIdentities()
	job.Details.HasSimulated = fileJob.HasSimulated()
	job.Done = job.Details.Counts.Total()
	return u.store.save(ctx, job, finalStatus, leaseField, "0")
}

// lease is the exclusive right to run a job, and the journal of the API that has it.
type lease struct {
	journal

	owner         string
	doneCount     atomic.Int64
	stopJob       context.CancelCauseFunc
	stopVerifying context.CancelFunc
}

var (
	//go:embed lua/lease.lua
	leaseSource string
	leaseScript = redisdb.NewScript(leaseSource)
)

// renew acquires or extends the lease, and records the progress. It cancels the contexts that the job's status no longer allows.
func (l *lease) renew(ctx context.Context) error {
	reply, err := l.store.keyspace.Run(ctx, leaseScript, redisdb.Volatile, l.jobID, l.owner, leaseTTL.Milliseconds(), l.doneCount.Load())
	switch reply.Text(0) {
	case "taken":
		l.stopJob(filejob.ErrSuspended)
		return errStatusChanged
	case "stopped":
		l.stopJob(nil)
		return errStatusChanged
	case "cancelling":
		l.stopVerifying()
	}
	return err
}

// Save implements filejob.Journal. It precedes each submission, so renewing the lease here ensures that none starts after a
// cancellation, and that only the lease's owner writes the journal.
func (l *lease) Save(ctx context.Context, offset int, entries []string) error {
	if err := l.renew(ctx); err != nil {
		return err
	}
	err := l.journal.Save(ctx, offset, entries)
	if errors.Is(err, errStatusChanged) { // The job has been erased.
		l.stopJob(nil)
	}
	return err
}

// describeError returns the reason or the code of err. It never returns the error's text, which could quote a cell of the file.
func describeError(err error) string {
	classified := admission.Classify(err)
	return cmp.Or(string(classified.Reason), string(classified.Code))
}
