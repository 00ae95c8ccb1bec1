{{- $values := .Values.priorityClass | default (dict "create" true "value" -100) }}
{{- if and $values.create .Values.agent.enabled }}
{{- /* The name is the cluster's, so another release, or an administrator, may have made it first. */}}
{{- $found := lookup "scheduling.k8s.io/v1" "PriorityClass" "" "gleaner-batch" }}
{{- $marks := dig "metadata" "annotations" dict $found }}
{{- if or (not $found) (and (eq (get $marks "meta.helm.sh/release-name") .Release.Name) (eq (get $marks "meta.helm.sh/release-namespace") .Release.Namespace)) }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: gleaner-batch
  labels: {{- include "gleaner.labels" (list . "admit") | nindent 4 }}
value: {{ int $values.value }}
preemptionPolicy: Never
description: Batch work in idle capacity. Every other pod goes first.
{{- end }}
{{- end }}
