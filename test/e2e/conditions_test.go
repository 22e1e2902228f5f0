package e2e

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/apitypes"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// alertingSystem has two APIs, a worker and a DingTalk robot that receives English.
type alertingSystem struct {
	*systemtest.System

	t     *testing.T
	api   *systemtest.API
	robot *systemtest.Robot
}

func startAlertingSystem(t *testing.T, setup systemtest.Setup, moreChannels ...string) *alertingSystem {
	t.Helper()
	robot := systemtest.StartRobot(t, "dingtalk")
	setup.ExtraConfig += "\nnotifications: [" + strings.Join(append([]string{robot.FormatEntry("language: en")}, moreChannels...), ", ") + "]"
	s := systemtest.Prepare(t, setup)
	s.StartWorker() // First, so that a slow start is not reported as no_workers. It is also the first leader.
	s.StartAPI()
	s.StartAPI()
	return &alertingSystem{System: s, t: t, api: s.APIs[0], robot: robot}
}

var bannerPattern = regexp.MustCompile(`<p class="alarm[^"]*" role="\w+">([^<]*)</p>`)

func parseBanners(page string) string {
	var banners []string
	for _, match := range bannerPattern.FindAllStringSubmatch(page, -1) {
		banners = append(banners, html.UnescapeString(match[1]))
	}
	return strings.Join(banners, "\n")
}

func (s *alertingSystem) readBanners() string {
	return parseBanners(s.api.CallAdmin(http.MethodGet, "/").Body)
}

func (s *alertingSystem) awaitNoBanners() {
	s.t.Helper()
	redistest.WaitUntil(s.t, "there is no banner", func() bool { return s.readBanners() == "" })
}

func (s *alertingSystem) isMetricActive(name string) bool {
	series := regexp.MustCompile(`\nverifyonce_condition_active\{[^\n]*condition="` + name + `"[^\n]*\} 1\n`)
	return series.MatchString(s.api.CallAdmin(http.MethodGet, "/metrics").Body)
}

// requireStarted waits for the banner, the metric and the message of a condition whose description contains text.
func (s *alertingSystem) requireStarted(name, text string) {
	s.t.Helper()
	redistest.WaitUntil(s.t, "a banner contains "+text, func() bool { return strings.Contains(s.readBanners(), text) })
	redistest.WaitUntil(s.t, "the metric has "+name, func() bool { return s.isMetricActive(name) })
	require.Len(s.t, s.robot.AwaitParagraphs(text, 1), 1)
}

// requireEnded also checks that the condition has caused exactly one start and one end.
func (s *alertingSystem) requireEnded(name, text string) {
	s.t.Helper()
	paragraphs := s.robot.AwaitParagraphs(text, 2)
	require.Len(s.t, paragraphs, 2)
	require.Regexp(s.t, "(ALERT|WARNING) since", paragraphs[0])
	require.Contains(s.t, paragraphs[1], "RESOLVED")
	require.NotContains(s.t, s.readBanners(), text)
	require.False(s.t, s.isMetricActive(name), name)
}

func TestConditions_LimitsAreReportedOnceAcrossARestart(t *testing.T) {
	t.Parallel()
	feishu := systemtest.StartRobot(t, "feishu")
	wecom := systemtest.StartRobot(t, "wecom")
	webhook := systemtest.StartRobot(t, "webhook")
	s := startAlertingSystem(t, systemtest.Setup{
		Vendor:      systemtest.Unlimited + `, budget: {daily: "1.10"}, checks: {id_name: {price: "0.10"}}`,
		Orders:      `budget: {monthly: "0.75"}`,
		Lending:     "quota: {limit: 3, window: 24h}",
		Admin:       systemtest.FormatUsers(),
		ExtraConfig: "limits: {backlog: 2}",
	}, feishu.FormatEntry(""), wecom.FormatEntry("label: 生产"), webhook.FormatEntry(""))
	s.awaitNoBanners()

	s.api.VerifyAll(systemtest.NewRequests(0, 2)...) // The remaining 0.15 pays only for the cheaper check.
	s.api.AsLending().VerifyAll(systemtest.NewRequest(2))
	pausedQueue := "verifyonce-bulk-orders.id_name"
	require.NoError(t, s.Service().Queues.Inspector().PauseQueue(pausedQueue))
	newCheapRequest := func(n int) client.Request {
		return apitypes.ToAPIRequest(simulator.NewIdentityFor(identity.IDName, simulator.Match, n))
	}
	waiting, err := s.api.SubmitBatch(t.Context(), []client.Request{newCheapRequest(10), newCheapRequest(11)})
	require.NoError(t, err)
	require.Len(t, waiting, 2)
	s.api.AsLending().VerifyAll(systemtest.NewRequest(2), systemtest.NewRequest(2))

	textsByName := map[string]string{
		"client_budget_spent": "the client orders is spent. It gets only stored results. Affected checks: Phone, ID number and name.",
		"vendor_budget_spent": "The budget of main is spent, so it is not being called. Affected checks: Phone, ID number and name.",
		"quota_spent":         "The client <b>lending</b> has used up its quota",
		"backlog_full":        "The backlog of files and batches has reached its limit of 2",
		"queue_paused":        "The queue " + pausedQueue + " is paused",
	}
	for name, text := range textsByName {
		s.requireStarted(name, text)
	}
	findings := runDoctor(s.System)
	for _, text := range textsByName {
		require.Contains(t, findings, text)
	}
	staffBanners := parseBanners(s.api.SignIn("<i>loans</i>").Get("/person").Body)
	require.Contains(t, staffBanners, textsByName["quota_spent"])
	require.NotContains(t, staffBanners, "orders")

	s.Restart()
	s.EditConfig(`daily: "1.10"`, `daily: "100"`)
	s.EditConfig(`monthly: "0.75"`, `monthly: "100"`)
	s.EditConfig("limit: 3,", "limit: 300,")
	s.Reload()
	require.NoError(t, s.Service().Queues.Inspector().UnpauseQueue(pausedQueue))
	for name, text := range textsByName {
		s.requireEnded(name, text)
	}
	s.awaitNoBanners()

	for _, robot := range []*systemtest.Robot{feishu, wecom} {
		require.Len(t, robot.AwaitParagraphs("业务方 ＜b＞lending＜/b＞ 的请求配额已用完", 2), 2, "tags are neutralized")
	}
	require.True(t, strings.HasPrefix(wecom.Texts()[0], "[verifyonce] 生产\n"))
	require.Len(t, webhook.AwaitParagraphs(textsByName["quota_spent"], 2), 2)
}

