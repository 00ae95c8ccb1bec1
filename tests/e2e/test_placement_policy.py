"""deploy/placement-policy.yaml on the real API server."""

import json

import pytest

from labkit import plain_pod, wait_until
from labkit.cluster import ApiError
from labkit.tools import REPO

KEYS = ["scheduling.koordinator.sh/device-allocated", "scheduling.koordinator.sh/resource-status"]
AS_SCHEDULER = ["--as=system:serviceaccount:koordinator-system:koord-scheduler", "--as-group=system:masters"]
ADMISSION = "/apis/admissionregistration.k8s.io/v1"


def refused(key, lab, *request):
    try:
        lab.request(*request)
    except ApiError as error:
        assert error.status == 403
        assert f"only the scheduler may set, change or remove the annotation {key}" in str(error)
        return True
    return False


@pytest.fixture
def guarded(cluster):
    """The path of the pods of a new namespace, once the policy is in force."""
    pods = f"/api/v1/namespaces/{cluster.new_namespace()}/pods"
    cluster.apply_file(REPO / "deploy/placement-policy.yaml")
    probe = ("POST", f"{pods}?dryRun=All", plain_pod("probe", annotations={KEYS[0]: "{}"}))
    wait_until(lambda: refused(KEYS[0], cluster, *probe), "the policy")
    yield pods
    cluster.delete(f"{ADMISSION}/validatingadmissionpolicybindings/gleaner-placement")
    cluster.delete(f"{ADMISSION}/validatingadmissionpolicies/gleaner-placement")
    wait_until(lambda: not refused(KEYS[0], cluster, *probe), "the policy to go")


def test_only_the_scheduler_writes_placements(cluster, guarded):
    def patch(path, annotations):
        return "PATCH", path, {"metadata": {"annotations": annotations}}, "application/merge-patch+json"

    for number, key in enumerate(KEYS):
        name = f"pod{number}"
        pod = f"{guarded}/{name}"
        assert refused(key, cluster, "POST", guarded, plain_pod(name, annotations={key: "{}"}))
        namespace = cluster.request("POST", guarded, plain_pod(name, schedulerName="none"))["metadata"]["namespace"]
        binding = {"metadata": {"name": name, "annotations": {key: "{}"}}, "target": {"name": "some-node"}}
        assert refused(key, cluster, *patch(pod, {key: ""}))
        assert refused(key, cluster, *patch(f"{pod}/status", {key: "{}"}))
        assert refused(key, cluster, "POST", f"{pod}/binding", binding)
        assert refused(key, cluster, "POST", f"/api/v1/namespaces/{namespace}/bindings", binding)

        cluster.kubectl(*AS_SCHEDULER, "-n", namespace, "patch", "pod", name, "-p",
                        json.dumps({"metadata": {"annotations": {key: "granted"}}}))
        for annotations in ({key: "more"}, {key: None}, None):
            assert refused(key, cluster, *patch(pod, annotations))
        assert cluster.request(*patch(pod, {"other": "x"}))["metadata"]["annotations"] == {key: "granted", "other": "x"}
        cluster.patch(f"{pod}/status", {"status": {"message": "the kubelet's updates pass"}})
