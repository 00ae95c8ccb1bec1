"""Batch pods' limits and isolation, on real cgroups. The guest runs some of these again on v2."""

import os
import subprocess
import sys
import time

import pytest

from e2e.holding import (BE_LABEL, BURST_FILE, CHARGED_FILE, CPU_IDLE, IDLE_PODS, MEMORY_FILE, MIB, NO_SUPPRESSION,
                         QUOTA_FILE, WEIGHT_FILE, batch, hog, is_isolated, limits_of, notes, oom_scores, policies,
                         set_long_slice, sidecar, slice_ns, wait_limits, wait_ticks, weight_for, yields)
from labkit import BATCH_CPU, GLEANER, SLEEP, SPIN, UNIFIED, batch_pod, container, plain_pod, wait_until

THREADS = [sys.executable, "-S", "-c", "import threading, time\n"
           "for _ in range(4): threading.Thread(target=time.sleep, args=(86400,)).start()"]


def test_limits_follow_the_batch_resources(sim_node):
    agent = sim_node.start_agent(NO_SUPPRESSION)
    two = batch_pod("two", mcpu=300, memory="64Mi", initContainers=[sidecar(batch(100, "32Mi"), batch(100, "32Mi"))])
    two["spec"]["containers"].append(container("second", requests=batch(500, "16Mi"), limits=batch("1k", "0.125Gi")))
    two = sim_node.add_pod(two)
    tiny = sim_node.add_pod(batch_pod("tiny", mcpu=5))
    unlimited = sim_node.add_pod(plain_pod("unlimited", requests=batch(700, "64Mi")))
    plain = sim_node.add_pod(plain_pod("kube-proxy"))
    service = sim_node.add_pod(plain_pod("web", limits={"cpu": "250m", "memory": "64Mi"}))
    untouched = {**plain.cgroup.settings(), **service.cgroup.settings()}

    wait_limits(two.cgroup, 140_000, 224 * MIB)
    for name, quota_us, mebibytes, request in [("main", 30_000, 64, 300), ("proxy", 10_000, 32, 100),
                                               ("second", 100_000, 128, 500)]:
        wait_limits(two.container_cgroup(name), quota_us, mebibytes * MIB)
        wait_until(lambda: two.container_cgroup(name).weight() == weight_for(request), "its weight")
        assert not two.container_cgroup(name).idle()
    wait_limits(tiny.container_cgroup(), 1000, 64 * MIB)
    wait_until(lambda: unlimited.container_cgroup().weight() == weight_for(700), "the weight")
    assert limits_of(unlimited.container_cgroup()) == (None, None)
    assert unlimited.cgroup.quota_us() is None
    wait_until(lambda: unlimited.cgroup.memory_limit_bytes() is not None, "a cap of its own")

    wait_until(lambda: is_isolated(two.cgroup) and is_isolated(unlimited.cgroup), "their isolation")
    assert not any(sim_node.qos_cgroup(qos).idle() for qos in ("Guaranteed", "Burstable", "BestEffort"))
    assert limits_of(sim_node.qos_cgroup("BestEffort")) == (None, None)
    assert {**plain.cgroup.settings(), **service.cgroup.settings()} == untouched
    assert policies(plain.cgroup) == policies(service.cgroup) == {os.SCHED_OTHER}
    assert "CPU 1400m, memory 224.0 MiB" in wait_until(two.events, "an Event")[0]["message"]
    assert agent.metrics().value("gleaner_cgroup_failures_total") == 0


def test_threads_yield_and_so_do_later_ones(sim_node):
    pod = sim_node.add_pod(batch_pod("work", THREADS, mcpu=1000, memory="256Mi"))
    wait_until(lambda: len(pod.cgroup.tids()) == 5, "its threads")
    sim_node.start_agent(NO_SUPPRESSION)
    wait_until(lambda: all(map(yields, pod.cgroup.tids())), "the running threads to yield")

    sim_node.spawn(pod.container_cgroup(), THREADS)
    wait_until(lambda: len(pod.cgroup.tids()) == 10 and all(map(yields, pod.cgroup.tids())), "those of an exec")
    wait_until(lambda: oom_scores(pod.cgroup) == {1000}, "the OOM scores")


