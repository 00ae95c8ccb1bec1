{{- if include "gleaner.admits" . }}
{{- $name := printf "%s-admit" (include "gleaner.name" .) }}
{{- $admit := .Values.admit }}
{{- $metadata := include "gleaner.admitMetadata" (list . "") | nindent 2 }}
{{- $selector := include "gleaner.selector" (list . "admit") }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- $metadata }}
spec:
  replicas: {{ int (dig "replicas" 2 $admit) }}
  {{- if $admit.hostNetwork }}
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- include "gleaner.labels" (list . "admit") | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      hostNetwork: {{ $admit.hostNetwork | default false }}
      priorityClassName: {{ $admit.priorityClassName | default "" | quote }}
      nodeSelector: {{ toJson $admit.nodeSelector }}
      tolerations: {{ toJson $admit.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
      {{- include "gleaner.pullSecrets" . | nindent 6 }}
      containers:
        - name: admit
          {{- include "gleaner.image" . | nindent 10 }}
          args:
            - admit
            - --listen=:10353
            - --http-listen=:10354
            - --tls-cert-file=/etc/gleaner/tls/tls.crt
            - --tls-private-key-file=/etc/gleaner/tls/tls.key
            - --namespace={{ .Release.Namespace }}
            - --ledger={{ $name }}
            {{- range $admit.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          ports:
            - {name: https, containerPort: 10353}
            - {name: http, containerPort: 10354}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          {{- /* It answers until the API server has stopped calling it, so that an upgrade misses no Job. */}}
          lifecycle:
            preStop:
              sleep: {seconds: 3}
          resources: {{ toJson $admit.resources }}
          {{- include "gleaner.unprivileged" . | nindent 10 }}
          volumeMounts:
            - {name: tls, mountPath: /etc/gleaner/tls, readOnly: true}
      volumes:
        - {name: tls, secret: {secretName: {{ include "gleaner.admitSecret" . }}}}
---
apiVersion: v1
kind: Service
metadata: {{- $metadata }}
spec:
  selector: {{- $selector | nindent 4 }}
  # An API server stays with one replica, which then knows every pod of a burst.
  sessionAffinity: ClientIP
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- $metadata }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $selector | nindent 6 }}
---
# The ledger. The replicas write its data, which an upgrade leaves alone.
apiVersion: v1
kind: ConfigMap
metadata: {{- $metadata }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- $metadata }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}], verbs: [list, watch, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "gleaner.labels" (list . "admit") | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes, pods, namespaces, resourcequotas, limitranges], verbs: [list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events, pods/eviction], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "gleaner.labels" (list . "admit") | nindent 4 }}
{{ include "gleaner.clusterRoleBinding" (list . "-admit") }}
{{- end }}
