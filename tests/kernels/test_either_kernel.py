"""What must hold with sched_ext and without: the floor against starvation, `gleaner run` and the probe."""

import json

import pytest

from stock_guest import EXT, IDLE, NEW, OLD, boot

pytestmark = pytest.mark.parametrize("kernel", [OLD, NEW])


def test_beside_a_saturating_service_each_pod_gets_its_floor_and_little_more(kernel):
    seen = boot(kernel, """
        echo 2000 >$PODS/burstable/cpu.weight
        start_agent '{"gleaner": {"cpuFloorMillicores": 30}}'
        for pod in $BATCH1 $BATCH2; do launch $pod batch steady 2; done
        sleep 7
        usual=$(policies $BATCH1)
        launch $BURSTABLE batch steady 2
        sleep 8
        say floors $(millicores 8 $BATCH1 $BATCH2)
        say starved $(metric gleaner_starved_pods)
        empty $BURSTABLE
        sleep 14
        say after $(metric gleaner_starved_pods) $(cat $PODS/besteffort/cpu.weight)
        has_policies $BATCH1 $usual

        echo '{"gleaner": {"cpuFloorMillicores": 0}}' >/config.yaml; sleep 3
        launch $BURSTABLE batch steady 2
        sleep 4
        say no_floor $(millicores 4 $BATCH1 $BATCH2)
    """)
    assert all(24 <= millicores <= 60 for millicores in seen.numbers("floors")), seen("floors")
    assert (seen("starved"), seen("after")) == ("2", "0 1")
    assert sum(seen.numbers("no_floor")) <= 5


def test_runs_share_one_program_outlive_each_other_and_do_not_starve(kernel):
    seen = boot(kernel, """
        policy_of() { cut -d' ' -f41 /proc/$(head -n 1 $ROOT/gleaner-run-$1-*/command/cgroup.procs)/stat; }
        gleaner run -- batch steady 1 & first=$!
        sleep 6
        gleaner run -- batch steady 1 & second=$!
        sleep 6.5
        say both $(policy_of $first) $(policy_of $second)
        kill $first; wait $first || true
        sleep 6
        say survivor $(policy_of $second) $(cat /sys/kernel/sched_ext/state 2>/dev/null)
        /bin/chrt --other --pid 0 $(cat $ROOT/gleaner-run-*/command/cgroup.procs)
        sleep 11
        say put_back $(policy_of $second)
        launch $DAEMON batch steady 1
        sleep 8
        say floor $(millicores 5 $ROOT/gleaner-run-*)
        kill $second; wait $second || true
        say left $(ls $ROOT | grep -c gleaner) $(cat /sys/kernel/sched_ext/state 2>/dev/null)
    """, tools=["chrt"])
    policy, state = (EXT, ["enabled"]) if kernel == NEW else (IDLE, [])
    assert seen("both") == f"{policy} {policy}"
    assert seen("survivor").split() == [policy, *state]
    assert seen("put_back") == policy
    assert 16 <= seen.numbers("floor")[0] <= 110
    assert seen("left") in ("0", "0 disabled")


@pytest.mark.slow
def test_the_probe_measures_each_mechanism_and_leaves_nothing(kernel):
    seen = boot(kernel, """
        gleaner node --probe -o json >/tmp/probe
        say probe $(cat /tmp/probe)
        say left $(ls $ROOT | grep -c gleaner) $(cat /sys/kernel/sched_ext/state 2>/dev/null)
    """)
    document = json.loads(seen("probe"))
    rows = {row["name"]: row for row in document["probe"]["rows"] if not row["boost"]}
    best = ["sched_ext"] if kernel == NEW else []
    assert list(rows) == ["alone", "plain Kubernetes", "cpu.idle+SCHED_IDLE", "slice", "cpu.idle+SCHED_IDLE+preempt",
                          *best]
    assert document["probe"]["choice"] == document["protections"]["isolation"] == list(rows)[-1]
    assert all(row["error"] is None and row["p99Microseconds"] > 150 for row in rows.values())
    assert [row["batchMillicores"] > 300 for row in rows.values()] == [False] + [True] * (len(rows) - 1)
    assert seen("left") in ("0", "0 disabled")