func TestConditions_ABudgetPassesThroughItsStagesWithoutAFalseEnd(t *testing.T) {
	t.Parallel()
	s := startAlertingSystem(t, systemtest.Setup{
		Vendor: systemtest.Unlimited + `, budget: {daily: "3.00", reserve: "0.60"}`, Orders: `budget: {daily: "3.00", reserve: "0.60"}`,
	})
	s.api.VerifyAll(systemtest.NewRequests(0, 7)...)
	s.awaitNoBanners()
	s.api.VerifyAll(systemtest.NewRequest(7))
	s.requireStarted("vendor_budget_low", "The vendor main has used 80% of its daily budget: 2.40 of 3.00.")
	s.requireStarted("client_budget_low", "The client orders has used 80% of its daily budget: 2.40 of 3.00.")

	_, err := s.api.SubmitBatch(t.Context(), systemtest.NewRequests(8, 1))
	require.NoError(t, err)
	s.requireStarted("vendor_budget_reserve", "main has only its reserve left")
	s.requireStarted("client_budget_reserve", "orders has only its reserve left")

	s.EditConfig(`daily: "3.00"`, `daily: "100"`)
	s.Reload()
	s.requireEnded("vendor_budget_reserve", "main has only its reserve left")
	s.requireEnded("client_budget_reserve", "orders has only its reserve left")
	require.Len(t, s.robot.FindParagraphs("80%"), 2, "a stage that a later one has replaced does not end")
}

func TestConditions_ADownVendorIsReportedDespiteABusyBackup(t *testing.T) {
	t.Parallel()
	primary := systemtest.StartVendor(t)
	backup := systemtest.StartVendor(t)
	s := startAlertingSystem(t, systemtest.Setup{
		Vendors: []string{primary.FormatEntry("main", systemtest.Unlimited), backup.FormatEntry("backup", systemtest.Unlimited)},
	})
	const primaryDown = "Calls to the vendor main are failing (Phone, ID number and name): unavailable."
	const backupDown = "Calls to the vendor backup are failing"

	s.api.SubmitAll([]client.Request{apitypes.ToAPIRequest(simulator.NewIdentityWith(simulator.Unavailable, 0))})
	primary.Await(3)
	s.awaitNoBanners() // One identity that keeps failing must not mark its vendor as down.
	_, log, exitCode := s.RunCLI("", "cancel", "--client", "orders")
	require.Zero(t, exitCode, log)

	primary.Set(simulator.Settings{Fault: simulator.Unavailable})
	for first := 0; first < 650; first += 130 { // Each part has its own timeout.
		s.api.VerifyAll(systemtest.NewRequests(first, 130)...)
	}
	s.requireStarted("vendor_down", primaryDown)

	backup.Set(simulator.Settings{Fault: simulator.NoCredit})
	waiting := s.api.SubmitAll(systemtest.NewRequests(1000, 5))
	s.requireStarted("vendor_down", backupDown)

	// The backup gets no further call, so nothing closes its breaker.
	primary.Set(simulator.Settings{})
	s.api.AwaitAll(waiting)
	backup.Set(simulator.Settings{})
	s.api.VerifyAll(systemtest.NewRequests(2000, 3)...)
	s.robot.AwaitParagraphs(backupDown, 2)
	s.requireEnded("vendor_down", primaryDown)
	s.requireEnded("vendor_down", backupDown)
}

