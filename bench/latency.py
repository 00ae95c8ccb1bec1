#!/usr/bin/python3
"""A service's tail latency and batch throughput, in Kubernetes' cgroup layout with the real agent."""

import argparse
import contextlib
import random
import re
import signal
import socket
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from labkit import REPO, Cgroup, Json, Lab, Pod, SimulatedNode, batch_pod, plain_pod, require_tool, wait_until
from labkit.measure import (ALONE, AWAKE, CPUS, LOAD, Latency, cpus_awake, lab_in_background, machine, probe, spread,
                            table, yardstick)
from labkit.simulated import set_shares

# The agent's config for each way to run batch work. Stock Kubernetes has no agent.
MODES: dict[str, Json | None] = {
    "stock": None,
    "cfsQuota": {"resourceUsedThresholdWithBE": {"cpuSuppressPolicy": "cfsQuota"}, "gleaner": {"isolation": "none"}},
    "adaptive": {},
}
LOADS = ("steady", "bursty", "stream")
BATCH_PODS = 2
REDIS_PORT = 6390
WARM_UP_S = 1.3  # a new agent takes a second for its first sample

Service = Callable[[float], Latency]


class Result(NamedTuple):
    latency: Latency
    batch_cores: float


Results = dict[tuple[str, str, str], list[Result]]  # by service, load and mode


def service_pod(node: SimulatedNode, name: str) -> Pod:
    return node.add_pod(plain_pod(name, requests={"cpu": f"{CPUS * 400}m"}))


def start_redis(node: SimulatedNode) -> None:
    argv = [require_tool("redis-server"), "--bind", "127.0.0.1", "--port", str(REDIS_PORT), "--save", ""]
    with node.lab.network():
        node.spawn(service_pod(node, "redis").container_cgroup(), argv, stdout=subprocess.DEVNULL, cwd=node.dir)
        link = wait_until(lambda: socket.create_connection(("127.0.0.1", REDIS_PORT)), "Redis")
    with link:
        for key in range(10000):
            link.sendall(f"SET key:{key} {'v' * 1024}\r\n".encode())
            assert link.recv(64) == b"+OK\r\n"


def start_service(node: SimulatedNode, name: str) -> Service:
    """For Redis the probe is the client, in a service pod of its own."""
    per_second, argument = {"cpu": (1500, 200), "cache": (500, 8000), "redis": (2500, REDIS_PORT)}[name]
    if name == "redis":
        start_redis(node)
    cgroup = service_pod(node, "probe").container_cgroup()

    def serve(seconds: float) -> Latency:
        with node.lab.network():
            return probe(name, seconds, per_second, argument, preexec_fn=cgroup.join)

    return serve


