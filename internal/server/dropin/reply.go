package dropin

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/admission"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// rejection is the reason why a response has no verdict. Each dialect maps it to a code of its cloud.
type rejection int

const (
	noRejection rejection = iota
	unknownKey
	wrongSignature
	expiredTimestamp
	bodyTooLarge
	incompleteBody
	unknownAction
	unknownVersion
	encryptedFields
	missingField
	invalidInput
	unsupportedCheck
	unsupportedNumber // A verdict, which Alibaba reports as an error.
	quotaExceeded
	budgetExhausted
	identityCapped
	verificationPending // The verification continues, and a retry joins it.
	verificationFailed
	internalError
	unavailable
)

// httpStatus returns the status that /v1 would return, so that metrics and alerts mean the same for every entry point.
func (r rejection) httpStatus() int {
	switch r {
	case unknownKey, wrongSignature, expiredTimestamp:
		return http.StatusUnauthorized
	case bodyTooLarge:
		return http.StatusRequestEntityTooLarge
	case incompleteBody:
		return http.StatusBadRequest
	case unknownAction, unknownVersion:
		return http.StatusNotFound
	case encryptedFields, missingField, invalidInput, unsupportedCheck:
		return http.StatusUnprocessableEntity
	case quotaExceeded:
		return http.StatusTooManyRequests
	case verificationPending:
		return http.StatusAccepted
	case internalError:
		return http.StatusInternalServerError
	case unavailable:
		return http.StatusServiceUnavailable
	}
	return http.StatusOK
}

// reply is a verdict or a rejection, before a dialect translates it.
type reply struct {
	state.Result

	rejection rejection
	field     identity.Field // The invalid field, if it is known.
	message   string
}

func newRejection(cause rejection, message string) reply {
	return reply{rejection: cause, message: message}
}

func newFieldRejection(field identity.Field, message string) reply {
	return reply{rejection: invalidInput, field: field, message: message}
}

// Error implements error, so that a validation error's reply can pass through admission in Item.Err.
func (r reply) Error() string { return r.message }

var rejectionsByFailure = map[state.Failure]rejection{
	state.VendorRejected:  invalidInput,
	state.VendorLimit:     identityCapped,
	state.VendorAccount:   budgetExhausted,
	state.BudgetExhausted: budgetExhausted,
	state.TooManyAttempts: identityCapped,
}

// newBodyErrorReply returns the rejection for an error in reading the request's body.
func newBodyErrorReply(err error) reply {
	message := fmt.Sprintf("The body is over the limit of %d KiB, or did not arrive in full.", maxBodyBytes>>10)
	if _, isOverLimit := errors.AsType[*http.MaxBytesError](err); isOverLimit {
		return newRejection(bodyTooLarge, message)
	}
	return newRejection(incompleteBody, message)
}

func newErrorReply(item admission.Item) reply {
	if invalid, ok := errors.AsType[reply](item.Err); ok {
		return invalid
	}
	classified := admission.Classify(item.Err)
	switch classified.Code {
	case admission.QuotaExceeded:
		return newRejection(quotaExceeded, fmt.Sprintf("This client has used up its quota of requests for the next %.0f s.",
			classified.RetryAfter.Seconds()))
	case admission.CheckNotSupported:
		check := item.Request.Identity.Check.String()
		return newRejection(unsupportedCheck, "No vendor that this client may use supports the check "+check+".")
	case admission.BacklogFull:
		return newRejection(unavailable, "The service is at capacity. Retry in a few seconds.")
	case admission.Unavailable:
		return newRejection(unavailable, fmt.Sprintf("The service is unavailable: %s. It is safe to send the request again.", classified.Reason))
	}
	return newRejection(internalError, "An unexpected error occurred. The log of verifyonce has it under this request id.")
}

func newReply(item admission.Item) reply {
	switch {
	case item.Err != nil:
		return newErrorReply(item)
	case item.IsOpen():
		return newRejection(verificationPending, "The verification is still running. Send the request again, which costs nothing more.")
	case !item.InvalidatedAt.IsZero(): // These protocols cannot mark a verdict as revoked.
		return newRejection(verificationFailed, "An operator has revoked the verdict. Send the request again for a new one.")
	case item.Failure == "":
		return reply{Result: item.Result}
	}
	message, _ := item.Failure.Explain()
	if cause, ok := rejectionsByFailure[item.Failure]; ok {
		return newRejection(cause, message)
	}
	return newRejection(verificationFailed, message)
}

// findVerdictCode returns the parts of the action's code for r.Verdict.
func (c call) findVerdictCode(r reply) []string {
	detail := ""
	if c.requestsDetail() {
		detail = r.Detail
	}
	return c.action.FindCode(outcome.Kind(c.mapVerdict(r.Verdict)), detail)
}

// mapVerdict returns no_record for a verdict that the action has no code for, such as unsupported in a check with no phone number.
func (c call) mapVerdict(verdict outcome.Verdict) outcome.Verdict {
	if c.action.FindCode(outcome.Kind(verdict), "") == nil {
		return outcome.NoRecord
	}
	return verdict
}