@pytest.mark.parametrize("isolation", ["auto", "cpuIdle", "schedIdle", "none"])
@pytest.mark.parametrize("left", ["cpu.idle", "a weight"])
def test_what_release_0_1_0_left_on_a_running_pod_is_taken_off(sim_node, isolation, left):
    pod = sim_node.add_pod(batch_pod("work", mcpu=900))
    [tid] = pod.cgroup.tids()
    usual_slice_ns = slice_ns(tid)
    os.setxattr(pod.cgroup.directory(), "user.gleaner.batch", b"1 900 900")
    pod.cgroup.write(*(("cpu.idle", 1) if left == "cpu.idle" else (WEIGHT_FILE, weight_for(900))))
    set_long_slice(tid)

    sim_node.start_agent({"gleaner": {"isolation": isolation}})
    if isolation == "none":
        wait_until(lambda: (os.sched_getscheduler(tid), slice_ns(tid)) == (os.SCHED_OTHER, usual_slice_ns), "no slice")
    else:
        wait_until(lambda: yields(tid), "the short slice")
    if isolation == "cpuIdle" and IDLE_PODS:
        wait_until(pod.cgroup.idle, "cpu.idle")
    else:
        wait_until(lambda: not pod.cgroup.idle() and pod.cgroup.weight() == weight_for(0), "the kubelet's weight")


def test_a_thread_cannot_leave_its_class_for_good(sim_node):
    sim_node.start_agent(NO_SUPPRESSION)
    pod = sim_node.add_pod(batch_pod("work", SPIN, mcpu=20))
    [tid] = pod.cgroup.tids()
    wait_until(lambda: yields(tid), "the thread to yield")
    os.sched_setscheduler(tid, os.SCHED_OTHER, os.sched_param(0))
    wait_until(lambda: yields(tid), "the sweep")


def test_overwritten_values_come_back_and_are_counted(sim_node):
    agent = sim_node.start_agent(CPU_IDLE)
    pod = sim_node.add_pod(batch_pod("work", mcpu=200))
    main = pod.container_cgroup()
    wait_limits(main, 20_000, 64 * MIB)
    wait_ticks(agent, 1)
    before = agent.metrics().value("gleaner_cgroup_repairs_total")

    for cgroup in (pod.cgroup, main):
        cgroup.write(QUOTA_FILE, "max" if UNIFIED else -1)
        cgroup.write(MEMORY_FILE, "max" if UNIFIED else -1)
        wait_limits(cgroup, 20_000, 64 * MIB)
    pod.cgroup.write("cpu.idle", 0)
    wait_until(pod.cgroup.idle, "cpu.idle")
    assert agent.metrics().value("gleaner_cgroup_repairs_total") == before + 5


def test_a_burst_above_the_new_quota_is_lowered_first(sim_node):
    pod = sim_node.add_pod(batch_pod("work", mcpu=100))
    main = pod.container_cgroup()
    main.write(QUOTA_FILE, 90_000)
    main.write(BURST_FILE, 80_000)
    sim_node.start_agent(NO_SUPPRESSION)
    wait_limits(main, 10_000, 64 * MIB)
    wait_limits(pod.cgroup, 10_000, 64 * MIB)
    assert int(main.read(BURST_FILE)) == 10_000


