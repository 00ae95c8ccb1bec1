#!/usr/bin/python3
"""How fast and in how little memory `gleaner fit` reads a snapshot, how both grow, and what one answer then costs.

The cluster has 5,000 nodes and 150,000 pods. Files are read from the page cache, and timed by the clock. The
snapshot ten times that size is piped in as it is made, so there the measure is gleaner's own CPU time.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from labkit import RELEASE, Json
from snapshot_cluster import HOST, PODS_PER_NODE, REQUIRED, ZONE, chunks

NODES = 5000
TARGET_MB_PER_S = 400
TARGET_MIB = 64


@dataclass
class Cost:
    wall_s: float
    cpu_s: float
    peak_mib: float
    answer: Json


def workloads() -> list[Json]:
    own = {"labelSelector": {"matchLabels": {"app": "service-800"}}}
    by_zone, by_host = ({"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **own}
                        for key in (ZONE, HOST))
    pools = {"key": "example.com/pool", "operator": "In", "values": ["pool-0", "pool-1", "pool-2"]}
    specs: dict[str, Json] = {
        "requests-only": {},
        "selector-affinity-toleration": {
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "tolerations": [{"key": "example.com/dedicated", "operator": "Exists"}],
            "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [pools]}]}}}},
        "one-per-host": {"affinity": {"podAntiAffinity": {REQUIRED: [{"topologyKey": HOST, **own}]}}},
        "zone-spread": {"topologySpreadConstraints": [by_zone]},
        "zone-and-host-spread": {"topologySpreadConstraints": [by_zone, by_host]},
    }
    containers = [{"name": "main", "resources": {"requests": {"cpu": "750m", "memory": "1500Mi"}}}]
    return [{"apiVersion": "v1", "kind": "Pod", "spec": {"containers": containers, **spec},
             "metadata": {"name": name, "namespace": "team-0", "labels": {"app": "service-800"}}}
            for name, spec in specs.items()]


def fit(workload_file: Path, snapshot: Path | str, piped: Iterable[bytes] = ()) -> Cost:
    start = time.monotonic()
    with subprocess.Popen([RELEASE, "fit", "-f", workload_file, "--snapshot", f"big={snapshot}", "-o", "json"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=1 << 20) as process:
        assert process.stdin and process.stdout
        process.stdin.writelines(piped)
        process.stdin.close()
        report = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"gleaner fit ended with wait status {status}")
    return Cost(time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024,
                json.loads(report)["workloads"][0]["clusters"][0])


def read_files(directory: Path, workload_file: Path, rounds: int) -> None:
    print(f"{NODES:,} nodes and {NODES * PODS_PER_NODE:,} pods; median of {rounds} (YAML: a tenth of that). "
          f"Target for JSON: {TARGET_MB_PER_S} MB/s within {TARGET_MIB} MiB.")
    print(f"{'form':8} {'MB':>6} {'s':>7} {'CPU s':>7} {'MB/s':>6} {'peak MiB':>9}")
    snapshot, answers = directory / "snapshot", []
    for form in ("yaml", "json", "compact"):
        with snapshot.open("wb") as file:
            file.writelines(chunks(NODES // 10 if form == "yaml" else NODES, form))
        costs = [fit(workload_file, snapshot) for _ in range(rounds)]
        megabytes, wall_s = snapshot.stat().st_size / 1e6, statistics.median(cost.wall_s for cost in costs)
        peak_mib = max(cost.peak_mib for cost in costs)
        verdict = "" if form == "yaml" else (
            "met" if megabytes / wall_s >= TARGET_MB_PER_S and peak_mib <= TARGET_MIB else "MISSED")
        cpu_s = statistics.median(cost.cpu_s for cost in costs)
        print(f"{form:8} {megabytes:6.0f} {wall_s:7.2f} {cpu_s:7.2f} {megabytes / wall_s:6.0f} {peak_mib:9.1f}",
              verdict, flush=True)
        answers.append(costs[0].answer)
    if answers[-1] != answers[-2]:
        raise SystemExit(f"the two forms of JSON disagree: {answers}")

    print(f"\n{'one answer for':30} {'replicas':>9} {'accuracy':12} {'us':>6}")
    lines = subprocess.check_output([RELEASE.parent / "bench/fit_query", snapshot, workload_file], text=True)
    for name, replicas, accuracy, microseconds in map(str.split, lines.splitlines()):
        print(f"{name:30} {replicas:>9} {accuracy:12} {microseconds:>6}", flush=True)


def grow(workload_file: Path, factor: int) -> None:
    print(f"\n{'compact, piped':16} {'CPU s':>7} {'peak MiB':>9}")
    costs = []
    for nodes in (NODES, NODES * factor):
        costs.append(fit(workload_file, "-", chunks(nodes, "compact")))
        print(f"{nodes * PODS_PER_NODE:11,} pods {costs[-1].cpu_s:7.2f} {costs[-1].peak_mib:9.1f}", flush=True)
    print(f"{factor} times the size takes {costs[1].cpu_s / costs[0].cpu_s:.1f} times the time and "
          f"{costs[1].peak_mib / costs[0].peak_mib:.1f} times the memory")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--factor", type=int, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="snapshot.") as name:
        workload_file = Path(name) / "workloads.json"
        workload_file.write_text(json.dumps({"kind": "List", "items": workloads()}))
        read_files(Path(name), workload_file, options.rounds)
        grow(workload_file, options.factor)


if __name__ == "__main__":
    main()
