"""Pods and nodes as protobuf and as streaming lists, against JSON, on real API servers."""

import copy
import json
from pathlib import Path

import pytest
import yaml

from labkit import REPO, Lab, Metrics, node_object, plain_pod, wait_until
from labkit.fleet import Fleet
from labkit.tools import GLEANER, run

DRIVER = Path(GLEANER).parent / "tests/drivers/state-driver"
NODE, POD = yaml.safe_load_all((REPO / "tests/e2e/every_field.yaml").read_text())
# A pod's outline keeps whole parts of its JSON. Nothing reads these.
UNREAD = {"dnsPolicy", "enableServiceLinks", "runAsUser", "serviceAccount", "serviceAccountName",
          "terminationGracePeriodSeconds", "diskName", "cachingMode", "fsType", "iscsiInterface", "keyring", "kind",
          "lun", "targetPortal", "user"}


@pytest.fixture(scope="module")
def streaming_lab(sanitizer_reports):
    """Debian 12's etcd is too old for streaming lists."""
    etcd = run([REPO / "lab/stock", "etcd"], timeout=600).stdout.strip()
    with Lab.up(settings={"KUBELAB_BIN": etcd, "KUBELAB_CONTROLLERS": "serviceaccount-controller"}) as lab:
        yield lab


def fill(lab):
    namespace = lab.new_namespace()
    for node in NODE, *(node_object(f"n{i}", {"cpu": 4}) for i in range(4)):
        lab.create(node)
    for name, spec, status in (("full", {"nodeName": "full"}, POD["status"]),
                               ("resized", {"nodeName": "n0", "resources": None}, POD["status"]),
                               ("nominated", {}, {"nominatedNodeName": "n1"}),
                               ("gated", {"schedulingGates": [{"name": "example.com/wait"}]}, {})):
        pod = copy.deepcopy(POD)
        pod["metadata"]["name"] = name
        pod["spec"] |= spec
        lab.create(pod | {"status": {}}, namespace)
        lab.patch(f"/api/v1/namespaces/{namespace}/pods/{name}/status", {"status": status})
    lab.create(plain_pod("leaving", nodeName="n2", terminationGracePeriodSeconds=600), namespace)
    lab.request("DELETE", f"/api/v1/namespaces/{namespace}/pods/leaving")
    return namespace


def without_unread(value):
    if isinstance(value, dict):
        return {key: without_unread(inner) for key, inner in value.items() if key not in UNREAD}
    return [without_unread(each) for each in value] if isinstance(value, list) else value


def state(lab, way):
    read = json.loads(lab.run(DRIVER, lab.kubeconfig, way).stdout)
    return read.pop("bytes"), without_unread(read)


def pod_requests(lab, verb):
    return Metrics(lab.request("GET", "/metrics")).total("apiserver_request_total", resource="pods", verb=verb)


def test_protobuf_gives_the_state_that_json_does(cluster):
    namespace = fill(cluster)
    json_bytes, expected = state(cluster, "json")
    assert not expected["unreadable"] and len(expected["nodes"]) == 5 and len(expected["pods"]) == 5
    assert expected["pods"][f"{namespace}/resized"]["requests"]["memory"] == 5 << 30, "its status counts"
    protobuf_bytes, got = state(cluster, "protobuf")
    assert got == expected and protobuf_bytes < json_bytes
    assert state(cluster, "streamed-protobuf")[1] == expected, "pages take the place of a stream that is refused"


def test_so_does_a_streaming_list_and_the_watch_after_it(streaming_lab):
    lab = streaming_lab
    namespace = fill(lab)
    _, expected = state(lab, "json")
    lists = pod_requests(lab, "LIST")
    assert state(lab, "streamed-protobuf")[1] == expected == state(lab, "streamed-json")[1]
    assert pod_requests(lab, "LIST") == lists

    with Fleet("--kubeconfig", lab.kubeconfig, lab=lab) as fleet:
        def room():
            return fleet.report("/fit", plain_pod("p", requests={"cpu": 1}))["workloads"][0]["clusters"][0]

        fleet.wait_known("lab")
        before = room()["additionalReplicas"]
        lab.create(plain_pod("new", nodeName="n3", requests={"cpu": 3}), namespace)
        wait_until(lambda: room()["additionalReplicas"] == before - 3, "the new pod")
        lab.delete(f"/api/v1/namespaces/{namespace}/pods/new")
        wait_until(lambda: room()["additionalReplicas"] == before, "its deletion")
        assert fleet.metrics().total("gleaner_fleet_api_errors_total") == 0
