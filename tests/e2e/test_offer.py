"""The offer on a real API server. The Node claims a large machine, so its reservation outweighs real usage."""

import json
import os

import pytest

from e2e.holding import MIB, hog, wait_ticks
from labkit import BATCH_CPU, BATCH_MEMORY, batch_pod, node_object, plain_pod, wait_until

GIB = 1 << 30
CAPACITY = {"cpu": "1000", "memory": "10000Gi"}
ALLOCATABLE = {"cpu": "700", "memory": "9000Gi"}
IDLE = (300_000, 5500 * GIB)  # 60% and 65% of the capacity, less what the kubelet reserves


@pytest.fixture
def big(make_sim_node):
    node = make_sim_node(resources=CAPACITY)
    node.lab.patch(f"{node.path}/status", {"status": {"allocatable": ALLOCATABLE}})
    return node


def offers(node, field="allocatable"):
    return node.offer(BATCH_CPU, field), node.offer(BATCH_MEMORY, field)


def wait_offer(node, cpu, memory):
    wait_until(lambda: offers(node) == offers(node, "capacity") == (cpu, memory), f"an offer of {cpu}, {memory}", 30)


def overwrite(node, manager, cpu, memory, fields=("capacity", "allocatable")):
    amounts = {BATCH_CPU: cpu, BATCH_MEMORY: memory}
    node.lab.patch(f"{node.path}/status?fieldManager={manager}", {"status": {field: amounts for field in fields}})


def test_the_formula_its_policies_and_reservations(big):
    big.bind_pod(plain_pod("pending", requests={"cpu": "100", "memory": "0.1Gi"}))
    big.bind_pod(batch_pod("not-charged", mcpu=50_000, memory="1000Gi"))
    agent = big.start_agent()
    tenth_of_a_gib = 107374183  # requests round up
    wait_offer(big, 200_000, 5500 * GIB - tenth_of_a_gib)
    assert big.get()["status"]["capacity"][BATCH_CPU] == "200k"

    reservation = {"resources": {"cpu": "1", "memory": "3000Gi"}, "reservedCPUs": "0-399"}
    big.lab.patch(big.path, {"metadata": {"annotations": {"node.koordinator.sh/reservation": json.dumps(reservation)}}})
    wait_offer(big, 100_000, 3500 * GIB - tenth_of_a_gib)

    agent.configure({"colocation": {"cpuReclaimThresholdPercent": 150, "batchCPUThresholdPercent": 80,
                                    "memoryReclaimThresholdPercent": 100, "memoryCalculatePolicy": "request"}})
    wait_offer(big, 800_000, 7000 * GIB - tenth_of_a_gib)
    metrics = agent.metrics()
    assert metrics.value("koordlet_node_resource_allocatable", resource=BATCH_CPU, unit="integer") == 800_000
    assert metrics.value("gleaner_held_cpu_cores") == 50


def test_it_falls_promptly_and_rises_slowly(big):
    agent = big.start_agent()
    wait_offer(big, *IDLE)
    pod = big.bind_pod(plain_pod("large", requests={"cpu": "200", "memory": "3000Gi"}))
    wait_offer(big, 100_000, 2500 * GIB)

    big.lab.delete(pod.path)
    wait_ticks(agent, 3)
    metrics = agent.metrics()
    assert 2500 * GIB < metrics.value("gleaner_offer_memory_bytes") < 4000 * GIB
    assert metrics.value("gleaner_offer_cpu_cores") < 200


def test_a_service_is_charged_its_usage_and_one_without_a_pod_too(big):
    pod = big.add_pod(plain_pod("cache", hog(200), requests={"memory": "2000Gi"}))
    big.lab.patch(f"{pod.path}/status", {"status": {"startTime": "2020-01-01T00:00:00Z"}})
    stray = big.pod_cgroup("Burstable", "0" * 32).make()
    big.spawn(stray, hog(100))
    agent = big.start_agent({"colocation": {"resourceDiffThreshold": 0.000001}})
    wait_until(lambda: 300 * MIB < IDLE[1] - big.offer(BATCH_MEMORY) < 360 * MIB, "both to be charged, once")
    assert 300 * MIB < agent.metrics().value("gleaner_used_memory_bytes", **{"class": "services"}) < 360 * MIB


