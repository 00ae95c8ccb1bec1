# A node and a pod with every field that a cluster's state is made of.
apiVersion: v1
kind: Node
metadata: {name: full, labels: {zone: a, empty: ""}}
spec:
  unschedulable: true
  taints: [{key: gpu, value: "yes", effect: NoSchedule}, {key: bare, effect: NoExecute}]
status:
  capacity: {cpu: "8", memory: 16Gi, pods: "110", example.com/gpu: "4"}
  allocatable: {cpu: 7500m, memory: 15Gi, pods: "110", example.com/gpu: "4"}
  conditions: [{type: DiskPressure, status: "False"}, {type: Ready, status: "True"}]
  nodeInfo: {kubeletVersion: v1.34.3, osImage: Debian}
  images: [{names: [localhost/app], sizeBytes: 1}]
---
apiVersion: v1
kind: Pod
metadata:
  name: full
  labels: {app: full, empty: ""}
  annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false", note: "é\U0001F680\"\\\n"}
  ownerReferences: [{apiVersion: example.com/v1, kind: Thing, name: thing, uid: "1", controller: true}]
spec:
  activeDeadlineSeconds: 600
  hostUsers: true
  os: {name: linux}
  schedulerName: other
  priorityClassName: system-cluster-critical
  nodeSelector: {zone: a}
  resources: {requests: {cpu: "2"}, limits: {cpu: "4"}}
  securityContext: {runAsUser: 1}
  tolerations:
    - {key: gpu, operator: Equal, value: "yes", effect: NoSchedule}
    - {key: bare, operator: Exists, effect: NoExecute, tolerationSeconds: 0}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: zone, operator: In, values: [a, ""]}, {key: x, operator: DoesNotExist}]
            matchFields: [{key: metadata.name, operator: NotIn, values: [other]}]
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {}, namespaceSelector: {}}]
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: zone
          namespaces: [one, two]
          matchLabelKeys: [app]
          mismatchLabelKeys: [empty]
          labelSelector: {matchLabels: {tier: web}, matchExpressions: [{key: k, operator: Exists}]}
  topologySpreadConstraints:
    - {maxSkew: 2, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, minDomains: 3, nodeAffinityPolicy: Ignore,
       nodeTaintsPolicy: Honor, matchLabelKeys: [app], labelSelector: {matchLabels: {tier: web}}}
  resourceClaims: [{name: shared, resourceClaimName: one}, {name: own, resourceClaimTemplateName: two}]
  initContainers:
    - {name: first, image: app, resources: {requests: {memory: 3Gi}}}
    - {name: sidecar, image: app, restartPolicy: Always, resources: {requests: {cpu: 100m}}}
  containers:
    - name: main
      image: app
      env: [{name: A, value: b}]
      ports: [{containerPort: 80, hostPort: 8080, hostIP: 10.0.0.1, protocol: UDP}, {containerPort: 81}]
      resources:
        requests: {cpu: 500m, memory: 1Gi}
        limits: {example.com/gpu: "1"}
        claims: [{name: own, request: gpu}]
  volumes:
    - {name: claim, persistentVolumeClaim: {claimName: data, readOnly: true}}
    - name: scratch
      ephemeral:
        volumeClaimTemplate:
          metadata: {labels: {a: b}}
          spec: {accessModes: [ReadWriteOnce], storageClassName: "", volumeMode: Block, volumeName: v,
                 volumeAttributesClassName: quick, selector: {matchLabels: {a: b}},
                 resources: {requests: {storage: 1Gi}}}
    - {name: aws, awsElasticBlockStore: {volumeID: vol-1, readOnly: true}}
    - {name: gce, gcePersistentDisk: {pdName: disk, readOnly: true}}
    - {name: azure, azureDisk: {diskName: d, diskURI: "https://d", readOnly: true}}
    - {name: cinder, cinder: {volumeID: c, readOnly: true}}
    - {name: portworx, portworxVolume: {volumeID: p, readOnly: true}}
    - {name: iscsi, iscsi: {targetPortal: 10.0.0.2, iqn: "iqn.2001-04.com.example:disk", lun: 0, readOnly: true}}
    - {name: rbd, rbd: {monitors: [m1, m2], image: i, pool: p, readOnly: true}}
    - {name: tmp, emptyDir: {}}
    - {name: config, configMap: {name: c}}
status:
  phase: Running
  startTime: "2026-01-02T03:04:05Z"
  conditions:
    - {type: Ready, status: "False"}
    - {type: PodResizePending, status: "True", reason: Deferred}
  resourceClaimStatuses: [{name: own, resourceClaimName: full-own-x}]
  containerStatuses:
    - {name: main, image: app, imageID: "", ready: false, restartCount: 0, allocatedResources: {memory: 5Gi},
       resources: {requests: {memory: 4Gi}}}