def test_a_sidecar_makes_a_batch_pod_burstable(sim_node):
    native = {"cpu": "400m", "memory": "32Mi"}
    pod = sim_node.add_pod(batch_pod("meshed", mcpu=200, initContainers=[sidecar({"cpu": "100m"}, native)]))
    greedy = sim_node.add_pod(plain_pod("greedy", limits={"cpu": "100m", "memory": "32Mi", **batch(900, "1Gi")}))
    weights = pod.cgroup.weight(), pod.container_cgroup("proxy").weight()
    sim_node.start_agent(CPU_IDLE)

    wait_limits(pod.cgroup, 60_000, 96 * MIB)
    wait_limits(pod.container_cgroup(), 20_000, 64 * MIB)
    assert limits_of(pod.container_cgroup("proxy")) == (40_000, 32 * MIB)
    assert not pod.cgroup.idle()
    assert (pod.cgroup.weight(), pod.container_cgroup("proxy").weight()) == weights
    wait_until(lambda: all(map(yields, pod.cgroup.tids() + greedy.cgroup.tids())), "their threads to yield")
    # Batch resources above the kubelet's limits loosen nothing.
    assert limits_of(greedy.cgroup) == limits_of(greedy.container_cgroup()) == (10_000, 32 * MIB)


def test_a_pod_past_its_memory_limit_is_held_and_evicted_but_not_killed(sim_node):
    pod = sim_node.add_pod(batch_pod("early", hog(96), memory="32Mi"))
    wait_until(lambda: int(pod.cgroup.read(CHARGED_FILE)) > 96 * MIB, "it to grow")
    pids = pod.cgroup.pids()
    sim_node.start_agent(NO_SUPPRESSION)

    wait_until(pod.leaving, "its eviction")
    for cgroup in (pod.cgroup, pod.container_cgroup()):
        assert 96 * MIB < cgroup.memory_limit_bytes() < 160 * MIB
    assert pod.cgroup.pids() == pids


def test_page_cache_past_the_limit_is_reclaimed(sim_node, tmp_path):
    script = f"dd if=/dev/zero of={tmp_path}/cache bs=1M count=200 conv=fsync status=none && exec sleep 86400"
    pod = sim_node.add_pod(batch_pod("reader", ["sh", "-c", script], memory="32Mi"))
    wait_until(lambda: open(f"/proc/{pod.cgroup.pids()[0]}/comm").read() == "sleep\n", "the file")
    assert int(pod.cgroup.read(CHARGED_FILE)) > 190 * MIB
    sim_node.start_agent(NO_SUPPRESSION)

    wait_limits(pod.cgroup, 20_000, 32 * MIB)
    wait_limits(pod.container_cgroup(), 20_000, 32 * MIB)
    assert pod.running() and pod.cgroup.pids()


def test_switching_things_off_undoes_them(sim_node):
    pod = sim_node.add_pod(batch_pod("work", mcpu=500))
    unlimited = sim_node.add_pod(plain_pod("unlimited", labels=BE_LABEL))
    before, scores = sim_node.top.settings(), oom_scores(sim_node.top)
    agent = sim_node.start_agent(NO_SUPPRESSION)
    wait_until(lambda: is_isolated(pod.cgroup) and unlimited.cgroup.memory_limit_bytes(), "the hold")

    agent.configure({"gleaner": {"isolation": "cpuIdle"}})
    wait_until(lambda: pod.cgroup.idle() and policies(pod.cgroup) == {os.SCHED_IDLE}, "cpu.idle and SCHED_IDLE")

    agent.configure({"gleaner": {"isolation": "schedIdle"}})
    wait_until(lambda: not pod.cgroup.idle() and pod.cgroup.weight() == weight_for(0), "the kubelet's weight")

    agent.configure({"gleaner": {"isolation": "none", "features": {"BatchResource": False}},
                     "resourceUsedThresholdWithBE": {"enable": False}})
    wait_until(lambda: sim_node.top.settings() == before and oom_scores(sim_node.top) == scores, "everything undone")
    assert policies(sim_node.top) == {os.SCHED_OTHER}


