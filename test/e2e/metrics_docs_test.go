package e2e

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

var (
	documentedMetricPattern = regexp.MustCompile("(?m)^\\| `(verifyonce_\\w+)` \\| (\\w+) \\| ?([\\w, ]*?) \\|")
	metricTypePattern       = regexp.MustCompile(`(?m)^# TYPE (verifyonce_\w+) (\w+)$`)
	labelPattern            = regexp.MustCompile(`(\w+)="(?:[^"\\]|\\.)*"`)
)

// listDocumentedMetrics returns "NAME TYPE LABELS" for each row under the headings that name program.
func listDocumentedMetrics(t *testing.T, program string) (metrics []string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(redistest.Root(), "docs", "metrics.md"))
	require.NoError(t, err)
	for section := range strings.SplitSeq(string(text), "\n## ") {
		if heading, _, _ := strings.Cut(section, "\n"); strings.Contains(heading, program) {
			for _, row := range documentedMetricPattern.FindAllStringSubmatch(section, -1) {
				metrics = append(metrics, strings.Join(row[1:], " "))
			}
		}
	}
	return metrics
}

func listExportedMetrics(process *systemtest.Worker) (metrics []string) {
	text := process.CallAdmin(http.MethodGet, "/metrics").Body
	for _, family := range metricTypePattern.FindAllStringSubmatch(text, -1) {
		_, samples, _ := strings.Cut(text, family[0]+"\n")
		firstSample, _, _ := strings.Cut(samples, "\n")
		labels := map[string]bool{}
		for _, label := range labelPattern.FindAllStringSubmatch(firstSample, -1) {
			labels[label[1]] = true
		}
		delete(labels, "le")
		metrics = append(metrics, family[1]+" "+family[2]+" "+strings.Join(slices.Sorted(maps.Keys(labels)), ", "))
	}
	return metrics
}

func TestMetrics_DocsListWhatTheProgramsExport(t *testing.T) {
	t.Parallel()
	webhook, _ := startReceiver(t, acceptWebhook)
	s := systemtest.Start(t, systemtest.Setup{
		Database: systemtest.SQLite,
		Vendor:   systemtest.Unlimited + `, budget: {daily: "30"}`,
		Orders:   `budget: {daily: "30"}, ` + webhook,
	}, 1, 1)
	request := systemtest.NewRequest(0)
	request.Notify = true
	s.APIs[0].VerifyAll(request)
	redistest.WaitUntil(t, "the webhook is counted", func() bool {
		return s.Workers[0].ReadMetric(`verifyonce_webhooks_total{client="orders",result="delivered"}`) >= 1
	})

	require.ElementsMatch(t, listDocumentedMetrics(t, "worker"), listExportedMetrics(s.Workers[0]))
	var exported []string
	redistest.WaitUntil(t, "a scrape has read Redis in time", func() bool {
		exported = listExportedMetrics(s.APIs[0].Worker)
		joined := strings.Join(exported, "\n")
		return strings.Contains(joined, "verifyonce_workers ") && strings.Contains(joined, "verifyonce_condition_active ")
	})
	require.ElementsMatch(t, listDocumentedMetrics(t, "API"), exported)
}
