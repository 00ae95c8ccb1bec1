"""Whole jobs in `gleaner fit` and POST /fit, on snapshots."""

import json

import pytest
import yaml

from fleet_client import GPU, snapshot_flags
from labkit import REPO, gleaner, node_object
from labkit.fleet import Fleet

ZONE = "topology.kubernetes.io/zone"
CASES = REPO / "tests/job-cases"


def nodes(*gpus, zones=""):
    made = [node_object(f"n{i + 1}", {"cpu": 64, "memory": "256Gi", GPU: count}) for i, count in enumerate(gpus)]
    for node, zone in zip(made, zones):
        node["metadata"]["labels"][ZONE] = zone
    return made


def template(gpus, **spec):
    return {"spec": {"containers": [{"name": "main", "resources": {"limits": {GPU: gpus}}}], **spec}}


def role(name, pods, pod, **more):
    return {"name": name, "template": {"spec": {"parallelism": pods, "completions": pods, "template": pod}}, **more}


def job_set(*roles):
    return {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": "train"},
            "spec": {"replicatedJobs": list(roles)}}


def training(workers=7, worker_gpus=2):
    return job_set(role("master", 1, template(3)), role("worker", workers, template(worker_gpus)))


def fit(workload, *flags, status=0):
    return gleaner("fit", "-f", "-", *flags, input=json.dumps(workload), status=status)


def report(workload, *flags, status=0):
    return json.loads(fit(workload, *flags, "-o", "json", status=status).stdout)["workloads"][0]


def test_a_yes_comes_with_the_nodes(tmp_path):
    flags = snapshot_flags(tmp_path, c=nodes(8, 5, 4))
    job = report(training(), *flags)
    found = job["clusters"][0]
    assert (job["verdict"], job["whole"], job["wanted"]) == ("fits", True, 8)
    assert (found["additionalReplicas"], found["accuracy"]) == (8, "exact")
    assert [(each["name"], each["additionalReplicas"]) for each in found["roles"]] == [("master", 4), ("worker", 8)]
    assert [tuple(each.values()) for each in found["packing"]["placement"]] == [
        ("master", "n2", 1), ("worker", "n1", 4), ("worker", "n2", 1), ("worker", "n3", 2)]
    assert fit(training(), *flags).stdout.splitlines() == [
        "JobSet default/train fits: wants 8 pods of 2 roles in one cluster",
        "  CLUSTER   FITS   ACCURACY   PENDING   LIMITED BY",
        "  c         8      exact      0         all its pods have room",
        "  c: master, 1 pod: on n2",
        "  c: worker, 7 pods: on n1 (4), n2, n3 (2)"]


QUOTA = {"kind": "ResourceQuota", "metadata": {"name": "team", "namespace": "default"},
         "spec": {"hard": {f"requests.{GPU}": 16}},
         "status": {"hard": {f"requests.{GPU}": 16}, "used": {f"requests.{GPU}": 0}}}


@pytest.mark.parametrize("cluster, job, proof, why", [
    (nodes(8, 5), training(), "role", "worker: 7 wanted, room for 6"),
    (nodes(8, 8), training(), "total", f"master and worker together: insufficient {GPU}"),
    (nodes(6, 6, 5), training(3, 4), "bound", "no packing has room for all of master and worker"),
    (nodes(8, 8, 8) + [QUOTA], training(), "quota",
     f"ResourceQuota team has too little requests.{GPU} left for all its pods"),
])
def test_a_no_names_its_proof(tmp_path, cluster, job, proof, why):
    found = report(job, *snapshot_flags(tmp_path, c=cluster), status=1)["clusters"][0]
    assert (found["verdict"], found["additionalReplicas"], found["accuracy"]) == ("does-not-fit", 0, "exact")
    assert found["packing"] == {"placement": None, "domain": None, "proof": proof, "why": why}


def test_one_cluster_must_hold_it_all(tmp_path):
    fit(training(), *snapshot_flags(tmp_path, a=nodes(8, 8), b=nodes(8, 8)), status=1)
    job = report(training(), *snapshot_flags(tmp_path, a=nodes(8, 8), b=nodes(8, 8, 8)))
    assert [each["verdict"] for each in job["clusters"]] == ["does-not-fit", "fits"]


