#!/usr/bin/python3
"""Gleaner beside the real koordlet, in turn on one node with the same command line and NodeSLO."""

import argparse
import os
import random
import re
import signal
import statistics
import sys
import time
from pathlib import Path

from labkit import BATCH_CPU, BATCH_MEMORY, SLEEP, SPIN, Json, RealNode, batch_pod, container, plain_pod, wait_until
from labkit.koordinator import OPTIONS, KoordletSlot, classed, configure, find_release, koordinator_lab
from labkit.measure import CPUS, cpu_seconds, machine, print_table, spread

AGENTS = ("koordlet", "gleaner")
SCRAPE_EVERY_S = 15
WARM_UP_S = 15
BATCH_EVERY = 5  # one pod in five is batch work
AWAKE = ("sh", "-c", "sleep 86400 | while :; do read -t 0.5; done")
SUPPRESS: Json = {"enable": True, "cpuSuppressPolicy": "cfsQuota"}
EVICT: Json = {"cpuEvictBESatisfactionLowerPercent": 1, "cpuEvictBESatisfactionUpperPercent": 2}
MEMORY_QOS: Json = {f"{name}Class": {"memoryQOS": {"enable": True}} for name in ("lsr", "ls", "be")}
SURGE_US = 100_000  # one CPU, as a quota
THRESHOLD_PERCENT = 90
CALM_ROOM_US = 30_000  # the most that the system may be using when a surge starts
CUTS = {"Half of the surge": 0.5, "Nine tenths": 0.9}


def pod_of_three(number: int) -> Json:
    """Every pod wakes twice a second, and the first batch pod computes."""
    is_batch = number % BATCH_EVERY == 0
    requests = {BATCH_CPU: "10", BATCH_MEMORY: "16Mi"} if is_batch else {"cpu": "5m", "memory": "16Mi"}
    limits = requests | {BATCH_CPU: "500"} if is_batch else {"cpu": "100m", "memory": "32Mi"}
    commands = {"main": SPIN if number == 0 else AWAKE, "proxy": SLEEP, "logs": SLEEP}
    containers = [container(name, command, requests, limits) for name, command in commands.items()]
    return classed(plain_pod(f"pod{number}", containers=containers), "BE" if is_batch else "LS")


def measure_footprint(slot: KoordletSlot, which: str, scrapes: int) -> dict[str, float]:
    agent = slot.start_agent(which)
    time.sleep(WARM_UP_S)
    used_s, start_s = cpu_seconds(agent.pid), time.monotonic()
    for _ in range(scrapes):
        agent.metrics()
        time.sleep(SCRAPE_EVERY_S)
    percent = 100 * (cpu_seconds(agent.pid) - used_s) / (time.monotonic() - start_s)
    kib = dict(re.findall(r"(\w+):\s+(\d+) kB", Path(f"/proc/{agent.pid}/status").read_text()))
    reported = slot.report("NodeMetric")["status"]["podsMetric"]
    assert len(reported) == sum(pod.running() for pod in slot.node.pods) == len(slot.node.pods)
    agent.stop()
    return {"CPU, % of a core": percent, "Resident memory, MiB": int(kib["VmRSS"]) / 1024,
            "Of it anonymous, MiB": int(kib["RssAnon"]) / 1024, "Peak, MiB": int(kib["VmHWM"]) / 1024}


def footprint(slot: KoordletSlot, args: argparse.Namespace) -> None:
    assert isinstance(slot.node, RealNode)
    for pod in [slot.node.create_pod(pod_of_three(number)) for number in range(args.pods)]:
        pod.wait_running()
    configure(slot.lab, {"metricAggregateDurationSeconds": 300}, SUPPRESS | EVICT, MEMORY_QOS, {"policy": "auto"})
    print("the pods are running", file=sys.stderr)
    theirs, ours = (measure_footprint(slot, which, args.scrapes) for which in AGENTS)
    print(f"{args.pods} pods of 3 containers. Means over {args.scrapes * SCRAPE_EVERY_S} s.\n")
    print_table(["", "koordlet", "Gleaner", "Ratio"],
                [[name, f"{theirs[name]:.2f}", f"{figure:.2f}", f"{theirs[name] / figure:.1f}"]
                 for name, figure in ours.items()])


