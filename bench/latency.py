#!/usr/bin/python3
"""A service's tail latency and batch throughput, in Kubernetes' cgroup layout with the real agent."""

import argparse
import contextlib
import random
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

import latency_chart
from labkit import Json, Lab, Pod, SimulatedNode, batch_pod, plain_pod, require_tool, wait_until
from labkit.measure import (ALONE, AWAKE, CPUS, LOAD, Latency, cpus_awake, lab_in_background, machine, print_table,
                            probe, spread, yardstick)

# The agent's config for each way to run batch work. Stock Kubernetes has no agent.
MODES: dict[str, Json | None] = {
    "stock": None,
    "cfsQuota": {"resourceUsedThresholdWithBE": {"cpuSuppressPolicy": "cfsQuota"}, "gleaner": {"isolation": "none"}},
    "adaptive": {},
    "adaptive, before Linux 6.12": {"gleaner": {"isolation": "cpuIdle"}},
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
        if cuts := agent.metrics().total("gleaner_adaptive_cuts_total"):
            print(f"{mode}: {cuts:.0f} cuts", file=sys.stderr)
        agent.stop()
    for pod in batch.pods:
        pod.delete()
    assert node.qos_cgroup("BestEffort").quota_us() is None
    return results


def measure_service(lab: Lab, name: str, args: argparse.Namespace, results: Results) -> None:
    loads = ["stream"] if name == "cache" else args.loads
    order = random.Random(1)
    with SimulatedNode(lab) as node:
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


def report(results: Results, service: str) -> list[latency_chart.Bar]:
    _, p99_us, p999_us, _ = yardstick(*([each.latency for each in results[service, "none", mode]]
                                        for mode in (ALONE, AWAKE)))
    print(f"\nService: {service}. Alone at its best, p99 is {p99_us:.0f} us and p99.9 is {p999_us:.0f} us.\n")
    rows, bars = [], []
    for load in ("none", *LOADS):
        for mode in (ALONE, AWAKE, *MODES):
            if rounds := results.get((service, load, mode)):
                ratios, cores = [each.latency.p99_us / p99_us for each in rounds], [each.batch_cores for each in rounds]
                rows.append([load, mode, spread(ratios), spread((each.latency.p999_us / p999_us for each in rounds), 1),
                             spread(cores), f"{statistics.median(each.latency.stolen_pct for each in rounds):.1f}"])
                bars.append(latency_chart.Bar(load, mode, ratios, cores))
    print_table(["Batch", "Under", "p99 / alone", "p99.9 / alone", "Batch cores", "Stolen, %"], rows)
    return bars


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--services", nargs="+", choices=["cpu", "redis", "cache"], default=["cpu", "redis", "cache"])
    parser.add_argument("--loads", nargs="+", choices=LOADS, default=list(LOADS))
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--seconds", type=float, default=1.5)
    parser.add_argument("--chart", type=Path, help="draw the cpu service's results in this SVG file")
    args = parser.parse_args()
    print(f"{machine()}. Median (least to most) of {args.rounds} rounds of {args.seconds:g} s.")
    results: Results = defaultdict(list)
    with lab_in_background() as lab:
        for name in args.services:
            measure_service(lab, name, args, results)
            bars = report(results, name)
            if args.chart and name == "cpu":
                args.chart.write_text(latency_chart.draw(bars, CPUS))


if __name__ == "__main__":
    main()
