{{/* What the agent and the reset at uninstall share, as both work on the node. */}}

{{- define "gleaner.nodePod" -}}
serviceAccountName: {{ include "gleaner.name" . }}
# Batch threads get their scheduling settings by process id.
hostPID: true
{{- if .Values.agent.networkQOS }}
hostNetwork: true
dnsPolicy: ClusterFirstWithHostNet
{{- end }}
priorityClassName: {{ .Values.agent.priorityClassName | quote }}
nodeSelector: {{ toJson .Values.agent.nodeSelector }}
tolerations: {{ toJson .Values.agent.tolerations }}
{{ include "gleaner.pullSecrets" . }}
{{- end }}

{{- define "gleaner.nodeArgs" -}}
- --cgroupfs=/host/cgroup
- --kubelet-dir=/host/kubelet
{{- if .Values.agent.resctrl }}
- --resctrl=/host/sys-fs/resctrl
{{- end }}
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
    {{- $added := concat (list "SYS_NICE" "DAC_OVERRIDE" "KILL") (.Values.agent.extraCapabilities | default list) }}
    {{- if .locksMemory }}{{ $added = append $added "IPC_LOCK" }}{{ end }}
    {{- if .loadsBPF }}{{ $added = concat $added (list "BPF" "PERFMON") }}{{ end }}
    {{- if .Values.agent.networkQOS }}{{ $added = append $added "NET_ADMIN" }}{{ end }}
    add: {{ toJson (uniq $added) }}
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
{{- if .Values.agent.resctrl }}
# Its parent, which every node has.
- {name: sys-fs, mountPath: /host/sys-fs, readOnly: {{ .Values.agent.dryRun }}, mountPropagation: HostToContainer}
{{- end }}
{{- end }}

{{- define "gleaner.nodeVolumes" -}}
- {name: cgroup, hostPath: {path: /sys/fs/cgroup, type: Directory}}
- {name: kubelet, hostPath: {path: {{ .Values.agent.kubeletDir | quote }}, type: Directory}}
- {name: nothing, emptyDir: {}}
{{- if .Values.agent.resctrl }}
- {name: sys-fs, hostPath: {path: /sys/fs, type: Directory}}
{{- end }}
{{- end }}
