"""`gleaner reset`, and how the agent starts or refuses to."""

import os

import pytest

from e2e.holding import BE_LABEL, MIB, notes, oom_scores, policies, sidecar, wait_limits
from labkit import BATCH_CPU, BATCH_MEMORY, batch_pod, gleaner, plain_pod, wait_until


def test_reset_after_a_kill_leaves_everything_as_it_was(sim_node):
    native = {"cpu": "100m", "memory": "32Mi"}
    pods = [sim_node.add_pod(each) for each in (
        batch_pod("work", mcpu=1500), plain_pod("labelled", labels=BE_LABEL), plain_pod("plain"),
        batch_pod("meshed", initContainers=[sidecar(native, native)]))]
    before, scores, status = sim_node.top.settings(), oom_scores(sim_node.top), sim_node.get()["status"]
    agent = sim_node.start_agent({"resourceUsedThresholdWithBE": {"cpuSuppressPolicy": "cfsQuota"}})
    wait_until(lambda: sim_node.qos_cgroup("BestEffort").quota_us() and pods[1].cgroup.memory_limit_bytes(), "the hold")
    assert "stop the agent first" in sim_node.gleaner("reset", *sim_node.flags(), status=2).stderr
    agent.kill()

    held = sim_node.top.settings()
    assert "(dry run)" in sim_node.gleaner("reset", "--dry-run", *sim_node.flags(), status=1).stdout
    assert sim_node.top.settings() == held != before

    assert "the offer stays" in sim_node.gleaner("reset", *sim_node.flags(), status=1).stdout
    assert sim_node.top.settings() == before and not notes(sim_node.top)
    assert policies(sim_node.top) == {os.SCHED_OTHER} and oom_scores(sim_node.top) == scores
    assert (sim_node.offer(BATCH_CPU), sim_node.offer(BATCH_MEMORY)) == (1700, 128 * MIB)
    assert all(pod.running() for pod in pods)

    assert "offer withdrawn" in sim_node.gleaner("reset", "--evict", *sim_node.flags()).stdout
    assert [pod.leaving() for pod in pods] == [True, False, False, True]
    assert sim_node.get()["status"] == status
    assert "no offer to withdraw" in sim_node.gleaner("reset", *sim_node.flags()).stdout


def test_reset_keeps_the_offer_for_a_pod_that_may_not_be_evicted(sim_node):
    guarded = sim_node.add_pod(batch_pod("guarded", mcpu=300, labels={"app": "guarded"}))
    other = sim_node.add_pod(batch_pod("other"))
    sim_node.lab.create({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "none"},
                         "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}}},
                        sim_node.namespace)
    agent = sim_node.start_agent()
    wait_limits(other.cgroup, 20_000, 64 * MIB)
    agent.stop()

    assert "guarded: not evicted" in sim_node.gleaner("reset", "--evict", *sim_node.flags(), status=1).stdout
    assert guarded.running() and other.leaving()
    assert sim_node.offer(BATCH_CPU) == 300


def test_the_agent_waits_for_the_kubelets_cgroups(sim_node):
    sim_node.qos_cgroup().destroy()
    agent = sim_node.start_agent(wait=False)
    wait_until(lambda: "cgroups: no kubepods cgroup" in agent.http("/readyz")[1], "/readyz to name the cgroups")
    for qos in ("Guaranteed", "Burstable", "BestEffort"):
        sim_node.qos_cgroup(qos).make()
    agent.wait_ready()
    wait_limits(sim_node.add_pod(batch_pod("work")).cgroup, 20_000, 64 * MIB)


@pytest.mark.parametrize("args, message", [
    (["--node-name", ""], "Give --node-name"),
    (["--node-name", "a,metadata.name=b"], "is no Node's name"),
    (["--kubelet-cgroup-root", "/../.."], "is not a cgroup"),
    (["--cgroupfs", "{dir}"], "holds neither cgroup v2 nor"),
    (["--check-config", "--config", "{dir}/typo.yaml"], "typo.yaml:2"),
    (["--kubeconfig", "{dir}/broken"], "broken:2"),
    (["--listen", "nowhere"], "nowhere"),
    (["--dryrun"], "did you mean --dry-run?"),
    (["--config"], "--config needs a value"),
    (["now"], 'unexpected argument "now"'),
])
def test_a_bad_start_exits_2_with_the_cause(sim_node, tmp_path, args, message):
    (tmp_path / "typo.yaml").write_text("colocation:\n  cpuReclaimTresholdPercent: 60\n")
    (tmp_path / "broken").write_text("clusters:\n\t- tab\n")
    done = sim_node.gleaner("agent", *sim_node.flags(), *[arg.format(dir=tmp_path) for arg in args], status=2)
    assert message in done.stderr and not done.stdout


@pytest.mark.parametrize("command", ["agent", "run", "node", "status", "reset", "model", "fit", "place", "fleet"])
def test_every_command_has_help_with_an_example(command):
    assert f"\n  {command} " in gleaner("--help").stdout
    text = gleaner(command, "--help").stdout
    assert f"gleaner {command}" in text.partition("Examples:")[2].partition("Flags:")[0]
    assert gleaner("help", command).stdout == text


def test_a_misspelt_command_is_named_safely():
    assert 'did you mean "status"?' in gleaner("stauts", status=2).stderr
    assert "\x1b" not in gleaner("\x1b[2J", status=2).stderr
