//go:build tools

package tools

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func readRepositoryFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(redistest.Root(), path))
	require.NoError(t, err)
	return string(text)
}

// runHelm runs a command on the chart with the values of docs/deployment.md, and then with values.
func runHelm(t *testing.T, values string, args ...string) (output string, _ error) {
	t.Helper()
	directory := t.TempDir()
	_, documented, _ := strings.Cut(readRepositoryFile(t, "docs/deployment.md"), "```yaml\n")
	documented, _, _ = strings.Cut(documented, "```")
	command := redistest.Command(slices.Concat([]string{"helm"}, args, []string{
		filepath.Join(redistest.Root(), "deploy", "helm", "verifyonce"),
		"--values", writeFile(t, filepath.Join(directory, "documented.yaml"), documented),
		"--values", writeFile(t, filepath.Join(directory, "values.yaml"), values),
	})...)
	// The user's own Helm settings and cluster are out of reach.
	command.Env = []string{"HOME=" + directory, "KUBECONFIG=" + writeFile(t, filepath.Join(directory, "kubeconfig"), "")}
	text, err := command.CombinedOutput()
	return string(text), err
}

// renderChart returns the chart's objects as JSON, by KIND/NAME.
func renderChart(t *testing.T, values string) map[string]gjson.Result {
	t.Helper()
	output, err := runHelm(t, values, "template", "verifyonce")
	require.NoError(t, err, output)
	var documents []any
	require.NoError(t, yaml.Load([]byte(output), &documents, yaml.WithAllDocuments()))
	text, err := json.Marshal(documents)
	require.NoError(t, err)
	objects := map[string]gjson.Result{}
	for _, object := range gjson.ParseBytes(text).Array() {
		objects[object.Get("kind").Str+"/"+object.Get("metadata.name").Str] = object
	}
	return objects
}

func TestChart_PassesLintAndRejectsInvalidValues(t *testing.T) {
	t.Parallel()
	output, err := runHelm(t, optionalValues, "lint", "--strict")
	require.NoError(t, err, output)
	for values, expected := range map[string]string{
		`image: {repository: ""}`:                     "image.repository is required",
		`config: {clients: []}`:                       "config.clients needs",
		`config: {vendors: []}`:                       "config.vendors needs",
		`config: {database: {url: "sqlite:a.db"}}`:    "must be a mysql:// URL",
		`worker: {terminationGracePeriodSeconds: 30}`: "terminationGracePeriodSeconds",
		`api: {replica: 3}`:                           "replica",
	} {
		output, err := runHelm(t, values, "template")
		require.Error(t, err, values)
		require.Contains(t, output, expected)
	}
}

func TestChart_PreservesQuotedValues(t *testing.T) {
	t.Parallel()
	const constants = `{a: "01", b: "1.0", c: "Y", d: "12345678901234567890", e: "1e3", f: "null", g: "{{.KeyID}} #: 中", h: "1\n2\n"}`
	objects := renderChart(t, "config: {vendors: [{mapping: {constants: "+constants+"}}]}")
	var rendered struct {
		Vendors []struct {
			Mapping struct{ Constants map[string]string }
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(objects["ConfigMap/verifyonce"].Get(`data.verifyonce\.yaml`).Str), &rendered))
	var expected map[string]string
	require.NoError(t, yaml.Unmarshal([]byte(constants), &expected))
	require.Equal(t, expected, rendered.Vendors[0].Mapping.Constants)
}

// container is a program that runs as a plain process with a container's arguments.
type container struct {
	*redistest.Process

	urlByPortName map[string]string
}

