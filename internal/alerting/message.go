package alerting

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/internal/alerting/channel"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

// eventType is the type of an event in a webhook's body.
type eventType string

const (
	conditionStarted eventType = "condition.started"
	conditionEnded   eventType = "condition.ended"
	dailySummary     eventType = "summary"
	testMessage      eventType = "test"
)

// event is one thing to tell a channel. It is translated when it is sent.
type event struct {
	ID   string    `json:"id"`
	Type eventType `json:"type"`
	At   time.Time `json:"at"`

	Condition Condition     `json:"condition,omitzero"`
	Duration  time.Duration `json:"duration,omitempty"` // Of a condition that has ended.
	Summary   summary       `json:"summary,omitzero"`
}

// summary has the totals of one day.
type summary struct {
	Day            calendar.Day  `json:"day"`
	Totals         ledger.Totals `json:"totals"`
	FailedCount    int64         `json:"failed_count"`
	ConditionCount int           `json:"condition_count"` // Those that are active when it is sent.
}

func readSummary(ctx context.Context, source *ledger.Ledger, day calendar.Day) (summary, error) {
	usage, err := source.Usage(ctx, day, day)
	if err != nil {
		return summary{}, err
	}
	failures, err := source.Failures(ctx, day)
	result := summary{Day: day, Totals: usage.Total()}
	for group, count := range failures {
		if group.Cause != ledger.WebhookGivenUp {
			result.FailedCount += count
		}
	}
	return result, err
}

func (s summary) describe(lang i18n.Lang) string {
	totals := s.Totals
	lines := []string{
		lang.T("Summary of %s", s.Day),
		lang.T("Requests: %d, of which %d were duplicates and %d were invalid.", totals.Requests(), totals.Shared(), totals.Invalid),
		lang.T("Billed calls: %d. Spent: %s. Saved: %s.", totals.Billed, totals.Spent, totals.Saved),
		lang.T("Calls in doubt: %d. Failed verifications: %d.", totals.InDoubt, s.FailedCount),
		lang.T("Active conditions: %d.", s.ConditionCount),
	}
	if totals.HasSimulated {
		lines = append(lines, lang.T("These totals include simulated calls."))
	}
	return strings.Join(lines, "\n")
}

func (e event) describe(lang i18n.Lang, days calendar.Calendar) string {
	clock := days.In(e.At).Format(time.DateTime + " UTC-07:00")
	switch {
	case e.Type == dailySummary:
		return e.Summary.describe(lang)
	case e.Type == testMessage:
		return lang.T("This is a test message, sent at %s. Notifications reach this channel.", clock)
	case e.Type == conditionEnded:
		return lang.T("RESOLVED at %s, after %s. The condition was:", clock, formatDuration(lang, e.Duration)) + "\n" + e.Condition.Describe(lang)
	case e.Condition.Severity() == Critical:
		return lang.T("ALERT since %s:", clock) + "\n" + e.Condition.Describe(lang)
	}
	return lang.T("WARNING since %s:", clock) + "\n" + e.Condition.Describe(lang)
}

func formatDuration(lang i18n.Lang, duration time.Duration) string {
	if duration < 2*time.Minute {
		return lang.T("%d s", int(duration.Seconds()))
	}
	return lang.T("%d min", int(duration.Minutes()))
}

// composeMessage includes the first event, and as many of the following ones as fit.
// The text always starts with "[verifyonce]", which can serve as a robot's keyword.
func composeMessage(target channel.Config, days calendar.Calendar, events []event) channel.Message {
	message := channel.Message{Text: strings.TrimSpace("[verifyonce] " + target.Label)}
	separator := "\n"
	for _, e := range events {
		text := e.describe(target.Lang(), days)
		if len(message.Events) > 0 && channel.MeasureText(message.Text+separator+text) > channel.MaxTextSize {
			break
		}
		message.Text += separator + text
		separator = "\n\n"
		message.Events = append(message.Events, channel.Event{
			ID:        e.ID,
			Type:      string(e.Type),
			Timestamp: e.At.UTC().Truncate(time.Second),
			Condition: string(e.Condition.Name),
			Severity:  string(e.Condition.Severity()),
			Subject:   e.Condition.Subject,
			Check:     e.Condition.Check,
			Text:      text,
		})
	}
	message.ID = fmt.Sprintf("msg_%s_%d", events[0].ID, len(message.Events))
	return message
}

// SendTestMessage makes one attempt, and needs no Redis.
func SendTestMessage(ctx context.Context, target channel.Config, days calendar.Calendar) error {
	return target.Send(ctx, composeMessage(target, days, []event{{ID: rand.Text(), Type: testMessage, At: time.Now()}}))
}

// FormatChannelName names the item of notifications at index, without its URL.
func FormatChannelName(index int, target channel.Config) string {
	return fmt.Sprintf("notifications[%d] (%s)", index, target.Protocol)
}
