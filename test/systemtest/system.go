// Package systemtest runs our programs beside simulated vendors, on the servers of redistest, for tests and benchmarks.
package systemtest

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/test/redistest"
)

// The credentials of every test system.
const (
	OrdersKey     = "orders-key-0123456789"
	LendingKey    = "lending-key-0123456789"
	AdminPassword = "admin-password-0123456789"
	Secret        = "AQIDBAUGBwgJCgsMDQ4PEBESExQVFhcYGRobHB0eHyA="
)

// Setup holds the parts of a config that differ between tests, as YAML.
type Setup struct {
	Redis       string   // Default: a new node.
	Database    string   // A URL, such as SQLite or that of StartDatabase. Default: none.
	Vendors     []string // Default: System.Vendor, as "main".
	Vendor      string   // Additional keys for the default vendor. Default: Unlimited.
	Orders      string   // Additional keys for the client "orders".
	Lending     string   // Additional keys for the client "<b>lending</b>".
	Admin       string   // Additional keys for the admin section, such as FormatUsers.
	ExtraConfig string   // Additional top-level keys.
	Bin         string   // The directory of the programs. Default: they are built from the checkout.

	ExtraClients int // The number of further clients. See API.AsExtraClient.

	PipeLogs bool // The APIs and workers log to pipes, for BlockLog and CloseLog.
}

// System is a config, and the processes that run on it.
type System struct {
	Redis      *redistest.Redis // Nil if Setup.Redis is set.
	Vendor     *Vendor
	ConfigPath string
	APIs       []*API
	Workers    []*Worker

	t       testing.TB
	bin     string
	service *app.Service

	pipeLogs bool
	flags    []string // Additional flags of every API and worker.
}

// Prepare writes the config, and starts none of our programs.
func Prepare(t testing.TB, setup Setup) *System {
	t.Helper()
	s := &System{t: t, Vendor: StartVendor(t), ConfigPath: filepath.Join(t.TempDir(), "verifyonce.yaml"), bin: setup.Bin}
	s.pipeLogs = setup.PipeLogs
	if setup.Redis == "" {
		s.Redis = redistest.StartRedis(t)
		setup.Redis = redistest.FormatSingleNode(s.Redis.Address)
	}
	if setup.Vendors == nil {
		setup.Vendors = []string{s.Vendor.FormatEntry("main", cmp.Or(setup.Vendor, Unlimited))}
	}
	text := fmt.Sprintf(`
redis: %s
secret: %q
admin: {password: %q, %s}
clients:
  - {name: orders, key: %q, %s}
  - {name: "<b>lending</b>", key: %q, %s}
%svendors:
  - %s
%s
`, setup.Redis, Secret, AdminPassword, setup.Admin, OrdersKey, setup.Orders, LendingKey, setup.Lending,
		formatExtraClients(setup.ExtraClients), strings.Join(setup.Vendors, "\n  - "),
		formatCalendarKey(time.Now())+formatDatabaseKey(setup.Database)+setup.ExtraConfig)
	require.NoError(t, os.WriteFile(s.ConfigPath, []byte(text), 0o600))
	return s
}

func formatExtraClients(count int) string {
	var entries strings.Builder
	for index := range count {
		fmt.Fprintf(&entries, "  - {name: client-%d, key: %q}\n", index, formatExtraClientKey(index))
	}
	return entries.String()
}

func formatExtraClientKey(index int) string { return fmt.Sprintf("extra-client-key-%06d", index) }

// formatCalendarKey selects a time zone one hour west if the default calendar's day is about to end, which would reset a test's budgets.
func formatCalendarKey(now time.Time) string {
	if calendar.Default().NextDay(now).Sub(now) < 15*time.Minute {
		return "calendar: Asia/Bangkok\n"
	}
	return ""
}

// Start calls Prepare, and then starts apiCount APIs and workerCount workers.
func Start(t testing.TB, setup Setup, apiCount, workerCount int) *System {
	t.Helper()
	s := Prepare(t, setup)
	for range apiCount {
		s.StartAPI()
	}
	for range workerCount {
		s.StartWorker()
	}
	return s
}

// EditConfig replaces text in the config, for the programs that start or reload from now on.
func (s *System) EditConfig(old, replacement string) {
	s.t.Helper()
	text, err := os.ReadFile(s.ConfigPath)
	require.NoError(s.t, err)
	require.Contains(s.t, string(text), old)
	require.NoError(s.t, os.WriteFile(s.ConfigPath, []byte(strings.ReplaceAll(string(text), old, replacement)), 0o600))
}

// Processes returns the workers, and then the APIs.
func (s *System) Processes() []*Worker {
	processes := slices.Clone(s.Workers)
	for _, api := range s.APIs {
		processes = append(processes, api.Worker)
	}
	return processes
}

// Restart stops every process, and then starts them again.
func (s *System) Restart() {
	s.t.Helper()
	for _, process := range s.Processes() {
		process.Terminate()
	}
	for _, process := range s.Processes() {
		process.Start()
	}
}

// Reload makes every process reload the config, and requires that it succeeds.
func (s *System) Reload() {
	s.t.Helper()
	for _, process := range s.Processes() {
		require.Contains(s.t, process.Reload(), "the config was reloaded")
	}
}

