package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/admission"
)

// No problem quotes the request, which may contain personal data.
var (
	errOtherCharset = newProblem(http.StatusBadRequest, "not_utf8",
		"Content-Type declares a charset other than UTF-8. Encode the body as UTF-8, and declare charset=utf-8 or no charset.", 0)
	errCompressed = newProblem(http.StatusBadRequest, "compressed_body", "The body is compressed. Send it with no Content-Encoding.", 0)
	errQuery      = newInvalidProblem([]client.FieldError{{
		Field: "query", Code: "unknown_field", Message: "is not supported: put options in the JSON body, and wait=N in the Prefer header",
	}})
	errNotUTF8        = newProblem(http.StatusBadRequest, "not_utf8", "The body must be encoded as UTF-8.", 0)
	errIncompleteBody = newProblem(http.StatusBadRequest, "incomplete_body", "The body did not arrive in full.", 0)
	errUnauthorized   = newProblem(http.StatusUnauthorized, "unauthorized", "Send a valid key as Authorization: Bearer KEY.", 0)
	errNotFound       = newProblem(http.StatusNotFound, "not_found",
		"No such verification: it is unknown or expired, or this client did not request it.", 0)
	errNoSuchPath  = newProblem(http.StatusNotFound, "no_such_path", "No such path. The API is described at /openapi.json.", 0)
	errWrongMethod = newProblem(http.StatusMethodNotAllowed, "wrong_method", "This path does not support that method.", 0)
	errOverloaded  = newProblem(http.StatusServiceUnavailable, "overloaded", "The service is at capacity. Stored results are still served.",
		5*time.Second)
	errTooManyBatches = newProblem(http.StatusServiceUnavailable, "overloaded",
		"Too many batches are being submitted at once. No item of this batch was accepted.", 2*time.Second)
	errInternal = newProblem(http.StatusInternalServerError, "internal",
		"An unexpected error occurred. Search the server's log for this response's X-Request-Id.", 0)
)

func newProblem(status int, code, detail string, retryAfter time.Duration) *client.Problem {
	return &client.Problem{
		Type: "about:blank", Title: http.StatusText(status), Status: status, Code: code, Detail: detail, RetryAfter: retryAfter,
	}
}

func newNotJSONProblem(cause string) *client.Problem {
	return newProblem(http.StatusBadRequest, "not_json", "The body must be one JSON object, but "+cause+".", 0)
}

func newTooLargeProblem(limit int64) *client.Problem {
	return newProblem(http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("The body is over the limit of %d KiB.", limit>>10), 0)
}

func newInvalidProblem(fields []client.FieldError) *client.Problem {
	causes := make([]string, len(fields))
	for i, field := range fields {
		causes[i] = field.Field + " " + field.Message
	}
	problem := newProblem(http.StatusUnprocessableEntity, "invalid", strings.Join(causes, "; "), 0)
	problem.Fields = fields
	return problem
}

// toProblem converts err, which is a *client.Problem or has an admission code.
func toProblem(err error) *client.Problem {
	if known, ok := errors.AsType[*client.Problem](err); ok {
		return known
	}
	rejection := admission.Classify(err)
	switch rejection.Code {
	case admission.QuotaExceeded:
		const detail = "This client's request quota is used up. Retry after the time in Retry-After."
		return newProblem(http.StatusTooManyRequests, "quota_exceeded", detail, rejection.RetryAfter)
	case admission.BacklogFull:
		return errOverloaded
	case admission.TooManyBatches:
		return errTooManyBatches
	case admission.CheckNotSupported:
		const message = "is supported by no vendor that this client may use"
		return newInvalidProblem([]client.FieldError{{Field: "check", Code: "not_sold", Message: message}})
	case admission.NotFound:
		return errNotFound
	case admission.Unavailable:
		detail := fmt.Sprintf("The service is unavailable: %s. It is safe to send the request again.", rejection.Reason)
		return newProblem(http.StatusServiceUnavailable, "unavailable", detail, time.Second)
	}
	return errInternal
}

func writeProblem(w http.ResponseWriter, problem *client.Problem) (status int) {
	if problem.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(problem.RetryAfter.Seconds()))))
	}
	writeJSON(w, problem.Status, "application/problem+json", problem)
	return problem.Status
}

func writeJSON(w http.ResponseWriter, status int, contentType string, body any) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the caller has disconnected.
}