class Batch:
    """New batch pods, each holding every kind of load, stopped."""

    def __init__(self, node: SimulatedNode, loads: list[str]) -> None:
        self.pods = [node.add_pod(batch_pod(f"batch{i}", mcpu=CPUS * 1000, memory=f"{CPUS}Gi"))
                     for i in range(BATCH_PODS)]
        cgroups = [pod.container_cgroup() for pod in self.pods]  # the API server gets no CPU while they run
        self.processes = {load: [node.spawn(cgroup, [LOAD, load, 4 * CPUS // BATCH_PODS]) for cgroup in cgroups]
                          for load in loads}
        time.sleep(0.3)  # for their threads to start and their memory to be touched
        for load in loads:
            self.signal(load, signal.SIGSTOP)

    def signal(self, load: str, number: int) -> None:
        for process in self.processes[load]:
            process.send_signal(number)

    @contextlib.contextmanager
    def running(self, load: str) -> Iterator[None]:
        self.signal(load, signal.SIGCONT)
        yield
        self.signal(load, signal.SIGSTOP)

    def measure(self, serve: Service, seconds: float) -> Result:
        used_ns, start_ns = self.usage_ns(), time.monotonic_ns()
        latency = serve(seconds)
        return Result(latency, (self.usage_ns() - used_ns) / (time.monotonic_ns() - start_ns))

    def usage_ns(self) -> int:
        return sum(pod.cgroup.usage_ns() for pod in self.pods)


def measure_mode(node: SimulatedNode, serve: Service, mode: str, loads: list[str], seconds: float) -> dict[str, Result]:
    config = MODES[mode]
    batch = Batch(node, loads)
    agent = None if config is None else node.start_agent(config, wait=False)
    if agent:
        serve(WARM_UP_S)
        agent.wait_ready()
        assert all(pod.cgroup.memory_limit_bytes() for pod in batch.pods), agent.log()
    results = {}
    for load in loads:
        with batch.running(load):
            serve(0.2)
            results[load] = batch.measure(serve, seconds)
    if agent:
        for decision in re.findall(r"suppress: (batch CPU.*)", agent.log()):
            print(f"{mode}: {decision}", file=sys.stderr)
        agent.stop()
    for pod in batch.pods:
        pod.delete()
    assert node.qos_cgroup("BestEffort").quota_us() is None
    return results


@contextlib.contextmanager
def shield(node: SimulatedNode) -> Iterator[None]:
    """Makes the node outweigh all else on this machine. This process and its agents become its only daemons."""
    path = re.findall(r"^(?:0:|\d+:(?:.*,)?cpu(?:,.*)?):(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)[0]
    daemons = (node.top / "system").make()
    set_shares(node.top, 100_000)
    daemons.write("cgroup.procs", 0)
    try:
        yield
    finally:
        Cgroup(path).write("cgroup.procs", 0)


def measure_service(lab: Lab, name: str, args: argparse.Namespace, results: Results) -> None:
    loads = ["stream"] if name == "cache" else args.loads
    order = random.Random(1)
    with SimulatedNode(lab) as node, shield(node) if args.shield else contextlib.nullcontext():
        serve = start_service(node, name)
        for number in range(args.rounds):
            print(f"{name}: round {number + 1} of {args.rounds}", file=sys.stderr)
            for mode in order.sample([ALONE, AWAKE, *args.modes], 2 + len(args.modes)):
                if mode in (ALONE, AWAKE):
                    with cpus_awake() if mode == AWAKE else contextlib.nullcontext():
                        results[name, "none", mode].append(Result(serve(args.seconds), 0))
                    continue
                for load, result in measure_mode(node, serve, mode, loads, args.seconds).items():
                    results[name, load, mode].append(result)


class Row(NamedTuple):
    load: str
    mode: str
    ratios: list[float]  # p99 / alone, a value for each round
    cores: list[float]


def targets(measured: list[Row]) -> list[list[str]]:
    """What `adaptive` is meant to reach, for the loads and modes that were measured."""
    p99 = {(row.load, row.mode): statistics.median(row.ratios) for row in measured}
    cores = {(row.load, row.mode): statistics.median(row.cores) for row in measured}
    rows = []

    def check(load: str, figures: dict[tuple[str, str], float], other: str | None, limit: float) -> None:
        if (load, "adaptive") in figures and (other is None or (load, other) in figures):
            ratio = figures[load, "adaptive"] / (figures[load, other] if other else 1)
            what, met = ("p99 at most", ratio <= limit) if figures is p99 else ("cores at least", ratio >= limit)
            rows.append([f"{load}: {what} {limit:.2f} × {other or ALONE}", f"{ratio:.2f}", "met" if met else "missed"])

    for load in ("steady", "bursty"):
        check(load, p99, None, 1.1)
        check(load, cores, "stock", 0.9)
    check("steady", cores, "cfsQuota", 2)
    check("stream", p99, "stock", 1)
    return rows


def report(results: Results, service: str, args: argparse.Namespace) -> str:
    _, p99_us, p999_us, _ = yardstick(*([each.latency for each in results[service, "none", mode]]
                                        for mode in (ALONE, AWAKE)))
    rows, measured = [], []
    for load in ("none", *LOADS):
        for mode in (ALONE, AWAKE, *MODES):
            if rounds := results.get((service, load, mode)):
                ratios, cores = [each.latency.p99_us / p99_us for each in rounds], [each.batch_cores for each in rounds]
                rows.append([load, mode, spread(ratios), spread((each.latency.p999_us / p999_us for each in rounds), 1),
                             spread(cores), f"{statistics.median(each.latency.stolen_pct for each in rounds):.1f}"])
                measured.append(Row(load, mode, ratios, cores))
    return "\n\n".join([
        f"`bench/latency.py --services {service} --rounds {args.rounds} --seconds {args.seconds:g}"
        f"{' --shield' if args.shield else ''}` on {machine()}.\n"
        f"Alone at its best, p99 is {p99_us:.0f} us and p99.9 is {p999_us:.0f} us.",
        table(["Batch", "Under", "p99 / alone", "p99.9 / alone", "Batch cores", "Stolen, %"], rows),
        table(["Target for `adaptive`", "Measured", ""], targets(measured))])


def record(service: str, text: str) -> None:
    page = REPO / "docs/benchmarks.md"
    before, start, rest = page.read_text().partition(f"<!-- {service} -->\n")
    if start:
        page.write_text(f"{before}{start}{text}\n\n{rest[rest.index('<!-- end -->'):]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--services", nargs="+", choices=["cpu", "redis", "cache"], default=["cpu", "redis", "cache"])
    parser.add_argument("--loads", nargs="+", choices=LOADS, default=list(LOADS))
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--seconds", type=float, default=1.5)
    parser.add_argument("--record", action="store_true", help="put the results in docs/benchmarks.md")
    parser.add_argument("--shield", action="store_true", help="keep this machine's other processes off the CPUs")
    args = parser.parse_args()
    results: Results = defaultdict(list)
    with lab_in_background() as lab:
        for name in args.services:
            measure_service(lab, name, args, results)
            text = report(results, name, args)
            print(f"\n{text}", flush=True)
            if args.record:
                record(name, text)


if __name__ == "__main__":
    main()
