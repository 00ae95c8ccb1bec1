"""Koordinator's two policies on real cgroups. The guest runs the first again on v2, and has the cpuset cases."""

import os

from e2e.holding import MIB, notes, sidecar, wait_limits, wait_ticks
from labkit import UNIFIED, batch_pod, plain_pod, wait_until

CPUS = os.sysconf("SC_NPROCESSORS_ONLN")


def fixed_budget(policy, percent):
    """With a threshold of 0 the minimum is the budget, whatever else the machine is doing."""
    return {"resourceUsedThresholdWithBE": {"cpuSuppressPolicy": policy, "cpuSuppressThresholdPercent": 0,
                                            "cpuSuppressMinPercent": percent}}


def test_cfs_quota_nests_and_is_undone(sim_node):
    best_effort = sim_node.qos_cgroup("BestEffort")
    limit_mcpu = 300 * CPUS
    pod = sim_node.add_pod(batch_pod("work", mcpu=limit_mcpu))
    main = pod.container_cgroup()
    agent = sim_node.start_agent({"resourceUsedThresholdWithBE": {"enable": False}})
    wait_limits(main, limit_mcpu * 100, 64 * MIB)

    # Below the pod's own limit: v1 takes that only once the children are lower too.
    agent.configure(fixed_budget("cfsQuota", 20))
    wait_until(lambda: best_effort.quota_us() == 20_000 * CPUS, "the budget")
    assert main.quota_us() == pod.cgroup.quota_us() == (limit_mcpu * 100 if UNIFIED else 20_000 * CPUS)
    assert agent.metrics().value("koordlet_be_suppress_cpu_cores", type="cfsQuota") == 0.2 * CPUS
    late = sim_node.add_pod(batch_pod("late", mcpu=limit_mcpu))
    wait_limits(late.container_cgroup(), main.quota_us(), 64 * MIB)

    agent.configure(fixed_budget("cfsQuota", 40))
    wait_until(lambda: best_effort.quota_us() == 40_000 * CPUS, "the raised budget")
    wait_limits(main, limit_mcpu * 100, 64 * MIB)
    best_effort.write("cpu.max" if UNIFIED else "cpu.cfs_quota_us", "max" if UNIFIED else -1)
    wait_until(lambda: best_effort.quota_us() == 40_000 * CPUS, "the repair")
    assert agent.metrics().value("gleaner_cgroup_failures_total") == 0

    agent.stop()
    assert best_effort.quota_us() is None
    assert main.quota_us() == limit_mcpu * 100


def test_a_killed_agents_quota_is_undone_by_the_next(sim_node):
    best_effort = sim_node.qos_cgroup("BestEffort")
    pod = sim_node.add_pod(batch_pod("work", mcpu=500 * CPUS))
    agent = sim_node.start_agent(fixed_budget("cfsQuota", 10))
    wait_until(lambda: best_effort.quota_us() == 10_000 * CPUS, "the budget")
    agent.kill()

    sim_node.start_agent()
    wait_until(lambda: best_effort.quota_us() is None, "no budget")
    wait_limits(pod.container_cgroup(), 50_000 * CPUS, 64 * MIB)


def test_a_burstable_batch_pod_is_held_by_its_own_quota(sim_node):
    native = {"cpu": f"{400 * CPUS}m"}
    pod = sim_node.add_pod(batch_pod("meshed", mcpu=500 * CPUS, initContainers=[sidecar(native, native)]))
    main, proxy = pod.container_cgroup(), pod.container_cgroup("proxy")
    agent = sim_node.start_agent(fixed_budget("cfsQuota", 10))
    wait_until(lambda: min(pod.cgroup.quota_us(), main.quota_us()) <= 10_000 * CPUS, "its share")

    # On v1 the runtime must still be able to give a restarted sidecar its limit.
    proxy.write("cpu.max" if UNIFIED else "cpu.cfs_quota_us", 40_000 * CPUS)
    agent.stop()
    assert [each.quota_us() for each in (pod.cgroup, main, proxy)] == [90_000 * CPUS, 50_000 * CPUS, 40_000 * CPUS]


def test_cpuset_narrows_only_containers_and_stays_off_pinned_cpus(sim_node):
    pod = sim_node.add_pod(plain_pod("any-best-effort"))
    main = pod.container_cgroup()
    before = sim_node.top.settings()
    (sim_node.kubelet_dir / "cpu_manager_state").write_text(
        '{"policyName": "static", "defaultCpuSet": "1", "entries": {"dead-pod": {"c": "0"}}, "checksum": 1}')
    agent = sim_node.start_agent(fixed_budget("cpuset", 1))
    wait_until(lambda: 0 not in os.sched_getaffinity(main.pids()[0]), "it to leave the pinned CPU")
    changed = {name for name, value in sim_node.top.settings().items() if before[name] != value}
    assert changed == {f"{main.path}/cpuset.cpus"}
    agent.kill()

    (sim_node.kubelet_dir / "cpu_manager_state").write_text('{"policyName": "none", "checksum": 1}')
    sim_node.start_agent()
    wait_until(lambda: sim_node.top.settings() == before and not notes(sim_node.top), "the next agent to undo it")


def test_an_idle_pinned_cpu_is_not_left_for_batch_work(sim_node):
    (sim_node.kubelet_dir / "cpu_manager_state").write_text(
        '{"policyName": "static", "entries": {"pinned": {"c": "0-%d"}}, "checksum": 1}' % (CPUS - 1))
    agent = sim_node.start_agent()
    wait_ticks(agent, 1)
    assert agent.metrics().value("koordlet_be_suppress_cpu_cores", type="adaptive") == 0
