# Opt-in, for kubelets before 1.33, which guard /configz with nodes/proxy alone.
# Whoever holds nodes/proxy can run commands in every pod of the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gleaner-nodes-proxy
rules:
  - apiGroups: [""]
    resources: [nodes/proxy]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gleaner-nodes-proxy
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gleaner-nodes-proxy
subjects:
  - kind: ServiceAccount
    name: gleaner
    namespace: gleaner-system
