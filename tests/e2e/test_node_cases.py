"""Nodes on which an agent easily does the wrong thing, each after a public report."""

import os
import socket
import time

import pytest

from e2e.eviction_kit import PressedNode, holding, status, wait_event, wait_seen, wait_state
from e2e.holding import MEMORY_FILE, MIB, is_isolated, wait_limits, wait_ticks, yields
from labkit import BATCH_CPU, BATCH_MEMORY, SLEEP, batch_pod, plain_pod, wait_until

CPUS = os.cpu_count()
ALL_CPU = {"colocation": {"cpuReclaimThresholdPercent": 100}}


@pytest.fixture
def pressed_node(api_lab, keep_node):
    return keep_node(PressedNode(api_lab))


def deployment(name, pod):
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
            "spec": {"selector": {"matchLabels": {"app": name}},
                     "template": {"metadata": {"labels": {"app": name, **pod["metadata"].get("labels", {})}},
                                  "spec": {**pod["spec"], "restartPolicy": "Always"}}}}


def test_replacements_are_not_evicted_as_fast_as_they_come(node):
    """After kubernetes/kubernetes#31778. Memory stays at 80%, none of it batch work's."""
    procfs = node.dir / "proc"
    procfs.mkdir()
    for name in "stat", "cpuinfo":
        (procfs / name).symlink_to(f"/proc/{name}")

    def use(percent):
        with (procfs / "meminfo").open("r+") as file:
            free_kib = (100 - percent) * 10240
            file.write(f"MemTotal: 1024000 kB\nMemFree: {free_kib} kB\nMemAvailable: {free_kib} kB\n")

    (procfs / "meminfo").touch()
    use(20)
    agent = node.start_agent({"colocation": {"cpuReclaimThresholdPercent": 1000}}, ["--procfs", procfs])
    workloads = {"cpu-only": batch_pod("", memory=None), "both": batch_pod(""),
                 "label-only": plain_pod("", labels={"koordinator.sh/qosClass": "BE"})}
    try:
        for name, pod in workloads.items():
            node.lab.create(deployment(name, pod), node.namespace)
        wait_until(lambda: sum(each["state"] == "Running" for each in status(agent)["batchPods"]) == 3, "the pods", 120)
        use(80)
        agent.wait_log("BEMemoryEvict evicted")
        end_s = time.monotonic() + 35
        node.add_pod(plain_pod("service", requests={"cpu": "10m"}))
        time.sleep(max(0, end_s - time.monotonic()))

        # The backoff allows a loss after 0, 10 and 30 s, and the next after 70.
        log = agent.log()
        assert all(1 <= log.count(f"BEMemoryEvict evicted {node.namespace}/{name}-") <= 3 for name in workloads)
        assert status(agent)["offer"]["closed"] == "memory is short"
    finally:
        node.lab.delete(f"/apis/apps/v1/namespaces/{node.namespace}/deployments")


def test_hugepages_are_not_pressure(pressed_node):
    """After kubernetes/kubernetes#137984. Of 1000 MiB, 800 are free hugepages."""
    def leave_free(mib):
        pressed_node.write_meminfo(f"MemTotal: 1024000 kB\nMemFree: {mib << 10} kB\nMemAvailable: {mib << 10} kB\n"
                                   "HugePages_Total: 400\nHugePages_Free: 400\nHugepagesize: 2048 kB\n")

    pod = pressed_node.add_holder("batch", 20)
    leave_free(150)
    agent = pressed_node.start_agent()
    wait_seen(agent, pod)
    wait_state(agent, "BEMemoryEvict", "watching")
    assert pod.running() and status(agent)["usage"]["memory"]["capacity"] == 200 * MIB
    leave_free(50)
    wait_until(pod.leaving, "the eviction")


def test_the_limit_of_kubepods_comes_before_the_nodes_threshold(sim_node):
    """After kubernetes/kubernetes#78580."""
    sim_node.qos_cgroup().write(MEMORY_FILE, 160 * MIB)
    batch = sim_node.add_pod(batch_pod("batch", holding(50), memory="100Mi"))
    agent = sim_node.start_agent({"resourceUsedThresholdWithBE": {"memoryEvictThresholdPercent": 70}})
    wait_seen(agent, batch)
    assert batch.running()
    service = sim_node.add_pod(plain_pod("service", holding(65), requests={"cpu": "10m"}))
    assert "kubepods uses" in wait_event(batch, "evictPodSuccess")["message"]
    assert service.cgroup.pids() and batch.cgroup.pids(), "the kernel has killed neither"


