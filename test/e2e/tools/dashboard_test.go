//go:build tools

package tools

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

const demoScrapeConfig = `scrape_configs:
  - {job_name: demo, scrape_interval: 1s, basic_auth: {username: admin, password: %q}, static_configs: [{targets: [%q]}]}
`

var legendLabelPattern = regexp.MustCompile(`\{\{(\w+)\}\}`)

func TestDashboard_EveryQueryReturnsDataFromTheDemo(t *testing.T) {
	t.Parallel()
	apiAddress := redistest.FindFreeAddress()
	adminAddress := redistest.FindFreeAddress()
	demo := redistest.StartProcess(t, "Serving until", systemtest.Binary(t, "verifyonce"), "demo",
		"--listen", apiAddress, "--admin-listen", adminAddress)
	password := regexp.MustCompile(`with password (\w+)`).FindStringSubmatch(demo.Log())[1]
	address := redistest.FindFreeAddress()
	configPath := writeFile(t, filepath.Join(t.TempDir(), "prometheus.yml"), fmt.Sprintf(demoScrapeConfig, password, adminAddress))
	redistest.StartProcess(t, "ready to receive", "prometheus", "--config.file", configPath, "--storage.tsdb.path", t.TempDir(),
		"--web.listen-address", address)

	dashboard := readRepositoryFile(t, "deploy/grafana-dashboard.json")
	require.True(t, gjson.Valid(dashboard))
	targets := gjson.Get(dashboard, "panels.#.targets|@flatten").Array()
	require.NotEmpty(t, targets)
	variables := strings.NewReplacer("$job", "demo", "$__rate_interval", "1m")
	for _, target := range targets {
		query := variables.Replace(target.Get("expr").Str)
		var series gjson.Result
		redistest.WaitUntil(t, query+" returns a number", func() bool {
			reply := systemtest.Fetch(t.Context(), t, http.MethodGet, "http://"+address+"/api/v1/query?query="+url.QueryEscape(query), "")
			require.Equal(t, http.StatusOK, reply.Status, "%s: %s", query, reply.Body)
			series = gjson.Get(reply.Body, `data.result.#(value.1!="NaN")`)
			return series.Exists()
		})
		for _, label := range legendLabelPattern.FindAllStringSubmatch(target.Get("legendFormat").Str, -1) {
			require.True(t, series.Get("metric."+label[1]).Exists(), "%s has no label %s for its legend", query, label[1])
		}
	}
}

// A test of the e2e package keeps docs/metrics.md equal to what the programs export.
func TestDashboardAndAlertRules_NameOnlyExistingMetrics(t *testing.T) {
	t.Parallel()
	documented := readRepositoryFile(t, "docs/metrics.md")
	for _, path := range []string{"deploy/grafana-dashboard.json", "deploy/alerts.yml"} {
		names := metricNamePattern.FindAllString(readRepositoryFile(t, path), -1)
		require.NotEmpty(t, names)
		for _, name := range names {
			require.Contains(t, documented, "| `"+strings.TrimSuffix(name, "_bucket")+"` |", path)
		}
	}
}
