#!/usr/bin/python3
"""A service on a plain host: alone, beside batch work, and beside the same work under `gleaner run`."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

from labkit import RELEASE
from labkit.measure import (ALONE, AWAKE, CPUS, LOAD, Latency, cpu_seconds, cpus_awake, least_weight_cgroup, machine,
                            print_table, probe, spread, yardstick)

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


class Result(NamedTuple):
    latency: Latency
    batch_cores: float


def serve(seconds: float) -> Latency:
    return probe("cpu", seconds, 1500, 200)


def serve_beside(batch: list[str], seconds: float) -> Result:
    with subprocess.Popen(batch, stdout=subprocess.PIPE, cwd="/") as process:
        try:
            assert process.stdout
            pid = int(process.stdout.readline())
            time.sleep(1)
            used_s, start_s = cpu_seconds(pid), time.monotonic()
            latency = serve(seconds)
            return Result(latency, (cpu_seconds(pid) - used_s) / (time.monotonic() - start_s))
        finally:
            process.terminate()


def measure(wrappers: dict[str, list[str]], load: str, rounds: int, seconds: float) -> dict[str, list[Result]]:
    batch = ["sh", "-c", 'echo $$; exec "$@"', "sh", load, "steady", str(4 * CPUS)]
    results: dict[str, list[Result]] = {name: [] for name in (ALONE, AWAKE, *wrappers)}
    for number in range(rounds):
        print(f"round {number + 1} of {rounds}", file=sys.stderr)
        results[ALONE].append(Result(serve(seconds), 0))
        with cpus_awake():
            results[AWAKE].append(Result(serve(seconds), 0))
        for name, wrapper in wrappers.items():
            results[name].append(serve_beside(wrapper + batch, seconds))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2)
    args = parser.parse_args()
    print(f"A service uses 30% of each CPU, 200 us a request. The batch work is {4 * CPUS} busy threads.")
    print(machine(), flush=True)

    with tempfile.TemporaryDirectory() as public, least_weight_cgroup() as cgroup:
        os.chmod(public, 0o755)
        gleaner, load = shutil.copy(RELEASE, public), shutil.copy(LOAD, public)
        join = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(cgroup.directory() / "cgroup.procs")]
        results = measure({
            "beside batch work": [],
            "beside batch work with Kubernetes' least weight": join,
            "beside `gleaner run -- batch`": [gleaner, "run", "--"],
            "beside `nice -n 19 batch`": ["nice", "-n", "19"],
            "beside `chrt --idle 0 batch`": ["chrt", "--idle", "0"],
            "beside `gleaner run -- batch`, without root": [*AS_NOBODY, gleaner, "run", "--quiet", "--"],
        }, load, args.rounds, args.seconds)

    alone_us = yardstick(*([each.latency for each in results[name]] for name in (ALONE, AWAKE))).p99_us
    print()
    print_table(["The service runs", "p99, us", "p99 / best alone", "Cores harvested"],
                [[name, f"{statistics.median(each.latency.p99_us for each in rounds):.0f}",
                  spread(each.latency.p99_us / alone_us for each in rounds),
                  f"{statistics.median(each.batch_cores for each in rounds):.2f}"]
                 for name, rounds in results.items()])


if __name__ == "__main__":
    main()
