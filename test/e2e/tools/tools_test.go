//go:build tools

// Package tools tests the shipped programs and files with the third-party programs that use them.
package tools

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func runCommand(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	cmd := redistest.Command(args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Env, env...)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%v: %s", args, output)
	return string(output)
}

// copyDeployFile copies the file name of deploy/ into dir and returns the copy's path. replacements has alternating old and new texts.
func copyDeployFile(t *testing.T, name, dir string, replacements ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(redistest.Root(), "deploy", name))
	require.NoError(t, err)
	return writeFile(t, filepath.Join(dir, filepath.Base(name)), strings.NewReplacer(replacements...).Replace(string(text)))
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func newClientEnv(s *systemtest.System) []string {
	return []string{"VERIFYONCE_URL=" + s.APIs[0].URL, "VERIFYONCE_KEY=" + systemtest.OrdersKey}
}

func TestDocsExamples_VerifyAnIdentity(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	examples := filepath.Join(redistest.Root(), "docs", "examples")
	require.Contains(t, runCommand(t, examples, newClientEnv(s), "sh", "verify.sh"), `"verdict":"match"`)
	for _, command := range [][]string{{"python3", "verify.py"}, {"php", "verify.php"}, {"java", "Verify.java"}, {"go", "run", "./go"}} {
		require.Equal(t, "match\n", runCommand(t, examples, newClientEnv(s), command...))
	}
	require.Len(t, s.Vendor.Calls(), 1)
}

const generatedClientUser = `package main

import ("context"; "fmt"; "net/http"; "os")

func main() {
	api, _ := NewClientWithResponses(os.Getenv("VERIFYONCE_URL"), WithRequestEditorFn(func(_ context.Context, r *http.Request) error {
		r.Header.Set("Authorization", "Bearer "+os.Getenv("VERIFYONCE_KEY"))
		return nil
	}))
	accepted, err := api.SubmitWithResponse(context.Background(), nil,
		Request{Phone: "19900000001", IdNumber: "119999196001010019", Name: "测甲乙"})
	if err != nil { panic(err) }
	wait := "wait=60"
	final, err := api.GetWithResponse(context.Background(), accepted.JSON202.Id, &GetParams{Prefer: &wait})
	if err != nil { panic(err) }
	fmt.Println("verdict", *final.JSON200.Verdict)
}
`

func TestOpenAPI_GeneratedClientCompletesAVerification(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "openapi.json"), s.APIs[0].Call(http.MethodGet, "/openapi.json", "").Body)
	writeFile(t, filepath.Join(dir, "main.go"), generatedClientUser)
	writeFile(t, filepath.Join(dir, "go.mod"), "module generated\ngo 1.27\nrequire github.com/oapi-codegen/runtime v1.11.1\n")
	writeFile(t, filepath.Join(dir, "codegen.yaml"),
		"{package: main, output: client.go, generate: {models: true, client: true}, output-options: {response-type-suffix: Reply}}")
	runCommand(t, dir, nil, "go", "run", "github.com/oapi-codegen/oapi-codegen/v2/cmd/oapi-codegen@v2.9.0", "-config", "codegen.yaml",
		"openapi.json")
	require.Contains(t, runCommand(t, dir, newClientEnv(s), "go", "run", "-mod=mod", "."), "verdict mismatch\n")
}

func TestPrometheus_ScrapesBothProgramsAndSendsAnAlert(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{
		Vendor: systemtest.Unlimited + `, budget: {daily: "3"}`, Orders: `budget: {daily: "30"}`,
	}, 1, 2)
	dir := t.TempDir()
	address := redistest.FindFreeAddress()
	s.APIs[0].VerifyAll(systemtest.NewRequests(0, 3)...)
	getAdminHost := func(w *systemtest.Worker) string { return strings.TrimPrefix(w.AdminURL, "http://") }
	rulesPath := copyDeployFile(t, "alerts.yml", dir)
	alertSummaries := make(chan string, 10)
	alertReceiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		alertSummaries <- gjson.GetBytes(body, "commonAnnotations.summary").Str
	}))
	defer alertReceiver.Close()
	alertmanagerConfig := copyDeployFile(t, "alertmanager.yml", dir, "30s", "0s", "url_file: /tmp/alert-url",
		"url: "+strconv.Quote(alertReceiver.URL))
	alertmanagerAddress := redistest.FindFreeAddress()
	redistest.StartProcess(t, "Listening", "prometheus-alertmanager", "--config.file", alertmanagerConfig, "--storage.path", t.TempDir(),
		"--web.listen-address", alertmanagerAddress, "--cluster.listen-address=")
	prometheusConfig := copyDeployFile(t, "prometheus.yml", dir, "15s", "1s", "alertmanager:9093", alertmanagerAddress, "/tmp/admin-password",
		writeFile(t, filepath.Join(dir, "password"), systemtest.AdminPassword),
		"api:8081", getAdminHost(s.APIs[0].Worker), "worker-1:8082", getAdminHost(s.Workers[0]), "worker-2:8082", getAdminHost(s.Workers[1]))
	redistest.StartProcess(t, "ready to receive", "prometheus", "--config.file", prometheusConfig, "--storage.tsdb.path", t.TempDir(),
		"--web.listen-address", address)

	for query, expected := range map[string]string{
		"sum(up)":                            "3",
		"sum(verifyonce_vendor_calls_total)": "3",
		"sum(verifyonce_submissions_total)":  "3",
		"sum(asynq_tasks_processed_total)":   "3",
		"verifyonce_workers":                 "2",
		"verifyonce_budget_used_ratio":       "0.3",
	} {
		redistest.WaitUntil(t, query+" is "+expected, func() bool {
			reply := systemtest.Fetch(t.Context(), t, http.MethodGet, "http://"+address+"/api/v1/query?query="+url.QueryEscape(query), "")
			return gjson.Get(reply.Body, "data.result.0.value.1").Str == expected
		})
	}

	s.APIs[0].VerifyAll(systemtest.NewRequests(3, 6)...)
	redistest.WaitUntil(t, "an alert arrives", func() bool { return len(alertSummaries) > 0 })
	require.Equal(t, "The daily budget of main is 90% spent", <-alertSummaries)

	rules, err := os.ReadFile(rulesPath)
	require.NoError(t, err)
	exposed := s.APIs[0].CallAdmin(http.MethodGet, "/metrics").Body
	for _, name := range metricNamePattern.FindAllString(string(rules), -1) {
		require.Contains(t, exposed, "\n"+name, "an alert rule uses a metric that does not exist")
	}
	runCommand(t, ".", nil, "promtool", "test", "rules", "alerts_test.yml")
}

