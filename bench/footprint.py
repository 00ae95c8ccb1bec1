#!/usr/bin/python3
"""The agent's memory and CPU on a node of 110 pods, and of 1,100."""

import argparse
import re
import sys
import time
from pathlib import Path

from labkit import SLEEP, Json, Lab, SimulatedNode, batch_pod, plain_pod
from labkit.measure import LOAD, cpu_seconds, machine, print_table

SCRAPE_EVERY_S = 15
WARM_UP_S = 3
BATCH_EVERY = 5  # one pod in five is batch work
BUSY_SERVICES = 10
BUSY = ["sh", "-c", "while :; do sleep 0.05; done"]
CONFIGS: dict[str, Json] = {
    "offer, limits, isolation": {"resourceUsedThresholdWithBE": {"enable": False}},
    "and adaptive, all eviction": {"resourceUsedThresholdWithBE": {
        "cpuEvictBESatisfactionLowerPercent": 1, "cpuEvictBESatisfactionUpperPercent": 2}},
}


def fill(node: SimulatedNode, count: int) -> None:
    """Every pod has a live process. Ten services wake twenty times a second, and one batch pod computes."""
    for number in range(len(node.pods), count):
        name = f"pod{number}"
        if number == 0:
            node.add_pod(batch_pod(name, [str(LOAD), "steady", "1"], mcpu=1000))
        elif number % BATCH_EVERY == 0:
            node.add_pod(batch_pod(name, mcpu=10, memory="16Mi"))
        else:
            amounts = {"cpu": "100m", "memory": "16Mi"}
            busy = number <= BUSY_SERVICES * BATCH_EVERY // (BATCH_EVERY - 1)
            guaranteed = number % 10 == 1
            node.add_pod(plain_pod(name, BUSY if busy else SLEEP, amounts, amounts if guaranteed else None))


def measure(node: SimulatedNode, config: Json, scrapes: int) -> list[str]:
    agent = node.start_agent(config)
    time.sleep(WARM_UP_S)
    used_s, start_s = cpu_seconds(agent.pid), time.monotonic()
    for _ in range(scrapes):
        series = len(agent.metrics().samples)
        time.sleep(SCRAPE_EVERY_S)
    percent = 100 * (cpu_seconds(agent.pid) - used_s) / (time.monotonic() - start_s)
    kib = dict(re.findall(r"(\w+):\s+(\d+) kB", Path(f"/proc/{agent.pid}/status").read_text()))
    agent.stop()
    return [*(f"{int(kib[key]) / 1024:.1f}" for key in ("VmRSS", "RssAnon", "VmHWM")), f"{percent:.2f}", str(series)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pods", nargs="+", type=int, default=[110, 1100])
    parser.add_argument("--scrapes", type=int, default=2, choices=range(1, 241), metavar="N",
                        help=f"how long to measure, in periods of {SCRAPE_EVERY_S} s")
    args = parser.parse_args()
    print(f"{machine()}. Means over {args.scrapes * SCRAPE_EVERY_S} s.\n")
    rows = []
    with Lab.up() as lab, SimulatedNode(lab) as node:
        for count in sorted(args.pods):
            print(f"{count} pods", file=sys.stderr)
            fill(node, count)
            rows += [[str(count), name, *measure(node, config, args.scrapes)] for name, config in CONFIGS.items()]
    print_table(["Pods", "Doing", "Resident, MiB", "Anonymous, MiB", "Peak, MiB", "% of a core", "Series"], rows)


if __name__ == "__main__":
    main()
