"""What the tests of `gleaner model` and `gleaner place` share."""

import json

from labkit import REPO, node_object, plain_pod

GPU = "karmada.io/gpu"
TWO_CLUSTERS = REPO / "examples/two-clusters"


def machine(name, cpu=4, memory="16Gi", **others):
    return node_object(name, {"cpu": cpu, "memory": memory, **others})


def running(name, node, requests, phase="Running", **options):
    pod = plain_pod(name, requests=requests, **options)
    pod["metadata"]["namespace"] = "default"
    if node:
        pod["spec"]["nodeName"] = node
    return pod | {"status": {"phase": phase}}


def template(name, cpu, **spec):
    return {"metadata": {"labels": {"app": name}}, "spec": plain_pod(name, requests={"cpu": cpu}, **spec)["spec"]}


def deployment(name, replicas, cpu=1, **pod_spec):
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template(name, cpu, **pod_spec)}
    if replicas is not None:
        spec["replicas"] = replicas
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def job(name, **spec):
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name},
            "spec": {"template": template(name, 1, restartPolicy="Never"), **spec}}


def as_list(*objects):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)}, indent=1)


def snapshots(directory, **clusters):
    """The --snapshot flags for clusters given as lists of objects."""
    for name, objects in clusters.items():
        (directory / f"{name}.json").write_text(as_list(*objects))
    return [f"--snapshot={name}={directory / name}.json" for name in clusters]


def column(report, key, workload=0):
    return [cluster[key] for cluster in report["workloads"][workload]["clusters"]]


def graded(cluster):
    """The nodes in each grade that has any."""
    return {row["grade"]: row["count"] for row in cluster["resourceSummary"]["allocatableModelings"] if row["count"]}
