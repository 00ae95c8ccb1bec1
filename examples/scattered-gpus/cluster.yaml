# Nine GPUs are free, but no node has eight.
apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: cpu-1
    labels: {kubernetes.io/hostname: cpu-1, node.kubernetes.io/instance-type: general-16, pool: cpu}
  status:
    allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-1
    labels: {kubernetes.io/hostname: gpu-1, node.kubernetes.io/instance-type: gpu-8x, pool: gpu}
  status:
    allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-2
    labels: {kubernetes.io/hostname: gpu-2, node.kubernetes.io/instance-type: gpu-8x, pool: gpu}
  status:
    allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Pod
  metadata:
    name: nightly-1
    namespace: etl
    labels: {app: nightly}
    ownerReferences: [{apiVersion: batch/v1, kind: Job, name: nightly, controller: true}]
  spec:
    nodeName: gpu-2
    priority: 0
    containers: [{name: main, resources: {requests: {cpu: "4", nvidia.com/gpu: "2"}}}]
  status: {phase: Running, startTime: "2026-03-01T01:00:00Z"}
- apiVersion: v1
  kind: Pod
  metadata:
    name: nightly-2
    namespace: etl
    labels: {app: nightly}
    ownerReferences: [{apiVersion: batch/v1, kind: Job, name: nightly, controller: true}]
  spec:
    nodeName: gpu-1
    priority: 0
    containers: [{name: main, resources: {requests: {cpu: "4", nvidia.com/gpu: "4"}}}]
  status: {phase: Running, startTime: "2026-03-01T02:00:00Z"}
- apiVersion: v1
  kind: Pod
  metadata:
    name: nightly-3
    namespace: etl
    labels: {app: nightly}
    ownerReferences: [{apiVersion: batch/v1, kind: Job, name: nightly, controller: true}]
  spec:
    nodeName: gpu-1
    priority: 0
    containers: [{name: main, resources: {requests: {cpu: "4", nvidia.com/gpu: "1"}}}]
  status: {phase: Running, startTime: "2026-03-01T03:00:00Z"}
- apiVersion: v1
  kind: Pod
  metadata: {name: tune, namespace: research}
  spec:
    priority: 0
    nodeSelector: {pool: gpu}
    containers: [{name: main, resources: {requests: {cpu: "32", nvidia.com/gpu: "8"}}}]
  status: {phase: Pending}
- apiVersion: scheduling.k8s.io/v1
  kind: PriorityClass
  metadata: {name: urgent}
  value: 1000
kind: List