def surge(slot: KoordletSlot, service_pid: int, pause_s: float) -> list[float]:
    """Milliseconds until the quota of BestEffort pods leaves room for each part of the surge in CUTS."""
    best_effort = slot.node.qos_cgroup("BestEffort")

    def room_us() -> int:
        """What the quota leaves of the threshold. No quota yet counts as all of it."""
        return CPUS * THRESHOLD_PERCENT * 1000 - (best_effort.quota_us() or 0)

    def calm() -> bool:
        was_calm = room_us() < CALM_ROOM_US
        time.sleep(1 + pause_s if was_calm else 0)
        return was_calm and room_us() < CALM_ROOM_US

    wait_until(calm, "the quota to recover")
    start_s, times_ms = time.monotonic(), []
    os.kill(service_pid, signal.SIGCONT)
    for part in CUTS.values():
        wait_until(lambda: room_us() >= part * SURGE_US, "the cut", timeout=20, interval=0.005)
        times_ms.append((time.monotonic() - start_s) * 1000)
    os.kill(service_pid, signal.SIGSTOP)
    return times_ms


def cut(slot: KoordletSlot, args: argparse.Namespace) -> None:
    node = slot.node
    configure(slot.lab, threshold=SUPPRESS | {"cpuSuppressThresholdPercent": THRESHOLD_PERCENT})
    for number in range(CPUS):
        node.add_pod(classed(batch_pod(f"batch{number}", SPIN, mcpu=500), "BE"))
    service_pid = node.add_pod(classed(plain_pod("web", SPIN, {"cpu": "1"}), "LS")).container_cgroup().pids()[0]
    os.kill(service_pid, signal.SIGSTOP)
    phase = random.Random(1)
    trials: dict[str, list[list[float]]] = {which: [] for which in AGENTS}
    for _ in range(args.rounds):  # koordlet's delay depends on how its loops fell at its start
        for which in AGENTS:
            agent = slot.start_agent(which)
            trials[which] += [surge(slot, service_pid, phase.random()) for _ in range(args.surges)]
            print(which, [round(each[0]) for each in trials[which]], file=sys.stderr)
            agent.stop()
    theirs, ours = (list(zip(*trials[which])) for which in AGENTS)
    print(f"{args.rounds * args.surges} surges of one CPU each. The median, least and most.\n")
    print_table(["The quota leaves room for", "koordlet, ms", "Gleaner, ms", "Ratio"],
                [[name, spread(a, 0), spread(b, 0), f"{statistics.median(a) / statistics.median(b):.1f}"]
                 for name, a, b in zip(CUTS, theirs, ours)])


PARTS = {"footprint": footprint, "cut": cut}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option, (variable, meaning) in OPTIONS.items():
        parser.add_argument(option, metavar="DIR", help=f"{meaning} (default: ${variable})")
    parser.add_argument("--only", choices=PARTS, help="run this part alone")
    parser.add_argument("--pods", type=int, default=110)
    parser.add_argument("--scrapes", type=int, default=4, choices=range(2, 241), metavar="N",
                        help=f"how long to measure each agent, in periods of {SCRAPE_EVERY_S} s")
    parser.add_argument("--rounds", type=int, default=3, help="how often each agent is started for the surges")
    parser.add_argument("--surges", type=int, default=3, help="in each round")
    args = parser.parse_args()
    release = find_release(args)
    if not release:
        print("To compare: make bench B=koordlet KOORDINATOR_BIN=DIR KOORDINATOR_SOURCE=DIR")
        return
    print(f"{machine()}.")
    for part in [args.only] if args.only else PARTS:
        with koordinator_lab(release, maxPods=args.pods + 1) as slot:
            first = slot.start_agent("koordlet")
            slot.wait_for_offer()
            first.stop()
            print()
            PARTS[part](slot, args)


if __name__ == "__main__":
    main()
