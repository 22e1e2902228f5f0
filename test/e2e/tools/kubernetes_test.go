//go:build tools

package tools

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/verifyonce/verifyonce/test/redistest"
)

// apiServer is a real kube-apiserver on loopback. It has no controllers and no nodes, so it runs no pod.
type apiServer struct {
	t          *testing.T
	url        string
	token      string
	kubeconfig string
	client     *http.Client
}

const kubeconfigTemplate = `apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
`

func startAPIServer(t *testing.T) *apiServer {
	t.Helper()
	directory := t.TempDir()
	etcdURL := "http://" + redistest.FindFreeAddress()
	peerURL := "http://" + redistest.FindFreeAddress()
	redistest.StartProcess(t, "ready to serve client requests", "etcd", "--data-dir", filepath.Join(directory, "etcd"),
		"--listen-client-urls", etcdURL, "--advertise-client-urls", etcdURL, "--unsafe-no-fsync",
		"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL, "--initial-cluster", "default="+peerURL)

	address := redistest.FindFreeAddress()
	certFile, keyFile := redistest.WriteCertificate(t)
	s := &apiServer{t: t, url: "https://" + address, token: rand.Text()}
	tokenFile := writeFile(t, filepath.Join(directory, "tokens.csv"), s.token+",test,test,system:masters\n")
	redistest.StartProcess(t, "Serving securely", "kube-apiserver", "--etcd-servers", etcdURL,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port", redistest.ParsePort(address),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24", "--enable-priority-and-fairness=false",
		"--tls-cert-file", certFile, "--tls-private-key-file", keyFile, "--token-auth-file", tokenFile, "--authorization-mode=AlwaysAllow",
		"--service-account-issuer", s.url, "--service-account-key-file", certFile, "--service-account-signing-key-file", keyFile)
	s.kubeconfig = writeFile(t, filepath.Join(directory, "kubeconfig"), fmt.Sprintf(kubeconfigTemplate, s.url, certFile, s.token))
	s.client = newTLSClient(t, certFile)
	redistest.WaitUntil(t, "kube-apiserver is ready", func() bool {
		status, _ := s.send(http.MethodGet, "/readyz", "")
		return status == http.StatusOK
	})
	return s
}

func newTLSClient(t *testing.T, certFile string) *http.Client {
	t.Helper()
	certificate, err := os.ReadFile(certFile)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(certificate))
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
}

func (s *apiServer) send(method, path, body string) (status int, responseBody string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	require.NoError(s.t, err)
	request.Header.Set("Authorization", "Bearer "+s.token)
	request.Header.Set("Content-Type", "application/yaml")
	response, err := s.client.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.StatusCode, string(text)
}

func (s *apiServer) create(path, manifest string) {
	s.t.Helper()
	status, body := s.send(http.MethodPost, path+"?fieldValidation=Strict", manifest)
	require.Equal(s.t, http.StatusCreated, status, body)
}

func (s *apiServer) query(path, selection string) gjson.Result {
	s.t.Helper()
	_, body := s.send(http.MethodGet, path, "")
	return gjson.Get(body, selection)
}

const restrictedNamespace = `{apiVersion: v1, kind: Namespace, metadata: {name: identity, labels: {
  pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}}}`

