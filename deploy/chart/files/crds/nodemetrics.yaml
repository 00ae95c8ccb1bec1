# For clusters without Koordinator, which installs its own definition of this kind.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodemetrics.slo.koordinator.sh
spec:
  group: slo.koordinator.sh
  scope: Cluster
  names: {kind: NodeMetric, listKind: NodeMetricList, plural: nodemetrics, singular: nodemetric}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: CPU, type: string, jsonPath: .status.nodeMetric.nodeUsage.resources.cpu}
        - {name: Memory, type: string, jsonPath: .status.nodeMetric.nodeUsage.resources.memory}
        - {name: Updated, type: date, jsonPath: .status.updateTime}
      schema:
        openAPIV3Schema:
          description: What the node of the same name, its system and its pods have been using.
          type: object
          properties:
            spec:
              type: object
              properties:
                metricCollectPolicy:
                  type: object
                  properties:
                    reportIntervalSeconds: {type: integer, description: 60 if unset; at least 30.}
                    aggregateDurationSeconds:
                      type: integer
                      description: The window of the means. 300 if unset; at least 60.
                    nodeAggregatePolicy:
                      type: object
                      properties:
                        durations:
                          type: array
                          description: The windows of the percentiles. 5m, 10m and 30m if unset.
                          items: {type: string}
                    nodeMemoryCollectPolicy:
                      type: string
                      enum: [usageWithoutPageCache, usageWithPageCache, usageWithHotPageCache]
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                updateTime: {type: string, format: date-time}
