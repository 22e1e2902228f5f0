{{- if not .Values.config.clients }}
{{- fail "config.clients needs at least one client; see docs/deployment.md" }}
{{- end }}
{{- if not .Values.config.vendors }}
{{- fail "config.vendors needs at least one vendor; see docs/deployment.md" }}
{{- end }}
{{- if hasPrefix "sqlite:" (default "" (.Values.config.database).url) }}
{{- fail "config.database.url must be a mysql:// URL, because pods cannot share an SQLite file" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "verifyonce.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "verifyonce.labels" . | nindent 4 }}
data:
  verifyonce.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
