#!/usr/bin/python3
"""From the moment a service begins to wait for batch work, to the moment the agent has cut that work's quota."""

import argparse
import math
import random
import signal
import subprocess
import time

from labkit import Lab, Pod, SimulatedNode, batch_pod, plain_pod, wait_until
from labkit.measure import CPUS, LOAD, machine, print_table

# With isolation the kernel keeps the service from waiting, and there is nothing to cut.
CONFIG = {"gleaner": {"isolation": "none", "smtCeiling": False}}
CALM = ["sh", "-c", "while :; do sleep 0.5; done"]
GUARANTEED = {"cpu": "100m", "memory": "16Mi"}  # Burstable ones would lend the service their weight
UNCUT_US = CPUS * 100_000


def trial(node: SimulatedNode, batch: Pod, service: subprocess.Popen[bytes], pause_s: float) -> float:
    """Milliseconds to the cut. Each trial has a new agent, which has learnt nothing and has no budget."""
    agent = node.start_agent(CONFIG)
    wait_until(lambda: batch.cgroup.quota_us() == UNCUT_US, "the pod's own limit")
    agent.wait_log("the policy is adaptive")
    time.sleep(pause_s)
    assert batch.cgroup.quota_us() == UNCUT_US, f"cut without cause:\n{agent.log()}"
    start_s = time.monotonic()
    service.send_signal(signal.SIGCONT)
    wait_until(lambda: batch.cgroup.quota_us() != UNCUT_US, "the cut", interval=0.002)
    elapsed_ms = (time.monotonic() - start_s) * 1000
    service.send_signal(signal.SIGSTOP)
    agent.stop()
    return elapsed_ms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--others", type=int, default=0, metavar="N",
                        help="calm services beside it; with eight or more, it is not among those watched")
    args = parser.parse_args()
    phase = random.Random(1)
    with Lab.up() as lab, SimulatedNode(lab) as node:
        batch = node.add_pod(batch_pod("batch", [str(LOAD), "steady", str(4 * CPUS)], mcpu=CPUS * 1000))
        for number in range(args.others):
            node.add_pod(plain_pod(f"calm{number}", CALM, GUARANTEED, GUARANTEED))
        web = node.add_pod(plain_pod("web", requests={"cpu": "2m"}))  # no heavier than batch work
        service = node.spawn(web.container_cgroup(), [LOAD, "steady", CPUS])
        service.send_signal(signal.SIGSTOP)
        times_ms = sorted(trial(node, batch, service, phase.uniform(0.1, 0.3)) for _ in range(args.trials))
    print(f"{machine()}. {args.trials} trials.\n")
    print_table(["Least, ms", "Median, ms", "p99, ms", "Most, ms"],
                [[f"{times_ms[max(0, math.ceil(len(times_ms) * part) - 1)]:.0f}" for part in (0, 0.5, 0.99, 1)]])


if __name__ == "__main__":
    main()
