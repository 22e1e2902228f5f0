{{/* The prefix of every object's name. It leaves 8 of a name's 63 characters for a suffix. */}}
{{- define "verifyonce.name" -}}
{{- ternary .Release.Name (printf "%s-verifyonce" .Release.Name) (contains "verifyonce" .Release.Name) | trunc 55 | trimSuffix "-" }}
{{- end }}

{{- define "verifyonce.selectorLabels" -}}
app.kubernetes.io/name: verifyonce
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "verifyonce.labels" -}}
{{ include "verifyonce.selectorLabels" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "verifyonce.scheme" -}}
{{- if (.Values.config.tls).cert_file }}https{{ else }}http{{ end }}
{{- end }}

{{/* A digest of the config keys that a reload cannot change. As a pod annotation, it restarts the pods for those keys only. */}}
{{- define "verifyonce.restartChecksum" -}}
{{- $config := .Values.config }}
{{- $scheme := include "verifyonce.scheme" . }}
{{- list $config.redis ($config.database).url $scheme $config.calendar $config.worker ($config.limits).held_polls | toJson | sha256sum }}
{{- end }}
