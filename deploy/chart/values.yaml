image:
  # Build it from the Containerfile and push it where your nodes can pull it.
  repository: localhost/gleaner
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

agent:
  enabled: true
  # Watch only: metrics and `gleaner status` show what the agent would do. It gets no right to change anything.
  dryRun: false
  # The config file, as docs/configuration.md describes it. Agents take a change up without a restart.
  config: {}
  # The kubelet's --root-dir.
  kubeletDir: /var/lib/kubelet
  # The kubelet's cgroupRoot. Empty: discovered.
  kubeletCgroupRoot: ""
  # Ask the NVIDIA container runtime for NVML, to report GPUs. The agent takes no GPU.
  gpu: false
  runtimeClassName: ""
  # Added to the agent's container and pod, as in a pod's spec.
  env: []
  volumes: []
  volumeMounts: []
  # Nodes that need settings or a pod of their own. A node is in the first pool that selects it. Each pool has a
  # DaemonSet. docs/pools.md has the values for GPUs under the GPU Operator, on EKS and on GKE.
  #   - name: gpu
  #     nodeSelector: {matchLabels: {nvidia.com/gpu.present: "true"}}
  #     # Laid over agent.config.
  #     config: {colocation: {cpuReclaimThresholdPercent: 80}}
  #     # These replace the agent's values, as do privileged and resources.
  #     gpu: true
  #     runtimeClassName: nvidia
  #     # These add to the agent's, as do volumes, volumeMounts and podAnnotations.
  #     env: []
  pools: []
  # Grant CAP_BPF and CAP_PERFMON, for the programs that protect services best: see docs/kernels.md.
  bpf: true
  # For hosts whose security modules refuse the agent what it needs.
  privileged: false
  priorityClassName: system-node-critical
  # No CPU limit: a throttled agent would react late just when the node is busy.
  resources:
    requests: {cpu: 50m, memory: 32Mi}
    limits: {memory: 128Mi}
  nodeSelector: {kubernetes.io/os: linux}
  nodeAffinity: {}
  tolerations: [{operator: Exists}]
  podAnnotations: {}
  maxUnavailable: 10%
  extraArgs: []

rbac:
  # An admission policy that lets each agent write only its own Node and reports.
  ownNodeOnly: true
  # For kubelets before 1.33, which guard their configuration with nodes/proxy. It allows exec in every pod.
  nodesProxy: false

uninstall:
  # Evict the batch pods, withdraw the offers and undo every cgroup change. False leaves all that in place,
  # for another agent to take over.
  reset: true
  # How long to wait for every node; 0 is four minutes. Keep it under helm uninstall's own --timeout.
  waitSeconds: 0

crds:
  # Device, NodeMetric and NodeResourceTopology, for clusters without Koordinator. An uninstall deletes them.
  install: false

fleet:
  enabled: false
  # A Secret whose key "kubeconfig" has a context for each member. Empty: follow only this cluster.
  kubeconfigSecret: ""
  # The context in that kubeconfig that is Karmada's API server.
  karmadaContext: ""
  writeStatus: false
  # A Secret with tls.crt, tls.key and ca.crt, for mutual TLS on the gRPC port.
  tlsSecret: ""
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  extraArgs: []

# These need the Prometheus Operator's CRDs.
podMonitor:
  enabled: false
  interval: 15s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
