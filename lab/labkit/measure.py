"""What the node benchmarks share: the probe, CPU time and tables."""

import contextlib
import os
import re
import secrets
import statistics
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .cgroup import UNIFIED, Cgroup
from .cluster import Lab
from .simulated import set_shares
from .tools import REPO, Arg, run

PROBE = REPO / "build/bench/probe"
LOAD = REPO / "build/bench/load"
ALONE, AWAKE = "alone", "alone, CPUs kept awake"
CPUS = len(os.sched_getaffinity(0))


class Latency(NamedTuple):
    p50_us: float
    p99_us: float
    p999_us: float
    stolen_pct: float  # of the CPUs' time meanwhile, by a hypervisor


def _stolen_s() -> float:
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def probe(kind: str, seconds: float, per_second: int, argument: Arg, threads: int = CPUS, **options: Any) -> Latency:
    """Runs bench/probe.c, by default with a thread for each CPU; takes Popen's options."""
    argv: list[Arg] = [PROBE, kind, threads, str(seconds), per_second, argument]
    before_s = _stolen_s()
    p50_us, p99_us, p999_us = map(float, run(argv, **options).stdout.split())
    return Latency(p50_us, p99_us, p999_us, 100 * (_stolen_s() - before_s) / seconds / CPUS)


@contextlib.contextmanager
def least_weight_cgroup() -> Iterator[Cgroup]:
    """A cgroup with the weight of a BestEffort pod. Its processes are killed at the end."""
    cgroup = Cgroup(f"/idle{secrets.token_hex(4)}").make()
    try:
        set_shares(cgroup, 2)
        yield cgroup
    finally:
        cgroup.destroy()


@contextlib.contextmanager
def idle_cgroup() -> Iterator[Cgroup]:
    """One that yields to everything else."""
    with least_weight_cgroup() as cgroup:
        if cgroup.file("cpu.idle").exists():
            cgroup.write("cpu.idle", 1)
        yield cgroup


@contextlib.contextmanager
def lab_in_background() -> Iterator[Lab]:
    """A lab without a kubelet whose processes yield to all others: a real control plane is on other machines."""
    with idle_cgroup() as cgroup, Lab.up() as lab:
        init_pid = (lab.dir / "ns.pid").read_text().split()[0]
        for pid in Path(f"/proc/{init_pid}/task/{init_pid}/children").read_text().split():
            cgroup.write("cgroup.procs", pid)
        yield lab


@contextlib.contextmanager
def cpus_awake() -> Iterator[None]:
    """Keeps the CPUs from halting, as idle=poll would.

    A halted CPU is slow to wake, a virtual one very slow, so a service can be faster beside batch work than alone.
    The fair yardstick is the better of alone and alone with this.
    """
    with idle_cgroup() as cgroup:
        pollers = [subprocess.Popen(["taskset", "-c", str(cpu), LOAD, "awake", "1"], preexec_fn=cgroup.join)
                   for cpu in os.sched_getaffinity(0)]
        time.sleep(0.1)
        yield
    for poller in pollers:
        poller.wait()


def yardstick(*references: Sequence[Latency]) -> Latency:
    """For each figure, the least of the references' medians."""
    return Latency(*(min(statistics.median(each[figure] for each in rounds) for rounds in references)
                     for figure in range(len(Latency._fields))))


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


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """In Markdown, padded so that it reads on a terminal too."""
    lines = [header, *rows]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(table(header, rows), flush=True)
