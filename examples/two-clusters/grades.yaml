# Karmada's default grades, with GPUs added. The same list can be a Cluster's spec.resourceModels.
- grade: 0
  ranges:
    - {name: cpu, min: "0", max: "1"}
    - {name: memory, min: "0", max: "4Gi"}
    - {name: karmada.io/gpu, min: "0", max: "4"}
- grade: 1
  ranges:
    - {name: cpu, min: "1", max: "2"}
    - {name: memory, min: "4Gi", max: "16Gi"}
    - {name: karmada.io/gpu, min: "4", max: "8"}
- grade: 2
  ranges:
    - {name: cpu, min: "2", max: "4"}
    - {name: memory, min: "16Gi", max: "32Gi"}
    - {name: karmada.io/gpu, min: "8", max: "12"}
- grade: 3
  ranges:
    - {name: cpu, min: "4", max: "8"}
    - {name: memory, min: "32Gi", max: "64Gi"}
    - {name: karmada.io/gpu, min: "12", max: "16"}
- grade: 4
  ranges:
    - {name: cpu, min: "8", max: "16"}
    - {name: memory, min: "64Gi", max: "128Gi"}
    - {name: karmada.io/gpu, min: "16", max: "20"}
- grade: 5
  ranges:
    - {name: cpu, min: "16", max: "32"}
    - {name: memory, min: "128Gi", max: "256Gi"}
    - {name: karmada.io/gpu, min: "20", max: "24"}
- grade: 6
  ranges:
    - {name: cpu, min: "32", max: "64"}
    - {name: memory, min: "256Gi", max: "512Gi"}
    - {name: karmada.io/gpu, min: "24", max: "28"}
- grade: 7
  ranges:
    - {name: cpu, min: "64", max: "128"}
    - {name: memory, min: "512Gi", max: "1024Gi"}
    - {name: karmada.io/gpu, min: "28", max: "32"}
- grade: 8
  ranges:
    - {name: cpu, min: "128", max: "9223372036854775807"}
    - {name: memory, min: "1024Gi", max: "9223372036854775807"}
    - {name: karmada.io/gpu, min: "32", max: "9223372036854775807"}
