# Lets only Koordinator's scheduler write the annotations that give a pod its CPUs and devices.
# Needs Kubernetes 1.30. If your scheduler runs under another account, change the name below.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gleaner-placement
spec:
  matchConstraints:
    resourceRules:
      # A status update can change a pod's annotations, and those of a Binding are copied to its pod.
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/status, pods/binding, bindings]
  matchConditions:
    - name: not-the-scheduler
      expression: request.userInfo.username != "system:serviceaccount:koordinator-system:koord-scheduler"
  variables:
    - name: changed
      expression: >-
        ["scheduling.koordinator.sh/device-allocated", "scheduling.koordinator.sh/resource-status"].filter(key,
          object.metadata.?annotations[?key] !=
          (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?key]))
  validations:
    - expression: size(variables.changed) == 0
      messageExpression: '"only the scheduler may set, change or remove the annotation " + variables.changed[0]'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gleaner-placement
spec:
  policyName: gleaner-placement
  validationActions: [Deny]
