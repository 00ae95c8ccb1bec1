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
  # On the node, for the prediction to outlive a restart. Empty: it is kept nowhere.
  stateDir: /var/lib/gleaner
  # Holds the runtime's NRI socket, through which limits are set before a container starts. Empty: just after.
  nriDir: /var/run/nri
  # For networkQOS: puts the agent on the host's network, with CAP_NET_ADMIN. See docs/network.md.
  networkQOS: false
  # For resctrlQOS: mounts the host's /sys/fs.
  resctrl: false
  # SYS_PTRACE for core scheduling; SYS_RESOURCE to lower an OOM score. See docs/qos.md.
  extraCapabilities: []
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

# The webhook that converts the pods of namespaces and workloads labelled gleaner.dev/batch=true: see docs/admit.md.
# It is left out while the agents are off or in a dry run, as nothing is offered then.
admit:
  enabled: true
  replicas: 2
  # Never touched, whatever their labels, besides kube-system, kube-public, kube-node-lease and the release's own.
  excludeNamespaces: []
  # Warn of slips such as batch-cpu: 2 in namespaces that have not opted in, too.
  warnEverywhere: true
  # After this the API server goes on without the webhook.
  timeoutSeconds: 2
  # For clusters whose API server cannot reach pod addresses. Each replica then needs a node of its own.
  hostNetwork: false
  # Off: the chart makes a certificate for ten years, and keeps it across upgrades.
  certManager:
    enabled: false
    # Such as {kind: ClusterIssuer, name: internal}. Empty: the chart adds a CA of its own.
    issuerRef: {}
  priorityClassName: ""
  resources:
    requests: {cpu: 20m, memory: 64Mi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  extraArgs: []

# gleaner-batch, which converted pods get. It never preempts. One that is already there is left alone.
priorityClass:
  create: true
  # Under -10, so that the cluster autoscaler neither adds nor keeps a node for a batch pod.
  value: -100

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
  replicas: 2
  # How long a replica goes on serving once it is told to stop, while the Service forgets it.
  shutdownDelaySeconds: 5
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