def test_burstable_services_are_boosted_only_while_every_service_is_one(sim_node):
    burstable, largest = sim_node.qos_cgroup("Burstable"), weight_for(256_000)
    service = sim_node.add_pod(plain_pod("web", requests={"cpu": "300m"}))
    sim_node.add_pod(batch_pod("work"))
    kubelets, settings = burstable.weight(), service.cgroup.settings()
    agent = sim_node.start_agent(NO_SUPPRESSION)
    wait_until(lambda: burstable.weight() == largest, "the boost")
    assert service.cgroup.settings() == settings

    for manifest in (plain_pod("kube-proxy"), plain_pod("db", limits={"cpu": "100m", "memory": "32Mi"})):
        other = sim_node.add_pod(manifest)
        wait_until(lambda: burstable.weight() == kubelets and not os.listxattr(burstable.directory()), "no boost")
        other.delete()
        wait_until(lambda: burstable.weight() == largest, "the boost again")

    agent.kill()
    sim_node.gleaner("reset", *sim_node.flags(), status=1)
    assert burstable.weight() == kubelets and not notes(sim_node.top)


def test_a_pod_stays_batch_work_for_life(sim_node):
    pod = sim_node.add_pod(plain_pod("sly", labels=BE_LABEL))
    agent = sim_node.start_agent(CPU_IDLE)
    wait_until(pod.cgroup.idle, "cpu.idle")
    agent.kill()
    assert os.getxattr(pod.cgroup.directory(), "user.gleaner.batch") == b"1 0 -1"

    sim_node.lab.patch(pod.path, {"metadata": {"labels": {"koordinator.sh/qosClass": "LS"}}})
    pod.cgroup.write("cpu.idle", 0)
    sim_node.start_agent(CPU_IDLE)
    wait_until(pod.cgroup.idle, "cpu.idle again")


def test_an_agent_that_starts_without_the_api_server_still_holds(sim_node):
    pod = sim_node.add_pod(batch_pod("work", mcpu=300))
    main = pod.container_cgroup()
    agent = sim_node.start_agent(NO_SUPPRESSION)
    wait_limits(main, 30_000, 64 * MIB)
    agent.kill()
    pod.cgroup.write(QUOTA_FILE, "max" if UNIFIED else -1)

    with sim_node.lab.outage():
        agent = sim_node.start_agent(CPU_IDLE, wait=False)
        wait_limits(pod.cgroup, 30_000, 64 * MIB)
        wait_until(pod.cgroup.idle, "cpu.idle")
        assert limits_of(main) == (30_000, 64 * MIB)
        status, missing = agent.http("/readyz")
        assert status == 503 and "pods from the API server" in missing
        assert agent.http("/healthz")[0] == 200
    agent.wait_ready()


def test_a_slow_runtimes_container_is_still_named_by_its_mounts(sim_node):
    sim_node.start_agent(NO_SUPPRESSION)
    pod = sim_node.bind_pod(batch_pod("slow", mcpu=300))
    main = pod.cgroup.make() / ("a" * 64)
    log = sim_node.kubelet_dir / f"pods/{pod.uid}/containers/main/0"
    log.mkdir(parents=True)
    script = 'sleep 3; mount --bind "$0" "$0"; exec "$@"'
    sim_node.spawn(main.make(), ["unshare", "--mount", "sh", "-c", script, log, *SPIN])
    wait_limits(main, 30_000, 64 * MIB)


def test_cpu_idle_waits_until_the_kubelet_has_written_the_weight(sim_node):
    """The kernel refuses a weight once cpu.idle is set, and the kubelet would fail the pod's start."""
    sim_node.start_agent(CPU_IDLE)
    pod = sim_node.bind_pod(batch_pod("slow"))
    pod.cgroup.make()
    wait_limits(pod.cgroup, 20_000, 64 * MIB)
    pod.cgroup.write(WEIGHT_FILE, weight_for(0))
    wait_until(pod.cgroup.idle, "cpu.idle")


