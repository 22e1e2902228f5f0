{{- $services := dict
  "api" (dict "component" "api" "portName" "api" "port" 8080)
  "console" (dict "component" "api" "portName" "admin" "port" 8081)
  "worker" (dict "component" "worker" "portName" "admin" "port" 8081)
}}
{{- range $name, $service := $services }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "verifyonce.name" $ }}-{{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "verifyonce.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $service.component }}
spec:
  {{- if eq $name "worker" }}
  clusterIP: None # It only lists the workers for Prometheus.
  {{- end }}
  selector:
    {{- include "verifyonce.selectorLabels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $service.component }}
  ports:
    - name: {{ $service.portName }}
      port: {{ $service.port }}
      targetPort: {{ $service.portName }}
      appProtocol: {{ include "verifyonce.scheme" $ }}
{{- end }}
