{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "verifyonce.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "verifyonce.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  jobLabel: app.kubernetes.io/instance # The APIs and the workers of a release are one job.
  selector:
    matchLabels: {{- include "verifyonce.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: admin
      path: /metrics
      scheme: {{ include "verifyonce.scheme" . }}
      interval: {{ .Values.serviceMonitor.interval }}
      authorization:
        credentials: {name: {{ quote .Values.existingSecret }}, key: metrics-token}
      {{- with .Values.serviceMonitor.tlsConfig }}
      tlsConfig: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
