"""Accelerators described in files, the pod-resources proxy and the audit log, under each agent in turn."""

import json

import pytest

from labkit import wait_until
from labkit.estimator import field
from labkit.koordinator import REPORTS, koordinator_lab
from placed_pods import GPU, decision, gpu_pod
from pod_resources_client import call, devices

GATES = ("Accelerators", "PodResourcesProxy", "AuditEvents", "AuditEventsHTTPHandler", "PerCPUMetric")
CARDS = [{"vendor": "nvidia", "model": "N1", "uuid": f"npu-{i}", "minor": str(i),
          "resources": {"gpu-core": "100", "gpu-memory": "32768Mi", "acme.example/cores": "8"},
          "topology": {"nodeID": "0", "pcieID": "pci0000:3a", "busID": f"0000:3b:00.{i}",
                       "p2pLinks": [{"peerMinor": str(i ^ 1), "type": "HCCS"}]},
          "status": {"healthy": i < 3, "errCode": "Overheated"}} for i in range(4)]
PARTITIONS = "scheduling.koordinator.sh/gpu-partitions"


def described(slot):
    device = slot.report("Device")
    for entry in device["spec"]["devices"]:
        del entry["conditions"][0]["lastTransitionTime"]
    return device["spec"], device["metadata"]["labels"], json.loads(device["metadata"]["annotations"][PARTITIONS])


@pytest.fixture(scope="module")
def seen(release):
    """What each agent showed."""
    with koordinator_lab(release) as slot:
        files, proxy = slot.dir / "xpu", slot.dir / "proxy"
        for directory in (files, proxy):
            directory.mkdir()
        (files / "cards.json").write_text(json.dumps(CARDS))
        slot.flags += [f"-xpu-device-infos-dir={files}", f"-pod-resources-proxy-path={proxy}"]
        seen, pod = {}, None
        for which in ("koordlet", "gleaner"):
            slot.lab.delete(f"/apis/{REPORTS['Device']}/{slot.node.name}")
            (proxy / "kubelet.sock").unlink(missing_ok=True)
            agent = slot.start_agent(which, GATES)
            device = wait_until(lambda: described(slot), "the Device", 120)
            wait_until(lambda: slot.node.offer(GPU) and (proxy / "kubelet.sock").exists(), "cards on the Node", 120)
            pod = pod or slot.node.add_pod(gpu_pod("train"))
            card = devices("nvidia.com/gpu", decision(pod, "device-allocated")["gpu"][0]["id"])
            wait_until(lambda: field(1, "main") + card in call(proxy, "List"), "the pod's card in the list", 120)
            seen[which] = {
                "device": device, "allocatable": call(proxy, "GetAllocatableResources"),
                "pod": call(proxy, "Get", field(1, pod.name) + field(2, pod.namespace)),
                "pool": wait_until(lambda: agent.metrics().select("koordlet_cpuset_share_pool_info"), "the pool", 120),
                "refusals": [agent.http(f"/events?{query}")[0] for query in ("size=2049", "pageToken=x", "size=1")]}
            agent.stop()
        return seen


@pytest.mark.parametrize("what", ["device", "allocatable", "pod", "pool", "refusals"])
def test_both_agents_show_the_same(seen, what):
    assert seen["gleaner"][what] == seen["koordlet"][what]
