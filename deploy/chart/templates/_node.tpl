{{/* What the agent and the reset at uninstall share, as both work on the node. */}}

{{- define "gleaner.nodePod" -}}
serviceAccountName: {{ include "gleaner.name" . }}
# Batch threads get their scheduling settings by process id.
hostPID: true
priorityClassName: {{ .Values.agent.priorityClassName | quote }}
{{- with .Values.agent.runtimeClassName }}
runtimeClassName: {{ . | quote }}
{{- end }}
nodeSelector: {{ toJson .Values.agent.nodeSelector }}
tolerations: {{ toJson .Values.agent.tolerations }}
{{ include "gleaner.pullSecrets" . }}
{{- end }}

{{- define "gleaner.nodeArgs" -}}
- --cgroupfs=/host/cgroup
- --kubelet-dir=/host/kubelet
{{- with .Values.agent.kubeletCgroupRoot }}
- {{ printf "--kubelet-cgroup-root=%s" . | quote }}
{{- end }}
{{- end }}

{{- define "gleaner.nodeName" -}}
- name: NODE_NAME
  valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
{{- end }}

{{/* Takes Values, locksMemory and loadsBPF. SECURITY.md gives the reason for each capability. */}}
{{- define "gleaner.nodeSecurity" -}}
securityContext:
  runAsUser: 0
  readOnlyRootFilesystem: true
  {{- if .Values.agent.privileged }}
  privileged: true
  {{- else }}
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]
    {{- if not .Values.agent.dryRun }}
    add: [SYS_NICE, DAC_OVERRIDE, KILL{{ if .locksMemory }}, IPC_LOCK{{ end }}{{ if .loadsBPF }}, BPF, PERFMON{{ end }}]
    {{- end }}
  seccompProfile: {type: RuntimeDefault}
  seLinuxOptions: {type: spc_t}
  {{- end }}
{{- end }}

{{- define "gleaner.nodeMounts" -}}
- {name: cgroup, mountPath: /host/cgroup, readOnly: {{ .Values.agent.dryRun }}}
# Without propagation, this mount would pin other pods' volumes after they have gone.
- {name: kubelet, mountPath: /host/kubelet, readOnly: true, mountPropagation: HostToContainer}
# Covers those volumes, Secrets among them.
- {name: nothing, mountPath: /host/kubelet/pods, readOnly: true}
{{- end }}

{{- define "gleaner.nodeVolumes" -}}
- {name: cgroup, hostPath: {path: /sys/fs/cgroup, type: Directory}}
- {name: kubelet, hostPath: {path: {{ .Values.agent.kubeletDir | quote }}, type: Directory}}
- {name: nothing, emptyDir: {}}
{{- end }}
