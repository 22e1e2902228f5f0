package alerting

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/alerting/channel"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

func newInstant(second int) instant {
	now := time.Unix(1_800_000_000+int64(second), 0)
	return instant{wall: now, monotonic: now}
}

// runTracker evaluates a condition every two seconds, and returns each event as "SECOND TYPE".
func runTracker(secondCount int, isActive func(second int) bool) (events []string) {
	var tracked tracker
	for second := 0; second < secondCount; second += 2 {
		var active []Condition
		if isActive(second) {
			active = []Condition{{Key: Key{Name: QuotaSpent, Subject: "orders"}}}
		}
		for _, e := range tracked.advance(newInstant(second), active) {
			events = append(events, fmt.Sprint(second, " ", e.Type))
		}
	}
	return events
}

func TestTracker_AnnouncesOneStartAndOneEnd(t *testing.T) {
	t.Parallel()
	require.Equal(t, []string{"4 condition.started", "108 condition.ended"}, runTracker(3600, func(second int) bool { return second < 100 }))
	require.Empty(t, runTracker(3600, func(second int) bool { return second == 10 }), "a single reading is not announced")
}

func TestTracker_AFlappingConditionCausesFewMessages(t *testing.T) {
	t.Parallel()
	for _, period := range []int{4, 20, 60, 300} {
		events := runTracker(7200, func(second int) bool { return second < 3600 && second%period < period/2 })
		require.LessOrEqual(t, len(events), 8, "period %d: %v", period, events)
		require.Contains(t, events[len(events)-1], conditionEnded)
	}
}

func TestTracker_TheEndDelayIsResetAfterAQuietPeriod(t *testing.T) {
	t.Parallel()
	events := runTracker(4000, func(second int) bool { return second%3000 < 20 })
	require.Equal(t, []string{"4 condition.started", "28 condition.ended", "3004 condition.started", "3028 condition.ended"}, events)
}

func TestNotifierState_AGapBetweenEvaluationsStartsNothing(t *testing.T) {
	t.Parallel()
	var shared notifierState
	active := []Condition{{Key: Key{Name: NoWorkers}}}
	require.Empty(t, shared.evaluate(newInstant(0), active))
	require.Empty(t, shared.evaluate(newInstant(600), active))
}

func TestNotifierState_ManyConditionsStayWithinTheRobotsLimits(t *testing.T) {
	t.Parallel()
	targets := []channel.Config{{Protocol: channel.WeCom, URL: "https://robot.example"}}
	var active []Condition
	for index := range 150 {
		active = append(active, Condition{Key: Key{Name: QuotaSpent, Subject: fmt.Sprint(strings.Repeat("<", 60), index)}})
	}
	var shared notifierState
	var sentAt []int
	subjects := map[string]int{}
	for second := range 600 {
		now := newInstant(second)
		shared.setChannels(now, targets)
		shared.evaluate(now, active)
		for _, d := range shared.claimDeliveries(now.monotonic, targets, calendar.Default()) {
			require.Empty(t, shared.claimDeliveries(now.monotonic, targets, calendar.Default()), "a claimed delivery is not repeated")
			require.LessOrEqual(t, channel.MeasureText(d.message.Text), 2048)
			result := deliveryResult{channelID: d.target.ID(), message: d.message}
			sentAt = append(sentAt, second)
			if len(sentAt)%5 == 0 {
				result.err = errors.New("failed")
			} else {
				for _, e := range d.message.Events {
					subjects[e.Subject]++
				}
			}
			shared.recordResults(now.monotonic, []deliveryResult{result})
		}
	}
	require.Len(t, subjects, len(active))
	for subject, count := range subjects {
		require.Equal(t, 1, count, subject)
	}
	for index := 20; index < len(sentAt); index++ {
		require.Greater(t, sentAt[index]-sentAt[index-20], 60)
	}
}

func TestNotifierState_ANewChannelLearnsOfOpenConditions(t *testing.T) {
	t.Parallel()
	var shared notifierState
	active := []Condition{{Key: Key{Name: RedisFull}}}
	shared.evaluate(newInstant(0), active)
	shared.evaluate(newInstant(4), active)
	target := channel.Config{URL: "https://robot.example"}
	shared.setChannels(newInstant(6), []channel.Config{target})
	require.Len(t, shared.Outboxes[target.ID()].Pending, 1)
}

func TestOutageReporter_AtMostTwoOfManyProcessesReport(t *testing.T) {
	t.Parallel()
	members := []member{{"b", 2}, {"a", 1}, {"a", 2}, {"b", 1}, {"b", 2}, {"c", 1}, {"d", 1}}
	listReporters := func(isAlive func(int) bool, candidates ...member) map[member]time.Duration {
		delays := map[member]time.Duration{}
		for _, self := range candidates {
			if delay, isSelected := (&outageReporter{self: self, members: members}).getReportDelay(isAlive); isSelected {
				delays[self] = delay
			}
		}
		return delays
	}
	justStarted := member{"b", 3}
	require.Equal(t, map[member]time.Duration{{"b", 2}: 0, {"a", 1}: deputyDelay},
		listReporters(func(int) bool { return true }, append(members[1:], justStarted)...))
	require.Equal(t, map[member]time.Duration{{"b", 1}: 0},
		listReporters(func(pid int) bool { return pid != 2 }, member{"b", 1}, justStarted), "the leader has exited")
}

func TestCondition_EveryNameHasADescriptionInBothLanguages(t *testing.T) {
	t.Parallel()
	for name := range definitions {
		condition := Condition{Key: Key{Name: name}}
		require.NotEqual(t, condition.Describe(i18n.English), condition.Describe(i18n.Chinese), name)
		require.NotContains(t, condition.Describe(i18n.English)+condition.Describe(i18n.Chinese), "%!", name)
	}
}

func TestTracker_AlternatingStagesOfOneBudgetAreAnnouncedOnce(t *testing.T) {
	t.Parallel()
	var tracked tracker
	var announced []Name
	for second := 0; second < 600; second += 2 {
		name := VendorBudgetLow
		if second == 20 || (second > 60 && second%12 < 6) {
			name = VendorBudgetSpent
		}
		for _, e := range tracked.advance(newInstant(second), []Condition{{Key: Key{Name: name, Subject: "main"}}}) {
			announced = append(announced, e.Condition.Name)
		}
	}
	require.Equal(t, []Name{VendorBudgetLow, VendorBudgetSpent}, announced)
}
