"""The objects that the agent reports, and their CRDs."""

import contextlib
import json
import os
from pathlib import Path

import yaml

from labkit import REPO, wait_until

TOPOLOGY = "/apis/topology.node.k8s.io/v1alpha1/noderesourcetopologies"
DEVICE = "/apis/scheduling.koordinator.sh/v1alpha1/devices"
METRIC = "/apis/slo.koordinator.sh/v1alpha1/nodemetrics"
SLO = "/apis/slo.koordinator.sh/v1alpha1/nodeslos"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
ALLOCS = "node.koordinator.sh/pod-cpu-allocs"
POLICY = "kubelet.koordinator.sh/cpu-manager-policy"

# Koordinator's own definitions, where a copy is at hand.
KOORDINATOR_CRDS = Path(os.environ.get("KOORDINATOR_CRDS", REPO.parent / "shared/crds"))
OUR_CRDS = [yaml.safe_load(path.read_text()) for path in sorted((REPO / "deploy/crds").glob("*.yaml"))]
SLO_CRD = {
    "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
    "metadata": {"name": "nodeslos.slo.koordinator.sh"},
    "spec": {"group": "slo.koordinator.sh", "scope": "Cluster", "names": {"kind": "NodeSLO", "plural": "nodeslos"},
             "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": {
                 "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}}]}}


def collection(crd):
    return f"/apis/{crd['spec']['group']}/v1alpha1/{crd['spec']['names']['plural']}"


@contextlib.contextmanager
def installed(lab, crds):
    try:
        for crd in crds:
            lab.create(crd)
        wait_until(lambda: all(lab.get(collection(crd)) for crd in crds), "the CRDs to be served")
        yield
    finally:
        for crd in crds:
            lab.delete(f"{CRDS}/{crd['metadata']['name']}")
        wait_until(lambda: not any(lab.get(f"{CRDS}/{crd['metadata']['name']}") for crd in crds), "the CRDs to go")


def report(node, kind):
    return node.lab.request("GET", f"{kind}/{node.name}")


def annotation(node, key):
    return json.loads(report(node, TOPOLOGY)["metadata"]["annotations"][key])


def check_against_koordinator(lab, objects):
    """Our CRDs keep unknown fields, so these are as the agent wrote them. Koordinator's go in under another group."""
    crds = {}
    for path in KOORDINATOR_CRDS.glob("*.yaml"):
        crd = yaml.safe_load(path.read_text())
        crd["spec"]["group"] = "strict.example"
        crd["metadata"] = {"name": f"{crd['spec']['names']['plural']}.strict.example"}
        for version in crd["spec"]["versions"]:
            version.pop("subresources", None)  # or the status would be dropped unchecked
        crds[crd["spec"]["names"]["kind"]] = crd
    with installed(lab, list(crds.values())):
        for obj in objects if crds else []:
            copy = {**obj, "apiVersion": "strict.example/v1alpha1", "metadata": {"generateName": "copy-"}}
            stored = lab.request("POST", f"{collection(crds[obj['kind']])}?fieldValidation=Strict", copy)
            assert {**stored, "metadata": None} == {**copy, "metadata": None}
