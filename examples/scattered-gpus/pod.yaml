apiVersion: v1
kind: Pod
metadata: {name: train, namespace: research}
spec:
  priorityClassName: urgent
  containers:
  - name: main
    image: example.com/train
    resources:
      limits: {cpu: "32", nvidia.com/gpu: "8"}
