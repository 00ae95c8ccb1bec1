"""`gleaner fit` beside a real API server and its controllers: the manual's snapshot, and quotas on objects."""

import json
import re

import pytest

from labkit import REPO, ApiError, gleaner, node_object, plain_pod, wait_until

DUMP = re.findall(r"## Snapshots\n.*?```sh\n(.*?)```", (REPO / "docs/fit.md").read_text(), re.S)[0]
TEMPLATE = {"metadata": {"labels": {"app": "web"}}, "spec": plain_pod("", requests={"cpu": 1})["spec"]}


def workload(kind, namespace):
    if kind == "Job":
        spec = {"template": TEMPLATE | {"spec": TEMPLATE["spec"] | {"restartPolicy": "Never"}}}
    else:
        spec = {"template": TEMPLATE, "selector": {"matchLabels": {"app": "web"}}}
    return {"apiVersion": "batch/v1" if kind == "Job" else "apps/v1", "kind": kind, "spec": spec,
            "metadata": {"name": "web", "namespace": namespace}}


def answer(result):
    return json.loads(result.stdout)["workloads"][0]["clusters"][0]


def test_the_manuals_command_names_every_kind_and_no_namesake():
    pattern = re.findall(r"grep -Ex '(.*?)'", DUMP.replace("'\\\n'", ""))[0]
    kinds = re.findall(r'\[KIND_\w+\] = \{\s*"\w+",\s*"(?:([\w.-]+)/)?\w+",\s*"(\w+)"',
                       (REPO / "src/capacity/kinds.c").read_text())
    assert len(kinds) == (REPO / "src/capacity/kinds.c").read_text().count("\t[KIND_")
    assert [plural for group, plural in kinds if not re.fullmatch(pattern, f"{plural}.{group}".rstrip("."))] == []
    for other in ("nodes.metrics.k8s.io", "pods.metrics.k8s.io", "nodes.longhorn.io", "secrets", "configmaps"):
        assert not re.fullmatch(pattern, other)


def test_the_manuals_command_works_without_the_optional_kinds(cluster, tmp_path):
    cluster.create(node_object("a", {"cpu": 3}))
    cluster.create(plain_pod("old", requests={"cpu": 1}, nodeName="a"))
    cluster.run("sh", "-ec", DUMP, cwd=tmp_path)
    kinds = {item["kind"] for item in json.loads((tmp_path / "prod.json").read_text())["items"]}
    assert kinds >= {"Node", "Pod", "Namespace", "PriorityClass"}
    found = answer(gleaner("fit", "-f", "-", "--snapshot", f"prod={tmp_path}/prod.json", "-o", "json",
                           input=json.dumps(workload("Deployment", "default"))))
    assert (found["additionalReplicas"], found["accuracy"]) == (2, "exact")


@pytest.mark.parametrize("kind, key", [("Job", "count/jobs.batch"), ("Deployment", "count/replicasets.apps")])
def test_a_quota_on_objects_stops_what_it_stops_in_the_cluster(cluster, kind, key):
    namespace = cluster.new_namespace()
    cluster.create(node_object("a", {"cpu": 3}))
    cluster.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"},
                    "spec": {"hard": {key: "0"}}}, namespace)
    wait_until(lambda: cluster.get(f"/api/v1/namespaces/{namespace}/resourcequotas/q")["status"]["used"][key], "usage")
    made = workload(kind, namespace)
    found = answer(cluster.gleaner("fit", "-f", "-", "-o", "json", input=json.dumps(made), status=1))
    assert (found["additionalReplicas"], found["accuracy"], found["limitedBy"][0]["resource"]) == (0, "exact", key)

    try:
        cluster.create(made)
        refusal = wait_until(lambda: [each["message"] for each in cluster.get(f"{cluster.collection(made)}/web")[
            "status"]["conditions"] if each["reason"] == "ReplicaSetCreateError"], "the controller's refusal")[0]
    except ApiError as error:
        refusal = str(error)
    assert f"exceeded quota: q, requested: {key}=1" in refusal
