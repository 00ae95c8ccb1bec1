"""`gleaner place --apply --wait` with real operators: it finds their pods, and a second run changes nothing."""

import json

import pytest

from test_operators import job_set, leader_worker, pytorch, ray, ray_cluster, ray_job, replicated, template

JOBS = {
    "jobset": (job_set(replicated("a", {"parallelism": 2, "completions": 2}), replicated("b", {})), 3),
    "lws": (leader_worker({"size": 3, "workerTemplate": template()}), 3),
    "kuberay": (ray("RayCluster", **ray_cluster({"replicas": 2})), 3),
    "kuberay-job": (ray_job(), 3),
    "training_operator": (pytorch(Master=(1, {}), Worker=(2, {})), 3),
}


@pytest.mark.parametrize("operator", JOBS)
def test_a_job_is_applied_and_awaited(lab, request, operator):
    request.getfixturevalue(operator.split("-")[0])
    (obj, pods), namespace = JOBS[operator], lab.new_namespace()

    def place(**metadata):
        # KubeRay writes a RayJob's spec back, and so comes to manage parts of it.
        done = lab.gleaner("place", "-f-", "--apply", "--force-conflicts", "--wait=90s", "-n", namespace, "-o", "json",
                           input=json.dumps(obj | {"metadata": metadata}))
        assert not done.stderr
        report = json.loads(done.stdout)
        return report["workloads"][0]["clusters"][0], report["steps"][0]

    assert place(name="demo")[1]["pods"] == {"arrived": True, "bound": pods, "cause": None}
    cluster, step = place(name="demo")
    assert cluster["held"] >= pods and cluster["packing"]["placement"] == [] and step["result"] != "created"

    generated = place(generateName="run-")[1]
    assert generated["pods"]["bound"] == pods
    assert len(lab.items(f"/api/v1/namespaces/{namespace}/pods", fieldSelector="spec.nodeName!=")) == 2 * pods
    for name in "demo", generated["name"]:
        lab.delete(f"{lab.collection(obj | {'metadata': {}}, namespace)}/{name}")
