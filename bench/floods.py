#!/usr/bin/python3
"""A service's p99 beside batch work that floods the disk or the page cache, or forks without end.

Each case is one boot of a stock kernel in virtual time, with the real agent. docs/disk.md explains the cases.
"""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import NamedTuple

from labkit import REPO, Json, batch_pod, plain_pod, vtime
from labkit.measure import print_table

TARGET = 1.25
FAILED_US = 3_600_000_000
IDLE = {"gleaner": {"disk": {"ioPriority": "idle"}}}


def blocks(where: str, settings: Json) -> Json:
    block = {"name": "/dev/slow", "type": "device", "ioCfg": settings}
    return {"resourceQOSStrategy": {where: {"blkioQOS": {"enable": True, "blocks": [block]}}}}


def iocost(iops: int, latency_us: int) -> Json:
    """The disk does 4,000 requests a second. iocost is told of fewer, so that its queue stays short."""
    model = {f"model{way}{kind}": amount for way in ("Read", "Write")
             for kind, amount in (("BPS", "1G"), ("SeqIOPS", iops), ("RandIOPS", iops))}
    return blocks("cgroupRoot", {"enableUserModel": True, "readLatency": latency_us, "writeLatency": latency_us,
                                 **model})


class Case(NamedTuple):
    flood: str
    services: Sequence[str]
    per_second: int
    requests: int  # of each service, in each phase
    unit: str  # of batch work's progress
    settings: Sequence[str] = ("defaults",)
    scheduler: str = "mq-deadline"
    modules: Sequence[str] = ()
    batch_memory: str | None = None  # of each batch pod


SETTINGS = {"defaults": {}, "idle": IDLE, "limits": blocks("beClass", {"readIOPS": 500, "writeIOPS": 500}),
            "iocost": iocost(3000, 1500), "iocost+idle": iocost(3000, 1500) | IDLE,
            "tight": iocost(1000, 1100), "tight+idle": iocost(1000, 1100) | IDLE}
CASES = {
    "disk": Case("disk", ["disk"], 100, 1000, "IOPS", ["defaults", "idle", "limits", "iocost"]),
    "tuned": Case("disk", ["disk"], 100, 1000, "IOPS", ["iocost+idle", "tight", "tight+idle"]),
    "bfq": Case("disk", ["disk"], 100, 1000, "IOPS", scheduler="bfq", modules=["bfq"]),
    "journal": Case("journal", ["commit"], 10, 150, "IOPS", ["defaults", "idle"], modules=["crc32c_generic", "ext4"]),
    "cache": Case("cache", ["cache"], 200, 1000, "MiB/s"),
    "cache-256Mi": Case("cache", ["cache"], 200, 1000, "MiB/s", batch_memory="256Mi"),
    "forks": Case("forks", ["cpu", "spawn"], 500, 2000, "mCPU"),
}


def pods(case: Case) -> dict[str, Json]:
    return {"2": plain_pod("service", requests={"cpu": "250m", "memory": "300Mi"}),
            "3": plain_pod("other", requests={"cpu": "250m"}),
            "5": batch_pod("batch1", mcpu=1000, memory=case.batch_memory),
            "6": batch_pod("batch2", mcpu=1000, memory=case.batch_memory),
            "7": plain_pod("agent", requests={"cpu": "50m"})}


def make_script(case: Case, share: float) -> str:
    lines = [*((REPO / f"bench/vtime/{part}.sh").read_text() for part in ("disks", "floods")),
             f"SCHEDULER={case.scheduler}", "sleep 15",  # the kernel's work after boot would spoil the first figure
             f"{case.flood}_set_up"]
    for phase in ("alone", "without", *case.settings):
        lines += [f"configure '{json.dumps(SETTINGS[phase])}'"] if phase in SETTINGS else []
        lines += ["warm"] if phase == "alone" else ["warm", f"{case.flood}_start"]
        lines += [f"measure {phase}-{service} {service} {case.per_second} "
                  f"{int(share * case.requests * 1000 / case.per_second)}" for service in case.services]
        lines += ['empty "$BATCH1" "$BATCH2"']
    return "\n".join([*lines, 'say release "$(uname -r)"', ""])


def run_case(kernel: str, name: str, args: argparse.Namespace) -> list[list[str]]:
    case, rows = CASES[name], []
    outcome = vtime.boot(kernel, make_script(case, args.scale), tools=("fio", "mke2fs"),
                         files=vtime.listed_node(pods(case)), modules=("configfs", "null_blk", *case.modules))
    for service in case.services:
        alone_us = outcome.numbers(f"alone-{service}")[0]
        for phase in ("without", *case.settings):
            p99_us, _, progress, reads = outcome.numbers(f"{phase}-{service}")
            rows.append([outcome("release").partition("+")[0].removesuffix("-amd64"), name, service, str(alone_us),
                         phase, "fails" if p99_us >= FAILED_US else f"{p99_us / alone_us:.2f}",
                         "" if phase == "without" else "met" if p99_us <= TARGET * alone_us else "missed",
                         str(reads), f"{progress} {case.unit}"])
    if args.log:
        print(outcome.console, *rows, sep="\n", file=sys.stderr)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", nargs="+", default=["6.12"], help="series, as `lab/stock` takes them")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of requests")
    parser.add_argument("--log", action="store_true", help="show the guests' consoles, with the agent's log")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    args = parser.parse_args()
    with ThreadPoolExecutor(args.jobs) as pool:
        boots = list(pool.map(lambda each: run_case(each[0], each[1], args), product(args.kernels, args.cases)))
    print_table(["Linux", "Flood", "Service", "p99 alone, µs", "Gleaner", "Times alone", f"{TARGET} times",
                 "Its reads", "Batch work"], [row for boot in boots for row in boot])


if __name__ == "__main__":
    main()
