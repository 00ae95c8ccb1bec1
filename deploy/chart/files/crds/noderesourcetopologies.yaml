# For clusters where neither Koordinator nor Node Feature Discovery has defined this kind.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: noderesourcetopologies.topology.node.k8s.io
  annotations:
    # The API server asks for this on any group under k8s.io.
    api-approved.kubernetes.io: https://github.com/kubernetes/enhancements/pull/1870
spec:
  group: topology.node.k8s.io
  scope: Cluster
  names:
    kind: NodeResourceTopology
    listKind: NodeResourceTopologyList
    plural: noderesourcetopologies
    singular: noderesourcetopology
    shortNames: [node-res-topo]
  versions:
    - name: v1alpha1
      served: true
      storage: false
      schema: &schema
        openAPIV3Schema:
          description: The NUMA zones of the node of the same name. Annotations hold its CPU layout.
          type: object
          x-kubernetes-preserve-unknown-fields: true
          required: [zones]
          properties:
            topologyPolicies: {type: array, items: {type: string}}
            zones:
              type: array
              items:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                required: [name, type]
                properties:
                  name: {type: string}
                  type: {type: string}
                  resources:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      required: [name, capacity, allocatable, available]
                      properties:
                        name: {type: string}
                        capacity: {x-kubernetes-int-or-string: true}
                        allocatable: {x-kubernetes-int-or-string: true}
                        available: {x-kubernetes-int-or-string: true}
    - name: v1alpha2
      served: true
      storage: true
      schema: *schema