var metricNamePattern = regexp.MustCompile(`verifyonce_\w+`)

func TestInstall_ProgramsDeduplicateRequests(t *testing.T) {
	t.Parallel()
	for name, install := range map[string]func(t *testing.T, dir string) (bin string){
		"from an archive": func(t *testing.T, dir string) string {
			platform := runtime.GOOS + "-" + runtime.GOARCH
			runCommand(t, redistest.Root(), nil, "make", "dist", "DIST="+dir, "VERSION=v9.9.9", "PLATFORMS="+platform)
			runCommand(t, dir, nil, "sha256sum", "-c", "SHA256SUMS")
			runCommand(t, dir, nil, "tar", "-xzf", "verifyonce-v9.9.9-"+platform+".tar.gz", "--strip-components", "1")
			require.Equal(t, "api v9.9.9\n", runCommand(t, dir, nil, "./api", "--version"))
			return dir
		},
		"by go install": func(t *testing.T, dir string) string {
			runCommand(t, dir, nil, "git", "clone", "-q", "file://"+redistest.Root(), "clone")
			// The same flags as the archive's, so that the two builds share a cache.
			runCommand(t, filepath.Join(dir, "clone"), []string{"GOBIN=" + dir, "CGO_ENABLED=0"}, "go", "install", "-trimpath", "./cmd/...")
			require.NoError(t, os.RemoveAll(filepath.Join(dir, "clone")))
			return dir
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := systemtest.Start(t, systemtest.Setup{Bin: install(t, t.TempDir())}, 1, 1)
			s.APIs[0].VerifyAll(slices.Repeat(systemtest.NewRequests(0, 1), 100)...)
			require.Len(t, s.Vendor.Calls(), 1)
			require.Contains(t, s.APIs[0].CallAdmin(http.MethodGet, "/asynqmon/").Body, "<title>Asynq")
			usage, _, _ := s.RunCLI("", "usage")
			require.Contains(t, usage, "29.70")
		})
	}
}

func TestRedisConfig_ShippedOneSurvivesAKill(t *testing.T) {
	t.Parallel()
	redis := redistest.StartRedis(t, "appendonly no", "include "+filepath.Join(redistest.Root(), "deploy", "redis.conf"))
	s := systemtest.Start(t, systemtest.Setup{Redis: redistest.FormatSingleNode(redis.Address)}, 1, 1)
	require.Equal(t, "always", redis.Client.ConfigGet(t.Context(), "appendfsync").Val()["appendfsync"])
	s.APIs[0].VerifyAll(systemtest.NewRequests(0, 50)...)
	redis.Kill()
	redis.Start()
	s.APIs[0].VerifyAll(systemtest.NewRequests(0, 50)...)
	require.Len(t, s.Vendor.Calls(), 50)
}

func TestSystemd_UnitsAreValid(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"api", "worker"} {
		unit := copyDeployFile(t, "systemd/verifyonce-"+program+".service", t.TempDir(), "/usr/local/lib/verifyonce/"+program,
			systemtest.Binary(t, program))
		require.NoError(t, os.Chmod(unit, 0o644))
		require.NotContains(t, runCommand(t, ".", nil, "systemd-analyze", "verify", unit), "verifyonce")
		require.Contains(t, readRepositoryFile(t, "deploy/systemd/"+filepath.Base(unit)), "\nStateDirectory=verifyonce\n", "SQLite needs it")
	}
}