def test_a_forged_mirror_annotation_reaches_no_other_pod(sim_node):
    victim = sim_node.add_pod(plain_pod("victim"))
    before = victim.cgroup.settings()
    agent = sim_node.start_agent(NO_SUPPRESSION)
    sim_node.bind_pod(batch_pod("forger", labels=BE_LABEL, annotations={"kubernetes.io/config.mirror": victim.uid}))
    odd = sim_node.add_pod(batch_pod("odd", annotations={
        "koordinator.sh/eviction-priority": "9" * 30, "koordinator.sh/eviction-policy": "[" * 20000,
        "node.koordinator.sh/extended-resource-spec":
            '{"containers": {"main": {"limits": {"%s": "9k"}}}}' % BATCH_CPU}))
    wait_limits(odd.container_cgroup(), 20_000, 64 * MIB)
    wait_ticks(agent, 1)
    assert victim.cgroup.settings() == before and not notes(victim.cgroup)


@pytest.mark.parametrize("driver, runtime", [("cgroupfs", "cri-o"), ("cgroupfs", "docker"), ("systemd", "containerd"),
                                             ("systemd", "cri-o"), ("systemd", "docker")])
def test_drivers_and_runtimes(make_sim_node, driver, runtime):
    node = make_sim_node(driver=driver, runtime=runtime)
    pod = node.add_pod(batch_pod("work", SLEEP))
    agent = node.start_agent(NO_SUPPRESSION, wait=False)
    wait_limits(pod.container_cgroup(), 20_000, 64 * MIB)
    assert f"with the {driver} driver, at {node.qos_cgroup().path}\n" in agent.log()


def test_a_second_agent_stands_by_and_takes_over(sim_node):
    first = sim_node.start_agent(CPU_IDLE)
    second = sim_node.start_agent({"gleaner": {"isolation": "schedIdle"}}, wait=False)
    pod = sim_node.add_pod(batch_pod("work"))
    second.wait_log("standing by: another agent holds this node")
    wait_until(pod.cgroup.idle, "the first one's isolation")
    assert second.metrics().value("gleaner_cgroup_writes_total") == 0
    assert "another agent" in second.http("/readyz")[1]

    first.kill()
    second.wait_ready()
    wait_until(lambda: not pod.cgroup.idle(), "the second one's isolation")


def test_a_dry_run_changes_nothing_and_says_what_it_would(sim_node):
    pod = sim_node.add_pod(batch_pod("work"))
    before, node = sim_node.top.settings(), sim_node.get()
    agent = sim_node.start_agent({"resourceUsedThresholdWithBE": {"cpuSuppressPolicy": "cfsQuota"}}, ["--dry-run"])
    for line in ("would hold", "would publish batch-cpu", "best-effort CPU would be"):
        agent.wait_log(line)
    agent.stop()
    assert sim_node.top.settings() == before and not notes(sim_node.top)
    assert policies(pod.cgroup) == {os.SCHED_OTHER}
    assert sim_node.get() == node and not pod.events()


def test_an_agent_outside_the_hosts_pid_namespace_says_so(sim_node, tmp_path):
    pod = sim_node.add_pod(batch_pod("work", SPIN, mcpu=20))
    with (tmp_path / "log").open("w") as log, sim_node.lab.network():
        agent = subprocess.Popen(["unshare", "--pid", "--kill-child", GLEANER, "agent", *sim_node.flags(),
                                  "--listen", "127.0.0.1:0"], stderr=log)

    def complains():
        sim_node.lab.patch(pod.path, {"metadata": {"annotations": {"nudge": str(time.monotonic())}}})
        return "is this the host's PID namespace?" in (tmp_path / "log").read_text()

    try:
        wait_until(complains, "the warning", interval=0.5)
    finally:
        agent.kill()
        agent.wait()
    assert policies(pod.cgroup) == {os.SCHED_OTHER}
