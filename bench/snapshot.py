#!/usr/bin/python3
"""How fast and in how little memory `gleaner fit` reads a snapshot, how both grow, and what one answer then costs.

The cluster has 5,000 nodes and 150,000 pods. Files are read from the page cache, and timed by the clock. The
snapshot ten times that size is piped in as it is made, so there the measure is gleaner's own CPU time.
"""

import argparse
import json
import math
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
TARGET_JOB_MS = 20
TARGET_RATIO = 1.1
PARTS = ("forms", "counts", "jobs", "growth")
FIT_QUERY = RELEASE.parent / "bench/fit_query"

JOB_PODS = 1000
LARGE_PODS_MAX = 260
JOB_KINDS = ("in-a-pool", "partly-anywhere", "with-rules")


@dataclass
class Cost:
    wall_s: float
    cpu_s: float
    peak_mib: float
    answer: Json


@dataclass
class Timing:
    name: str
    replicas: int
    word: str
    us: int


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


def job_set(name: str, kind: str, large: int) -> Json:
    """Large, medium and small pods that compete for a seventh of the nodes, whose room varies.

    In the second kind the small ones may use any node. In the third, no two medium or large ones share a host.
    """
    def role(size: str, pods: int, cpus: int, gib: int) -> Json:
        requests = {"cpu": cpus, "memory": f"{gib}Gi"}
        spec: Json = {"containers": [{"name": "main", "resources": {"requests": requests}}]}
        if size != "small" or kind != "partly-anywhere":
            spec["nodeSelector"] = {"example.com/pool": "pool-1"}
        if size != "small" and kind == "with-rules":
            others = {"matchExpressions": [{"key": "size", "operator": "In", "values": ["medium", "large"]}]}
            spec["affinity"] = {"podAntiAffinity": {REQUIRED: [{"topologyKey": HOST, "labelSelector": others}]}}
        return {"name": size, "template": {"spec": {"parallelism": pods, "completions": pods, "template": {
            "metadata": {"labels": {"size": size}}, "spec": spec}}}}

    medium = {"in-a-pool": 400, "partly-anywhere": 600, "with-rules": 250}[kind]
    roles = [role("small", JOB_PODS - medium - large, 11, 20), role("medium", medium, 19, 60),
             role("large", large, 30, 100)]
    return {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "spec": {"replicatedJobs": roles},
            "metadata": {"name": name, "namespace": "team-0"}}


def saved(directory: Path, objects: list[Json], name: str = "jobs") -> Path:
    path = directory / f"{name}.json"
    path.write_text(json.dumps({"kind": "List", "items": objects}))
    return path