def test_it_never_falls_below_what_pods_hold(big):
    agent = big.start_agent()
    running = big.add_pod(batch_pod("running", mcpu=7000, memory="3Gi"))
    big.bind_pod(batch_pod("pending", mcpu=2000, memory="1Gi"))
    big.bind_pod(plain_pod("spike", requests={"cpu": "900", "memory": "9000Gi"}))
    wait_offer(big, 9000, 4 * GIB)
    assert agent.metrics().value("gleaner_offer_cpu_cores") == 0
    assert running.running()

    agent.configure({"colocation": {"enable": False}})
    big.lab.patch(f"{running.path}/status", {"status": {"phase": "Succeeded"}})
    wait_offer(big, 2000, GIB)
    big.lab.delete(big.pods[1].path)
    wait_offer(big, None, None)


def test_damage_is_repaired_and_a_restart_withdraws_nothing(big):
    agent = big.start_agent({"colocation": {"resourceDiffThreshold": 1}})
    wait_offer(big, *IDLE)
    for manager, cpu, memory, fields in [("kubelet", "0", "0", ("capacity", "allocatable")),
                                         ("kubectl-patch", None, None, ("capacity", "allocatable")),
                                         ("kubectl-edit", "299k", "1Gi", ("allocatable",)),
                                         ("some-script", "0", "0", ("capacity", "allocatable"))]:
        overwrite(big, manager, cpu, memory, fields)
        wait_offer(big, *IDLE)

    big.lab.delete(big.path)
    wait_until(lambda: "no such Node" in agent.http("/readyz")[1], "/readyz to name the Node")
    again = node_object(big.name, CAPACITY)
    again["status"]["allocatable"] = ALLOCATABLE
    big.lab.create(again)
    wait_offer(big, *IDLE)

    agent.stop()
    version = big.get()["metadata"]["resourceVersion"]
    wait_ticks(big.start_agent())
    assert big.get()["metadata"]["resourceVersion"] == version and offers(big) == IDLE


def test_it_stands_back_for_another_publisher(big):
    agent = big.start_agent()
    overwrite(big, "volcano-agent", "1234", "1Gi")
    agent.wait_log("standing back: another program writes the batch resources (last writer: volcano-agent)")
    wait_ticks(agent)
    assert offers(big) == (1234, GIB)
    agent.stop()
    assert "left to their writer, volcano-agent" in big.gleaner("reset", *big.flags()).stdout
    assert offers(big) == (1234, GIB)


def test_unknown_usage_never_raises_the_offer(big, tmp_path):
    """The fault is injected through a /proc whose meminfo is a plain file."""
    for name in ("stat", "cpuinfo", "pressure", "1"):
        os.symlink(f"/proc/{name}", tmp_path / name)
    meminfo = tmp_path / "meminfo"
    meminfo.write_text(f"MemTotal: {10000 << 20} kB\nMemFree: 0 kB\nMemAvailable: {6000 << 20} kB\n")
    agent = big.start_agent({"colocation": {"metricAggregateDurationSeconds": 1}}, ["--procfs", tmp_path])
    wait_offer(big, IDLE[0], 2500 * GIB)

    meminfo.write_text("MemTotal: garbage\n")
    big.lab.patch(big.path, {"metadata": {"annotations": {"node.koordinator.sh/reservation": "{oops"}}})
    agent.wait_log("annotation node.koordinator.sh/reservation: invalid JSON")
    wait_ticks(agent, 3)
    assert offers(big) == (IDLE[0], 2500 * GIB)
    assert not agent.metrics().select("koordlet_node_used_memory_bytes")
    assert agent.http("/readyz")[0] == 503
