"""What the node benchmarks share: the probe, CPU time and tables."""

import os
import re
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .cgroup import UNIFIED
from .tools import REPO, Arg, run

PROBE = REPO / "build/bench/probe"
LOAD = REPO / "build/bench/load"
CPUS = len(os.sched_getaffinity(0))


class Latency(NamedTuple):
    p50_us: float
    p99_us: float
    p999_us: float


def probe(kind: str, seconds: float, per_second: int, argument: Arg, **options: Any) -> Latency:
    """Runs bench/probe.c with a thread for each CPU; takes Popen's options."""
    argv: list[Arg] = [PROBE, kind, CPUS, str(seconds), per_second, argument]
    return Latency(*map(float, run(argv, **options).stdout.split()))


def cpu_seconds(pid: int) -> float:
    """The CPU time of a process's live threads, to the nanosecond."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    smt = Path("/sys/devices/system/cpu/smt/active")
    return (f"{CPUS} CPUs ({model[1] if model else os.uname().machine}), "
            f"SMT {'on' if smt.exists() and smt.read_text().strip() == '1' else 'off'}, "
            f"Linux {os.uname().release}, cgroup {'v2' if UNIFIED else 'v1'}")


def spread(values: Iterable[float], digits: int = 2) -> str:
    """The median, then the least and the most."""
    ordered = sorted(values)
    return f"{statistics.median(ordered):.{digits}f} ({ordered[0]:.{digits}f} to {ordered[-1]:.{digits}f})"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """In Markdown, padded so that it reads on a terminal too."""
    lines = [header, *rows]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths)) + " |", flush=True)
