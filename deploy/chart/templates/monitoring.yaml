{{- $name := include "gleaner.name" . }}
{{- $labels := fromYaml (include "gleaner.labels" (list . "monitoring")) }}
{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson (merge (dict) .Values.podMonitor.labels $labels) }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gleaner
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  podMetricsEndpoints:
    - port: http
      interval: {{ .Values.podMonitor.interval }}
      # A series about a batch pod keeps that pod's name, not the agent's.
      honorLabels: true
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component], targetLabel: job, replacement: gleaner-$1}
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson (merge (dict) .Values.prometheusRule.labels $labels) }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson (merge (dict) .Values.dashboard.labels $labels) }}
data:
  gleaner.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
