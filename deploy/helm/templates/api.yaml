{{- define "siftwell.serving" -}}
ports: [{name: http, containerPort: 8000}]
# The first start after an upgrade migrates the database before it answers.
startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5, failureThreshold: 360}
livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10, periodSeconds: 20}
readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 10}
{{- end }}
{{- $api := dict "root" . "name" "api" "values" .Values.api "container" (include "siftwell.serving" .) }}
{{ include "siftwell.deployment" (set $api "args" (list "serve" "--host" "0.0.0.0" "--port" "8000")) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-api
  labels: {{- include "siftwell.labels" $api | nindent 4 }}
spec:
  selector: {{- include "siftwell.labels" $api | nindent 4 }}
  ports: [{name: http, port: 8000, targetPort: http}]
