package console

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/filejob"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
	"github.com/verifyonce/verifyonce/internal/tabular/upload"
)

type filesPage struct {
	*request

	Check             identity.Check
	Jobs              []upload.Job
	MaxBytes, MaxRows int
}

// MaxMiB is MaxBytes in mebibytes.
func (p filesPage) MaxMiB() int { return p.MaxBytes >> 20 }

func (c *console) listFiles(req *request) error {
	jobs, err := c.Uploads.List(req.ctx(), func(job upload.Job) bool { return req.canSeeClient(job.Client) })
	if err != nil {
		return err
	}
	req.setURL("/files", true)
	return req.render("files", filesPage{request: req, Check: req.Checks()[0], Jobs: jobs, MaxBytes: upload.MaxBytes, MaxRows: upload.MaxRows})
}

// FormatJobStatus returns the translated status of job, with the number of failures if it is done and has any.
func (req *request) FormatJobStatus(job upload.Job) string {
	if job.Status == upload.Done && job.FailedCount() > 0 {
		return req.Lang.T("Ended, %s failed", humanize.Comma(int64(job.FailedCount())))
	}
	return req.Lang.Code(string(job.Status))
}

// withJob returns a handler that calls serve with the job whose id is in the path. Another client's job is reported as not found.
func (c *console) withJob(serve func(*request, upload.Job) error) handler {
	return func(req *request) error {
		id := req.httpRequest.PathValue("id")
		jobs, err := c.Uploads.List(req.ctx(), func(job upload.Job) bool { return job.ID == id && req.canSeeClient(job.Client) })
		if err != nil {
			return err
		}
		if jobs == nil {
			return req.renderMessage(http.StatusNotFound, req.Lang.Error(upload.ErrNotFound))
		}
		return serve(req, jobs[0])
	}
}

type filePage struct {
	*request
	upload.Reading

	Job   upload.Job
	Check identity.Check
}

type encodingChoice struct{ Name, Label string }

// Encodings lists the encodings in which office programs save text.
func (filePage) Encodings() []encodingChoice {
	return []encodingChoice{{"", "UTF-8"}, {"gb18030", "GBK / GB18030"}, {"big5", "Big5"}, {"utf-16le", "UTF-16"}}
}

// FindColumn returns the column that a field is read from, or nil.
func (p filePage) FindColumn(field identity.Field) *sheet.Column {
	if index := slices.IndexFunc(p.Origin.Columns, func(column sheet.Column) bool { return column.Field == field }); index >= 0 {
		return &p.Origin.Columns[index]
	}
	return nil
}

func (c *console) showFile(req *request, job upload.Job) error {
	req.setURL("/files/"+job.ID, job.IsActive() || job.CanResume()) // Another user may resume it.
	return req.render("file", filePage{request: req, Reading: job.Details.Reading, Job: job, Check: job.Details.Options.Check})
}

func (c *console) changeFile(req *request, job upload.Job) (err error) {
	nextPath := "/files/" + job.ID
	switch req.httpRequest.PathValue("action") {
	case "read":
		job.Details.Options, err = parseReadOptions(req, job.Details.Reading.Preview.Sheet)
		if err == nil {
			err = c.rereadFile(req, job)
		}
	case "read-as-gbk":
		job.Details.Options.Encoding = "gb18030"
		err = c.rereadFile(req, job)
	case "start":
		err = c.startFile(req, job)
	case "cancel":
		err = c.Uploads.Cancel(req.ctx(), req.newCaller(), job)
	case "resume":
		err = c.Uploads.Resume(req.ctx(), req.newCaller(), job)
	case "erase":
		nextPath = "/files"
		err = c.Uploads.Erase(req.ctx(), req.newCaller(), job)
	}
	if err != nil {
		return err
	}
	return req.redirect(nextPath)
}

func (c *console) rereadFile(req *request, job upload.Job) (err error) {
	job.Details.Note, err = parseFileNote(req, job)
	if err != nil {
		return err
	}
	return c.Uploads.Reread(req.ctx(), req.newCaller(), job)
}

func (c *console) startFile(req *request, job upload.Job) error {
	note, err := parseFileNote(req, job)
	if err != nil {
		return err
	}
	return c.Uploads.Start(req.ctx(), req.newCaller(), job, req.FormValue("reading"), note)
}

// parseFileNote returns the job's own note if the form has none of its fields.
func parseFileNote(req *request, job upload.Job) (filejob.Note, error) {
	note := filejob.Note{Reference: strings.TrimSpace(req.FormValue("reference")), Purpose: strings.TrimSpace(req.FormValue("purpose"))}
	if !req.httpRequest.PostForm.Has("reference") && !req.httpRequest.PostForm.Has("purpose") {
		return job.Details.Note, nil
	}
	return note, validateNote(note, req.Now)
}

func validateNote(input filejob.Note, now time.Time) error {
	if err := cmp.Or(identity.CheckTypedToken(input.Reference, now), identity.CheckTypedToken(input.Purpose, now)); err != nil {
		return upload.NewUserError(i18n.Errorf("the reference and the purpose %w", err))
	}
	return nil
}

// parseReadOptions discards the column choices if the form names another sheet than shownSheet, for which they were made.
func parseReadOptions(req *request, shownSheet string) (sheet.Options, error) {
	check, err := req.resolveCheck(req.FormValue("check"))
	options := sheet.Options{Check: check, Encoding: req.FormValue("encoding"), Sheet: req.FormValue("sheet")}
	if options.Sheet != "" && options.Sheet != shownSheet {
		return options, err
	}
	options.NoHeader = req.FormValue("no_header") != ""
	for _, field := range check.Fields() {
		options.SetChoice(field, req.FormValue(string(field)))
	}
	return options, err
}

func (c *console) downloadResults(req *request, job upload.Job) error {
	results, err := c.Uploads.RenderResults(req.ctx(), req.newCaller(), job, req.Lang)
	if err != nil {
		return err
	}
	req.setDownloadHeaders(req.Lang.T("checked-%s", results.Name), "application/octet-stream")
	_, _ = req.writer.Write(results.Data) // It fails only if the connection has closed.
	return nil
}
