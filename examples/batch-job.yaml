# A Job that runs in a node's idle capacity: it asks for batch resources in place of cpu and memory.
apiVersion: batch/v1
kind: Job
metadata:
  name: checksum
spec:
  # An eviction is not the Job's fault, so it does not count against its retries.
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: checksum
          image: busybox:1.36
          command: [sh, -c, "head -c 50000000 /dev/zero | sha256sum"]
          resources:
            # Kubernetes copies these limits to the requests.
            limits:
              kubernetes.io/batch-cpu: 200 # millicores
              kubernetes.io/batch-memory: 64Mi
