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
    {{- include "gleaner.config" . | nindent 4 }}
{{- range $agent := fromJsonArray (include "gleaner.daemonSets" .) }}
{{- /* From here on, .Values.agent has this DaemonSet's values. */}}
{{- /* A dry run keeps nothing, and whoever has the runtime's socket can change any container. */}}
{{- $stateDir := and (not $agent.dryRun) $agent.stateDir }}
{{- $nriDir := and (not $agent.dryRun) $agent.nriDir }}
{{- with dict "Values" (dict "agent" $agent "image" $.Values.image) "Release" $.Release "Chart" $.Chart }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $agent.name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gleaner.labels" (list . "agent") | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "gleaner.selector" (list . "agent") | nindent 6 }}
      {{- with $agent.pool }}
      gleaner.dev/pool: {{ quote . }}
      {{- end }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: {{ toJson .Values.agent.maxUnavailable }}}
  template:
    metadata:
      labels:
        {{- include "gleaner.labels" (list . "agent") | nindent 8 }}
        {{- with $agent.pool }}
        gleaner.dev/pool: {{ quote . }}
        {{- end }}
      annotations: {{ toJson .Values.agent.podAnnotations }}
    spec:
      {{- include "gleaner.nodePod" . | nindent 6 }}
      {{- with $agent.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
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
            {{- if $stateDir }}
            - --state-dir=/host/state
            {{- end }}
            {{- if $nriDir }}
            - --nri-socket=/host/nri/nri.sock
            {{- end }}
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
            {{- $nvidia := list (dict "name" "NVIDIA_VISIBLE_DEVICES" "value" "all") (dict "name" "NVIDIA_DRIVER_CAPABILITIES" "value" "utility") }}
            {{- range fromJsonArray (include "gleaner.overlay" (list (ternary $nvidia list (not (not $agent.gpu))) $agent.env "name")) }}
            - {{ toJson . }}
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
            {{- if $stateDir }}
            - {name: gleaner-state, mountPath: /host/state}
            {{- end }}
            {{- if $nriDir }}
            - {name: gleaner-nri, mountPath: /host/nri, readOnly: true}
            {{- end }}
            {{- range $agent.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        {{- include "gleaner.nodeVolumes" . | nindent 8 }}
        {{- with $stateDir }}
        - {name: gleaner-state, hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}}
        {{- end }}
        {{- with $nriDir }}
        - {name: gleaner-nri, hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}}
        {{- end }}
        {{- range $agent.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
{{- end }}
{{- $gke := or (contains "-gke" .Capabilities.KubeVersion.Version) (.Capabilities.APIVersions.Has "networking.gke.io/v1") }}
{{- if and $gke (hasPrefix "system-" (.Values.agent.priorityClassName | default "")) }}
---
# GKE admits pods of a system priority class only in a namespace that has a quota for that class.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gleaner.labels" (list . "agent") | nindent 4 }}
spec:
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ quote .Values.agent.priorityClassName }}]}
{{- end }}
{{- end }}
