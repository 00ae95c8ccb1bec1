# A snapshot, cut down to what matters: three nodes with 3 GPUs each.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: member1-1
      labels: {kubernetes.io/hostname: member1-1}
    status:
      capacity: {cpu: "4", memory: 16393060Ki, karmada.io/gpu: "3", pods: "110"}
      allocatable: {cpu: "4", memory: 16393060Ki, karmada.io/gpu: "3", pods: "110"}
      conditions: [{type: Ready, status: "True"}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: member1-2
      labels: {kubernetes.io/hostname: member1-2}
    status:
      capacity: {cpu: "4", memory: 16393060Ki, karmada.io/gpu: "3", pods: "110"}
      allocatable: {cpu: "4", memory: 16393060Ki, karmada.io/gpu: "3", pods: "110"}
      conditions: [{type: Ready, status: "True"}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: member1-3
      labels: {kubernetes.io/hostname: member1-3}
    status:
      capacity: {cpu: "4", memory: 16393060Ki, karmada.io/gpu: "3", pods: "110"}
      allocatable: {cpu: "4", memory: 16393060Ki, karmada.io/gpu: "3", pods: "110"}
      conditions: [{type: Ready, status: "True"}]
