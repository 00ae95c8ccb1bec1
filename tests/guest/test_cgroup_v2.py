"""The cgroup layer on a v2 kernel that has no per-thread slices, two sockets and SMT."""

import json
import os
import subprocess

from e2e import test_limits, test_node_cases, test_reset, test_suppress
from e2e.holding import MIB, NO_SUPPRESSION, is_isolated, notes, wait_limits, weight_for
from labkit import batch_pod, plain_pod, wait_until

test_limits_follow_the_batch_resources = test_limits.test_limits_follow_the_batch_resources
test_a_burst_is_lowered_first = test_limits.test_a_burst_above_the_new_quota_is_lowered_first
test_past_its_limit_is_not_killed = test_limits.test_a_pod_past_its_memory_limit_is_held_and_evicted_but_not_killed
pressed_node = test_node_cases.pressed_node
test_the_limit_of_kubepods = test_node_cases.test_the_limit_of_kubepods_comes_before_the_nodes_threshold
test_a_kill_by_cgroup_kill = test_node_cases.test_an_emergency_kills_a_pod_that_was_deleted_by_force
test_koordlets_cpusets_are_widened = test_node_cases.test_a_node_taken_over_from_koordlet_gets_its_cpus_back
test_cfs_quota_nests_and_is_undone = test_suppress.test_cfs_quota_nests_and_is_undone
test_reset_leaves_everything_as_it_was = test_reset.test_reset_after_a_kill_leaves_everything_as_it_was


def test_cpu_idle_is_taken_off_where_it_makes_the_weight_read_0(sim_node):
    test_limits.test_what_release_0_1_0_left_on_a_running_pod_is_taken_off(sim_node, "auto", "cpu.idle")
    assert {each.weight() for each in sim_node.qos_cgroup("BestEffort").children()} == {1}


def test_limits_survive_systemds_reload(make_sim_node):
    node = make_sim_node(driver="systemd", managed=True)
    pod = node.add_pod(batch_pod("work", mcpu=300))
    main = pod.container_cgroup()
    agent = node.start_agent(NO_SUPPRESSION)
    wait_limits(main, 30_000, 64 * MIB)
    assert [os.sched_getscheduler(tid) for tid in main.tids()] == [os.SCHED_IDLE]
    repairs = agent.metrics().value("gleaner_cgroup_repairs_total")

    subprocess.run(["systemctl", "daemon-reload"], check=True)
    wait_until(lambda: agent.metrics().value("gleaner_cgroup_repairs_total") > repairs, "a repair")
    for cgroup in (pod.cgroup, main):
        wait_limits(cgroup, 30_000, 64 * MIB)
    wait_until(lambda: is_isolated(pod.cgroup) and main.weight() == weight_for(300), "the weights")


def siblings(cpu):
    with open(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") as file:
        first, _, last = file.read().strip().partition("-")
    return set(range(int(first), int(last) + 1))


def test_cpuset_takes_whole_cores_on_both_sockets_and_none_that_is_pinned(sim_node):
    pod = sim_node.add_pod(plain_pod("work"))
    [pid] = pod.cgroup.pids()
    checkpoint = sim_node.kubelet_dir / "cpu_manager_state"
    checkpoint.write_text(json.dumps({"policyName": "static", "defaultCpuSet": "2-7", "checksum": 1,
                                      "entries": {"pinned": {"init": "0", "app": "0-1"}}}))
    agent = sim_node.start_agent(test_suppress.fixed_budget("cpuset", 50))
    cpus = wait_until(lambda: len(os.sched_getaffinity(pid)) == 4 and os.sched_getaffinity(pid), "four CPUs")
    assert not cpus & {0, 1} and all(siblings(cpu) <= cpus for cpu in cpus)
    assert {os.path.exists(f"/sys/devices/system/node/node0/cpu{cpu}") for cpu in cpus} == {True, False}
    late = sim_node.add_pod(plain_pod("late"))
    wait_until(lambda: os.sched_getaffinity(late.cgroup.pids()[0]) == cpus, "a new container to be narrowed")
    late.delete()

    agent.stop()
    assert os.sched_getaffinity(pid) == set(range(2, 8)) and not notes(sim_node.top)
