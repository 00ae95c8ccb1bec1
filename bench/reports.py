#!/usr/bin/python3
"""What the three reports add to the agent's footprint at 110 pods, and how soon a change of pinned CPUs shows."""

import argparse
import json
import random
import statistics
import time

from footprint import SCRAPE_EVERY_S, fill, measure
from labkit import REPO, Json, Lab, SimulatedNode, wait_until
from labkit.measure import machine, print_table

PODS = 110
CHANGES = 12
TOPOLOGY = "/apis/topology.node.k8s.io/v1alpha1/noderesourcetopologies"
REPORTS = ("NodeTopologyReport", "Accelerators", "NodeMetricReport")


def seconds_to_show(node: SimulatedNode, uid: str) -> float:
    start_s = time.monotonic()
    (node.kubelet_dir / "cpu_manager_state").write_text(
        json.dumps({"policyName": "static", "entries": {uid: {"main": "1"}}}))
    wait_until(lambda: uid in json.dumps(node.lab.get(f"{TOPOLOGY}/{node.name}")), "the change", interval=0.02)
    return time.monotonic() - start_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scrapes", type=int, default=4, choices=range(1, 241), metavar="N",
                        help=f"how long to measure, in periods of {SCRAPE_EVERY_S} s; 4 covers one NodeMetric")
    args = parser.parse_args()
    configs: dict[str, Json] = {"off": {"gleaner": {"features": dict.fromkeys(REPORTS, False)}}, "on": {}}
    print(f"{machine()}. {PODS} pods, means over {args.scrapes * SCRAPE_EVERY_S} s.\n")
    with Lab.up() as lab, SimulatedNode(lab) as node:
        for path in (REPO / "deploy/crds").glob("*.yaml"):
            lab.apply_file(path)
        fill(node, PODS)
        rows = [[name, *measure(node, config, args.scrapes)] for name, config in configs.items()]
        node.start_agent()
        seconds_to_show(node, "warm-up")
        delays_s = []
        for change in range(CHANGES):
            time.sleep(random.random())
            delays_s.append(seconds_to_show(node, f"change-{change}"))
    print_table(["Reports", "Resident, MiB", "Anonymous, MiB", "Peak, MiB", "% of a core", "Series"], rows)
    print(f"\nFrom the kubelet's checkpoint to the object, {CHANGES} changes: "
          f"median {statistics.median(delays_s):.2f} s, longest {max(delays_s):.2f} s.")


if __name__ == "__main__":
    main()
