# A snapshot, cut down to what matters: one node with 5 GPUs.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: member2-1
      labels: {kubernetes.io/hostname: member2-1}
    status:
      capacity: {cpu: "4", memory: 16393060Ki, karmada.io/gpu: "5", pods: "110"}
      allocatable: {cpu: "4", memory: 16393060Ki, karmada.io/gpu: "5", pods: "110"}
      conditions: [{type: Ready, status: "True"}]
