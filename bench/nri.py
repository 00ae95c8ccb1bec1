#!/usr/bin/python3
"""The time that the NRI plugin adds to a container's start, on the lab's real containerd and kubelet.

containerd calls its plugins one after another. Two more plugins, one before the agent's and one after, note the time
from the first's answer to the second's call. That is taken with the agent's gate on and off in turn, and the
difference is what containerd spends on the agent: encoding, both trips, and the agent's work. The pods stay, so the
node fills up during the run.
"""

import argparse
import json
import math
import statistics
import time
from collections import defaultdict

from labkit import BATCH_CPU, Lab, RealNode, batch_pod, plain_pod, wait_until
from labkit.agent import Agent
from labkit.measure import machine, print_table
from labkit.nri import Plugin
from labkit.tools import Json

EVENTS = ("CreateContainer", "StartContainer")
DURATION = "gleaner_nri_call_duration_seconds"
PODS_A_TURN = 5  # of each kind
SETTLE_S = 0.3

Gaps = dict[str, dict[str, float]]  # milliseconds, by pod and event


def settings(nri: bool) -> Json:
    return {"colocation": {"cpuReclaimThresholdPercent": 400}, "gleaner": {"features": {"NRI": nri}}}


def switch(agent: Agent, nri: bool) -> None:
    agent.configure(settings(nri))
    wait_until(lambda: nri == any((line["name"], line["state"]) == ("nri", "inForce")
                                  for line in json.loads(agent.http("/status")[1])["controls"]), "the gate")


def manifest(kind: str, name: str) -> Json:
    return batch_pod(name, mcpu=100, memory="16Mi") if kind == "batch" else plain_pod(name, requests={"cpu": "10m"})


def measure(node: RealNode, turns: int) -> tuple[Gaps, float]:
    """Also the median time from CreateContainer to StartContainer without the agent's plugin, in milliseconds."""
    agent = node.start_agent(settings(True))
    wait_until(lambda: node.offer(BATCH_CPU), "the offer")
    with Plugin(node.lab, "00", "before") as before, Plugin(node.lab, "99", "after") as after:
        for turn in range(2 * turns):
            switch(agent, turn % 2 == 0)
            for index in range(PODS_A_TURN):
                for kind in ("batch", "service"):
                    name = f"{kind}-{'off' if turn % 2 else 'on'}-{turn}-{index}"
                    node.create_pod(manifest(kind, name))
                    wait_until(lambda: after.calls and after.calls[-1][:2] == ("StartContainer", name), f"pod {name}")
                    time.sleep(SETTLE_S)
    gaps: Gaps = defaultdict(dict)
    answered = {(call.pod, call.event): call.answered for call in before.calls}
    for call in after.calls:
        gaps[call.pod][call.event] = (call.received - answered[call.pod, call.event]) * 1000
    return gaps, statistics.median((answered[pod, "StartContainer"] - answered[pod, "CreateContainer"]) * 1000
                                   for pod in gaps if "-off-" in pod)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=4, help=f"with the gate on, of {PODS_A_TURN} pods of each kind")
    args = parser.parse_args()
    with Lab.up(node=True) as lab, RealNode(lab) as node:
        gaps, start_ms = measure(node, args.turns)
        switch(node.agents[0], True)
        metrics = node.agents[0].metrics()

    rows = []
    for kind in ("batch", "service"):
        on, off = ([gap for pod, gap in gaps.items() if pod.startswith(f"{kind}-{gate}-")] for gate in ("on", "off"))
        without = {event: statistics.median(gap[event] for gap in off) for event in EVENTS}
        totals = sorted(sum(gap[event] - without[event] for event in EVENTS) for gap in on)
        each = [statistics.median(gap[event] for gap in on) - without[event] for event in EVENTS]
        figures = (*each, statistics.median(totals), totals[math.ceil(len(totals) * 0.9) - 1], totals[-1])
        rows.append([f"{len(on)} {kind} pods", *(f"{ms:.2f}" for ms in figures)])
    print(f"{machine()}\nMilliseconds added to a container's start (target 2)\n")
    print_table(["", *EVENTS, "Both: median", "p90", "most"], rows)
    own = [1000 * metrics.value(f"{DURATION}_sum", call=event) / metrics.value(f"{DURATION}_count", call=event)
           for event in EVENTS]
    print(f"\nThe agent's own work in each call, on average: {', '.join(f'{ms:.2f}' for ms in own)} ms.")
    print(f"Without the plugin, CreateContainer to StartContainer takes {start_ms:.0f} ms.")


if __name__ == "__main__":
    main()
