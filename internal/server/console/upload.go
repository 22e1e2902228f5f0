package console

import (
	"cmp"
	"context"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"
	"unicode"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
	"github.com/verifyonce/verifyonce/internal/tabular/upload"
)

const (
	uploadTimeout     = 5 * time.Minute
	maxFileNameLength = 100
)

func (c *console) uploadFile(req *request) error {
	body := c.startUpload(req)
	defer body.release()

	file, fields, err := receiveUpload(req, body)
	body.finishReceiving()
	if errors.Is(err, errUploadMemoryFull) {
		return err
	}
	if err != nil {
		req.detachContext()
		req.ErrorMessage = req.Lang.Error(err)
		return c.listFiles(req)
	}
	payer, payerErr := req.resolvePayer(fields.Get("client"))
	check, checkErr := req.resolveCheck(fields.Get("check"))
	if err := cmp.Or(payerErr, checkErr); err != nil {
		return err
	}
	job, err := c.Uploads.Add(req.ctx(), payer, file, sheet.Options{Check: check})
	if _, isUserError := errors.AsType[upload.UserError](err); isUserError {
		req.ErrorMessage = req.Lang.Error(err)
		return c.listFiles(req)
	}
	if err != nil {
		return err
	}
	return req.redirect("/files/" + job.ID)
}

// detachContext lets a handler render a page after a failed read of the body, which cancels the context although the user may be waiting.
func (req *request) detachContext() {
	req.httpRequest = req.httpRequest.WithContext(context.WithoutCancel(req.ctx()))
}

// startUpload extends the connection's deadlines, and counts the body against uploadMemory. The caller must release the body.
func (c *console) startUpload(req *request) *uploadBody {
	controller := http.NewResponseController(req.writer)
	_ = controller.SetReadDeadline(time.Now().Add(uploadTimeout))
	_ = controller.SetWriteDeadline(time.Now().Add(2 * uploadTimeout))
	return c.uploadMemory.track(req.httpRequest.Body, func() { _ = controller.SetReadDeadline(time.Now()) })
}

var errTooLarge = i18n.Errorf("The file is larger than %d MiB. Split it.", upload.MaxBytes>>20)

// receiveUpload reads the parts itself, since ParseMultipartForm would put a large file on the disk.
func receiveUpload(req *request, body io.ReadCloser) (file sheet.File, fields url.Values, _ error) {
	if req.httpRequest.ContentLength > upload.MaxBytes+maxFormBytes {
		return file, nil, errTooLarge
	}
	req.httpRequest.Body = http.MaxBytesReader(req.writer, body, upload.MaxBytes+maxFormBytes)
	fields = url.Values{}
	parts, err := req.httpRequest.MultipartReader()
	for err == nil {
		var (
			part *multipart.Part
			data []byte
		)
		part, err = parts.NextPart()
		if err != nil {
			break
		}
		data, err = io.ReadAll(part)
		if part.FormName() == "file" {
			file = sheet.File{Name: sanitizeFileName(part.FileName()), Data: data}
		} else {
			fields.Set(part.FormName(), string(data))
		}
	}

	_, isOverLimit := errors.AsType[*http.MaxBytesError](err)
	switch {
	case isOverLimit || len(file.Data) > upload.MaxBytes:
		return file, nil, errTooLarge
	case errors.Is(err, errUploadMemoryFull):
		return file, nil, err
	case err != io.EOF: //nolint:errorlint // The error of a truncated body wraps io.EOF.
		return file, nil, i18n.Errorf("The file did not arrive in full. Upload it again.")
	case len(file.Data) == 0:
		return file, nil, i18n.Errorf("Choose a file that is not empty.")
	}
	return file, fields, nil
}

// sanitizeFileName keeps the end of a long name, because the extension determines the file's format.
func sanitizeFileName(name string) string {
	name = strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return -1
		}
		return r
	}, path.Base(strings.ReplaceAll(name, `\`, "/")))
	runes := []rune(name)
	return string(runes[max(0, len(runes)-maxFileNameLength):])
}
