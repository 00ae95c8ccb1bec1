#!/usr/bin/python3
"""A service's tail latency beside batch pods that flood the node's link, with the real agent.

The link is a veth with a rate and a queue at each end. Redis runs in a service pod, and its client on a host beyond.
"""

import argparse
import contextlib
import os
import random
import socket
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from labkit import Agent, Json, Pod, batch_pod, plain_pod, require_tool, wait_until
from labkit.measure import (ALONE, AWAKE, CPUS, Latency, cpus_awake, lab_in_background, machine, print_table,
                            probe, spread, yardstick)
from labkit.wired import FAR_ADDRESS, WiredNode
from latency import shield

REDIS_PORT, IPERF_PORT = 6379, 5201
# Each connection asks so seldom that a full queue delays its requests, and does not pile them up.
CONNECTIONS, REQUESTS_PER_SECOND = 32, 30
BATCH_PODS, STREAMS = 2, 2
WARM_UP_S = 1
TARGET = 1.25
WITHOUT = "without Gleaner"
FLOODS = {"egress": "", "ingress": "--reverse", "both": "--bidir"}


class Result(NamedTuple):
    latency: Latency
    batch_mbit: float = 0  # in and out together


def wait_shaped(agent: Agent) -> None:
    wait_until(lambda: agent.metrics().value("gleaner_network_batch_pods", state="shaped") == BATCH_PODS, "shaping")


class Bench:
    def __init__(self, node: WiredNode, args: argparse.Namespace) -> None:
        self.node, self.args = node, args
        # The far end of the flood stands for another machine, so it yields to all that runs on the node.
        self.elsewhere = (node.top / "elsewhere").make()
        self.elsewhere.write("cpu.idle", 1)
        node.limit_link(args.mbit, args.queue_ms)
        self.redis = node.add_pod(plain_pod("redis", requests={"cpu": f"{CPUS * 400}m"}))
        node.spawn_in(self.redis, [require_tool("redis-server"), "--protected-mode", "no", "--save", ""],
                      stdout=subprocess.DEVNULL, cwd=node.dir)
        with node.net.entered():
            link = wait_until(lambda: socket.create_connection((node.address_of(self.redis), REDIS_PORT)), "Redis")
        with link:
            for key in range(10000):
                link.sendall(f"SET key:{key} {'v' * 1024}\r\n".encode())
                assert link.recv(64) == b"+OK\r\n"

    def serve(self, seconds: float) -> Latency:
        with self.node.far.entered():
            return probe("redis", seconds, REQUESTS_PER_SECOND, REDIS_PORT, threads=CONNECTIONS,
                         env={**os.environ, "PROBE_HOST": self.node.address_of(self.redis)})

    def config(self, threshold: int) -> Json:
        network = {"thresholdPercent": threshold}
        return {"resourceQOSStrategy": {"beClass": {"networkQOS": {"enable": True}}},
                "systemStrategy": {"totalNetworkBandwidth": f"{self.args.mbit}M"}, "gleaner": {"network": network}}

    def batch_bytes(self, pods: list[Pod]) -> int:
        """What their veths have carried."""
        links = self.node.net.links()
        return sum(int(links[link]["stats64"][way]["bytes"]) for link in map(self.node.veth_of, pods)
                   for way in ("rx", "tx"))

    @contextlib.contextmanager
    def flood(self, pods: list[Pod], direction: str) -> Iterator[None]:
        iperf, processes = require_tool("iperf3"), []
        for port, pod in enumerate(pods, IPERF_PORT):
            processes.append(self.node.far.spawn(iperf, "--server", "--port", port, stdout=subprocess.DEVNULL,
                                                 preexec_fn=self.elsewhere.join))
            wait_until(lambda: f":{port} " in self.node.far.run("ss", "--listening", "--tcp", "--numeric"), "iperf3")
            options = f"--port {port} --parallel {STREAMS} --time 600 --congestion {self.args.congestion}"
            client = [iperf, "--client", FAR_ADDRESS, *options.split(), *FLOODS[direction].split()]
            processes.append(self.node.spawn_in(pod, client, stdout=subprocess.DEVNULL))
        try:
            yield
            assert all(process.poll() is None for process in processes), "the flood ended early"
        finally:
            for process in processes:
                process.kill()
            for process in processes:
                process.wait()

    def measure(self, pods: list[Pod], direction: str) -> Result:
        with self.flood(pods, direction):
            self.serve(WARM_UP_S)
            began, before = time.monotonic(), self.batch_bytes(pods)
            latency = self.serve(self.args.seconds)
            return Result(latency, (self.batch_bytes(pods) - before) * 8 / (time.monotonic() - began) / 1e6)

    def measure_mode(self, threshold: int | None) -> dict[str, Result]:
        """Without a threshold there is no agent."""
        node = self.node
        pods = [node.add_pod(batch_pod(f"batch{i}", mcpu=CPUS * 500, memory="256Mi")) for i in range(BATCH_PODS)]
        agent = node.start_agent(self.config(threshold)) if threshold else None
        if agent:
            wait_shaped(agent)
        results = {direction: self.measure(pods, direction) for direction in self.args.floods}
        if agent:
            agent.stop()
        for pod in pods:
            pod.delete()
        if agent:
            node.gleaner("reset", *node.flags())
        return results


