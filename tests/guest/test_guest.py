"""The guest is the machine that the other tests here take it for."""

import subprocess

from labkit import UNIFIED, plain_pod


def test_systemd_owns_a_managed_pod_and_restores_its_quota(make_sim_node):
    assert UNIFIED
    node = make_sim_node(driver="systemd", managed=True)
    pod = node.add_pod(plain_pod("web", limits={"cpu": "250m"}))
    assert pod.container_cgroup().pids()
    pod.cgroup.write("cpu.max", 5000)
    subprocess.run(["systemctl", "daemon-reload"], check=True)
    assert pod.cgroup.quota_us() == 25000