def write_snapshot(snapshot: Path, form: str) -> None:
    with snapshot.open("wb") as file:
        file.writelines(chunks(NODES // 10 if form == "yaml" else NODES, form))


def fit(workload_file: Path, snapshot: Path | str, piped: Iterable[bytes] = (), gleaner: Path = RELEASE) -> Cost:
    start = time.monotonic()
    with subprocess.Popen([gleaner, "fit", "-f", workload_file, "--snapshot", f"big={snapshot}", "-o", "json"],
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


def read_files(snapshot: Path, workload_file: Path, rounds: int) -> None:
    """Leaves the snapshot as compact JSON."""
    print(f"{NODES:,} nodes and {NODES * PODS_PER_NODE:,} pods; median of {rounds} (YAML: a tenth of that). "
          f"Target for JSON: {TARGET_MB_PER_S} MB/s within {TARGET_MIB} MiB.")
    print(f"{'form':8} {'MB':>6} {'s':>7} {'CPU s':>7} {'MB/s':>6} {'peak MiB':>9}")
    answers = []
    for form in ("yaml", "json", "compact"):
        write_snapshot(snapshot, form)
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


def timed(program: Path, snapshot: Path, workload_file: Path, *options: str) -> list[Timing]:
    lines = subprocess.check_output([program, snapshot, workload_file, *options], text=True).splitlines()
    return [Timing(name, int(replicas), word, int(us)) for name, replicas, word, us in map(str.split, lines)]


def time_counts(snapshot: Path, workload_file: Path) -> None:
    print(f"\n{'one answer for':30} {'replicas':>9} {'accuracy':12} {'us':>6}")
    for row in timed(FIT_QUERY, snapshot, workload_file):
        print(f"{row.name:30} {row.replicas:9} {row.word:12} {row.us:6}", flush=True)


def print_answers(rows: list[Timing], target_ms: int) -> None:
    for row in rows:
        met = row.us < target_ms * 1000 and row.word != "undetermined"
        print(f"{row.name:30} {row.replicas:9} {row.word:12} {row.us / 1000:6.1f}", "met" if met else "MISSED",
              flush=True)


def tightest(snapshot: Path, directory: Path) -> dict[str, int]:
    """For each kind of job, the most large pods with which it still fits."""
    jobs = [job_set(f"{kind}-{large}", kind, large) for kind in JOB_KINDS for large in range(1, LARGE_PODS_MAX)]
    done = subprocess.run([RELEASE, "fit", "-f", saved(directory, jobs), "--snapshot", f"big={snapshot}", "-o", "json"],
                          stdout=subprocess.PIPE)
    fitting = {job["name"] for job in json.loads(done.stdout)["workloads"] if job["verdict"] == "fits"}
    return {kind: max(large for large in range(LARGE_PODS_MAX) if f"{kind}-{large}" in fitting) for kind in JOB_KINDS}


def time_jobs(snapshot: Path, directory: Path) -> None:
    print(f"\nJobs of 3 roles and {JOB_PODS:,} pods. Target: {TARGET_JOB_MS} ms.")
    print(f"{'whole answer for':30} {'pods':>9} {'verdict':12} {'ms':>6}")
    jobs = [job_set(f"{kind}-{case}", kind, large) for kind, most in tightest(snapshot, directory).items()
            for case, large in (("roomy", 1), ("tightest", most), ("one-too-large", most + 1))]
    print_answers(timed(FIT_QUERY, snapshot, saved(directory, jobs)), TARGET_JOB_MS)


def compare(before: Path, snapshot: Path, workload_file: Path, rounds: int) -> None:
    """The two builds take turns, and each counts with its best round."""
    best: dict[str, list[float]] = {}
    for _ in range(rounds):
        for side, (gleaner, query) in enumerate([(before / "gleaner", before / "fit_query"), (RELEASE, FIT_QUERY)]):
            cost = fit(workload_file, snapshot, gleaner=gleaner)
            figures = {"loading, ms": cost.wall_s * 1000, "loading, CPU ms": cost.cpu_s * 1000}
            figures |= {f"{row.name}, us": row.us for row in timed(query, snapshot, workload_file)}
            for name, figure in figures.items():
                pair = best.setdefault(name, [math.inf, math.inf])
                pair[side] = min(pair[side], figure)
    print(f"\n{'best of ' + str(rounds):34} {'before':>7} {'now':>7} {'ratio':>6}")
    for name, (old, new) in best.items():
        print(f"{name:34} {old:7.0f} {new:7.0f} {new / old:6.2f}", "met" if new <= old * TARGET_RATIO else "MISSED")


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
    parser.add_argument("--only", choices=PARTS, action="append", help="run this part; may be repeated")
    parser.add_argument("--before", type=Path, help="a directory with another build's gleaner and fit_query")
    options = parser.parse_args()
    parts = options.only or PARTS
    with tempfile.TemporaryDirectory(prefix="snapshot.") as name:
        directory = Path(name)
        snapshot, workload_file = directory / "snapshot", saved(directory, workloads(), "workloads")
        if "forms" in parts:
            read_files(snapshot, workload_file, options.rounds)
        else:
            write_snapshot(snapshot, "compact")
        if "counts" in parts:
            time_counts(snapshot, workload_file)
        if "jobs" in parts:
            time_jobs(snapshot, directory)
        if options.before:
            compare(options.before, snapshot, workload_file, options.rounds)
        if "growth" in parts:
            grow(workload_file, options.factor)


if __name__ == "__main__":
    main()