def modes(args: argparse.Namespace) -> dict[str, int | None]:
    return {WITHOUT: None, **{f"with Gleaner, to {threshold}%": threshold for threshold in args.thresholds}}


def report(results: dict[tuple[str, str], list[Result]], args: argparse.Namespace) -> None:
    alone = yardstick(*([each.latency for each in results["none", mode]] for mode in (ALONE, AWAKE)))
    print(f"{machine()}.\nA link of {args.mbit} Mbit/s with {args.queue_ms} ms of queue; {args.rounds} rounds of "
          f"{args.seconds:g} s. Alone at its best, p99 is {alone.p99_us:.0f} us.\n")
    rows = []
    flooded = [(flood, mode) for flood in args.floods for mode in modes(args)]
    for flood, mode in [("none", ALONE), ("none", AWAKE), *flooded]:
        rounds = results[flood, mode]
        ratios = [each.latency.p99_us / alone.p99_us for each in rounds]
        verdict = "met" if statistics.median(ratios) <= TARGET else "missed"
        rows.append([flood, mode, f"{statistics.median(each.latency.p99_us for each in rounds):.0f}", spread(ratios),
                     f"{statistics.median(each.batch_mbit for each in rounds):.0f}",
                     verdict if modes(args).get(mode) else ""])
    print_table(["Flood", "", "p99, us", "p99 / alone", "Batch, Mbit/s", f"Target {TARGET}"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--floods", nargs="+", choices=FLOODS, default=["egress", "ingress"])
    parser.add_argument("--mbit", type=int, default=1000, help="the link's speed")
    parser.add_argument("--queue-ms", type=int, default=10, help="the length of its queues")
    parser.add_argument("--congestion", default="cubic", help="the flood's TCP congestion control")
    parser.add_argument("--thresholds", nargs="+", type=int, default=[80], help="gleaner.network.thresholdPercent")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=3)
    args = parser.parse_args()
    results: dict[tuple[str, str], list[Result]] = defaultdict(list)
    order = random.Random(1)
    with lab_in_background() as lab, WiredNode(lab) as node, shield(node):
        bench = Bench(node, args)
        for number in range(args.rounds):
            print(f"round {number + 1} of {args.rounds}", file=sys.stderr)
            for mode in order.sample([ALONE, AWAKE, *modes(args)], 2 + len(modes(args))):
                if mode in (ALONE, AWAKE):
                    with cpus_awake() if mode == AWAKE else contextlib.nullcontext():
                        results["none", mode].append(Result(bench.serve(args.seconds)))
                    continue
                for direction, result in bench.measure_mode(modes(args)[mode]).items():
                    results[direction, mode].append(result)
    report(results, args)


if __name__ == "__main__":
    main()
