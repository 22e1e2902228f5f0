package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestNotifications_AFailingRobotLosesNothingAndDelaysNoOther(t *testing.T) {
	t.Parallel()
	down := systemtest.StartRobot(t, "feishu")
	hanging := systemtest.StartRobot(t, "webhook")
	throttled := systemtest.StartRobot(t, "wecom")
	down.SetFault(systemtest.RobotDown)
	hanging.SetFault(systemtest.RobotHanging)
	throttled.SetFault(systemtest.RobotThrottled)
	s := startAlertingSystem(t, systemtest.Setup{}, down.FormatEntry("language: en"), hanging.FormatEntry(""),
		throttled.FormatEntry("language: en"))
	require.NoError(t, s.Service().Queues.Inspector().PauseQueue(systemtest.InteractiveQueue))
	s.requireStarted("queue_paused", "is paused")
	redistest.WaitUntil(t, "the robot has throttled a message", func() bool { return throttled.RequestCount() > 0 })
	throttled.SetFault(systemtest.RobotHealthy)
	require.NoError(t, s.Service().Queues.Inspector().UnpauseQueue(systemtest.InteractiveQueue))

	const failing = "Messages to notifications[1] (feishu) are not being delivered: the receiver responded with HTTP 502."
	redistest.WaitUntil(t, "a banner names the channel", func() bool { return strings.Contains(s.readBanners(), failing) })
	findings := runDoctor(s.System)
	require.Contains(t, findings, failing)
	stored := s.Redis.Do("get", "vo:{registry}:notifications").String()
	down.SetFault(systemtest.RobotHealthy)
	hanging.SetFault(systemtest.RobotHealthy)

	for _, robot := range []*systemtest.Robot{s.robot, down, hanging, throttled} {
		paragraphs := robot.AwaitParagraphs("is paused", 2)
		require.Len(t, paragraphs, 2, robot.Kind)
		require.Contains(t, paragraphs[1], "RESOLVED", robot.Kind)
	}
	require.LessOrEqual(t, throttled.RequestCount(), 3)
	s.awaitNoBanners()
	outputs := []string{findings, stored}
	for _, process := range s.Processes() {
		outputs = append(outputs, process.Log())
	}
	require.NotRegexp(t, systemtest.RobotToken+"|"+systemtest.RobotSecret, strings.Join(outputs, "\n"))
}

func TestNotifications_TheDailySummaryIsSentOnce(t *testing.T) {
	t.Parallel()
	s := startAlertingSystem(t, systemtest.Setup{})
	s.api.VerifyAll(systemtest.NewRequests(0, 3)...)
	s.api.VerifyAll(systemtest.NewRequest(0))
	today := s.Service().Config().Calendar.DayOf(time.Now())
	for _, key := range s.Redis.FindKeys("vo:*:usage:" + string(today)) {
		s.Redis.Do("rename", key, strings.Replace(key, string(today), string(today.Add(-1)), 1))
	}
	s.EditConfig("language: en", `language: en, daily_summary: "00:00"`)
	s.Reload()
	summary := s.robot.AwaitParagraphs("Summary of "+string(today.Add(-1)), 1)[0]
	require.Contains(t, summary, "Requests: 4, of which 1 were duplicates and 0 were invalid.\nBilled calls: 3. Spent: 0.90. Saved: 0.30.")

	s.Restart()
	require.NoError(t, s.Service().Queues.Inspector().PauseQueue(systemtest.InteractiveQueue))
	s.robot.AwaitParagraphs("is paused", 1) // A second summary would have preceded it.
	require.Len(t, s.robot.FindParagraphs("Summary of"), 1)
}

func TestNotifyTest_ReportsEachChannelWithoutRedis(t *testing.T) {
	t.Parallel()
	var robots []*systemtest.Robot
	var entries []string
	for _, kind := range []string{"dingtalk", "feishu", "wecom", "webhook"} {
		robots = append(robots, systemtest.StartRobot(t, kind))
		entries = append(entries, robots[len(robots)-1].FormatEntry(""))
	}
	s := systemtest.Prepare(t, systemtest.Setup{
		Redis: redistest.FormatSingleNode(redistest.FindFreeAddress()), ExtraConfig: "notifications: [" + strings.Join(entries, ", ") + "]",
	})
	output, log, exitCode := s.RunCLI("", "notify", "test")
	require.Zero(t, exitCode, output+log)
	for _, robot := range robots {
		require.Len(t, robot.Texts(), 1, robot.Kind)
	}
	require.Contains(t, robots[0].Texts()[0], "这是一条测试消息")
	require.Contains(t, robots[3].Texts()[0], "This is a test message")

	s.EditConfig(systemtest.RobotSecret, "another-secret")
	output, log, exitCode = s.RunCLI("", "notify", "test")
	require.Equal(t, 1, exitCode)
	require.Contains(t, output, "FAIL  notifications[0] (dingtalk): the robot rejected the message with code 310000: check secret")
	require.Contains(t, output, "FAIL  notifications[1] (feishu): the robot rejected the message with code 19021: check secret")
	require.Contains(t, output, "ok    notifications[2] (wecom)")
	require.Contains(t, output, "FAIL  notifications[3] (webhook): the receiver responded with HTTP 401")
	require.NotContains(t, output+log, systemtest.RobotToken)
}
