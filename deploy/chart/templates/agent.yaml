{{- if .Values.agent.enabled }}
{{- $name := include "gleaner.name" . }}
{{- /* An upgrade with --reuse-values has no agent.bpf. */}}
{{- $bpf := ne (toString .Values.agent.bpf) "false" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gleaner.labels" (list . "agent") | nindent 4 }}
data:
  config.yaml: |
    {{- toYaml (.Values.agent.config | default dict) | nindent 4 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gleaner.labels" (list . "agent") | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "gleaner.selector" (list . "agent") | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: {{ toJson .Values.agent.maxUnavailable }}}
  template:
    metadata:
      labels: {{- include "gleaner.labels" (list . "agent") | nindent 8 }}
      annotations: {{ toJson .Values.agent.podAnnotations }}
    spec:
      {{- include "gleaner.nodePod" . | nindent 6 }}
      {{- with .Values.agent.nodeAffinity }}
      affinity:
        nodeAffinity: {{ toJson . }}
      {{- end }}
      containers:
        - name: agent
          {{- include "gleaner.image" . | nindent 10 }}
          args:
            - agent
            - --config=/etc/gleaner/config.yaml
            - --listen=:9316
            {{- include "gleaner.nodeArgs" . | nindent 12 }}
            {{- if .Values.agent.dryRun }}
            - --dry-run
            {{- end }}
            {{- range .Values.agent.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            {{- include "gleaner.nodeName" . | nindent 12 }}
            {{- if not $bpf }}
            - {name: GLEANER_NO_BPF, value: "1"}
            {{- end }}
            {{- if .Values.agent.gpu }}
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
            {{- end }}
          ports:
            - {name: http, containerPort: 9316}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.agent.resources }}
          {{- include "gleaner.nodeSecurity" (dict "Values" .Values "locksMemory" true "loadsBPF" $bpf) | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/gleaner, readOnly: true}
            {{- include "gleaner.nodeMounts" . | nindent 12 }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        {{- include "gleaner.nodeVolumes" . | nindent 8 }}
{{- end }}
