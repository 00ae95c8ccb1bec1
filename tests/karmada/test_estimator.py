"""Karmada's own control plane, with `gleaner fleet` as its only estimator."""

import json

import pytest
import yaml

from labkit import REPO, wait_until

TRAIN = yaml.safe_load((REPO / "examples/two-clusters/pod.yaml").read_text())
DYNAMIC = {"replicaDivisionPreference": "Weighted", "weightPreference": {"dynamicWeight": "AvailableReplicas"}}


def propagate(karmada, workload, scheduling):
    """Returns the replicas that Karmada's scheduler gives each cluster."""
    name, kind = workload["metadata"]["name"], workload["kind"]
    karmada.lab.apply({
        "apiVersion": "policy.karmada.io/v1alpha1", "kind": "PropagationPolicy", "metadata": {"name": name},
        "spec": {"resourceSelectors": [{"apiVersion": workload["apiVersion"], "kind": kind, "name": name}],
                 "placement": {"replicaScheduling": {"replicaSchedulingType": "Divided", **scheduling}}}})
    karmada.lab.apply(workload)
    binding = f"/apis/work.karmada.io/v1alpha2/namespaces/default/resourcebindings/{name}-{kind.lower()}"
    clusters = wait_until(lambda: karmada.lab.request("GET", binding)["spec"].get("clusters"), "a decision",
                          timeout=180)
    return {each["name"]: each["replicas"] for each in clusters}


def bound_pods(member, **query):
    return [pod for pod in member.items("/api/v1/namespaces/default/pods", **query) if pod["spec"].get("nodeName")]


def estimates(karmada):
    return karmada.fleet.metrics().total("gleaner_fleet_grpc_calls_total", method="MaxAvailableReplicas", code="OK")


def test_five_gpus_go_where_one_node_has_five_and_not_where_three_have_nine(karmada):
    calls = estimates(karmada)
    assert propagate(karmada, TRAIN, {"replicaDivisionPreference": "Aggregated"}) == {"member2": 1}
    assert estimates(karmada) >= calls + 2
    wait_until(lambda: bound_pods(karmada.members["member2"], fieldSelector="metadata.name=train"), "the pod",
               timeout=180)


# 2100m fits once in a node of 4 CPUs. By the clusters' totals, member1 would get both replicas.
@pytest.mark.parametrize("name, replicas, cpu", [("large", 2, "2100m"), ("small", 17, "300m")])
def test_a_divided_deployment_gets_the_shares_that_place_predicts(karmada, name, replicas, cpu):
    pod = {"containers": [{"name": "web", "image": "web", "resources": {"requests": {"cpu": cpu}}}]}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
                  "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}},
                           "template": {"metadata": {"labels": {"app": name}}, "spec": pod}}}
    stored = karmada.lab.apply(deployment)  # its uid breaks ties
    plan = karmada.lab.gleaner("place", "-f", "-", "--kubeconfig", karmada.kubeconfig, "--all-contexts",
                               "--strategy=dynamic", "-o", "json", input=json.dumps(stored)).stdout
    predicted = {each["name"]: each["assigned"] for each in json.loads(plan)["workloads"][0]["clusters"]}
    assert propagate(karmada, deployment, DYNAMIC) == predicted
    for member, share in predicted.items():
        wait_until(lambda: len(bound_pods(karmada.members[member], labelSelector=f"app={name}")) == share,
                   f"{member} to bind its share", timeout=180)
