# Prometheus alert rules. The two that use `up` expect the jobs gleaner-agent and gleaner-fleet.
groups:
  - name: gleaner-agent
    rules:
      - alert: GleanerAgentDown
        expr: up{job="gleaner-agent"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The agent at {{ $labels.instance }} does not answer.
          description: Its offer stays on the Node, but new batch pods get no limits and none is evicted.
      - alert: GleanerAgentNotReady
        expr: gleaner_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.node }} cannot do all of its job.
          description: Its /readyz and `gleaner status` name what is missing.
      - alert: GleanerConfigRefused
        expr: gleaner_config_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.node }} refuses its config file or NodeSLO.
          description: It keeps the last good values; if it started on a bad file, it offers no more than its batch pods hold. `gleaner status` has the cause.
      - alert: GleanerConfigWarning
        expr: gleaner_config_warnings > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The settings on {{ $labels.node }} make it offer capacity that it then evicts from.
          description: Batch pods may be evicted and replaced in a loop. `gleaner status` names the settings.
      - alert: GleanerBatchPodsNotHeld
        expr: gleaner_failing_pods > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} batch pods on {{ $labels.node }} may be running without their limits."
          description: The agent cannot write their cgroups. Its log has the cause.
      - alert: GleanerControlFailing
        expr: gleaner_control == 1 and gleaner_control{state="failing"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.node }} cannot apply {{ $labels.control }}.
          description: It keeps trying. `gleaner status` has the cause.
      - alert: GleanerEvictionBlocked
        expr: gleaner_eviction_blocked == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Rule {{ $labels.rule }} on {{ $labels.node }} needs more to go than it can evict.
          description: Disruption budgets are in the way, or the services alone have passed the threshold.
      - alert: GleanerEvictingOften
        expr: sum by (node) (increase(gleaner_evictions_total{result=~"evicted|killed"}[30m])) > 10
        labels: {severity: warning}
        annotations:
          summary: Over ten pods were evicted from {{ $labels.node }} in half an hour.
          description: The node offers more than it can keep. Lower its reclaim thresholds.
      - alert: GleanerOfferNotWritten
        expr: increase(gleaner_offer_writes_total{status="failed"}[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.node }} keeps failing to write its offer.
          description: Batch pods are placed on an old offer. The agent's log has the API server's answer.
      - alert: GleanerIsolationDegraded
        expr: gleaner_isolation_degraded == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Services on {{ $labels.node }} are less protected than its kernel allows.
          description: A BPF program could not be loaded, or was unloaded. `gleaner status` says why.
      - alert: GleanerGpuUnhealthy
        expr: gleaner_gpu_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: GPU {{ $labels.minor }} on {{ $labels.node }} is unhealthy.
          description: "`gleaner status` and the node's Device object give the reason."
  - name: gleaner-fleet
    rules:
      - alert: GleanerFleetDown
        expr: up{job="gleaner-fleet"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The fleet service at {{ $labels.instance }} does not answer.
          description: Karmada gets no estimates from it.
      - alert: GleanerClusterUnknown
        expr: gleaner_fleet_cluster_known == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The fleet service has no current state of {{ $labels.cluster }}.
          description: It gives no estimate for that cluster. Its /clusters page has the cause.
