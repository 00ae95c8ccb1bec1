# All that `gleaner fleet --karmada-context` may do in Karmada's API server.
apiVersion: v1
kind: ServiceAccount
metadata: {name: gleaner-fleet, namespace: karmada-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gleaner-fleet-clusters}
rules:
  - apiGroups: [cluster.karmada.io]
    resources: [clusters]
    verbs: [list, watch]
  # Only for --write-status.
  - apiGroups: [cluster.karmada.io]
    resources: [clusters/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gleaner-fleet-clusters}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gleaner-fleet-clusters}
subjects:
  - {kind: ServiceAccount, name: gleaner-fleet, namespace: karmada-system}
