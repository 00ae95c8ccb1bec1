# Sends Karmada's calls about member1 to the fleet. Apply one for each member, in Karmada's API server.
# The name is the scheduler's --scheduler-estimator-service-prefix, a dash, and the Cluster's name.
apiVersion: v1
kind: Service
metadata: {name: gleaner-member1, namespace: karmada-system}
spec:
  type: ExternalName
  externalName: gleaner-fleet.karmada-system.svc
  ports:
    - {port: 10352, targetPort: 10352}
