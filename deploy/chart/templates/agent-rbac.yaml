{{- if .Values.agent.enabled }}
{{- $name := include "gleaner.name" . }}
{{- $text := .Files.Get "files/rbac.yaml" }}
{{- if .Values.rbac.nodesProxy }}
{{- $text = print $text "---\n" (.Files.Get "files/rbac-nodes-proxy.yaml") }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gleaner.labels" (list . "agent") | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "gleaner.labels" (list . "agent") | nindent 4 }}
rules:
  {{- range splitList "\n---\n" $text }}
  {{- range (fromYaml .).rules }}
  {{- $verbs := ternary (without .verbs "create" "update" "patch" "delete") .verbs $.Values.agent.dryRun }}
  {{- if $verbs }}
  - {{ toJson (set . "verbs" $verbs) }}
  {{- end }}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "gleaner.labels" (list . "agent") | nindent 4 }}
{{ include "gleaner.clusterRoleBinding" (list . "") }}
{{- end }}
