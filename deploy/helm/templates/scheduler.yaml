{{- $checks := include "siftwell.checks" "scheduler" }}
{{ include "siftwell.deployment" (dict "root" . "name" "scheduler" "args" (list "scheduler") "values" .Values.scheduler "container" $checks) }}
