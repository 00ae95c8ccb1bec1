"""CPU placement, burst, normalization and the limit on process ids, on real cgroups."""

import json
import os

import pytest

from e2e.eviction_kit import status, wait_event
from e2e.holding import notes
from labkit import SLEEP, SPIN, batch_pod, plain_pod, wait_until
from labkit.cgroup import UNIFIED

TRUSTING = {"gleaner": {"trustAnnotations": True}}
BURST = "cpu.max.burst" if UNIFIED else "cpu.cfs_burst_us"
RATIO = "node.koordinator.sh/cpu-normalization-ratio"


def pinned_pod(name, cpus):
    whole = {"cpu": 1, "memory": "32Mi"}
    return plain_pod(name, SLEEP, whole, whole, labels={"koordinator.sh/qosClass": "LSE"},
                     annotations={"scheduling.koordinator.sh/resource-status": json.dumps({"cpuset": cpus})})


def bursting_pod(name, policy, command=SLEEP, **spec):
    return plain_pod(name, command, {"cpu": "50m"}, {"cpu": "200m"},
                     annotations={"koordinator.sh/cpuBurst": json.dumps({"policy": policy})}, **spec)


def cpus_of(pod):
    return os.sched_getaffinity(pod.container_cgroup().pids()[0])


def control(agent, name):
    return next(each for each in status(agent)["controls"] if each["name"] == name)


def test_a_pinned_pod_has_its_cpu_alone_and_a_forger_gets_an_event(sim_node):
    everything, last = set(range(os.cpu_count())), os.cpu_count() - 1
    (sim_node.kubelet_dir / "cpu_manager_state").write_text('{"policyName": "none"}')
    pinned = sim_node.add_pod(pinned_pod("pinned", str(last)))
    forger = sim_node.add_pod(pinned_pod("forger", f"0-{last}"))
    batch = sim_node.add_pod(batch_pod("batch"))
    agent = sim_node.start_agent(TRUSTING)
    wait_until(lambda: cpus_of(pinned) == {last} and cpus_of(forger) == cpus_of(batch) == everything - {last}, "CPUs")
    assert (pinned.container_cgroup().quota_us(), forger.container_cgroup().quota_us()) == (None, 100_000)
    assert "and the pod requests 1000m" in wait_event(forger, "AnnotationRefused")["message"]
    assert control(agent, "cpuset")["text"] == "on 3 pods"
    assert agent.metrics().value("gleaner_control_writes_total", control="cpuset") >= 3

    agent.kill()
    sim_node.gleaner("reset", *sim_node.flags(), status=None)
    assert cpus_of(pinned) == cpus_of(forger) == cpus_of(batch) == everything
    assert pinned.cgroup.quota_us() == pinned.container_cgroup().quota_us() == 100_000
    assert not notes(sim_node.qos_cgroup())


def test_batch_work_that_forks_without_end_leaves_process_ids_for_services(sim_node):
    sim_node.qos_cgroup().write("pids.max", 80)
    sim_node.start_agent()
    gate = sim_node.dir / "gate"
    os.mkfifo(gate)
    forker = sim_node.add_pod(batch_pod("forker", ["bash", "-c", f"read <{gate}; while :; do sleep 999 & done"]))
    wait_until(lambda: forker.cgroup.read("pids.max") == "20", "a quarter of the pods' ids")
    gate.write_text("\n")
    wait_until(lambda: forker.cgroup.read("pids.current") == "20", "the forks")
    service = sim_node.add_pod(plain_pod("service", ["sh", "-c", "for i in $(seq 30); do sleep 999 & done; wait"]))
    wait_until(lambda: len(service.cgroup.pids()) == 31, "the service's processes")
    assert int(forker.cgroup.read("pids.current")) <= 20


def test_a_normalized_service_with_burst_can_restart_and_be_resized(node):
    def wait_quota(us):
        wait_until(lambda: pod.container_cgroup().quota_us() == int(pod.container_cgroup().read(BURST)) == us,
                   f"a quota and a burst of {us}")

    node.start_agent()
    pod = node.add_pod(bursting_pod("web", "cpuBurstOnly"))
    wait_quota(20_000)
    node.lab.patch(node.path, {"metadata": {"annotations": {RATIO: "2.00"}}})
    try:
        wait_quota(10_000)
        first = pod.container_cgroup()
        os.kill(first.pids()[0], 9)
        wait_until(lambda: pod.container_cgroup() != first and pod.container_cgroup().pids(), "a new container")
        wait_quota(10_000)
        node.lab.kubectl("-n", pod.namespace, "patch", "pod", pod.name, "--subresource=resize", "--patch",
                         '{"spec": {"containers": [{"name": "main", "resources": {"limits": {"cpu": "60m"}}}]}}')
        wait_until(lambda: pod.get()["status"]["containerStatuses"][0]["resources"]["limits"]["cpu"] == "60m", "60m")
        wait_quota(3000)
    finally:
        node.lab.patch(node.path, {"metadata": {"annotations": {RATIO: None}}})
    wait_quota(6000)
    assert pod.cgroup.quota_us() == 6000


@pytest.mark.slow
@pytest.mark.alone
def test_a_throttled_service_is_raised_to_three_times_its_limit(node):
    agent = node.start_agent({**TRUSTING, "cpuBurstStrategy": {"sharePoolThresholdPercent": 100}})
    pod = node.add_pod(bursting_pod("web", "auto", SPIN))
    wait_until(lambda: pod.container_cgroup().quota_us() == pod.cgroup.quota_us() == 60_000, "the highest quota")
    assert agent.metrics().value("koordlet_container_scaled_cfs_quota_us", pod_name="web") == 60_000
    agent.configure({"gleaner": {"features": {"CPUBurst": False}}})
    wait_until(lambda: pod.container_cgroup().quota_us() == pod.cgroup.quota_us() == 20_000, "the kubelet's quota")
