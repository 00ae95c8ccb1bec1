"""What the tests of `gleaner model` and `gleaner place` share."""

import copy
import json

from labkit import REPO, gleaner, node_object, plain_pod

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


def jobset(name, **roles):
    """Each role is a number of pods, and the CPUs of one."""
    jobs = [{"name": role, "template": {"spec": {"parallelism": pods, "completions": pods,
                                                 "template": template(name, cpu, restartPolicy="Never")}}}
            for role, (pods, cpu) in roles.items()]
    return {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": name},
            "spec": {"replicatedJobs": jobs}}


def changed(obj, path, value):
    """A copy with one field set. The path's numbers are indexes."""
    whole = parent = copy.deepcopy(obj)
    *keys, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in keys:
        parent = parent[key]
    parent[last] = value
    return whole


def replicas_of(workload, *nodes):
    """A pod of the workload on each node; one that is Pending for each None."""
    name, own = workload["metadata"]["name"], workload["spec"]["template"]
    labels = own["metadata"]["labels"] | ({"job-name": name} if workload["kind"] == "Job" else {})
    return [{"apiVersion": "v1", "kind": "Pod",
             "metadata": {"name": f"{name}-{i}", "namespace": "default", "labels": labels},
             "spec": own["spec"] | ({"nodeName": node} if node else {}),
             "status": {"phase": "Running" if node else "Pending"}} for i, node in enumerate(nodes)]


def as_list(*objects):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)}, indent=1)


def snapshots(directory, **clusters):
    """The --snapshot flags for clusters given as lists of objects."""
    for name, objects in clusters.items():
        (directory / f"{name}.json").write_text(as_list(*objects))
    return [f"--snapshot={name}={directory / name}.json" for name in clusters]


def plan(objects, *args, status=0):
    return json.loads(gleaner("place", "-f", "-", "-o", "json", *args, input=as_list(*objects), status=status).stdout)


def message(report, workload=0):
    return report["workloads"][workload]["message"]


def column(report, key, workload=0):
    return [cluster[key] for cluster in report["workloads"][workload]["clusters"]]


def graded(cluster):
    """The nodes in each grade that has any."""
    return {row["grade"]: row["count"] for row in cluster["resourceSummary"]["allocatableModelings"] if row["count"]}
