apiVersion: v2
name: gleaner
description: Runs batch work in the idle capacity of Kubernetes nodes, without hurting their services.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [colocation, batch, capacity, koordinator, karmada]
annotations:
  licenses: Apache-2.0
