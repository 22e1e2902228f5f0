// Package audit writes and searches the audit log, which records each caller's actions. An identity appears only as keyed tags.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/logwriter"
	"github.com/verifyonce/verifyonce/internal/value/note"
)

// The log message of every audit line, and the keys of its identity tags.
const (
	logMessage  = "audit"
	phoneTagKey = "phone_tag"
	idTagKey    = "id_number_tag"
)

// The actions that are treated differently from the others.
const (
	Submit = "submit" // A request to verify an identity.
	Forget = "forget" // An erasure.
)

// ErrUnwritable means that the log is blocked, closed or full, so an action that needs an audit line must be rejected.
var ErrUnwritable = errors.New("the audit log cannot be written")

// Event describes one action of a caller.
type Event struct {
	Action        string
	Source        string // The source of the result, or else the reason why there is none.
	Verification  string
	Verifications []string          // Replaces Verification if it is not nil.
	Identity      identity.Identity // May have only a phone number or only an ID number.
	Note          note.Note

	IsRecorded bool          // A commit has recorded it for the history database already.
	Replaces   *event.Action // From NewAction. A commit may have recorded it, although the request was then rejected.
}

// getCheck returns the name of the event's check, if it has one.
func (e Event) getCheck() string {
	if e.Identity.Name == "" && e.Action != Submit {
		return ""
	}
	return e.Identity.Check.String()
}

// FormatIDs converts verification ids for Event.Verifications. The result is never nil.
func FormatIDs[ID ~string](ids []ID) []string {
	texts := make([]string, len(ids))
	for index, id := range ids {
		texts[index] = string(id)
	}
	return texts
}

// Log writes audit lines. It is safe for concurrent use.
type Log struct {
	handler    *logwriter.Handler
	keyring    func() *keyring.Keyring
	rejections rejections
	recorder   *event.Recorder // Nil if there is no history database.
}

// New returns an audit log that writes to the same output as log.
func New(log *slog.Logger, ring func() *keyring.Keyring) *Log {
	return &Log{handler: logwriter.HandlerOf(log), keyring: ring}
}

// Check returns ErrUnwritable if an earlier line has failed or timed out, and has not been written since.
func (l *Log) Check() error { return wrapError(l.handler.Err()) }

// Probe is Check for an action that cannot be undone and precedes its line. It tests the log by writing an ordinary line.
func (l *Log) Probe() error {
	err := l.Check()
	if err != nil {
		return err
	}
	slog.New(l.handler.Lossless).Info("checking that the audit log is writable")
	return l.SyncLog()
}

// Write writes the line of an action that is about to start. If it returns an error, the action must be rejected.
func (l *Log) Write(caller Caller, event Event, attrs ...slog.Attr) error {
	err := l.Check()
	if err != nil {
		return err
	}
	l.Append(caller, event, attrs...)
	return l.Sync()
}

// Sync waits until the appended events are in the log, and are durably queued for the history database.
func (l *Log) Sync() error { return cmp.Or(l.SyncLog(), l.flushHistory()) }

// SyncLog waits until the appended lines have been written. If it returns ErrUnwritable, they are written once the log recovers.
func (l *Log) SyncLog() error { return wrapError(l.handler.Sync()) }

func wrapError(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnwritable, cause)
}

// Append buffers the line of an action that has happened. Call Check or Probe before the action, and Sync before reporting success.
func (l *Log) Append(caller Caller, event Event, attrs ...slog.Attr) {
	l.recordHistory(caller, event, attrs)
	ctx := context.Background()
	if !l.handler.Enabled(ctx, slog.LevelInfo) {
		return
	}
	verification := slog.String("verification", event.Verification)
	if event.Verifications != nil {
		verification.Value = slog.AnyValue(event.Verifications)
	}
	lineAttrs := make([]slog.Attr, 0, 16)
	lineAttrs = append(lineAttrs, slog.String("action", event.Action), slog.String("who", cmp.Or(caller.Client, caller.User)), verification)
	lineAttrs = append(lineAttrs, attrs...)
	lineAttrs = append(lineAttrs, slog.String("source", event.Source), slog.String("request_id", caller.RequestID))

	keys := l.keyring().Current()
	reference, purpose := event.Note.Split()
	for _, optional := range [...]struct{ key, value string }{
		{"check", event.getCheck()}, {"user", caller.User}, {"address", caller.Address}, {"forwarded_for", caller.ForwardedFor},
		{"reference", reference}, {"purpose", purpose},
		{phoneTagKey, keys.AuditTag(event.Identity.Phone)}, {idTagKey, keys.AuditTag(event.Identity.IDNumber)},
	} {
		if optional.value != "" {
			lineAttrs = append(lineAttrs, slog.String(optional.key, optional.value))
		}
	}
	// slog.Logger is bypassed, because it would walk the stack for a source position that is never printed.
	record := slog.NewRecord(time.Now(), slog.LevelInfo, logMessage, 0)
	record.AddAttrs(lineAttrs...)
	_ = l.handler.Lossless.Handle(ctx, record)
}
