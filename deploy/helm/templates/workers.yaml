{{- $scaling := .Values.autoscaling }}
{{- $checks := include "siftwell.checks" "worker" }}
{{- range $kind, $pool := .Values.workers }}
{{- if $pool.enabled }}
{{- $name := printf "worker-%s" $kind }}
---
{{ include "siftwell.deployment" (dict "root" $ "name" $name "args" (list "worker") "values" $pool "container" $checks "scaled" $scaling.enabled) }}
{{- if $scaling.enabled }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
spec:
  scaleTargetRef: {name: {{ $.Release.Name }}-{{ $name }}}
  minReplicaCount: {{ $pool.minReplicas }}
  maxReplicaCount: {{ $pool.maxReplicas }}
  pollingInterval: {{ $scaling.pollingSeconds }}
  cooldownPeriod: {{ $scaling.cooldownSeconds }}
  triggers:
    {{- /* A Celery request has no rows until a worker has stored it, so it must wake one too. */}}
    {{- range $metric, $target := dict `siftwell_backlog_rows{queue="live"}` $pool.rowsPerPod `siftwell_backlog_rows{queue="bulk"}` $pool.rowsPerPod "siftwell_waiting_requests" 1000 }}
    - type: metrics-api
      authenticationRef: {name: {{ $.Release.Name }}-metrics}
      metadata:
        url: http://{{ $.Release.Name }}-api.{{ $.Release.Namespace }}.svc:8000/metrics
        authMode: bearer
        format: prometheus
        valueLocation: {{ quote $metric }}
        targetValue: {{ int64 $target | quote }}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- if $scaling.enabled }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: {{ .Release.Name }}-metrics
spec:
  secretTargetRef: [{parameter: token, name: {{ $scaling.tokenSecret | quote }}, key: token}]
{{- end }}
