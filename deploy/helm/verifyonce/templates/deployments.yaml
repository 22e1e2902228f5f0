{{- $scheme := include "verifyonce.scheme" . | upper }}
{{- $repository := required "image.repository is required: build deploy/Dockerfile and push the image" .Values.image.repository }}
{{- $tag := required "image.tag is required" .Values.image.tag }}
{{- range $component, $values := pick .Values "api" "worker" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "verifyonce.name" $ }}-{{ $component }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "verifyonce.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $component }}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "verifyonce.selectorLabels" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
  template:
    metadata:
      labels:
        {{- include "verifyonce.selectorLabels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $component }}
        {{- with $values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        checksum/restart-keys: {{ include "verifyonce.restartChecksum" $ | quote }}
        {{- with $values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ $values.terminationGracePeriodSeconds }}
      securityContext: {{- toYaml $.Values.podSecurityContext | nindent 8 }}
      {{- with $.Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field, $value := pick $values "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $field }}: {{- toYaml $value | nindent 8 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "verifyonce.selectorLabels" $ | nindent 14 }}
              app.kubernetes.io/component: {{ $component }}
      containers:
        - name: {{ $component }}
          image: {{ printf "%s:%s" $repository $tag | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [{{ $component }}]
          args:
            - --config=/etc/verifyonce/verifyonce.yaml
            - --watch-config
            - --admin-listen=:8081
            {{- if eq $component "api" }}
            - --listen=:8080
            {{- end }}
          ports:
            - {name: admin, containerPort: 8081}
            {{- if eq $component "api" }}
            - {name: api, containerPort: 8080}
          lifecycle:
            preStop: {sleep: {seconds: 5}} # Until the Service has stopped routing requests to the pod.
            {{- end }}
          {{- with $.Values.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          # The listeners open only after a data migration, for which this allows an hour.
          startupProbe:
            httpGet: {path: /healthz, port: admin, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 1800
          # /healthz does not depend on Redis: a worker holds paid responses in memory during a Redis outage.
          livenessProbe:
            httpGet: {path: /healthz, port: admin, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 3
          resources: {{- toYaml $values.resources | nindent 12 }}
          securityContext: {{- toYaml $.Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/verifyonce, readOnly: true}
      volumes:
        # One volume, so that the kubelet replaces the config file and the secrets in one atomic step.
        - name: config
          projected:
            defaultMode: 288 # 0440
            sources:
              - configMap: {name: {{ include "verifyonce.name" $ }}}
              {{- range prepend (default list $.Values.extraSecrets) $.Values.existingSecret }}
              - secret: {name: {{ quote . }}}
              {{- end }}
{{- end }}
