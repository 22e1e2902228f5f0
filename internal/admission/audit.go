package admission

import (
	"cmp"

	"github.com/verifyonce/verifyonce/internal/audit"
)

// auditItems appends one line for each item, and waits until they have been written.
func (s *Service) auditItems(caller Caller, action string, items []Item) error {
	for index := range items {
		s.Audit.Append(caller, items[index].newAuditEvent(action))
	}
	return s.Audit.SyncLog() // An admitted request is in the history already, and a rejected one must not wait for Redis.
}

func (item *Item) newAuditEvent(action string) audit.Event {
	event := audit.Event{
		Action:       action,
		Source:       item.auditSource(),
		Verification: string(cmp.Or(item.ID, item.UnconfirmedID)),
		Identity:     item.Request.Identity,
		IsRecorded:   action == audit.Submit && item.Err == nil,
	}
	if action == audit.Submit {
		event.Replaces = item.action
	}
	if event.Source != string(Invalid) { // An invalid item's note has not been checked for personal data.
		event.Note = item.Request.Note
	}
	return event
}

// auditSource returns the source of the item's result, or else the reason for its rejection.
func (item *Item) auditSource() string {
	code := Classify(item.Err).Code
	switch code {
	case "":
		return string(item.Source)
	case BacklogFull, TooManyBatches:
		return "overloaded"
	case CheckNotSupported:
		return string(Invalid)
	default:
		return string(code)
	}
}
