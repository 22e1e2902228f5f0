package upload

import (
	"context"
	"crypto/rand"
	"errors"
	"runtime/debug"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/filejob"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
)

// Reread reads a draft with the options and the note in its Details, and quotes it.
func (u *Uploads) Reread(ctx context.Context, caller audit.Caller, job Job) error {
	if job.Status != Draft {
		return errStatusChanged
	}
	job.Details.Caller = caller
	return u.updateReading(ctx, &job)
}

// updateReading gives a draft a new Reading, and stores it.
func (u *Uploads) updateReading(ctx context.Context, job *Job) error {
	var (
		reading Reading
		fileJob *filejob.Job
	)
	err := u.withFile(ctx, *job, func(file sheet.File) error {
		table, opened, err := u.openFile(ctx, *job, file)
		if err != nil {
			_, reading.NotUTF8 = errors.AsType[sheet.NotUTF8Error](err)
			reading.Preview = file.Preview(job.Details.Options)
			reading.Cause = i18n.TranslateAll(err)
			return ctx.Err()
		}
		fileJob = opened
		reading = newReading(table, fileJob, job.Details.Options.Check)
		return nil
	})
	if err == nil && fileJob != nil {
		reading.Quote, err = fileJob.Quote(ctx)
	}
	if err != nil {
		return err
	}
	reading.ID = rand.Text()
	job.Details.Reading = reading
	if fileJob == nil {
		return u.store.save(ctx, *job, Draft)
	}
	return u.store.saveWithMaxCosts(ctx, *job, Draft, fileJob.MaxCosts)
}

func newReading(table *sheet.Table, fileJob *filejob.Job, check identity.Check) Reading {
	reading := Reading{
		Preview:       table.Preview(),
		Origin:        table.Origin(),
		Sample:        map[identity.Field]string{},
		RowCount:      fileJob.RowCount,
		InvalidCount:  fileJob.InvalidCount,
		HiddenCount:   fileJob.HiddenCount,
		IdentityCount: fileJob.IdentityCount(),
		InvalidRows:   fileJob.InvalidRows,
		HasMaxCosts:   true,
	}
	for _, field := range check.Fields() {
		reading.Sample[field] = fileJob.FirstIdentity().Masked(field)
	}
	return reading
}

var errUnreadable error = UserError{i18n.Errorf("This file cannot be read. Open it in a spreadsheet program and save it again.")}

// withFile calls use with the job's file, while no other file is being parsed.
func (u *Uploads) withFile(ctx context.Context, job Job, use func(sheet.File) error) (err error) {
	if err := u.parsing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer u.parsing.Release(1)
	defer func() {
		if recover() != nil { // The panic's value is not logged, because it could quote a cell.
			u.log.Error("reading an upload panicked", "file", job.ID, "stack", string(debug.Stack()))
			err = errUnreadable
		}
	}()
	file, err := u.store.readFile(ctx, job)
	if err != nil {
		return err
	}
	return use(file)
}

// openFile returns only errors that describe the file or the note, unless ctx has ended.
func (u *Uploads) openFile(ctx context.Context, job Job, file sheet.File) (*sheet.Table, *filejob.Job, error) {
	table, err := file.Open(job.Details.Options)
	if err != nil {
		return nil, nil, err
	}
	if table.Height()-table.Origin().HeaderRow > MaxRows || table.Height()*table.Width() > maxCells {
		return nil, nil, i18n.Errorf("The file has more than %d rows or %d cells. Split it.", MaxRows, maxCells)
	}
	fileJob, err := filejob.Read(ctx, table, u.newJobOptions(job))
	return table, fileJob, err
}

func (u *Uploads) newJobOptions(job Job) filejob.Options {
	options := filejob.Options{Service: u.newSubmitter(job), Note: job.Details.Note}
	if job.Details.Reading.HasMaxCosts { // Otherwise an earlier version has submitted its requests, with no group.
		options.Group = job.ID
	}
	return options
}

func (u *Uploads) readFileJob(ctx context.Context, job Job) (fileJob *filejob.Job, _ error) {
	err := u.withFile(ctx, job, func(file sheet.File) (err error) {
		_, fileJob, err = u.openFile(ctx, job, file)
		if err != nil {
			return UserError{err}
		}
		return nil
	})
	return fileJob, err
}
