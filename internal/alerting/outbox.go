package alerting

import (
	"errors"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/internal/alerting/channel"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

const (
	// minSendInterval allows 15 messages a minute. DingTalk and WeCom allow 20.
	minSendInterval = 4 * time.Second
	maxRetryDelay   = 30 * time.Second

	// Another process repeats a delivery whose result has not been stored after deliveryTimeout.
	deliveryTimeout = channel.Timeout + 10*time.Second

	minThrottleDelay = 30 * time.Second
	maxThrottleDelay = 10 * time.Minute

	maxPendingEvents = 200

	// A channel is reported as failing after this many consecutive failures.
	maxSilentFailures = 2
)

// outbox is the queue of one channel. It is a pure value, and its times are monotonic.
type outbox struct {
	Pending       []event      `json:"pending,omitempty"`
	NextAttemptAt time.Time    `json:"next_attempt_at,omitzero"`
	FailureCount  int          `json:"failure_count,omitempty"`
	LastError     string       `json:"last_error,omitempty"`
	SummaryDay    calendar.Day `json:"summary_day,omitempty"` // The last day that has been summarized.
}

// deliveryResult is the outcome of one attempt to send message.
type deliveryResult struct {
	channelID string
	message   channel.Message
	err       error
}

// enqueue discards the oldest events of a full outbox.
func (o *outbox) enqueue(events ...event) {
	o.Pending = append(o.Pending, events...)
	o.Pending = o.Pending[max(0, len(o.Pending)-maxPendingEvents):]
}

// claim reports whether the caller may now send a message. It must then call recordResult.
func (o *outbox) claim(now time.Time) bool {
	if len(o.Pending) == 0 || now.Before(o.NextAttemptAt) {
		return false
	}
	o.NextAttemptAt = now.Add(deliveryTimeout)
	return true
}

func (o *outbox) recordResult(now time.Time, result deliveryResult) {
	if result.err == nil {
		o.Pending = slices.DeleteFunc(o.Pending, func(pending event) bool {
			return slices.ContainsFunc(result.message.Events, func(sent channel.Event) bool { return sent.ID == pending.ID })
		})
		o.NextAttemptAt = now.Add(minSendInterval)
		o.FailureCount = 0
		o.LastError = ""
		return
	}
	delay := min(minSendInterval<<min(o.FailureCount, 8), maxRetryDelay)
	if throttled, ok := errors.AsType[*channel.ThrottledError](result.err); ok {
		delay = min(max(minThrottleDelay, throttled.RetryAfter), maxThrottleDelay)
	}
	o.NextAttemptAt = now.Add(delay)
	o.FailureCount++
	o.LastError = result.err.Error()
}

func (o *observation) listChannelConditions() (conditions []Condition) {
	for index, target := range o.config.Notifications {
		if box := o.notifications.Outboxes[target.ID()]; box != nil && box.FailureCount > maxSilentFailures {
			key := Key{Name: NotificationsFailing, Subject: FormatChannelName(index, target)}
			conditions = append(conditions, Condition{Key: key, Cause: box.LastError})
		}
	}
	return conditions
}
