"""The preempt program and the boost, on a kernel without sched_ext."""

import pytest

from stock_guest import BATCH, OLD, boot


@pytest.fixture(scope="module")
def seen():
    return boot(OLD, """
        weight_is() { [ $(cat $PODS/burstable/cpu.weight) = $1 ]; }
        start_confined_agent '{}'
        launch $BATCH1 batch bursty 4
        eventually has_policies $BATCH1 5
        eventually weight_is 10000
        say engaged $(isolation) $(cat $BATCH1/cpu.idle $BATCH1/cpu.weight) $(metric gleaner_boosted)
        say real_time $(cat /proc/$AGENT/task/*/stat | cut -d' ' -f2,41 | grep ' 1$')

        echo 33 >$PODS/burstable/cpu.weight
        eventually weight_is 10000
        pod $GUARANTEED 10
        eventually weight_is 33
        before=$(metric gleaner_preemptions_total)
        (inside $BURSTABLE serve rpc 1000 1000 0)
        say preemptions $(($(metric gleaner_preemptions_total) - before))
        rmdir $GUARANTEED/$BOX $GUARANTEED
        eventually weight_is 10000
        pod $BESTEFFORT 1
        eventually weight_is 33
        rmdir $BESTEFFORT/$BOX $BESTEFFORT
        eventually weight_is 10000

        kill -9 $AGENT; wait $AGENT || true
        start_agent '{}' /bin/setpriv --bounding-set=-all,+sys_nice,+dac_override,+kill
        eventually has_policies $BATCH1 3
        say without_bpf $(isolation) $(cat $BATCH1/cpu.idle $BATCH1/cpu.weight) $(gleaner status | grep Weaker)
        kill $AGENT; wait $AGENT
        say stopped $(cat $PODS/burstable/cpu.weight) $(policies $BATCH1)
    """)


def test_the_program_engages(seen):
    assert seen("engaged") == "cpu.idle+SCHED_IDLE+preempt 1 1 1"
    assert seen("real_time") == "(gleaner-preempt) 1"
    assert seen.numbers("preemptions")[0] > 20


def test_without_the_capabilities_the_agent_runs_and_says_what_it_lacks(seen):
    assert seen("without_bpf") == "slice 0 1 Weaker isolation: loading BPF needs CAP_BPF and CAP_PERFMON"


def test_the_kubelets_latest_weight_comes_back_even_from_a_killed_agents_boost(seen):
    assert seen("stopped") == f"33 {BATCH}"