def test_what_is_uncounted_spoils_a_yes_but_not_a_no(tmp_path):
    job = job_set(role("master", 1, template(3, schedulerName="other")), role("worker", 7, template(2)))
    found = report(job, *snapshot_flags(tmp_path, c=nodes(8, 5, 4)), status=3)["clusters"][0]
    assert (found["accuracy"], found["uncounted"]) == ("upper-bound", ["other-scheduler"])
    assert found["packing"]["placement"]
    fit(job, *snapshot_flags(tmp_path, c=nodes(8, 8)), status=1)


def test_all_in_one_zone(tmp_path):
    flags = [*snapshot_flags(tmp_path, c=nodes(8, 8, 8, 5, 4, zones="aabbb")), "--same-topology"]
    packing = report(training(), *flags, ZONE)["clusters"][0]["packing"]
    assert (packing["domain"], {each["node"] for each in packing["placement"]}) == ("b", {"n3", "n4", "n5"})
    assert f"no one {ZONE} has room" in fit(training(8), *flags, ZONE, status=1).stdout
    assert "no node has the label rack" in fit(training(), *flags, "rack", status=1).stdout
    assert "--same-topology" in fit(training(), *flags, f"{ZONE}=b", status=2).stderr


def test_one_zone_makes_a_deployment_whole_and_leaves_its_count(tmp_path):
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "serve"},
                  "spec": {"replicas": 3, "template": template(8)}}
    flags = snapshot_flags(tmp_path, c=nodes(8, 8, 8, zones="aab"))
    fit(deployment, *flags)
    assert report(deployment, *flags, "--same-topology", ZONE, status=1)["clusters"][0]["additionalReplicas"] == 3
    fit(deployment, *flags, "--same-topology", ZONE, "--replicas=2")


@pytest.mark.parametrize("first_gpus, status", [(8, 0), (9, 1)])
def test_each_stage_has_the_cluster_to_itself(tmp_path, first_gpus, status):
    after = [{"name": "fetch", "status": "Complete"}]
    job = job_set(role("fetch", 1, template(first_gpus)), role("train", 2, template(8), dependsOn=after))
    fit(job, *snapshot_flags(tmp_path, c=nodes(8, 8)), status=status)


def test_an_unknown_kind_is_undetermined(tmp_path):
    unknown = {"apiVersion": "example.com/v1", "kind": "Sweep", "metadata": {"name": "s"},
               "spec": {"template": template(1)}}
    job = report(unknown, *snapshot_flags(tmp_path, c=nodes(8)), status=3)
    assert (job["verdict"], job["wanted"], job["clusters"][0]["accuracy"]) == ("undetermined", None, "unknown")


@pytest.mark.parametrize("case", ["dra-template", "volume-attach-limit", "volume-zonal"])
def test_roles_share_devices_and_volumes(case):
    """A workload's pods, divided between two roles, have the room that the scheduler found for them."""
    room = json.loads((CASES / case / "expected.json").read_text())["replicas"]
    spec = yaml.safe_load((CASES / case / "workload.yaml").read_text())["spec"]
    pod = spec["template"]
    for claim in spec.get("volumeClaimTemplates", []):
        pod["spec"]["volumes"] = [{"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": claim["spec"]}}}]
    flag = f"--snapshot=c={CASES / case / 'cluster.json'}"
    fit(job_set(role("a", 1, pod), role("b", room - 1, pod)), flag)
    fit(job_set(role("a", 2, pod), role("b", room - 1, pod)), flag, status=1)


def test_the_fleet_gives_the_same_answer(tmp_path, sanitizer_reports):
    flags = snapshot_flags(tmp_path, a=nodes(8, 8, 8, zones="aab"), b=nodes(8, 5, 4, zones="ccc"))
    with Fleet(*flags) as fleet:
        served = fleet.report(f"/fit?same-topology={ZONE}", training())["workloads"][0]
    assert served == report(training(), *flags, "--same-topology", ZONE)
    assert [each["verdict"] for each in served["clusters"]] == ["does-not-fit", "fits"]
