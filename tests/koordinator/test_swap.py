"""koordlet, then Gleaner in its place, then koordlet again, on one node whose pods keep running."""

import os
from datetime import datetime, timezone

import pytest

from labkit import BATCH_CPU, BATCH_MEMORY, SPIN, batch_pod, holds, plain_pod, quantity, wait_until
from labkit.koordinator import CHART_GATES, REPORT_INTERVAL_S, classed, configure, koordinator_lab
from placed_pods import GPU, add_gpus, decision, environment, gpu_pod, pinned_pod

GATES = (*CHART_GATES, "GPUEnvInject")
CALM = {"enable": True, "cpuSuppressPolicy": "cpuset", "memoryEvictThresholdPercent": 99}
MIB = 1 << 20


class Turn:
    """One agent's time on the node. `kept` are the pods that have run since the first turn."""

    def __init__(self, slot, kept):
        self.slot, self.node, self.kept = slot, slot.node, kept
        self.began = datetime.now(timezone.utc)


@pytest.fixture(scope="module")
def slot(release):
    with koordinator_lab(release) as slot:
        add_gpus(slot)
        configure(slot.lab, threshold=CALM)
        yield slot


@pytest.fixture(scope="module")
def kept():
    return {}


@pytest.fixture(scope="module", params=["koordlet", "gleaner", "koordlet again"])
def turn(request, slot, kept):
    agent = slot.start_agent(request.param.split()[0], GATES)
    yield Turn(slot, kept)
    agent.stop()


@pytest.fixture(autouse=True)
def show_logs(request, slot):
    request.node.nodes = [slot.node]


def has_limits(pod, mcpu, memory_bytes):
    return all((each.quota_us(), each.memory_limit_bytes()) == (mcpu * 100, memory_bytes)
               for each in (pod.cgroup, pod.container_cgroup()))


def is_pinned(pod):
    """To the CPU that the scheduler chose, as the kernel sees it, and free of its quota."""
    container = pod.container_cgroup()
    return ({int(decision(pod, "resource-status")["cpuset"])} == os.sched_getaffinity(container.pids()[0])
            and container.quota_us() is None)


def test_batch_resources_come_from_this_agents_report(turn):
    def own_report():
        status = turn.slot.report("NodeMetric")["status"]
        return datetime.fromisoformat(status["updateTime"]) > turn.began and status

    status = wait_until(own_report, "a report", 3 * REPORT_INTERVAL_S, 0.5)
    # Without colocation koord-manager withdraws its offer, so the next cannot be left over from the last agent.
    configure(turn.node.lab, colocation={"enable": False}, threshold=CALM)
    wait_until(lambda: turn.node.offer(BATCH_CPU) is None, "the offer to go")
    configure(turn.node.lab, threshold=CALM)
    turn.slot.wait_for_offer()
    capacity = turn.node.offer("memory", "capacity")
    used = quantity(status["nodeMetric"]["systemUsage"]["resources"]["memory"])
    assert turn.node.offer(BATCH_MEMORY) == pytest.approx(0.65 * capacity - float(used), abs=0.05 * capacity)


def test_a_be_pod_runs_within_its_limits(turn):
    pod = turn.node.add_pod(classed(batch_pod("be", mcpu=200, memory="64Mi"), "BE"))
    wait_until(lambda: has_limits(pod, 200, 64 * MIB), "its limits")
    pod.delete()


def test_an_lsr_pod_is_pinned_and_a_new_one_too(turn):
    if old := turn.kept.get("lsr"):
        holds(lambda: is_pinned(old), "the last agent's pod is pinned", 3)
        old.delete()
    pod = turn.kept["lsr"] = turn.node.add_pod(pinned_pod(f"lsr{len(turn.node.agents)}"))
    wait_until(lambda: is_pinned(pod), "the pod to be pinned")
    shared = os.sched_getaffinity(0) - {int(decision(pod, "resource-status")["cpuset"])}
    other = turn.node.add_pod(classed(plain_pod("ls", requests={"cpu": "10m"}), "LS"))
    wait_until(lambda: os.sched_getaffinity(other.container_cgroup().pids()[0]) == shared, "an LS pod to keep off it")
    other.delete()


def test_a_gpu_pod_sees_only_its_card(turn):
    wait_until(lambda: turn.node.offer(GPU) == 200, "koord-manager to publish both cards")
    if "gpu" not in turn.kept:
        turn.kept["gpu"] = turn.node.add_pod(gpu_pod("first"))
    pods = [turn.kept["gpu"], turn.node.add_pod(gpu_pod("second"))]
    minors = [str(card["minor"]) for pod in pods for card in decision(pod, "device-allocated")["gpu"]]
    assert sorted(minors) == ["0", "1"]
    assert [environment(pod.container_cgroup())["NVIDIA_VISIBLE_DEVICES"] for pod in pods] == minors
    pods[1].delete()


def test_a_be_pod_is_suppressed_and_then_released(turn):
    pod = turn.node.add_pod(classed(batch_pod("spinner", SPIN, mcpu=500), "BE"))
    best_effort = turn.node.qos_cgroup("BestEffort")
    floor_us = turn.node.offer("cpu", "capacity") * 5_000
    configure(turn.node.lab, threshold=CALM | {
        "cpuSuppressPolicy": "cfsQuota", "cpuSuppressThresholdPercent": 1, "cpuSuppressMinPercent": 5})
    wait_until(lambda: best_effort.quota_us() == floor_us, "the floor")
    before = best_effort.read("cpu.stat")
    wait_until(lambda: throttled(best_effort.read("cpu.stat")) > throttled(before), "the kernel to hold it back")
    configure(turn.node.lab, threshold=CALM)
    wait_until(lambda: best_effort.quota_us() is None and pod.cgroup.quota_us() == 50_000, "its own limit again", 120)
    pod.delete()


def throttled(stat):
    return int(dict(line.split() for line in stat.splitlines())["nr_throttled"])


def test_a_be_pod_is_evicted_and_services_are_not(turn):
    pod = turn.node.add_pod(classed(batch_pod("victim", restartPolicy="Never"), "BE"))
    configure(turn.node.lab, threshold=CALM | {
        "memoryEvictThresholdPercent": 1, "memoryEvictLowerPercent": 0})
    try:
        wait_until(lambda: not pod.running(), "the eviction")
        assert all(each.running() for each in turn.kept.values())
    finally:
        configure(turn.node.lab, threshold=CALM)
        pod.delete()