// Reload sends SIGHUP, and returns the log line that reports whether the reload succeeded.
func (w *Worker) Reload() (line string) {
	w.t.Helper()
	logOffset := len(w.Log())
	w.Signal(syscall.SIGHUP)
	redistest.WaitUntil(w.t, "the process has logged the result of the reload", func() bool {
		log := w.Log()[logOffset:]
		if index := strings.Index(log, `"msg":"the config was `); index >= 0 {
			line, _, _ = strings.Cut(log[index:], "\n")
		}
		return line != ""
	})
	return line
}

// Upgrade discards the list of processes, and makes later ones use the programs built from the checkout.
func (s *System) Upgrade() {
	s.bin = ""
	s.APIs = nil
	s.Workers = nil
}

// Binary returns the path of one of the system's programs.
func (s *System) Binary(name string) string {
	if s.bin != "" {
		return filepath.Join(s.bin, name)
	}
	return Binary(s.t, name)
}

// Worker is a worker process. API embeds it for its process handle and admin listener.
type Worker struct {
	*redistest.Process

	AdminURL string

	t testing.TB
}

// API is an api process.
type API struct {
	*Worker
	*client.Client // Signed in as "orders".

	URL string
}

// startProgram starts the program name. In a test, it also requires that the program's log has no personal data.
func (s *System) startProgram(name string, flags ...string) *Worker {
	s.t.Helper()
	_, isTest := s.t.(*testing.T)
	adminAddress := redistest.FindFreeAddress()
	args := slices.Concat([]string{s.Binary(name), "--config", s.ConfigPath, "--admin-listen", adminAddress}, flags, s.flags)
	if isTest { // A lower priority lets Redis and the test's vendors and proxies respond within their timeouts on a busy machine.
		args = append([]string{"nice", "-n", "3"}, args...)
	}
	startProcess := redistest.StartProcess
	if s.pipeLogs {
		startProcess = redistest.StartPipedProcess
	}
	process := startProcess(s.t, name+" is ready", args...)
	if isTest {
		s.t.Cleanup(func() { require.Empty(s.t, FindPersonalData(process.Log()), "%s logged personal data", name) })
	}
	return &Worker{process, "http://" + adminAddress, s.t}
}

// StartAPI adds an API process.
func (s *System) StartAPI() *API {
	s.t.Helper()
	address := redistest.FindFreeAddress()
	api := &API{Worker: s.startProgram("api", "--listen", address), Client: client.New("http://"+address, OrdersKey), URL: "http://" + address}
	api.RetryFor = redistest.Timeout
	s.APIs = append(s.APIs, api)
	return api
}

// AsLending returns the same API, authenticated as the client "<b>lending</b>".
func (a *API) AsLending() *API { return a.withKey(LendingKey) }

// AsExtraClient returns the same API, signed in as one of Setup.ExtraClients.
func (a *API) AsExtraClient(index int) *API { return a.withKey(formatExtraClientKey(index)) }

func (a *API) withKey(key string) *API {
	other := &API{a.Worker, client.New(a.URL, key), a.URL}
	other.RetryFor = redistest.Timeout
	return other
}

// StartWorker adds a worker process.
func (s *System) StartWorker() *Worker {
	s.t.Helper()
	s.Workers = append(s.Workers, s.startProgram("worker"))
	return s.Workers[len(s.Workers)-1]
}

// Service connects the test itself to the system's Redis.
func (s *System) Service() *app.Service {
	s.t.Helper()
	if s.service == nil {
		cfg, err := config.Load(s.ConfigPath)
		require.NoError(s.t, err)
		s.service = redistest.RetryOnTimeout(s.t, func() (*app.Service, error) {
			return app.Connect(s.t.Context(), cfg, slog.New(slog.DiscardHandler))
		})
		s.t.Cleanup(func() { s.service.Close() })
	}
	return s.service
}

// ReadLedger returns the ledger entries of yesterday and today.
func (s *System) ReadLedger() []ledger.Call {
	s.t.Helper()
	today := s.Service().Config().Calendar.Today()
	return redistest.RetryOnTimeout(s.t, func() (calls []ledger.Call, _ error) {
		for call, err := range s.Service().Calls(s.t.Context(), today.Add(-1), today) {
			if err != nil {
				return nil, err
			}
			calls = append(calls, call)
		}
		return calls, nil
	})
}

// RunCLI runs verifyonce with the system's config and the URL of its first API.
func (s *System) RunCLI(stdin string, args ...string) (stdout, stderr string, exitCode int) {
	s.t.Helper()
	var stdoutBuffer, stderrBuffer strings.Builder
	cmd := redistest.Command(append([]string{s.Binary("verifyonce")}, args...)...)
	cmd.Env = append(cmd.Env, "VERIFYONCE_CONFIG="+s.ConfigPath, "VERIFYONCE_KEY="+OrdersKey)
	if len(s.APIs) > 0 {
		cmd.Env = append(cmd.Env, "VERIFYONCE_URL="+s.APIs[0].URL)
	}
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stdout = &stdoutBuffer
	cmd.Stderr = &stderrBuffer
	_ = cmd.Run()
	require.NotContains(s.t, stderrBuffer.String(), "DATA RACE")
	return stdoutBuffer.String(), stderrBuffer.String(), cmd.ProcessState.ExitCode()
}
