"""The adaptive policy on real cgroups. tests/unit/test_adaptive.c has its dynamics."""

import json

import pytest

from labkit import BATCH_CPU, SPIN, UNIFIED, plain_pod, wait_until
from labkit.cgroup import CGROUPFS
from labkit.simulated import set_shares

# Without isolation, and beside a service of the least weight, batch work really does keep it waiting.
UNPROTECTED = {"gleaner": {"isolation": "none", "smtCeiling": False}}
ON_ONE_CPU = ("taskset", "-c", "0", *SPIN)
BE = {"koordinator.sh/qosClass": "BE"}

pytestmark = pytest.mark.alone


def cuts(agent):
    return agent.metrics().value("gleaner_adaptive_cuts_total")


def unlimited_batch_pod(name, mcpu, command):
    return plain_pod(name, command, {BATCH_CPU: mcpu}, labels=BE)


@pytest.fixture(autouse=True)
def outweigh_other_load(sim_node):
    """Or the services would wait for whatever else runs on this machine."""
    set_shares(sim_node.top, 50000)


@pytest.fixture(params=["pressure", "schedstat"])
def signal_args(request, tmp_path):
    """The agent's flags for each source of waits. Seen without its v2 mount, a hybrid host has no cgroup pressure."""
    if request.param == "pressure" or UNIFIED:
        return []
    for name in ("cpu", "cpuacct", "cpuset", "memory"):
        (tmp_path / name).symlink_to(CGROUPFS / name)
    return ["--cgroupfs", tmp_path]


def test_batch_work_that_keeps_a_service_waiting_is_cut_and_later_let_go(sim_node, signal_args):
    batch = sim_node.add_pod(unlimited_batch_pod("batch", 500, ON_ONE_CPU))
    plain = sim_node.add_pod(plain_pod("kube-proxy"))
    service = sim_node.add_pod(plain_pod("web", ON_ONE_CPU, {"cpu": "2m"}))
    agent = sim_node.start_agent(UNPROTECTED, signal_args)
    agent.wait_log("services wait less since the cut")
    assert cuts(agent) >= 1
    assert wait_until(batch.cgroup.quota_us, "a quota") < 100000
    assert [each.quota_us() for each in (plain.cgroup, service.cgroup, sim_node.qos_cgroup("BestEffort"))] == [None] * 3
    if signal_args:
        agent.stop()
    else:
        service.delete()
        wait_until(lambda: "no longer wait for batch work" in agent.log(), "the budget to be lifted", timeout=120)
    assert batch.cgroup.quota_us() is None


def test_a_large_calm_service_does_not_hide_a_small_starved_one(sim_node):
    sim_node.add_pod(unlimited_batch_pod("batch", 500, ON_ONE_CPU))
    sim_node.add_pod(plain_pod("calm", ("taskset", "-c", "1", *SPIN), {"cpu": "2m"}))
    small = sim_node.add_pod(plain_pod("small", ON_ONE_CPU, {"cpu": "2m"}))
    agent = sim_node.start_agent(UNPROTECTED)
    agent.wait_log(f"services wait less since the cut ({small.namespace}/small waits")


@pytest.mark.parametrize("services, reason", [
    ([plain_pod("throttled", ON_ONE_CPU, {"cpu": "100m"}, {"cpu": "200m"})], "but for its own CPU limit"),
    ([plain_pod(name, ON_ONE_CPU, {"cpu": "500m"}) for name in ("one", "other")], "but as long without the batch work"),
], ids=["by its own limit", "for each other"])
def test_services_that_wait_for_another_reason_leave_no_budget(sim_node, services, reason):
    batch = sim_node.add_pod(unlimited_batch_pod("batch", 400, ("taskset", "-c", "1", *SPIN)))
    pods = [sim_node.add_pod(service) for service in services]
    agent = sim_node.start_agent({"gleaner": {"smtCeiling": False}})

    def explained():
        budget = json.loads(agent.http("/status")[1])["budget"]
        return budget and reason in budget["reason"] and budget

    budget = wait_until(explained, "the reason")
    assert budget["limit"] is None and batch.cgroup.pids()
    assert budget["waitingService"] in [f"{pod.namespace}/{pod.name}" for pod in pods]
    assert budget["waitingServicePermille"] > 100


def test_pods_that_compete_get_the_budget_in_proportion_to_their_requests(sim_node):
    small, large = (sim_node.add_pod(unlimited_batch_pod(f"batch{mcpu}", mcpu, ON_ONE_CPU)) for mcpu in (100, 300))
    sim_node.add_pod(plain_pod("web", ON_ONE_CPU, {"cpu": "2m"}))
    sim_node.start_agent(UNPROTECTED)

    def in_proportion():
        small_us, large_us = small.cgroup.quota_us(), large.cgroup.quota_us()
        return small_us and large_us and 2.8 < large_us / small_us < 3.2

    wait_until(in_proportion, "quotas of one to three")
