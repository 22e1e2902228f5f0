package audit

import (
	"context"
	"encoding/json"
	"log/slog"

	"github.com/verifyonce/verifyonce/internal/history/event"
)

// RecordTo makes the log send its events to the history database too. It must be called before the log is used.
func (l *Log) RecordTo(recorder *event.Recorder) { l.recorder = recorder }

// NewAction returns an event's row for the history database, for a commit to record. It returns nil if there is no database.
func (l *Log) NewAction(caller Caller, auditEvent Event) *event.Action {
	if l.recorder == nil {
		return nil
	}
	return &event.Action{
		ID:           event.NewID(l.recorder.Now()),
		Name:         auditEvent.Action,
		Client:       caller.Client,
		User:         caller.User,
		Address:      caller.Address,
		ForwardedFor: caller.ForwardedFor,
		RequestID:    caller.RequestID,
		Source:       auditEvent.Source,
		Check:        auditEvent.getCheck(),
		Note:         auditEvent.Note,
		Verification: auditEvent.Verification,
	}
}

func (l *Log) recordHistory(caller Caller, auditEvent Event, attrs []slog.Attr) {
	if l.recorder == nil || auditEvent.IsRecorded {
		return
	}
	action := l.NewAction(caller, auditEvent)
	if auditEvent.Replaces != nil {
		action.ID = auditEvent.Replaces.ID
		action.IsRejection = true
	}
	if auditEvent.Action != Forget { // The database must keep no tag of an erased identity.
		action.Tags = new(l.keyring().Current().TagFields(auditEvent.Identity))
	}
	action.Details = formatDetails(auditEvent.Verifications, attrs)
	l.recorder.Append(event.Event{Action: action})
}

// formatDetails returns a JSON object, or an empty string if it would have no member.
func formatDetails(verifications []string, attrs []slog.Attr) string {
	if verifications != nil {
		attrs = append([]slog.Attr{slog.Any("verifications", verifications)}, attrs...)
	}
	if len(attrs) == 0 {
		return ""
	}
	members := map[string]json.RawMessage{}
	for _, attr := range attrs {
		members[attr.Key], _ = json.Marshal(attr.Value.Any())
	}
	details, _ := json.Marshal(members)
	return string(details)
}

func (l *Log) flushHistory() error {
	if l.recorder == nil {
		return nil
	}
	return l.recorder.Flush(context.Background())
}
