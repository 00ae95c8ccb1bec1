# Every new pod here runs in idle capacity if there is room, and with its own requests if not: see docs/admit.md.
apiVersion: v1
kind: Namespace
metadata:
  name: reports
  labels:
    gleaner.dev/batch: "true"
  # Optional.
  annotations:
    gleaner.dev/fallback: after-wait
    gleaner.dev/max-wait: 15m
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: reports}
spec:
  hard:
    # For the pods that fall back.
    requests.cpu: 10
    requests.memory: 20Gi
    # For the pods that are converted. The webhook counts these; the API server shows 0 used.
    requests.kubernetes.io/batch-cpu: 20000 # millicores
    requests.kubernetes.io/batch-memory: 40Gi
