# member1 has 9 GPUs and member2 has 5, yet only member2 can run this pod:
#
#   gleaner fit -f pod.yaml --snapshot member1=member1.yaml --snapshot member2=member2.yaml
apiVersion: v1
kind: Pod
metadata:
  name: train
spec:
  restartPolicy: Never
  containers:
    - name: train
      image: busybox
      command: [sleep, "3600"]
      resources:
        limits:
          karmada.io/gpu: 5
