package alerting

import (
	"crypto/rand"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/internal/alerting/channel"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

// leaseTTL is how long the leader may miss its evaluations before another process replaces it.
const leaseTTL = 8 * time.Second

// notifierState is what has been announced and what remains to be sent. It is a pure value, and its times are monotonic.
// Compare-and-set makes each event and each delivery unique, so the lease only saves work and selects who reports an outage.
type notifierState struct {
	Leader      member    `json:"leader,omitzero"`
	LeaseUntil  time.Time `json:"lease_until,omitzero"`
	Members     []member  `json:"members,omitempty"` // The running processes, as the leader saw them last.
	EvaluatedAt time.Time `json:"evaluated_at,omitzero"`

	Tracker  tracker            `json:"tracker,omitempty"`
	Outboxes map[string]*outbox `json:"outboxes,omitempty"` // By channel.Config.ID.

	OutageEndedAt time.Time `json:"outage_ended_at,omitzero"` // When the end of an outage of Redis was last enqueued.
}

// member identifies a process.
type member struct {
	Host string `json:"host"`
	PID  int    `json:"pid"`
}

// delivery is a message that its process must now send.
type delivery struct {
	index   int // In the config's notifications.
	target  channel.Config
	message channel.Message
}

// acquireLease reports whether self is the leader.
func (s *notifierState) acquireLease(self member, now time.Time) bool {
	if !s.isLeaseAvailable(self, now) {
		return false
	}
	s.Leader = self
	s.LeaseUntil = now.Add(leaseTTL)
	return true
}

func (s *notifierState) isLeaseAvailable(self member, now time.Time) bool {
	return s.Leader == self || !now.Before(s.LeaseUntil)
}

// setChannels deletes the outboxes of removed channels. A new channel is told of the conditions that have been announced.
func (s *notifierState) setChannels(now instant, targets []channel.Config) {
	previous := s.Outboxes
	s.Outboxes = map[string]*outbox{}
	for _, target := range targets {
		box := previous[target.ID()]
		if box == nil {
			box = &outbox{}
			box.enqueue(s.Tracker.listAnnounced(now)...)
		}
		s.Outboxes[target.ID()] = box
	}
}

// evaluate enqueues and returns the events that are due.
func (s *notifierState) evaluate(now instant, active []Condition) []event {
	if now.monotonic.Sub(s.EvaluatedAt) >= 2*leaseTTL {
		s.Tracker.restartDelays()
	}
	s.EvaluatedAt = now.monotonic
	// A channel that has recovered needs no message about its own failure.
	active = slices.DeleteFunc(slices.Clone(active), func(condition Condition) bool { return condition.Name == NotificationsFailing })
	events := s.Tracker.advance(now, active)
	s.broadcast(events...)
	return events
}

func (s *notifierState) broadcast(events ...event) {
	for _, box := range s.Outboxes {
		box.enqueue(events...)
	}
}

// enqueueOutageEnd enqueues end unless another process has done so for the outage, which started at the monotonic time startedAt.
func (s *notifierState) enqueueOutageEnd(now, startedAt time.Time, end event) {
	if s.OutageEndedAt.Before(startedAt) {
		s.OutageEndedAt = now
		s.broadcast(end)
	}
}

// isSummaryDue reports whether the channel still needs the summary of the day before localTime.
func (s *notifierState) isSummaryDue(target channel.Config, localTime time.Time, yesterday calendar.Day) bool {
	box := s.Outboxes[target.ID()]
	return target.DailySummary != nil && target.DailySummary.HasPassed(localTime) && (box == nil || box.SummaryDay < yesterday)
}

func (s *notifierState) enqueueSummary(now time.Time, target channel.Config, totals summary) {
	box := s.Outboxes[target.ID()]
	box.SummaryDay = totals.Day
	box.enqueue(event{ID: rand.Text(), Type: dailySummary, At: now, Summary: totals})
}

func (s *notifierState) recordResults(now time.Time, results []deliveryResult) {
	for _, result := range results {
		if box := s.Outboxes[result.channelID]; box != nil {
			box.recordResult(now, result)
		}
	}
}

// claimDeliveries returns one message for each channel that has pending events and may be sent to.
func (s *notifierState) claimDeliveries(now time.Time, targets []channel.Config, days calendar.Calendar) (deliveries []delivery) {
	for index, target := range targets {
		if box := s.Outboxes[target.ID()]; box != nil && box.claim(now) {
			deliveries = append(deliveries, delivery{index: index, target: target, message: composeMessage(target, days, box.Pending)})
		}
	}
	return deliveries
}
