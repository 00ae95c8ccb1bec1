apiVersion: ml.example.com/v1
kind: Dataset
metadata: {name: books}
spec: {url: "s3://corpus/books"}
---
apiVersion: ml.example.com/v1
kind: TrainingRun
metadata: {name: tune}
spec:
  coordinator:
    spec:
      containers:
      - {name: main, image: "app:1", resources: {requests: {cpu: 100m}}}
  pools:
  - name: workers
    size: 2
    hostsPerReplica: 2
    template:
      spec:
        containers:
        - {name: main, image: "app:1", resources: {requests: {cpu: 250m}}}
