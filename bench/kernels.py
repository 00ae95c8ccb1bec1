#!/usr/bin/python3
"""Services' tail latency beside batch work on Debian's stock kernels, in virtual time. docs/kernels.md explains it."""

import argparse
import hashlib
import json
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import kernels_report
from kernels_report import Cell, Sample
from labkit import RELEASE, REPO, Json, vtime

SERVICES = ("cpu", "rpc", "redis", "nginx", "mixed")
# These two treat every service alike, which saves some time.
FEWER_SERVICES = {"run": ("rpc", "redis"), "koordinator": SERVICES[:4]}
LOADS = ("steady", "bursty", "forks")
CACHE = REPO / "build/kernel-results"
KOORDINATOR = {"resourceUsedThresholdWithBE": {"cpuSuppressPolicy": "cfsQuota"}, "gleaner": {"isolation": "none"}}


def agent(config: Json) -> str:
    return f"start_agent '{json.dumps(config)}'; sleep 6"


# What each mode does in the guest before anything runs. Modes can be joined with "+".
MODES = {
    "alone": "",
    "stock": "",
    "fifo": "SERVICE_PREFIX='chrt --fifo 1'",
    "koordinator": agent(KOORDINATOR),
    "agent": agent({}),
    "run": "BATCH_PREFIX='gleaner run'",
    **{name: agent({"gleaner": {"isolation": name}}) for name in ("preempt", "withoutBPF", "cpuIdle", "schedIdle")},
    "guaranteed": "pod $GUARANTEED $((10 * CPUS))",  # an idle pod, which keeps the agent from raising a weight
    # Single settings, made without Gleaner.
    "podidle": "echo 1 | tee $BATCH1/cpu.idle >$BATCH2/cpu.idle",
    "qosidle": "echo 1 >$PODS/besteffort/cpu.idle",
    "boost": "echo 10000 >$PODS/burstable/cpu.weight",
    "threadidle": "BATCH_PREFIX='chrt --idle 0'",
    "short": "BATCH_SUFFIX=short",
    "hrtick": "echo HRTICK >/sys/kernel/debug/sched/features",
}


class Boot(NamedTuple):
    kernel: str
    cpus: int
    mode: str
    script: str
    log: bool


def make_script(cpus: int, mode: str, args: argparse.Namespace) -> str:
    milliseconds = args.requests // cpus  # each CPU gets a request a millisecond
    lines = [(REPO / "bench/vtime/measure.sh").read_text(), *(MODES[part] for part in mode.split("+")),
             *(f"start_{name}" for name in ("redis", "nginx") if name in args.services),
             f"TRACE_FROM_US={args.trace or ''}",
             "sleep 15"]  # the kernel's work after boot would spoil the first figure
    services = [name for name in args.services if name in FEWER_SERVICES.get(mode, SERVICES)]
    # Mixed services can lead the agent to cut batch work, which must not carry over to the others.
    for group in filter(None, [[name for name in services if (name == "mixed") == last] for last in (False, True)]):
        lines += ["add_other_classes"] * (group == ["mixed"])
        for load in ["none"] if mode == "alone" else args.loads:
            lines += [] if mode == "alone" else [f"start_batch {load}"]
            lines += [f"measure {name} {load} {milliseconds} {seed}" for name in group for seed in range(args.runs)]
            lines += ["stop_batch"]
    return "\n".join([*lines, 'say release "$(uname -r)"', ""])


def run_boot(boot: Boot) -> list[list[str]]:
    """The results are kept under a digest of all that the guest is given, so a rerun measures only what has changed."""
    programs = [*sorted(RELEASE.parent.glob("bench/vtime-*[a-z][a-z]")), REPO / "bench/vtime/node.sh"]
    if boot.mode == "run" or "start_agent '" in boot.script:
        programs.append(RELEASE)
    digest = hashlib.sha256(repr((boot.cpus, boot.script, vtime.kernel_image(boot.kernel).name)).encode())
    for program in programs:
        digest.update(program.read_bytes())
    kept = CACHE / f"{digest.hexdigest()}.json"
    if boot.log and boot.mode not in kernels_report.TARGETS or not kept.exists():
        print(f"Linux {boot.kernel}, {boot.cpus} CPUs, {boot.mode}", file=sys.stderr)
        outcome = vtime.boot(boot.kernel, boot.script, boot.cpus, tools=("chrt", "nginx", "redis-server"))
        if boot.log:
            print(outcome.console, file=sys.stderr)
        CACHE.mkdir(exist_ok=True)
        kept.write_text(json.dumps(outcome.results))
    results: list[list[str]] = json.loads(kept.read_text())
    return results


def measure(boots: Sequence[Boot], jobs: int) -> kernels_report.Results:
    results: kernels_report.Results = {}
    with ThreadPoolExecutor(jobs) as pool:
        for boot, lines in zip(boots, pool.map(run_boot, boots)):
            release = lines[-1][1].partition("+")[0].removesuffix("-amd64")
            for kind, *words in lines:
                if kind == "trace":
                    print(*words)
                elif kind == "cell":
                    cell = Cell(release, boot.cpus, words[0], words[1], boot.mode)
                    results.setdefault(cell, []).append(Sample(*map(int, words[3:])))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", nargs="+", help="series such as 6.12, or files; else the four of `lab/stock`")
    parser.add_argument("--cpus", nargs="+", type=int, choices=(1, 2, 4), default=[1, 4])
    parser.add_argument("--services", nargs="+", choices=SERVICES, default=SERVICES)
    parser.add_argument("--loads", nargs="+", choices=LOADS, default=LOADS)
    parser.add_argument("--modes", nargs="+", default=["stock", "koordinator", "agent", "run"],
                        help=f"of {', '.join(MODES)}; join them with +")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--requests", type=int, default=2400, help="in each run")
    parser.add_argument("--trace", type=int, metavar="US", help="show what ran before the first request this slow")
    parser.add_argument("--log", action="store_true", help="show the guests' consoles, with the agent's log")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--record", action="store_true", help="put the results in docs/, the chart too")
    args = parser.parse_args()
    if args.record and (args.services, args.loads, args.modes, args.cpus) != tuple(
            map(parser.get_default, ("services", "loads", "modes", "cpus"))):
        parser.error("--record needs every service, load, mode and number of CPUs")
    if unknown := {part for mode in args.modes for part in mode.split("+")} - MODES.keys():
        parser.error(f"no such mode: {', '.join(sorted(unknown))}")

    boots = [Boot(kernel, cpus, mode, make_script(cpus, mode, args), args.log)
             for cpus in args.cpus for kernel in args.kernels or vtime.series()
             for mode in dict.fromkeys([kernels_report.yardstick(cpus), *args.modes])
             if mode != "koordinator" or cpus == 1]
    results = measure(boots, args.jobs)
    print(kernels_report.every_cell(results))
    if {"stock", "agent"} <= set(args.modes):
        print(f"\n{kernels_report.targets(results)}")
    if args.record:
        kernels_report.record(results)


if __name__ == "__main__":
    main()
