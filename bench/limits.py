#!/usr/bin/python3
"""How soon the agent makes its first offer, and how soon a batch pod's new cgroups get their limits.

Real cgroups and API server, on a node that already has 110 pods. The pod and its container's ID are known to the
agent before its cgroups are made; the clock runs from their mkdir until quota and memory limit are both there.
"""

import argparse
import math
import random
import secrets
import statistics
import time
from collections.abc import Callable

from labkit import BATCH_CPU, UNIFIED, Cgroup, Lab, SimulatedNode, batch_pod, plain_pod, wait_until

PODS = 110


def ms_until_limited(cgroup: Cgroup, act: Callable[[], object]) -> float:
    time.sleep(random.uniform(0.02, 0.06))
    start = time.monotonic()
    act()
    wait_until(lambda: (cgroup.quota_us(), cgroup.memory_limit_bytes()) == (20_000, 64 << 20), interval=0.0005)
    return (time.monotonic() - start) * 1000


def one_round(node: SimulatedNode, name: str) -> tuple[float, float, float]:
    pod, container_id = node.bind_pod(batch_pod(name)), secrets.token_hex(32)
    node.lab.patch(f"{pod.path}/status", {"status": {"containerStatuses": [
        {"name": "main", "containerID": f"containerd://{container_id}", "image": "", "imageID": "", "ready": False,
         "restartCount": 0}]}})
    main = pod.cgroup / container_id
    unlimited = ("cpu.max", "max") if UNIFIED else ("cpu.cfs_quota_us", "-1")
    times = (ms_until_limited(pod.cgroup, pod.cgroup.make), ms_until_limited(main, main.make),
             ms_until_limited(main, lambda: main.write(*unlimited)))
    pod.delete()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    rounds = parser.parse_args().rounds
    with Lab.up() as lab, SimulatedNode(lab) as node:
        for index in range(PODS):
            node.add_pod(batch_pod(f"batch-{index}") if index % 2 else plain_pod(f"service-{index}"))
        node.flags()
        start = time.monotonic()
        node.start_agent(wait=False)
        wait_until(lambda: (node.offer(BATCH_CPU) or 0) > 0 and node.agents[0].http("/readyz")[0] == 200, interval=0.02)
        print(f"Start to first offer: {time.monotonic() - start:.1f} s (target 10 s)\n")
        results = [one_round(node, f"new-{index}") for index in range(rounds)]

    print(f"{f'Milliseconds, {rounds} rounds (target 100)':<44}{'median':>8}{'p99':>8}")
    for title, values in zip(("New pod cgroup to limits", "New container cgroup to limits",
                              "Overwritten quota to repair"), zip(*results)):
        print(f"{title:<44}{statistics.median(values):>8.1f}{sorted(values)[math.ceil(rounds * 0.99) - 1]:>8.1f}")


if __name__ == "__main__":
    main()
