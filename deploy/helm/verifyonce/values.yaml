# docs/deployment.md has an example.

# Required. Build the image from deploy/Dockerfile, and push it to your own registry.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The Secret that has the keys which `config` refers to. Each key is mounted as a file beside the config file.
existingSecret: verifyonce
# The names of further Secrets to mount in the same directory. A key may be in only one of the Secrets.
extraSecrets: []

# The config file, as docs/configuration.md describes it. It is stored in a ConfigMap, so write each secret as ${file:KEY}.
# Put vendor codes, constants and amounts in quotes, because Helm rewrites unquoted values such as 01, 1.0 and Y.
config:
  redis:
    url: ${file:redis-url}
  database:
    url: ${file:database-url}
  secret: ${file:secret}
  admin:
    password: ${file:admin-password}
    metrics_token: ${file:metrics-token}
  clients: [] # Required.
  vendors: [] # Required.

# Environment variables of every container, such as HTTPS_PROXY.
env: []

api:
  replicas: 2
  terminationGracePeriodSeconds: 30
  maxUnavailable: 1 # Of the disruption budget.
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1536Mi} # The largest upload, and 8,000 long polls.
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

worker:
  replicas: 2
  # Longer than the maximum vendor timeout of 5 minutes, so that paid responses are stored. An idle worker exits at once.
  terminationGracePeriodSeconds: 360
  maxUnavailable: 1
  resources:
    requests: {cpu: 250m, memory: 128Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# Each Ingress is created only if it has a host.
ingress:
  api: {host: "", className: "", tlsSecretName: "", annotations: {}}
  console: {host: "", className: "", tlsSecretName: "", annotations: {}}

# It needs the Prometheus Operator, and authenticates with the key metrics-token of existingSecret.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
  tlsConfig: {} # Used if config.tls is set.
