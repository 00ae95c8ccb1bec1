"""The sched_ext scheduler, loaded by the agent. A guest answers several questions, as each boot is slow."""

import pytest

from stock_guest import BATCH, EXT, IDLE, NEW, NO_BUDGET, OTHER, about, boot
from labkit import RELEASE


@pytest.fixture(scope="module")
def limits():
    return boot(NEW, f"""
        batch_pod $BATCH2 3000 -1
        LIMITED=$PODS/besteffort/${{POD}}8
        batch_pod $LIMITED 300 300
        start_confined_agent {NO_BUDGET}
        eventually isolation_is sched_ext
        launch $BATCH1 batch steady 6
        launch $BATCH2 batch steady 3
        sleep 3
        say shares $(millicores 4 $BATCH1 $BATCH2)
        say weights $(cat $BATCH1/cpu.weight $BATCH2/cpu.weight $PODS/burstable/cpu.weight $BATCH1/cpu.max)
        empty $BATCH2

        echo 40000 >$BATCH1/$BOX/cpu.max; sleep 0.5
        say container $(millicores 2 $BATCH1)
        echo max >$BATCH1/$BOX/cpu.max; sleep 0.5
        say lifted $(millicores 1 $BATCH1)
        echo 1 >$BATCH1/$BOX/cpuset.cpus; sleep 0.5
        say cpuset $(millicores 1 $BATCH1) $(for id in $(cat $BATCH1/$BOX/cgroup.threads); do
            cut -d' ' -f39 /proc/$id/stat; done | sort -u)
        echo 0-1 >$BATCH1/$BOX/cpuset.cpus
        launch $LIMITED batch forks 4
        echo 70000 >$PODS/besteffort/cpu.max; sleep 1
        say ancestor $(millicores 2 $PODS/besteffort)
        echo max >$PODS/besteffort/cpu.max; sleep 1
        say pod $(millicores 2 $LIMITED)
        say forked $(policies $LIMITED 2>/dev/null)
        empty $BATCH1 $LIMITED

        launch $BATCH1 batch evasive 2
        sleep 1.5
        for _ in $(seq 20); do policies $BATCH1; sleep 0.13; done >/tmp/seen
        say evasive $(grep -cx 7 /tmp/seen)
        empty $BATCH1

        launch $LIMITED batch steady 600
        sleep 3
        echo 3000 >$LIMITED/$BOX/cpu.max
        sleep 45
        say crowd $(isolation) $(cat /sys/kernel/sched_ext/enable_seq) $(metric gleaner_starved_pods)
    """, cpus=2)


def test_pods_share_the_cpus_by_their_requests_not_their_threads(limits):
    assert limits.numbers("shares") == about(500, 1500)
    assert limits("weights") == "1 1 40 max 100000"


def test_a_quota_holds_at_every_level(limits):
    assert [limits.numbers(key)[0] for key in ("container", "lifted", "ancestor", "pod")] == about(400, 2000, 700, 300)


def test_a_cpuset_holds(limits):
    assert limits.numbers("cpuset")[:1] == about(1000) and limits.numbers("cpuset")[1:] == [1]


def test_new_processes_and_threads_that_change_their_policy_are_covered(limits):
    assert limits("forked") == EXT
    assert limits.numbers("evasive")[0] >= 15  # of 20 looks; each thread leaves once a second


