"""Eviction on a real kubelet, with real CPU and memory."""

import math
import os
import subprocess
import tempfile

import pytest

from eviction_kit import MIB, charged_bytes, protect, real_memory, rule, status, wait_event, wait_seen, wait_state
from labkit import BATCH_CPU, REPO, SPIN, UNIFIED, Cgroup, batch_pod, container, holds, plain_pod, wait_until

ROOMY = {"cpuReclaimThresholdPercent": 1000, "memoryReclaimThresholdPercent": 100}

pytestmark = pytest.mark.alone


def holding(mib):
    """dd fills its buffer, then blocks on the pipe."""
    return ["sh", "-c", f"dd if=/dev/zero bs={mib}M count=1 | sleep 86400"]


def threshold_ahead(mib):
    """The first whole percent that is at least this far above what the machine uses now, and the distance."""
    used, total = real_memory()
    percent = math.ceil((used + mib * MIB) * 100 / total)
    return percent, (total * percent // 100 - used) // MIB


def starved_pod(name, used_mcpu, requested_mcpu):
    """One container spins within its small limit; the other asks for the rest and sleeps."""
    pod = batch_pod(name, SPIN, mcpu=used_mcpu)
    idle = {BATCH_CPU: requested_mcpu - used_mcpu}
    pod["spec"]["containers"].append(container("idle", requests=idle, limits=idle))
    return pod


@pytest.fixture
def favoured_node(node):
    """The real node, served before the rest of this machine, so that its pods get the CPU that they are allowed."""
    lab_cgroup, knob = Cgroup(node.cgroup_root), "cpu.weight" if UNIFIED else "cpu.shares"
    before = lab_cgroup.read(knob)
    lab_cgroup.write(knob, 10000 if UNIFIED else 262144)
    yield node
    lab_cgroup.write(knob, before)


def test_starved_pods_go_at_a_usage_threshold_of_50_and_stay_at_90(favoured_node):
    node = favoured_node
    cpus = os.cpu_count()
    floor_percent = math.ceil(100 / cpus)
    limit_mcpu = 10 * cpus * floor_percent

    def config(usage_percent):
        return {"colocation": ROOMY, "gleaner": {"cpuEvictCoolTimeSeconds": 0}, "resourceUsedThresholdWithBE": {
            "cpuSuppressPolicy": "cfsQuota", "cpuSuppressThresholdPercent": 0, "cpuSuppressMinPercent": floor_percent,
            "cpuEvictBESatisfactionLowerPercent": 30, "cpuEvictBESatisfactionUpperPercent": 40,
            "cpuEvictTimeWindowSeconds": 3, "cpuEvictBEUsageThresholdPercent": usage_percent,
            "memoryEvictThresholdPercent": 100}}

    agent = node.start_agent(config(90))
    wait_until(lambda: node.offer(BATCH_CPU), "the offer")
    # Together they request four times the limit, and use 70% of it.
    pods = [node.create_pod(starved_pod(name, limit_mcpu * 35 // 100, 2 * limit_mcpu)) for name in ("one", "two")]
    wait_seen(agent, *[pod.wait_running() for pod in pods])
    wait_until(lambda: status(agent)["usage"]["cpu"]["batch"] > limit_mcpu * 0.55, "the pods to be busy")
    holds(lambda: all(pod.running() for pod in pods), "both pods stay at 90", 4)
    assert "(25%, threshold 30%)" in rule(agent, "BECPUEvict")["reading"]

    agent.configure(config(50))
    victim = wait_until(lambda: next((pod for pod in pods if pod.leaving()), None), "an eviction")
    assert "BECPUEvict" in wait_event(victim, "evictPodSuccess")["message"]
    wait_until(lambda: "(50%, threshold 30%)" in rule(agent, "BECPUEvict")["reading"], "the rest to be satisfied")
    assert sum(pod.running() for pod in pods) == 1


def test_a_memory_hog_goes_and_the_rest_live(node):
    agent = node.start_agent({"colocation": ROOMY, "resourceUsedThresholdWithBE": {"memoryEvictThresholdPercent": 100}})
    wait_until(lambda: node.offer(BATCH_CPU), "the offer")
    # A sixth of the largest hog below. A pod that holds under a tenth of it would not be asked to go.
    budgeted_mib = (1400 + real_memory()[1] // 100 // MIB) // 6
    survivors = [node.create_pod(manifest) for manifest in (
        plain_pod("service", holding(100), requests={"cpu": "100m", "memory": "128Mi"}),
        plain_pod("best-effort", holding(100)),
        batch_pod("budgeted", holding(budgeted_mib), mcpu=1000, memory=f"{budgeted_mib + 100}Mi",
                  labels={"app": "budgeted"}))]
    for pod in survivors:
        pod.wait_running()
    wait_until(lambda: charged_bytes(survivors[2]) >= budgeted_mib * MIB, "the budgeted pod to fill")
    protect(node, "budget", {"app": "budgeted"})
    percent, distance_mib = threshold_ahead(700)
    agent.configure({"colocation": ROOMY, "resourceUsedThresholdWithBE": {
        "memoryEvictThresholdPercent": percent, "memoryEvictLowerPercent": 0}})
    agent.wait_log("reloaded")

    # With no limit of its own, and a lower bound that has every batch pod asked to go.
    hog = node.create_pod(plain_pod("hog", holding(distance_mib + 700), labels={"koordinator.sh/qosClass": "BE"}))
    assert "BEMemoryEvict" in wait_event(hog, "evictPodSuccess")["message"]
    assert "disruption budget" in wait_event(survivors[2], "evictPodFail")["message"]
    wait_until(lambda: node.lab.get(hog.path) is None, "the hog to be gone")
    for pod in survivors:
        state = pod.get()["status"]["containerStatuses"][0]
        assert pod.running() and state["restartCount"] == 0, f"{pod.name}: {state['lastState']}"


def test_protection_carries_on_without_the_api_server(node):
    def config(memory_percent):
        return {"colocation": ROOMY, "resourceUsedThresholdWithBE": {
            "cpuSuppressPolicy": "cfsQuota", "memoryEvictThresholdPercent": memory_percent}}

    agent = node.start_agent(config(100))
    pod = node.add_pod(plain_pod("unlimited", holding(50), labels={"koordinator.sh/qosClass": "BE"}))
    best_effort = node.qos_cgroup("BestEffort")
    wait_until(lambda: best_effort.quota_us() and pod.cgroup.memory_limit_bytes(), "the quota and the cap")
    assert 50 * MIB < pod.cgroup.memory_limit_bytes() < real_memory()[1]
    assert best_effort.memory_limit_bytes() is None

    with node.lab.outage():
        wait_until(lambda: status(agent)["missing"], "the agent to notice the outage")
        best_effort.write(*(("cpu.max", "max") if UNIFIED else ("cpu.cfs_quota_us", -1)))
        pod.cgroup.write(*(("memory.max", "max") if UNIFIED else ("memory.limit_in_bytes", -1)))
        wait_until(lambda: best_effort.quota_us() and pod.cgroup.memory_limit_bytes(), "both to come back")
        agent.configure(config(0))
        wait_state(agent, "BEMemoryEvict", "blocked")
    wait_event(pod, "evictPodSuccess")


def test_page_cache_is_no_reason_to_evict_but_tmpfs_is(sim_node):
    pod = sim_node.add_pod(batch_pod("files", memory="64Gi"))
    percent, distance_mib = threshold_ahead(700)
    size = (distance_mib + 700) * MIB
    agent = sim_node.start_agent({"resourceUsedThresholdWithBE": {"memoryEvictThresholdPercent": percent}})
    wait_seen(agent, pod)

    with tempfile.NamedTemporaryFile(dir=REPO / "build") as sparse:  # /tmp may itself be a tmpfs
        sparse.truncate(size)

        def cached():
            """A machine may reclaim cache that it does not need to, so one read is not always enough."""
            reader = sim_node.spawn(pod.container_cgroup(), ["cat", sparse.name], stdout=subprocess.DEVNULL)
            return reader.wait() == 0 and charged_bytes(pod) > distance_mib * MIB

        wait_until(cached, "more page cache than there is room under the threshold", timeout=120)
        holds(lambda: rule(agent, "BEMemoryEvict")["state"] == "watching" and pod.running(), "the pod stays", 2)

    # A memfd is a tmpfs file that cannot outlive the test.
    fill = f"import os, time; os.posix_fallocate(os.memfd_create('x'), 0, {size}); time.sleep(86400)"
    sim_node.spawn(pod.container_cgroup(), ["python3", "-Ic", fill])
    wait_event(pod, "evictPodSuccess")
    wait_state(agent, "BEMemoryEvict", "waiting")


def test_a_service_using_half_a_core_reads_half_a_core(sim_node):
    sim_node.add_pod(plain_pod("service", SPIN, requests={"cpu": "400m"}, limits={"cpu": "500m"}))
    agent = sim_node.start_agent({"resourceUsedThresholdWithBE": {"cpuSuppressPolicy": "cfsQuota"}})
    wait_until(lambda: agent.metrics().value("koordlet_be_suppress_ls_used_cpu_cores") == pytest.approx(0.5, abs=0.07),
               "the service's usage in cores")
    assert 0 < agent.metrics().value("koordlet_be_suppress_cpu_cores", type="cfsQuota") <= 0.65 * os.cpu_count()