def test_a_pinned_cpu_is_not_offered(node):
    """After kubernetes/enhancements#4541."""
    agent = node.start_agent(ALL_CPU)

    def capacity_mcpu():
        return status(agent)["offer"]["cpu"]["capacity"]

    pod = node.add_pod(plain_pod("pinned", limits={"cpu": 1, "memory": "32Mi"}))
    wait_until(lambda: capacity_mcpu() == 1000 * (CPUS - 1), "the pinned CPU to be left out")
    wait_until(lambda: node.offer(BATCH_CPU) <= 1000 * (CPUS - 1), "the offer to follow")
    pod.delete()
    wait_until(lambda: capacity_mcpu() == 1000 * CPUS, "the CPU to come back", 60)


def start_elsewhere(node, pod, directory):
    """As a runtime does whose cgroup driver is not the kubelet's. `directory` makes a name of a container's ID."""
    container_id = os.urandom(32).hex()
    pod.cgroup.make()
    cgroup = (node.top / directory(container_id)).make()
    node.spawn(cgroup, SLEEP)
    node.lab.patch(f"{pod.path}/status", {"status": {"phase": "Running", "containerStatuses": [{
        "name": "main", "containerID": f"containerd://{container_id}", "image": "", "imageID": "", "ready": True,
        "restartCount": 0, "state": {"running": {}}}]}})
    return cgroup


def test_containers_outside_their_pods_cgroup_are_limited_there(sim_node):
    """After koordinator-sh/koordinator#661."""
    agent = sim_node.start_agent({"gleaner": {"features": {"BECPUSuppress": False}}})
    pod = sim_node.bind_pod(batch_pod("astray"))
    cgroup = start_elsewhere(sim_node, pod, lambda id: f"kubepods-besteffort-pod{pod.uid}.slice:cri-containerd:{id}")
    wait_limits(cgroup, 20_000, 64 * MIB)
    wait_until(lambda: all(map(yields, cgroup.tids())), "its threads to yield")
    wait_event(pod, "BatchLimitsSet")
    agent.stop()
    sim_node.gleaner("reset", *sim_node.flags(), status=1)
    assert (cgroup.quota_us(), cgroup.memory_limit_bytes()) == (None, None)


def test_containers_that_cannot_be_found_are_not_called_held(sim_node):
    agent = sim_node.start_agent({"colocation": {"cpuReclaimThresholdPercent": 1000}})
    pod = sim_node.bind_pod(batch_pod("lost"))
    start_elsewhere(sim_node, pod, lambda _: "nameless")
    assert "cgroup driver" in wait_event(pod, "BatchLimitsFailed")["message"]
    assert [each["reason"] for each in pod.events()] == ["BatchLimitsFailed"]
    [shown] = status(agent)["batchPods"]
    assert not shown["held"] and "cannot be found" in shown["problem"]
    wait_until(lambda: (sim_node.offer(BATCH_CPU), sim_node.offer(BATCH_MEMORY)) == (200, 64 * MIB), "no more offer")


def test_a_node_taken_over_from_koordlet_gets_its_cpus_back(sim_node):
    pod = sim_node.add_pod(batch_pod("narrowed"))
    for cgroup in pod.container_cgroup(), pod.cgroup, sim_node.qos_cgroup("BestEffort"):
        cgroup.write("cpuset.cpus", "0")
    sim_node.start_agent()
    wait_until(lambda: len(os.sched_getaffinity(pod.cgroup.pids()[0])) == CPUS, "every CPU")


def test_an_emergency_kills_a_pod_that_was_deleted_by_force(pressed_node):
    node = pressed_node
    pod, service = node.add_holder("deleted", 30), node.add_holder("service", 40, plain_pod, requests={"cpu": "10m"})
    agent = node.start_agent({"gleaner": {"memoryKillPercent": 95}})
    wait_until(lambda: is_isolated(pod.cgroup), "its isolation")
    node.lab.delete(pod.path)
    wait_until(lambda: not status(agent)["batchPods"], "the agent to hear of it")
    node.use(96)
    wait_until(lambda: not pod.cgroup.pids(), "the kill")
    wait_until(lambda: pod.cgroup.quota_us(), "its quota to be back")
    assert service.cgroup.pids()


def test_systemd_hears_that_the_agent_is_ready_and_that_its_loop_turns(sim_node):
    path = str(sim_node.dir / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(path)
        agent = sim_node.start_agent(env={"NOTIFY_SOCKET": path})
        wait_ticks(agent, 1)
        systemd.setblocking(False)
        assert [systemd.recv(64) for _ in range(3)] == [b"WATCHDOG=1", b"READY=1", b"WATCHDOG=1"]