// serviceMonitorDefinition only registers the kind. It does not have the Prometheus Operator's schema.
const serviceMonitorDefinition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: servicemonitors.monitoring.coreos.com},
  spec: {group: monitoring.coreos.com, scope: Namespaced, names: {kind: ServiceMonitor, plural: servicemonitors}, versions: [
    {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

const optionalValues = `
extraSecrets: [certificate]
imagePullSecrets: [{name: registry}]
env: [{name: HTTPS_PROXY, value: "http://proxy.example:3128"}]
config: {tls: {cert_file: /etc/verifyonce/tls.crt, key_file: /etc/verifyonce/tls.key}}
api: {maxUnavailable: 50%, podLabels: {team: identity}, podAnnotations: {owner: identity}}
worker:
  nodeSelector: {pool: egress}
  tolerations: [{key: egress, operator: Exists}]
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {}}]}}
ingress:
  api: {host: verify.example, className: public, tlsSecretName: certificate, annotations: {owner: identity}}
  console: {host: console.example}
serviceMonitor: {enabled: true, labels: {release: prometheus}, tlsConfig: {serverName: verify.example}}
`

func TestChart_IsAcceptedAtTheRestrictedLevel(t *testing.T) {
	t.Parallel()
	s := startAPIServer(t)
	const core, apps = "/api/v1/namespaces/identity/", "/apis/apps/v1/namespaces/identity/"
	s.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", serviceMonitorDefinition)
	s.create("/api/v1/namespaces", restrictedNamespace)
	s.create(core+"serviceaccounts", `{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}`)
	redistest.WaitUntil(t, "the kind ServiceMonitor is served", func() bool {
		return s.query("/apis/monitoring.coreos.com/v1", "resources.0").Exists()
	})
	install := func(release, values string) {
		output, err := runHelm(t, values, "upgrade", "--install", release, "--kubeconfig", s.kubeconfig, "--namespace=identity")
		require.NoError(t, err, output)
		require.NotContains(t, strings.ToLower(output), "warn")
	}
	install("verifyonce", "")
	install(strings.Repeat("x", 53), optionalValues) // The longest name that Helm allows.

	deployments := s.query(apps+"deployments", "items").Array()
	require.Len(t, deployments, 4)
	for _, deployment := range deployments {
		pod := fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "pod-", "labels": %s}, "spec": %s}`,
			deployment.Get("spec.template.metadata.labels").Raw, deployment.Get("spec.template.spec").Raw)
		s.create(core+"pods", pod)
		status, body := s.send(http.MethodPost, core+"pods", strings.Replace(pod, `"runAsNonRoot":true`, `"runAsNonRoot":false`, 1))
		require.Equal(t, http.StatusForbidden, status, "the namespace enforces the restricted level: %s", body)
	}

	selectors := append(s.query(core+"services", "items.#.spec.selector").Array(),
		s.query("/apis/policy/v1/namespaces/identity/poddisruptionbudgets", "items.#.spec.selector.matchLabels").Array()...)
	require.Len(t, selectors, 10)
	for _, selector := range selectors {
		require.EqualValues(t, 1, s.query(core+"pods"+formatLabelQuery(selector), "items.#").Int(), selector.Raw)
	}
	backends := s.query("/apis/networking.k8s.io/v1/ingresses", "items.#.spec.rules.0.http.paths.0.backend.service").Array()
	require.Len(t, backends, 2)
	for _, backend := range backends {
		require.Equal(t, backend.Get("port.name").Str, s.query(core+"services/"+backend.Get("name").Str, "spec.ports.0.name").Str)
	}
	monitor := s.query("/apis/monitoring.coreos.com/v1/servicemonitors", "items.0.spec")
	scraped := s.query(core+"services"+formatLabelQuery(monitor.Get("selector.matchLabels")),
		fmt.Sprintf(`items.#(spec.ports.0.name==%s)#.spec.selector.app\.kubernetes\.io/component`, monitor.Get("endpoints.0.port").Raw))
	require.JSONEq(t, `["api", "worker"]`, scraped.Raw)

	const generations = "items.#.metadata.generation"
	const firstRelease = apps + "deployments?labelSelector=app.kubernetes.io/instance=verifyonce"
	install("verifyonce", "config: {clients: [{name: added, key: '${file:added-key}'}]}")
	require.JSONEq(t, "[1, 1]", s.query(firstRelease, generations).Raw, "a new client restarts no pod")
	install("verifyonce", "config: {worker: {concurrency: 8}}")
	require.JSONEq(t, "[2, 2]", s.query(firstRelease, generations).Raw, "a key that a reload cannot change restarts the pods")
}

func formatLabelQuery(selector gjson.Result) string {
	var terms []string
	for name, value := range selector.Map() {
		terms = append(terms, name+"="+value.Str)
	}
	return "?labelSelector=" + strings.Join(terms, ",")
}
