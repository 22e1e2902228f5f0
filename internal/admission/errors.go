package admission

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/redisdb"
)

// Code classifies why a request was rejected. Each entry point translates the codes into its own protocol.
type Code string

// The codes.
const (
	Invalid           Code = "invalid"
	CheckNotSupported Code = "not_sold"
	NotFound          Code = "not_found"
	QuotaExceeded     Code = "quota_exceeded"
	BacklogFull       Code = "backlog_full"
	TooManyBatches    Code = "too_many_batches"
	Unavailable       Code = "unavailable" // Redis or the audit log cannot be used.
	Internal          Code = "internal"    // A bug or damaged data. The log has the cause.
)

// Error is the type of every error that this package returns or puts into an Item.
type Error struct {
	Code       Code
	Reason     redisdb.UnavailableError // For Unavailable. It is safe to show to any caller.
	RetryAfter time.Duration            // For QuotaExceeded.
	cause      error
}

func (e *Error) Error() string {
	if e.cause == nil {
		return string(e.Code)
	}
	return string(e.Code) + ": " + e.cause.Error()
}

func (e *Error) Unwrap() error { return e.cause }

// NewInvalid wraps an entry point's own validation error. It returns nil if cause is nil.
func NewInvalid(cause error) error {
	if cause == nil {
		return nil
	}
	return &Error{Code: Invalid, cause: cause}
}

// Classify is the only function that assigns a code to an error. It returns the zero Error for nil.
func Classify(err error) Error {
	if err == nil {
		return Error{}
	}
	if classified, ok := errors.AsType[*Error](err); ok {
		return *classified
	}
	if errors.Is(err, audit.ErrUnwritable) {
		return Error{Code: Unavailable, Reason: redisdb.UnavailableError(audit.ErrUnwritable.Error()), cause: err}
	}
	if reason, unavailable := redisdb.Diagnose(err); unavailable {
		return Error{Code: Unavailable, Reason: reason, cause: err}
	}
	if errors.Is(err, context.Canceled) {
		return Error{Code: Unavailable, Reason: "the request was cancelled before Redis replied", cause: err}
	}
	return Error{Code: Internal, cause: err}
}

// classifyAndLog logs the cause of an error that the caller sees only as a code.
func (s *Service) classifyAndLog(ctx context.Context, caller Caller, err error) error {
	if err == nil {
		return nil
	}
	classified := Classify(err)
	level := slog.LevelWarn
	if classified.Code == Internal {
		level = slog.LevelError
	}
	if classified.cause != nil && ctx.Err() == nil {
		s.Log.Log(ctx, level, "a request failed", "client", caller.Client, "request_id", caller.RequestID, "error", err)
	}
	return &classified
}