func TestConditions_AHangingVendorIsReportedBeforeItsTimeout(t *testing.T) {
	t.Parallel()
	s := startAlertingSystem(t, systemtest.Setup{Vendor: systemtest.Unlimited + ", timeout: 5m"})
	const text = "The vendor main is not responding to calls (Phone, ID number and name)."
	release := s.Vendor.BlockResponses()
	defer release()
	waiting := s.api.SubmitAll(systemtest.NewRequests(0, 3))
	s.requireStarted("vendor_down", text)
	require.Contains(t, s.api.CallAdmin(http.MethodGet, "/").Body, `<span class="tag bad">down</span>`)
	release()
	s.api.AwaitAll(waiting)
	s.requireEnded("vendor_down", text)
}

func TestConditions_AThrottlingVendorIsReported(t *testing.T) {
	t.Parallel()
	s := startAlertingSystem(t, systemtest.Setup{Vendor: "rate: {limit: 20, window: 1s}"})
	const text = "The vendor main keeps throttling our calls"
	s.Vendor.Set(simulator.Settings{Fault: simulator.Throttled})
	_, err := s.api.SubmitBatch(t.Context(), systemtest.NewRequests(0, 300))
	require.NoError(t, err)
	s.requireStarted("vendor_throttling", text)
	s.Vendor.Set(simulator.Settings{})
	s.requireEnded("vendor_throttling", text)
}

func TestConditions_ASharpChangeInVerdictsIsReported(t *testing.T) {
	t.Parallel()
	s := startAlertingSystem(t, systemtest.Setup{})
	s.StartWorker()
	const text = `The share of "No match" in the verdicts of main (Phone, ID number and name) has changed from 20% to`
	s.api.VerifyAll(systemtest.NewRequests(0, 100)...)
	redistest.WaitUntil(t, "the usual sample is complete", func() bool {
		return strings.Contains(s.Redis.Client.Get(t.Context(), "vo:{registry}:verdict_shares").Val(), `"usual":{"match":80,"mismatch":20`)
	})
	s.Vendor.Set(simulator.Settings{Fault: simulator.WrongName})
	s.api.AwaitAll(s.api.SubmitAll(systemtest.NewRequests(100, 60)))
	s.requireStarted("verdict_shift", text)
	s.Vendor.Set(simulator.Settings{})
	s.api.VerifyAll(systemtest.NewRequests(200, 150)...)
	s.requireEnded("verdict_shift", text)
}

func TestConditions_AFullAndThenUnreachableRedisIsReportedOnce(t *testing.T) {
	t.Parallel()
	s := startAlertingSystem(t, systemtest.Setup{})
	const full, unreachable = "of its memory limit", "Redis cannot be reached"
	s.Redis.Do("config", "set", "maxmemory", s.Redis.InfoInt("used_memory")/2)
	s.requireStarted("redis_full", full)
	s.Redis.Do("config", "set", "maxmemory", 0)
	s.requireEnded("redis_full", full)
	redistest.WaitUntil(t, "the delivery is recorded", func() bool {
		return !strings.Contains(s.Redis.Do("get", "vo:{registry}:notifications").String(), `"pending"`)
	})

	// The leader fails together with Redis, and the process that reports the outage does not see its end.
	s.Workers[0].Kill()
	s.Redis.Kill()
	s.requireStarted("redis_unavailable", unreachable)
	var reporterIndex int
	redistest.WaitUntil(t, "the reporter has logged its message", func() bool {
		reporterIndex = slices.IndexFunc(s.APIs, func(api *systemtest.API) bool {
			_, sinceOutage, _ := strings.Cut(api.Log(), "Redis is unreachable")
			return strings.Contains(sinceOutage, "sent a notification")
		})
		return reporterIndex >= 0
	})
	s.api = s.APIs[1-reporterIndex]
	s.api.AwaitLog("a condition has started")
	s.APIs[reporterIndex].Kill()
	s.Redis.Start()
	s.requireStarted("no_workers", "No worker is running")
	s.requireEnded("redis_unavailable", unreachable)
	s.Workers[0].Start()
	s.requireEnded("no_workers", "No worker is running")
}

func TestConditions_AnUnwritableAuditLogIsReported(t *testing.T) {
	t.Parallel()
	s := startAlertingSystem(t, systemtest.Setup{PipeLogs: true})
	text := fmt.Sprintf("The process api %d on ", s.APIs[1].PID())
	s.APIs[1].BlockLog()
	redistest.WaitUntil(t, "the API rejects requests", func() bool {
		return postRequest(s.APIs[1], systemtest.NewRequest(0)).Status == http.StatusServiceUnavailable
	})
	s.requireStarted("log_unwritable", text)
	s.APIs[1].ResumeLog()
	s.requireEnded("log_unwritable", text)
}
