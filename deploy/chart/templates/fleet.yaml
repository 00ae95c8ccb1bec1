{{- if .Values.fleet.enabled }}
{{- $name := printf "%s-fleet" (include "gleaner.name" .) }}
{{- $fleet := .Values.fleet }}
{{- $delay := int (dig "shutdownDelaySeconds" 5 $fleet) }}
{{- if and $fleet.karmadaContext (not $fleet.kubeconfigSecret) }}
{{- fail "fleet.karmadaContext names a context, so it needs fleet.kubeconfigSecret" }}
{{- end }}
{{- if and $fleet.writeStatus (not $fleet.karmadaContext) }}
{{- fail "fleet.writeStatus needs fleet.karmadaContext" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gleaner.labels" (list . "fleet") | nindent 4 }}
spec:
  replicas: {{ int $fleet.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "gleaner.selector" (list . "fleet") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "gleaner.labels" (list . "fleet") | nindent 8 }}
    spec:
      {{- if $fleet.kubeconfigSecret }}
      automountServiceAccountToken: false
      {{- else }}
      serviceAccountName: {{ $name }}
      {{- end }}
      nodeSelector: {{ toJson $fleet.nodeSelector }}
      tolerations: {{ toJson $fleet.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "gleaner.selector" (list . "fleet") | nindent 14 }}
      terminationGracePeriodSeconds: {{ add $delay 25 }}
      {{- include "gleaner.pullSecrets" . | nindent 6 }}
      containers:
        - name: fleet
          {{- include "gleaner.image" . | nindent 10 }}
          args:
            - fleet
            - --listen=:10351
            - --grpc-listen=:10352
            - --shutdown-delay={{ $delay }}s
            {{- if $fleet.kubeconfigSecret }}
            - --kubeconfig=/etc/gleaner/members/kubeconfig
            - --all-contexts
            {{- end }}
            {{- with $fleet.karmadaContext }}
            - {{ printf "--karmada-context=%s" . | quote }}
            {{- end }}
            {{- if $fleet.writeStatus }}
            - --write-status
            {{- end }}
            {{- if $fleet.tlsSecret }}
            - --grpc-auth-cert-file=/etc/gleaner/tls/tls.crt
            - --grpc-auth-key-file=/etc/gleaner/tls/tls.key
            - --grpc-client-ca-file=/etc/gleaner/tls/ca.crt
            {{- end }}
            {{- range $fleet.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          ports:
            - {name: http, containerPort: 10351}
            - {name: grpc, containerPort: 10352}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson $fleet.resources }}
          {{- include "gleaner.unprivileged" . | nindent 10 }}
          {{- $secrets := dict "members" $fleet.kubeconfigSecret "tls" $fleet.tlsSecret }}
          volumeMounts:
            {{- range $volume, $secret := $secrets }}
            {{- if $secret }}
            - {name: {{ $volume }}, mountPath: /etc/gleaner/{{ $volume }}, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
        {{- range $volume, $secret := $secrets }}
        {{- if $secret }}
        - {name: {{ $volume }}, secret: {secretName: {{ $secret | quote }}}}
        {{- end }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gleaner.labels" (list . "fleet") | nindent 4 }}
spec:
  selector: {{- include "gleaner.selector" (list . "fleet") | nindent 4 }}
  ports:
    - {name: http, port: 10351, targetPort: http}
    - {name: grpc, port: 10352, targetPort: grpc}
{{- if gt (int $fleet.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gleaner.labels" (list . "fleet") | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "gleaner.selector" (list . "fleet") | nindent 6 }}
{{- end }}
{{- if not $fleet.kubeconfigSecret }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gleaner.labels" (list . "fleet") | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "gleaner.labels" (list . "fleet") | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, resourcequotas, limitranges]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumes, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceclaimtemplates, deviceclasses, resourceslices, devicetaintrules]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, localqueues, resourceflavors, cohorts, topologies]
    verbs: [list, watch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainingruntimes, clustertrainingruntimes]
    verbs: [list, watch]
  - apiGroups: [serving.kserve.io]
    resources: [servingruntimes, clusterservingruntimes]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "gleaner.labels" (list . "fleet") | nindent 4 }}
{{ include "gleaner.clusterRoleBinding" (list . "-fleet") }}
{{- end }}
{{- end }}