def test_a_crowd_of_threads_under_a_small_limit_does_not_set_the_watchdog_off(limits):
    assert limits("crowd").split()[:2] == ["sched_ext", "1"], limits.console


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    """Includes a Gleaner whose scheduler has another name, to stand for another program's."""
    stranger = tmp_path_factory.mktemp("bin") / "stranger"
    stranger.write_bytes(RELEASE.read_bytes().replace(b"gleaner" + bytes(121), b"another" + bytes(121)))
    stranger.chmod(0o755)
    return boot(NEW, f"""
        batch_pod $BATCH1 500 500
        launch $BURSTABLE sleep 1000
        start_confined_agent {NO_BUDGET}
        launch $BATCH1 batch steady 2
        eventually has_policies $BATCH1 7
        say service $(policies $BURSTABLE)
        launch $CLIENT batch steady 1; sleep 0.05
        say displaced $(millicores 0.5 $BATCH1)
        empty $CLIENT

        echo S >/proc/sysrq-trigger
        eventually has_policies $BATCH1 5
        say unloaded $(isolation) $(metric gleaner_isolation_degraded) $(millicores 1 $BATCH1)
        say why $(gleaner status | grep Weaker)
        eventually has_policies $BATCH1 7
        say reloaded $(isolation) $(metric gleaner_isolation_degraded)

        kill -9 $AGENT
        eventually scheduler_is disabled
        sleep 0.5
        say killed $(millicores 1 $BATCH1)

        stranger run -- sleep 1000 &
        STRANGER=$!
        eventually scheduler_is enabled
        start_confined_agent {NO_BUDGET}
        eventually has_policies $BATCH1 5
        say taken $(isolation) $(gleaner status | grep Weaker)
        kill $STRANGER
        eventually has_policies $BATCH1 7

        kill $AGENT; wait $AGENT
        eventually scheduler_is disabled
        say stopped $(policies $BATCH1) $(policies $BURSTABLE)
    """, tools=[str(stranger)])


def test_a_busy_service_displaces_batch_work_altogether(failures):
    assert failures("service") == OTHER and failures.numbers("displaced") == [0]


def test_when_the_kernel_unloads_it_the_agent_falls_back_and_later_loads_it_again(failures):
    name, degraded, millicores = failures("unloaded").split()
    assert (name, degraded) == ("cpu.idle+SCHED_IDLE+preempt", "1") and [int(millicores)] == about(500)
    assert "the kernel has unloaded the scheduler" in failures("why") and "sysrq" in failures("why")
    assert failures("reloaded") == "sched_ext 0"


def test_after_kill_9_it_is_gone_and_the_kernel_holds_the_pod_to_its_limit(failures):
    assert failures.numbers("killed") == about(500)


def test_another_programs_scheduler_is_left_alone(failures):
    assert failures("taken") == "cpu.idle+SCHED_IDLE+preempt Weaker isolation: another sched_ext scheduler is loaded"


def test_an_agent_that_stops_leaves_the_isolation_that_needs_no_program(failures):
    assert failures("stopped") == f"{BATCH} {OTHER}"


@pytest.mark.slow
def test_a_core_is_left_to_a_busy_service_if_asked_and_cpus_are_vacated_for_a_pile():
    seen = boot(NEW, f"""
        start_agent {NO_BUDGET}
        for pod in $BATCH1 $BATCH2; do launch $pod batch steady 4; done
        eventually has_policies $BATCH2 7
        launch $BURSTABLE taskset -c 0 batch steady 1; sleep 1
        say shared $(millicores 1 $PODS/besteffort)
        echo '{{"gleaner": {{"avoidBusySiblings": true, "features": {{"BECPUSuppress": false}}}}}}' >/config.yaml
        eventually grep -qx 2 /sys/kernel/sched_ext/enable_seq; sleep 2
        say avoided $(millicores 1 $PODS/besteffort)
        empty $BURSTABLE; sleep 1
        say returned $(millicores 1 $PODS/besteffort)

        echo '{{"gleaner": {{"isolation": "preempt"}}}}' >/config.yaml
        eventually scheduler_is disabled; sleep 1
        say preempt $(policies $BATCH1)
        echo {NO_BUDGET} >/config.yaml
        eventually has_policies $BATCH2 7
        interleave on; (inside $BURSTABLE serve rpc 1000 200 0); interleave off
        say vacancies $(metric gleaner_cpu_vacancies_total)
    """, cpus=4, smt=True)
    assert [seen.numbers(key)[0] for key in ("shared", "avoided", "returned")] == about(3000, 2000, 4000)
    assert seen("preempt") == IDLE
    assert seen.numbers("vacancies")[0] > 10
