{{- if and .Values.agent.enabled .Values.rbac.ownNodeOnly }}
{{- $name := include "gleaner.name" . }}
# RBAC cannot say "its own node". A pod's token names its node, so admission can.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "gleaner.labels" (list . "agent") | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}
      - apiGroups: [topology.node.k8s.io, scheduling.koordinator.sh, slo.koordinator.sh]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [noderesourcetopologies, devices, nodemetrics, nodemetrics/status]
  matchConditions:
    - name: agent
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}"
  validations:
    - expression: object.metadata.name in request.userInfo.?extra["authentication.kubernetes.io/node-name"].orValue([])
      message: a Gleaner agent may write only about the node that it runs on
    - expression: >-
        request.resource.resource != "nodes" ||
        (object.metadata.?labels.orValue({}) == oldObject.metadata.?labels.orValue({}) &&
         object.status.?addresses.orValue([]) == oldObject.status.?addresses.orValue([]))
      message: a Gleaner agent may not change a node's labels or addresses
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "gleaner.labels" (list . "agent") | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
