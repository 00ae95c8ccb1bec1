# A ResourceQuota does not count batch resources. This bounds them another way: only labelled namespaces may
# ask for them, and this one may hold 10 pods of at most 2 cores and 4Gi each.
apiVersion: v1
kind: Namespace
metadata:
  name: batch
  labels: {batch-resources: allowed}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: pods, namespace: batch}
spec:
  hard: {pods: 10}
---
apiVersion: v1
kind: LimitRange
metadata: {name: batch, namespace: batch}
spec:
  limits:
    - type: Pod
      max: {kubernetes.io/batch-cpu: 2000, kubernetes.io/batch-memory: 4Gi}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: batch-resources}
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: batch-resources, operator: NotIn, values: [allowed]}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  validations:
    # By now the API server has copied limits to requests.
    - expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([])).all(container,
          container.?resources.?requests.orValue({}).all(name, !name.startsWith("kubernetes.io/batch-")))
      message: this namespace may not use batch resources
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: batch-resources}
spec:
  policyName: batch-resources
  validationActions: [Deny]
