#!/usr/bin/python3
"""How the time of `gleaner place` grows with nodes and replicas, beside `gleaner fit` on the same files.

A second workload follows the large one, so that the nodes of every replica have to be chosen. Its room depends on that
choice, and with --before the two builds must agree on it.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from labkit import RELEASE, Json, node_object, plain_pod

ZONE, RACK, HOST = "topology.kubernetes.io/zone", "example.com/rack", "kubernetes.io/hostname"
SIZES = [(1250, 100_000), (5000, 100_000), (5000, 400_000)]
SHAPES: dict[str, list[str]] = {"virtual node": [], "zone spread": [ZONE],
                                "zones, hosts": [ZONE, HOST], "zones, racks": [ZONE, RACK]}


def cluster(nodes: int, virtual: bool) -> Json:
    """The nodes come zone by zone, and the racks of a zone in turn."""
    zones = [index * 3 // nodes for index in range(nodes)]
    items = [node_object(f"n{index}", {"cpu": 16, "memory": "64Gi"},
                         {ZONE: f"z{zone}", RACK: f"z{zone}-r{index % 40}"}) for index, zone in enumerate(zones)]
    if virtual:
        items.append(node_object("virtual", {"cpu": 1_000_000, "memory": "1Pi", "pods": 1_000_000}))
    return {"apiVersion": "v1", "kind": "List", "items": items}


def deployment(name: str, replicas: int, cpu: str, spread_over: list[str]) -> Json:
    own = {"matchLabels": {"app": name}}
    # The zones differ in size by a node, so even zones need uneven hosts.
    spreads = [{"topologyKey": key, "maxSkew": 3 if key == HOST else 1, "whenUnsatisfiable": "DoNotSchedule",
                "labelSelector": own} for key in spread_over]
    pod = plain_pod(name, requests={"cpu": cpu}, labels={"app": name}, topologySpreadConstraints=spreads)
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
            "spec": {"replicas": replicas, "selector": own,
                     "template": {"metadata": {"labels": {"app": name}}, "spec": pod["spec"]}}}


def measure(program: Path, command: str, directory: Path, rounds: int) -> tuple[float, list[int]]:
    """The median in seconds, and each workload's room."""
    times = []
    for _ in range(rounds):
        start = time.monotonic()
        done = subprocess.run([program, command, "-f", directory / "workloads.json", "-o", "json",
                               f"--snapshot=big={directory / 'cluster.json'}"], capture_output=True, check=False)
        times.append(time.monotonic() - start)
    workloads = json.loads(done.stdout)["workloads"]
    if command == "place" and not workloads[0]["clusters"][0]["assigned"]:
        raise SystemExit(f"nothing was placed: {workloads[0]}")
    return statistics.median(times), [workload["clusters"][0]["additionalReplicas"] for workload in workloads]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--before", type=Path, help="a directory with another build's gleaner")
    options = parser.parse_args()
    print(f"Seconds, median of {options.rounds}\n{'':14} {'nodes':>6} {'replicas':>9} {'fit':>6} {'place':>6}",
          f"{'before':>7}" if options.before else "")
    with tempfile.TemporaryDirectory(prefix="place.") as name:
        directory = Path(name)
        for shape, keys in SHAPES.items():
            for nodes, replicas in SIZES:
                (directory / "cluster.json").write_text(json.dumps(cluster(nodes, virtual=not keys)))
                (directory / "workloads.json").write_text(json.dumps(
                    [deployment("large", replicas, "100m", keys), deployment("next", 1, "2", [])]))
                fit_s, _ = measure(RELEASE, "fit", directory, options.rounds)
                place_s, room = measure(RELEASE, "place", directory, options.rounds)
                line = f"{shape:14} {nodes:6} {replicas:9} {fit_s:6.3f} {place_s:6.3f}"
                if options.before:
                    before_s, room_before = measure(options.before / "gleaner", "place", directory, options.rounds)
                    line += f" {before_s:7.3f}" + ("" if room == room_before else "  THE PLANS DIFFER")
                print(line, flush=True)


if __name__ == "__main__":
    main()
