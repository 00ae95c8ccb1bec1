"""What `gleaner place` foretells of seeded updates, against the real Deployment controller and scheduler."""

import json
import os
import random
import time

import pytest

from labkit import wait_until
from placing import as_list, changed, deployment, machine

FIRST, END = map(int, os.environ.get("ROLLOUT_SEEDS", "0:12").split(":"))
QUIET_S = 4  # a stall has no condition to wait for


def act_as_kubelet(lab, path):
    """Makes bound pods ready, and removes those that are terminating. Returns all that there were."""
    pods = lab.items(path)
    for pod in pods:
        own = f"{path}/{pod['metadata']['name']}"
        if "deletionTimestamp" in pod["metadata"]:
            lab.delete(own)
        elif "nodeName" in pod["spec"] and pod["status"]["phase"] == "Pending":
            lab.patch(f"{own}/status",
                      {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}})
    return pods


def runs_only(pods, workload):
    image = workload["spec"]["template"]["spec"]["containers"][0]["image"]
    return [(pod["status"]["phase"], pod["spec"]["containers"][0]["image"]) for pod in pods] == \
        [("Running", image)] * workload["spec"]["replicas"]


def completes(lab, path, workload):
    seen, since = None, time.monotonic()
    while not runs_only(pods := act_as_kubelet(lab, path), workload):
        if pods != seen:
            seen, since = pods, time.monotonic()
        if time.monotonic() - since > QUIET_S and "Unschedulable" in json.dumps(pods):
            return False
        assert time.monotonic() - since < 120, pods
        time.sleep(0.1)
    return True


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(FIRST, END))
def test_an_update_ends_as_foretold(cluster, seed):
    draw, namespace = random.Random(seed), cluster.new_namespace()
    path = f"/api/v1/namespaces/{namespace}/pods"
    cpus = [draw.randint(2, 5) for _ in range(3)]
    for i, cpu in enumerate(cpus):
        cluster.create(machine(f"n{i}", cpu))
    old = deployment("web", sum(cpu // 2 for cpu in cpus) - draw.randint(0, 1), cpu=2)
    cluster.apply(old, namespace)
    wait_until(lambda: runs_only(act_as_kubelet(cluster, path), old), "the old pods")

    new = deployment("web", old["spec"]["replicas"] - draw.choice([0, 0, 1]), cpu=draw.choice([1, 2, 2, 3]))
    new = changed(new, "spec.template.spec.containers.0.image", "app:2")
    new["spec"]["strategy"] = {"rollingUpdate": draw.choice([
        {}, {"maxSurge": 1, "maxUnavailable": 0}, {"maxSurge": 0, "maxUnavailable": 1},
        {"maxSurge": "50%", "maxUnavailable": "30%"}])}
    wait_until(lambda: cluster.get(f"{cluster.collection(old, namespace)}/web")["status"].get("availableReplicas") ==
               old["spec"]["replicas"], "the Deployment's status")
    foretold = cluster.gleaner("place", "-f-", "-n", namespace, input=as_list(new), status=None).stdout.splitlines()[0]
    cluster.apply(new, namespace)

    completed = completes(cluster, path, new)
    print(f"seed {seed}: {foretold}: {'completed' if completed else 'stalled'}")
    assert "may stall" in foretold or completed == foretold.endswith(": fits")
