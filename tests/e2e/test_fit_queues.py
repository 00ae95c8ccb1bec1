"""What `gleaner fit` says of Kueue and of volumes, on snapshots. The unit tests have the rules."""

import json

from labkit import gleaner, node_object

KUEUE = "kueue.x-k8s.io/v1beta2"
POD = {"containers": [{"name": "main", "image": "app", "resources": {"requests": {"cpu": "1"}}}]}
NODES = [node_object(name, {"cpu": cpu, "pods": "110"}, {"pool": name})
         for name, cpu in (("spot", "4"), ("fixed", "8"))]


def api_object(version, kind, name, **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def fit(tmp_path, manifest, cluster, status):
    """The cluster's JSON, and the table."""
    for name, items in (("workload", manifest), ("cluster", NODES + cluster)):
        (tmp_path / name).write_text(json.dumps({"kind": "List", "items": items}))
    arguments = ("fit", "-f", tmp_path / "workload", "--snapshot", f"prod={tmp_path / 'cluster'}")
    report = json.loads(gleaner(*arguments, "-o", "json", status=status).stdout)
    return report["workloads"][0]["clusters"][0], gleaner(*arguments, status=status).stdout


def queued(tmp_path, pods, status, **more):
    quota = {"name": "spot", "resources": [{"name": "cpu", "nominalQuota": 6}]}
    cluster = [api_object(KUEUE, "ResourceFlavor", "spot", spec={"nodeLabels": {"pool": "spot"}}),
               api_object(KUEUE, "LocalQueue", "default", spec={"clusterQueue": "research"}),
               api_object(KUEUE, "ClusterQueue", "research", spec={
                   "namespaceSelector": {}, "resourceGroups": [{"coveredResources": ["cpu"], "flavors": [quota]}],
                   **more})]
    job = api_object("batch/v1", "Job", "train", spec={"parallelism": pods, "template": {"spec": POD}})
    return fit(tmp_path, [job], cluster, status)


def test_a_job_fits_only_with_quota_and_on_its_flavors_nodes(tmp_path):
    found, table = queued(tmp_path, 4, status=0)
    assert found["queue"] == {
        "verdict": "admitted", "localQueue": "default", "clusterQueue": "research", "pods": 4, "reason": None,
        "why": None, "flavors": [{"role": "main", "resource": "cpu", "flavor": "spot", "borrows": False}]}
    assert "ClusterQueue research would admit it with flavor spot." in table

    found, _ = queued(tmp_path, 5, status=1)
    assert (found["queue"]["verdict"], found["additionalReplicas"]) == ("admitted", 4)

    found, table = queued(tmp_path, 7, status=1)
    assert (found["queue"]["reason"], found["additionalReplicas"], found["accuracy"]) == ("quota", 0, "exact")
    assert "flavor spot has 6 cpu at most, and it needs 7" in table

    found, table = queued(tmp_path, 4, status=3, admissionChecksStrategy={"admissionChecks": [{"name": "capacity"}]})
    assert found["accuracy"] == "upper-bound" and "admission check capacity decides" in table


def test_a_new_claim_fits_as_many_replicas_as_its_worst_zone_holds(tmp_path):
    storage = [api_object("storage.k8s.io/v1", "StorageClass", "disk", provisioner="disk",
                          volumeBindingMode="WaitForFirstConsumer"),
               *(api_object("storage.k8s.io/v1", "CSINode", node["metadata"]["name"],
                            spec={"drivers": [{"name": "disk", "topologyKeys": ["pool"]}]}) for node in NODES)]
    claim = api_object("v1", "PersistentVolumeClaim", "data", spec={
        "storageClassName": "disk", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})
    template = {"spec": POD | {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}}
    for replicas, status in ((4, 0), (5, 3), (9, 1)):
        deployment = api_object("apps/v1", "Deployment", "db", spec={"replicas": replicas, "template": template})
        found, table = fit(tmp_path, [claim, deployment], storage, status)
        assert (found["certainReplicas"], found["additionalReplicas"]) == (4, 8)
        assert found["warnings"] == [] and "attaches to one node" not in table
