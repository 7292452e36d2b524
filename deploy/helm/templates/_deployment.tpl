{{- define "siftwell.labels" -}}
app.kubernetes.io/name: siftwell
app.kubernetes.io/instance: {{ .root.Release.Name }}
app.kubernetes.io/component: {{ .name }}
{{- end }}

{{/* Probes for a process that answers `--check`. It asks the servers too, so a restart waits out an outage. */}}
{{- define "siftwell.checks" -}}
{{- $check := dict "command" (list "siftwell" . "--check") | toJson -}}
startupProbe: {exec: {{ $check }}, timeoutSeconds: 20, periodSeconds: 10, failureThreshold: 60}
livenessProbe: {exec: {{ $check }}, timeoutSeconds: 20, periodSeconds: 60, failureThreshold: 10}
{{- end }}

{{/* One process. Takes root, name, args, values, the container's further fields, and perhaps scaled. */}}
{{- define "siftwell.deployment" -}}
{{- $all := .root.Values -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .root.Release.Name }}-{{ .name }}
  labels: {{- include "siftwell.labels" . | nindent 4 }}
spec:
  {{- if not .scaled }}
  replicas: {{ .values.replicas }}
  {{- end }}
  # Two releases must not share the database.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "siftwell.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "siftwell.labels" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Longer than a worker takes to finish or give back its batch.
      terminationGracePeriodSeconds: 40
      # The pause container then reaps what a killed worker leaves behind.
      shareProcessNamespace: true
      imagePullSecrets: {{ toJson $all.imagePullSecrets }}
      {{- range $field, $value := pick .values "nodeSelector" "tolerations" "serviceAccountName" }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: siftwell
          image: {{ .values.image | default $all.image | required "Name the image: --set image=REGISTRY/siftwell:TAG" | quote }}
          args: {{ toJson .args }}
          envFrom:
            - secretRef: {name: {{ $all.secret | quote }}}
          env:
            {{- range $name, $value := merge (dict) $all.env (dict "HOME" "/tmp" "SIFTWELL_HOME" "/tmp/siftwell") }}
            - {name: {{ $name | quote }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}}
            {{- end }}
          resources: {{ toJson .values.resources }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts: {{ append (.values.volumeMounts | default list) (dict "name" "tmp" "mountPath" "/tmp") | toJson }}
          {{- .container | nindent 10 }}
      volumes: {{ append (.values.volumes | default list) (dict "name" "tmp" "emptyDir" dict) | toJson }}
{{- end }}
