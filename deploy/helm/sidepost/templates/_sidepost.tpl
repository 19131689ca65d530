{{/* Each template takes the root context of your chart. ../../example uses them all. */}}

{{- define "sidepost.configMapName" -}}
{{ .Release.Name }}-{{ .Chart.Name }}-sidepost
{{- end }}

{{- define "sidepost.topology" -}}
{{- $topology := .Values.sidepost.topology }}
{{- $_ := required "sidepost.topology must contain a topology that sets `service`" $topology.service }}
{{- toYaml $topology }}
{{- end }}

{{- define "sidepost.configMap" -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sidepost.configMapName" . }}
data:
  topology.yaml: |
    {{- include "sidepost.topology" . | nindent 4 }}
{{- end }}

{{/* The PodMonitor selects this label. */}}
{{- define "sidepost.podLabels" -}}
sidepost: enabled
{{- end }}

{{/* Rolls the pods when the topology changes. */}}
{{- define "sidepost.podAnnotations" -}}
checksum/sidepost: {{ include "sidepost.topology" . | sha256sum }}
{{- end }}

{{/* The application stops first and the sidecar after it, both within one grace period. */}}
{{- define "sidepost.gracePeriodSeconds" -}}
{{- $timeout := .Values.sidepost.topology.shutdown_timeout | default "25s" | nospace }}
{{- $start := toDate "2006" "2000" }}
{{- $seconds := sub (mustDateModify $timeout $start | unixEpoch | atoi) (unixEpoch $start | atoi) }}
{{- add .Values.sidepost.applicationShutdownSeconds $seconds 5 }}
{{- end }}

{{/* For initContainers. A native sidecar starts before the application and stops after it. */}}
{{- define "sidepost.container" -}}
{{- $values := .Values.sidepost }}
{{- $port := dig "listen" "http" ":9420" $values.topology | splitList ":" | last -}}
- name: sidepost
  image: {{ required "sidepost.image must name the image" $values.image | quote }}
  restartPolicy: Always
  {{- with $values.env }}
  env: {{- toYaml . | nindent 4 }}
  {{- end }}
  ports:
    - name: sidepost
      containerPort: {{ $port }}
  startupProbe:
    httpGet: {path: /readyz, port: {{ $port }}}
    periodSeconds: 1
    failureThreshold: 300
  readinessProbe:
    httpGet: {path: /readyz, port: {{ $port }}}
    timeoutSeconds: 5
  livenessProbe:
    httpGet: {path: /livez, port: {{ $port }}}
    timeoutSeconds: 5
  resources: {{- toYaml $values.resources | nindent 4 }}
  securityContext:
    runAsNonRoot: true
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
    seccompProfile: {type: RuntimeDefault}
  volumeMounts:
    - {name: sidepost-topology, mountPath: /etc/sidepost, readOnly: true}
    {{- if $values.secretName }}
    - {name: sidepost-secrets, mountPath: /run/secrets/sidepost, readOnly: true}
    {{- end }}
{{- end }}

{{- define "sidepost.volumes" -}}
- name: sidepost-topology
  configMap: {name: {{ include "sidepost.configMapName" . }}}
{{- with .Values.sidepost.secretName }}
- name: sidepost-secrets
  secret: {secretName: {{ quote . }}}
{{- end }}
{{- end }}
