# For clusters without Koordinator, which installs its own definition of this kind.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: devices.scheduling.koordinator.sh
spec:
  group: scheduling.koordinator.sh
  scope: Cluster
  names: {kind: Device, listKind: DeviceList, plural: devices, singular: device}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Model, type: string, jsonPath: '.metadata.labels.node\.koordinator\.sh/gpu-model'}
        - {name: Driver, type: string, jsonPath: '.metadata.labels.node\.koordinator\.sh/gpu-driver-version'}
        - {name: Unhealthy, type: string, jsonPath: '.spec.devices[?(@.health==false)].conditions[0].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: The GPUs, other accelerators and RDMA cards of the node of the same name.
          type: object
          properties:
            spec:
              type: object
              properties:
                devices:
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: [health]
                    properties:
                      type: {type: string}
                      id: {type: string, description: A GPU's UUID or an RDMA card's PCI address.}
                      minor: {type: integer, description: The N of /dev/nvidiaN or of mlx5_N.}
                      health: {type: boolean, description: Whether work may be placed on it.}
                      resources:
                        type: object
                        additionalProperties: {x-kubernetes-int-or-string: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
