"""The agent does its job on cgroup v2 with no more than the systemd unit and the chart's pod give it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from e2e.holding import MIB, is_isolated, wait_limits
from labkit import BATCH_CPU, RELEASE, REPO, SLEEP, batch_pod, wait_until
from labkit.tools import IN_GUEST, run


@pytest.fixture
def node(make_sim_node):
    return make_sim_node(driver="systemd", managed=True)


def assert_holds_another_users_pod(node, start_agent):
    pod = node.add_pod(batch_pod("work", ["setpriv", "--reuid=1000", *SLEEP], mcpu=300))
    [pid] = pod.cgroup.pids()
    wait_until(lambda: os.stat(f"/proc/{pid}").st_uid == 1000, "the pod's user")
    start_agent()
    wait_limits(pod.container_cgroup(), 30_000, 64 * MIB)
    wait_until(lambda: is_isolated(pod.cgroup), "isolation")
    assert len(run(["pgrep", "--lightweight", "gleaner-preempt"]).stdout.split()) >= os.cpu_count()
    wait_until(lambda: Path(f"/proc/{pid}/oom_score_adj").read_text() == "1000\n", "the OOM score")
    wait_until(lambda: node.offer(BATCH_CPU), "the offer")
    [agent] = run(["pgrep", "--exact", "gleaner"]).stdout.split()
    wait_until(lambda: re.search(r"VmLck:\s+[1-9]", Path(f"/proc/{agent}/status").read_text()), "locked memory")


def test_under_the_systemd_unit(node):
    assert IN_GUEST, "this installs files that only the guest throws away"
    home = Path("/etc/gleaner")
    home.mkdir(exist_ok=True)
    for source in RELEASE, REPO / "examples/config.yaml", node.lab.dir / "pki/ca.crt":
        shutil.copy(source, home)
    node.lab.write_agent_kubeconfig(home / "kubeconfig", node.name)
    (home / "kubeconfig").write_text((home / "kubeconfig").read_text().replace(str(node.lab.dir / "pki"), str(home)))
    Path("/etc/default/gleaner").write_text(
        f"NODE_NAME={node.name}\nGLEANER_ARGS=--kubelet-cgroup-root {node.cgroup_root} --listen 127.0.0.1:0\n")
    unit = (REPO / "packaging/gleaner.service").read_text().replace("@BINDIR@", str(home))
    # The guest never boots as far as basic.target.
    Path("/run/systemd/system/gleaner.service").write_text(unit.replace("[Unit]", "[Unit]\nDefaultDependencies=no"))
    try:
        assert_holds_another_users_pod(node, lambda: run(["systemctl", "start", "gleaner"]))
    finally:
        run(["systemctl", "stop", "gleaner"])
    assert run(["systemctl", "show", "--property=Result", "gleaner"]).stdout == "Result=success\n"


def test_in_a_cgroup_namespace_with_the_charts_capabilities(node):
    confined = ["setpriv", "--no-new-privs",
                "--bounding-set=-all,+sys_nice,+dac_override,+kill,+ipc_lock,+bpf,+perfmon"]
    agents = []
    try:
        assert_holds_another_users_pod(node, lambda: agents.append(subprocess.Popen(
            ["unshare", "--cgroup", *confined, RELEASE, "agent", *node.flags(), "--listen=127.0.0.1:0"])))
    finally:
        for agent in agents:
            agent.terminate()
            agent.wait()
