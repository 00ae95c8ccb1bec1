{{/* Not empty if the webhook is installed. After an upgrade with --reuse-values, .Values.admit may be missing. */}}
{{- define "gleaner.admits" -}}
{{- if and (.Values.admit).enabled .Values.agent.enabled (not .Values.agent.dryRun) }}true{{ end }}
{{- end }}

{{/* Takes (list $ SUFFIX): the metadata of one of the webhook's objects in the release's namespace. */}}
{{- define "gleaner.admitMetadata" -}}
name: {{ include "gleaner.name" (first .) }}-admit{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "gleaner.labels" (list (first .) "admit") | nindent 2 }}
{{- end }}

{{/* The Secret's name differs, so that Helm and cert-manager never own the same one. */}}
{{- define "gleaner.admitSecret" -}}
{{ include "gleaner.name" . }}-admit-{{ ternary "issued" "tls" (eq (.Values.admit.certManager).enabled true) }}
{{- end }}
