{{- /* A dry run has nothing to undo, and the batch pods that it sees are another agent's. */}}
{{- if and .Values.agent.enabled .Values.uninstall.reset (not .Values.agent.dryRun) }}
{{- $name := include "gleaner.name" . }}
{{- $agents := list }}
{{- range fromJsonArray (include "gleaner.daemonSets" .) }}{{ $agents = append $agents .name }}{{ end }}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}-reset
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gleaner.labels" (list . "reset") | nindent 4 }}
  annotations: {{ toJson $hook }}
spec:
  selector:
    matchLabels: {{- include "gleaner.selector" (list . "reset") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "gleaner.labels" (list . "reset") | nindent 8 }}
        gleaner-reset-for: {{ $name }}
    spec:
      {{- /* At the agents' priority it cannot preempt them, only wait for them to go. */}}
      {{- include "gleaner.nodePod" . | nindent 6 }}
      affinity:
        {{- with .Values.agent.nodeAffinity }}
        nodeAffinity: {{ toJson . }}
        {{- end }}
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "gleaner.selector" (list . "agent") | nindent 18 }}
      terminationGracePeriodSeconds: 1
      containers:
        - name: reset
          {{- include "gleaner.image" . | nindent 10 }}
          args:
            - reset
            - --evict
            {{- include "gleaner.nodeArgs" . | nindent 12 }}
          env: {{- include "gleaner.nodeName" . | nindent 12 }}
          {{- /* It requests nothing, so that it preempts nobody on a full node. */}}
          {{- include "gleaner.nodeSecurity" . | nindent 10 }}
          volumeMounts: {{- include "gleaner.nodeMounts" . | nindent 12 }}
      volumes: {{- include "gleaner.nodeVolumes" . | nindent 8 }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}-uninstall
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gleaner.labels" (list . "uninstall") | nindent 4 }}
  annotations: {{ toJson $hook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-uninstall
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gleaner.labels" (list . "uninstall") | nindent 4 }}
  annotations: {{ toJson $hook }}
rules:
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: {{ toJson $agents }}, verbs: [delete]}
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [{{ $name }}-reset], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-uninstall
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gleaner.labels" (list . "uninstall") | nindent 4 }}
  annotations: {{ toJson $hook }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-uninstall}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-uninstall, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-uninstall
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gleaner.labels" (list . "uninstall") | nindent 4 }}
  annotations: {{ toJson (merge (dict "helm.sh/hook-weight" "1" "helm.sh/hook-output-log-policy" "hook-succeeded,hook-failed") $hook) }}
spec:
  backoffLimit: 0
  {{- /* If its pod can run nowhere, the uninstall fails instead of waiting. */}}
  activeDeadlineSeconds: {{ add (max (int .Values.uninstall.waitSeconds) 240) 50 }}
  template:
    metadata:
      labels: {{- include "gleaner.labels" (list . "uninstall") | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}-uninstall
      restartPolicy: Never
      {{- /* It only talks to the API server. The agents' nodes have its image, but there may be none of them. */}}
      nodeSelector: {{ toJson (merge (dict "kubernetes.io/os" "linux") (pick (.Values.agent.nodeSelector | default dict) "kubernetes.io/arch")) }}
      {{- with .Values.agent.nodeSelector }}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 100, preference: {matchExpressions: {{ include "gleaner.requirements" (dict "matchLabels" .) }}}}
      {{- end }}
      {{- /* It needs one working node, so unlike the agents it does not tolerate every taint. */}}
      tolerations:
        - {operator: Exists, effect: NoSchedule}
        {{- range .Values.agent.tolerations }}
        {{- if .key }}
        - {{ toJson . }}
        {{- end }}
        {{- end }}
      {{- include "gleaner.pullSecrets" . | nindent 6 }}
      containers:
        - name: uninstall
          {{- include "gleaner.image" . | nindent 10 }}
          args: [reset{{ range $agents }}, --daemonset={{ . }}{{ end }}{{ with .Values.uninstall.waitSeconds }}, --wait={{ int . }}s{{ end }}]
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          {{- include "gleaner.unprivileged" . | nindent 10 }}
{{- end }}
