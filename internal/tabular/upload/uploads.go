package upload

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"

	"golang.org/x/sync/semaphore"

	"github.com/verifyonce/verifyonce/internal/admission"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/tabular/filejob"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
)

// Uploads manages the uploaded files and their jobs. It is safe for concurrent use.
type Uploads struct {
	store     store
	admission *admission.Service
	audit     *audit.Log
	log       *slog.Logger
	parsing   *semaphore.Weighted // It allows one file to be parsed at a time, which bounds memory use and leaves a core for the API.
	activated syncutil.Signal     // It wakes Run when a job has become active.
}

// New returns the uploads that all APIs share. This API runs none until Run is called.
func New(conn *redisdb.Conn, ring func() *keyring.Keyring, service *admission.Service, auditLog *audit.Log, log *slog.Logger) *Uploads {
	return &Uploads{
		store:     store{conn: conn, keyspace: conn.Keyspace("vo:{uploads}:"), keyring: ring},
		admission: service,
		audit:     auditLog,
		log:       log,
		parsing:   semaphore.NewWeighted(1),
		activated: syncutil.NewSignal(),
	}
}

// List returns the jobs that filter accepts, newest first. The jobs that filter receives have no Details.
func (u *Uploads) List(ctx context.Context, filter func(Job) bool) ([]Job, error) {
	return u.store.list(ctx, filter)
}

// writeAudit writes the audit line of an action that is about to start.
func (u *Uploads) writeAudit(caller audit.Caller, action string, job Job) error {
	caller.Client = job.Client
	return u.audit.Write(caller, audit.Event{Action: action, Source: "console"}, slog.String("file", job.ID))
}

// Add stores a file for the caller's client, and reads it. After an error, such as an aborted request, it keeps nothing.
func (u *Uploads) Add(ctx context.Context, caller audit.Caller, file sheet.File, options sheet.Options) (Job, error) {
	job := Job{
		ID:      rand.Text(),
		Client:  caller.Client,
		Size:    len(file.Data),
		Status:  Draft,
		Details: Details{Name: file.Name, Caller: caller, Options: options},
	}
	if err := u.writeAudit(caller, "upload", job); err != nil {
		return job, err
	}
	err := u.store.create(ctx, job, file.Data)
	if err == nil {
		err = u.updateReading(ctx, &job)
	}
	if err != nil {
		_ = u.store.erase(context.WithoutCancel(ctx), job.ID) // If this fails, the job expires after TTL.
	}
	return job, err
}

// Start confirms the Reading with readingID and starts the job, with note on each request. A repeated confirmation has no effect.
func (u *Uploads) Start(ctx context.Context, caller audit.Caller, job Job, readingID string, note filejob.Note) error {
	confirmed := job.Details.Reading
	if confirmed.ID != readingID || confirmed.RowCount == 0 {
		return errStatusChanged
	}
	if job.Status != Draft {
		return nil
	}
	job.Details.Caller = caller
	if note != job.Details.Note {
		job.Details.Note = note
		if _, err := u.readFileJob(ctx, job); err != nil { // It validates the note against each row.
			return err
		}
	}
	if !confirmed.HasMaxCosts {
		if err := u.updateReading(ctx, &job); err != nil {
			return err
		}
		current := job.Details.Reading
		if current.RowCount == 0 || current.Quote.MaxCost > confirmed.Quote.MaxCost {
			return errStatusChanged
		}
	}

	maxCosts, err := u.store.readMaxCosts(ctx, job)
	if err != nil {
		return err
	}
	if err := u.writeAudit(caller, "start file", job); err != nil {
		return err
	}
	defer u.activated.Notify()
	return u.store.saveWithMaxCosts(ctx, job, Running, maxCosts) // A concurrent Reread may have replaced the limits.
}

// Resume continues a cancelled job, within the maximum cost that was confirmed for it. A repeated call has no effect.
func (u *Uploads) Resume(ctx context.Context, caller audit.Caller, job Job) error {
	if job.Status == Running {
		return nil
	}
	if !job.CanResume() {
		return errStatusChanged
	}
	if err := u.writeAudit(caller, "resume file", job); err != nil {
		return err
	}
	job.Details.Caller = caller
	job.Details.Counts = nil
	job.Details.FailureCounts = nil
	defer u.activated.Notify()
	return u.store.save(ctx, job, Running)
}

// Cancel withdraws the job's requests, and no others. The job is Cancelling until its calls in flight have finished.
func (u *Uploads) Cancel(ctx context.Context, caller audit.Caller, job Job) error {
	if !job.IsActive() {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	job.Details.Caller = caller
	if err := u.writeAudit(caller, "cancel file", job); err != nil {
		return err
	}
	err := u.store.update(ctx, job.ID, job.Status, statusField, string(Cancelling))
	if errors.Is(err, errStatusChanged) {
		return nil
	}
	if err != nil {
		return err
	}
	defer u.activated.Notify()

	// The job's runner cancels too, but after a crash it has none until the lease expires.
	hasUnconfirmed, err := filejob.CancelJournal(ctx, u.newJobOptions(job), u.newJournal(job), job.Details.Reading.IdentityCount)
	if err != nil || !hasUnconfirmed {
		return err
	}
	fileJob, err := u.readFileJob(ctx, job)
	if err != nil {
		return err
	}
	status, err := u.store.readField(ctx, job.ID, statusField)
	if err != nil || Status(status) != Cancelling { // The job may have been resumed while its file was parsed.
		return err
	}
	return fileJob.Cancel(ctx, u.newJournal(job))
}

// Erase cancels a job and removes its file. The results stay, as those of any request do.
func (u *Uploads) Erase(ctx context.Context, caller audit.Caller, job Job) error {
	if err := u.Cancel(ctx, caller, job); err != nil {
		return err
	}
	if err := u.writeAudit(caller, "erase file", job); err != nil {
		return err
	}
	return u.store.erase(ctx, job.ID)
}

// RenderResults returns the file with each row's result. It reads the results again, so an erased identity has no verdict in it.
func (u *Uploads) RenderResults(ctx context.Context, caller audit.Caller, job Job, lang i18n.Lang) (results sheet.File, _ error) {
	if !job.IsFinished() {
		return results, errNotFinished
	}
	if err := u.writeAudit(caller, "download file", job); err != nil {
		return results, err
	}
	err := u.withFile(ctx, job, func(file sheet.File) error {
		table, fileJob, err := u.openFile(ctx, job, file)
		if err != nil {
			return err
		}
		if err := fileJob.Collect(ctx, u.newJournal(job)); err != nil {
			return err
		}
		var buffer bytes.Buffer // The output is buffered, so that a slow download does not hold u.parsing.
		output, name := table.PrepareDownload(lang)
		if fileJob.HasSimulated() {
			if err := output.AddSimulatedColumn(); err != nil {
				return err
			}
		}
		err = output.Stream(ctx, &buffer, fileJob.NewResultFunc(lang, filejob.Counts{}))
		results = sheet.File{Name: name, Data: buffer.Bytes()}
		return err
	})
	return results, err
}