// startContainer changes only the mount path and the listening addresses, and waits until every probe succeeds.
func startContainer(t *testing.T, deployment gjson.Result, volumeDirectory string) container {
	t.Helper()
	spec := deployment.Get("spec.template.spec.containers.0")
	c := container{urlByPortName: map[string]string{}}
	replacements := []string{spec.Get("volumeMounts.0.mountPath").Str, volumeDirectory}
	for _, port := range spec.Get("ports").Array() {
		address := redistest.FindFreeAddress()
		c.urlByPortName[port.Get("name").Str] = "http://" + address
		replacements = append(replacements, ":"+port.Get("containerPort").Raw, address)
	}
	program := spec.Get("command.0").Str
	args := []string{systemtest.Binary(t, program)}
	for _, arg := range spec.Get("args").Array() {
		args = append(args, strings.NewReplacer(replacements...).Replace(arg.Str))
	}
	require.NotContains(t, strings.Join(args, " "), "=:", "every listener has a port of the container")
	c.Process = redistest.StartProcess(t, program+" is ready", args...)
	for _, name := range []string{"startupProbe", "livenessProbe", "readinessProbe"} {
		probe := spec.Get(name + ".httpGet")
		require.Equal(t, "HTTP", probe.Get("scheme").Str)
		redistest.WaitUntil(t, name+" succeeds", func() bool {
			url := c.urlByPortName[probe.Get("port").Str] + probe.Get("path").Str
			return systemtest.Fetch(t.Context(), t, http.MethodGet, url, "").Status == http.StatusOK
		})
	}
	return c
}

func TestChart_ConfigAndArgumentsStartThePrograms(t *testing.T) {
	t.Parallel()
	vendor := systemtest.StartVendor(t)
	objects := renderChart(t, "{serviceMonitor: {enabled: true}, config: {limits: {backlog: 5000000}}}")
	configText := objects["ConfigMap/verifyonce"].Get(`data.verifyonce\.yaml`).Str
	secrets := map[string]string{
		"redis-url":      "redis://" + redistest.StartRedis(t).Address,
		"database-url":   redistest.StartMySQL(t).URL,
		"secret":         systemtest.Secret,
		"admin-password": systemtest.AdminPassword,
		"metrics-token":  "metrics-token-0123456789",
		"orders-key":     systemtest.OrdersKey,
		"vendor-token":   "vendor-token",
	}
	var documentedKeys []string
	keyPattern := regexp.MustCompile(`--from-literal=([\w-]+)=`)
	for _, match := range keyPattern.FindAllStringSubmatch(readRepositoryFile(t, "docs/deployment.md"), -1) {
		documentedKeys = append(documentedKeys, match[1])
	}
	require.ElementsMatch(t, documentedKeys, slices.Collect(maps.Keys(secrets)))
	files := maps.Clone(secrets)
	files["verifyonce.yaml"] = strings.Replace(configText, "https://vendor.example/verify", vendor.URL, 1)
	directory := t.TempDir()
	systemtest.MountFiles(t, directory, files)
	api := startContainer(t, objects["Deployment/verifyonce-api"], directory)
	worker := startContainer(t, objects["Deployment/verifyonce-worker"], directory)

	verify := func(key string) {
		apiClient := client.New(api.urlByPortName["api"], key)
		apiClient.RetryFor = redistest.Timeout
		verification, err := apiClient.Verify(t.Context(), systemtest.NewRequest(0))
		require.NoError(t, err)
		require.Equal(t, client.Match, verification.Verdict)
	}
	verify(systemtest.OrdersKey)
	files["orders-key"] = "rotated-key-0123456789"
	systemtest.MountFiles(t, directory, files)
	api.AwaitLog("the config was reloaded")
	worker.AwaitLog("the config was reloaded")
	verify(files["orders-key"])
	require.Len(t, vendor.Calls(), 1)

	endpoint := objects["ServiceMonitor/verifyonce"].Get("spec.endpoints.0")
	for _, c := range []container{api, worker} {
		reply := systemtest.Fetch(t.Context(), t, http.MethodGet, c.urlByPortName[endpoint.Get("port").Str]+endpoint.Get("path").Str, "",
			"Authorization", "Bearer "+secrets[endpoint.Get("authorization.credentials.key").Str])
		require.Contains(t, reply.Body, "\nverifyonce_redis_ready ")
		require.Zero(t, c.Terminate())
	}
}
