kinds:
- group: ml.example.com
  kind: TrainingRun
  suspend: spec.paused
  roles:
  - name: coordinator
    template: spec.coordinator
  - each: spec.pools
    nameFrom: name
    template: template
    replicas: size
    times: hostsPerReplica
    labels: {ml.example.com/run: $name, ml.example.com/pool: $role}
- group: ml.example.com
  kind: Dataset
  makesNoPods: true
