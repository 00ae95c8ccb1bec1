#!/usr/bin/python3
"""What `gleaner fit --preempt` costs once a cluster is read, with its victims as JSON.

The cluster is that of the snapshot benchmark, with a disruption budget for every third controller. All its pods have
a lower priority than the workloads, so each of them is a possible victim.
"""

import json
import tempfile
from pathlib import Path

from labkit import Json
from snapshot import FIT_QUERY, NODES, print_answers, saved, timed, write_snapshot
from snapshot_cluster import HOST, PODS_PER_NODE, REQUIRED, ZONE

TARGET_MS = 100
PODS_PER_CONTROLLER = 20


def policies() -> list[Json]:
    budgets = [{"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "status": {"disruptionsAllowed": app % 2},
                "metadata": {"name": f"service-{app}", "namespace": f"team-{app % 200}"},
                "spec": {"selector": {"matchLabels": {"app": f"service-{app}"}}}}
               for app in range(0, NODES * PODS_PER_NODE // PODS_PER_CONTROLLER, 3)]
    return [{"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 1},
            *budgets]


def template(cpus: int, **spec: object) -> Json:
    """The largest nodes have 64 CPUs, and about 10 are in use on each."""
    containers = [{"name": "main", "resources": {"requests": {"cpu": cpus, "memory": "8Gi"}}}]
    return {"metadata": {"labels": {"app": "urgent"}},
            "spec": {"priorityClassName": "high", "containers": containers, **spec}}


def replica_set(name: str, replicas: int, **spec: object) -> Json:
    return {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": name, "namespace": "team-0"},
            "spec": {"replicas": replicas, "template": template(62, **spec)}}


def job_set(name: str, *roles: tuple[int, int]) -> Json:
    """Each role is a number of pods, and their CPUs."""
    jobs = [{"name": f"role{i}", "template": {"spec": {"parallelism": pods, "template": template(cpus)}}}
            for i, (pods, cpus) in enumerate(roles)]
    return {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "spec": {"replicatedJobs": jobs},
            "metadata": {"name": name, "namespace": "team-0"}}


def workloads() -> list[Json]:
    own: Json = {"labelSelector": {"matchLabels": {"app": "urgent"}}}
    return [replica_set("one-pod", 1), replica_set("1000-pods", 1000),
            replica_set("1000-one-per-host", 1000,
                        affinity={"podAntiAffinity": {REQUIRED: [{"topologyKey": HOST, **own}]}}),
            replica_set("1000-zone-spread", 1000, topologySpreadConstraints=[
                {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **own}]),
            job_set("3-roles-1000-pods", (1, 4), (199, 30), (800, 62)),
            job_set("3-roles-too-large", (1, 4), (800, 61), (800, 62))]


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="preemption.") as name:
        snapshot = Path(name) / "snapshot"
        write_snapshot(snapshot, "compact")
        with snapshot.open("a") as file:
            json.dump({"kind": "List", "items": policies()}, file)
        print(f"{NODES:,} nodes and {NODES * PODS_PER_NODE:,} pods. Target: {TARGET_MS} ms.")
        print(f"{'with preemption':30} {'pods':>9} {'verdict':12} {'ms':>6}")
        print_answers(timed(FIT_QUERY, snapshot, saved(Path(name), workloads()), "preempt=true"), TARGET_MS)


if __name__ == "__main__":
    main()
