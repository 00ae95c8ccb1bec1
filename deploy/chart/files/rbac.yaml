# All that `gleaner agent` may do. docs/inventory.md says what each rule is for.
apiVersion: v1
kind: Namespace
metadata:
  name: gleaner-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gleaner
  namespace: gleaner-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gleaner
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction, events]
    verbs: [create]
  - apiGroups: [""]
    resources: [nodes/configz, nodes/stats]
    verbs: [get]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, watch, create, update]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [devices]
    verbs: [list, watch, create, update]
  - apiGroups: [slo.koordinator.sh]
    resources: [nodeslos]
    verbs: [list, watch]
  - apiGroups: [slo.koordinator.sh]
    resources: [nodemetrics]
    verbs: [list, watch, create]
  - apiGroups: [slo.koordinator.sh]
    resources: [nodemetrics/status]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gleaner
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gleaner
subjects:
  - kind: ServiceAccount
    name: gleaner
    namespace: gleaner-system
