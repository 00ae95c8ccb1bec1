#!/usr/bin/python3
"""Measures `gleaner fleet`, beside karmada-scheduler-estimator if there is one, on one real API server."""

import argparse
import contextlib
import dataclasses
import json
import os
import random
import re
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import fleet_cluster
from fleet_cluster import GPU, NODES, ZONES
from labkit import REPO, Json, Lab, Metrics, estimator, plain_pod, wait_until
from labkit.agent import free_address
from labkit.cluster import KUBELAB
from labkit.fleet import Fleet
from labkit.tools import run

CLUSTER = "lab"  # the name of the lab's context
CALLS = 500
CHURN_PER_SECOND = 40
PARTS = ("replicas", "sets", "snapshots")
SET = [estimator.component(1, {"cpu": "600m", "memory": "1Gi"}), estimator.component(2, {"cpu": "1", "memory": "2Gi"})]


@dataclasses.dataclass
class Server:
    lab: Lab
    pid: int
    port: int
    metrics_address: str
    histogram: str
    labels: dict[str, str]

    def call(self, method: str, requests: Sequence[bytes], pause_s: float = 0) -> tuple[list[float], list[int]]:
        """The seconds that each call took, and its answer."""
        frames = b"".join(b"\0" + len(request).to_bytes(4, "big") + request for request in requests)
        argv = [str(REPO / "build/bench/grpc_client"), str(self.port), estimator.SERVICE + method,
                f"{pause_s * 1e9:.0f}"]
        with self.lab.network():
            output = subprocess.run(argv, input=frames, stdout=subprocess.PIPE, check=True).stdout
        rows = [line.split() for line in output.decode().splitlines()]
        assert [row[1] for row in rows] == ["0"] * len(requests), "a call failed"
        return [int(row[0]) / 1e9 for row in rows], [estimator.count(bytes.fromhex(row[2])[5:]) for row in rows]

    def seconds_answering(self) -> float:
        """By its own account."""
        return Metrics(self.lab.http(self.metrics_address, "/metrics")[1]).total(f"{self.histogram}_sum", **self.labels)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mib(pid: int, key: str) -> float:
    return int(re.findall(rf"{key}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def port_of(address: str) -> int:
    return int(address.rpartition(":")[2])


@contextlib.contextmanager
def start_gleaner(lab: Lab) -> Iterator[Server]:
    with Fleet("--kubeconfig", lab.kubeconfig, lab=lab) as fleet:
        wait_until(lambda: "is in sync" in fleet.log(), "the fleet to sync", timeout=600)
        yield Server(lab, fleet.process.pid, port_of(fleet.grpc_address), fleet.address,
                     "gleaner_fleet_grpc_duration_seconds", {"method": estimator.REPLICAS})


@contextlib.contextmanager
def start_karmada(lab: Lab, binary: Path) -> Iterator[Server]:
    port, metrics = port_of(free_address(lab)), free_address(lab)
    with lab.network():
        process = subprocess.Popen(
            [binary, f"--kubeconfig={lab.kubeconfig}", f"--cluster-name={CLUSTER}", f"--server-port={port}",
             f"--metrics-bind-address={metrics}", f"--health-probe-bind-address={free_address(lab)}"],
            stderr=subprocess.DEVNULL, env={"HOME": str(lab.dir)})

    def listening() -> bool:
        assert process.poll() is None, f"{binary} exited {process.returncode}"
        with lab.network(), socket.create_connection(("127.0.0.1", port)):
            return True

    try:
        wait_until(listening, "Karmada's estimator to sync", timeout=600)
        yield Server(lab, process.pid, port, metrics,
                     "karmada_scheduler_estimator_estimating_algorithm_duration_seconds",
                     {"type": estimator.REPLICAS, "step": "Total"})
    finally:
        process.kill()
        process.wait()


def varied_request(rng: random.Random) -> bytes:
    """No two are alike, so nothing can be answered from a memory of earlier ones."""
    requests = {"cpu": f"{rng.randrange(50, 8000)}m", "memory": f"{rng.randrange(64, 32768)}Mi"}
    selector = {"topology.kubernetes.io/zone": rng.choice(ZONES)} if rng.random() < 0.4 else {}
    tolerations: list[Json] = [{"key": "spot", "operator": "Exists"}] if rng.random() < 0.3 else []
    expressions: list[Json] = [
        {"key": "pool", "operator": "In", "values": rng.sample(["small", "general", "compute", "spot", "gpu"], 3)},
        {"key": "kubernetes.io/arch", "operator": "NotIn", "values": ["arm64"]},
        {"key": "generation", "operator": "Gt", "values": [str(rng.randrange(3, 6))]},
        {"key": "kubernetes.io/os", "operator": "Exists"}]
    terms = [{"matchExpressions": rng.sample(expressions, rng.randint(1, 3))} for _ in range(rng.choice((0, 0, 1, 2)))]
    if rng.random() < 0.15:
        requests[GPU] = str(rng.randint(1, 8))
        tolerations.append({"key": GPU, "operator": "Equal", "value": "true", "effect": "NoSchedule"})
    if rng.random() < 0.2:
        requests["ephemeral-storage"] = f"{rng.randint(1, 40)}Gi"
    return estimator.replicas_request(CLUSTER, requests, estimator.claim(selector, terms or None, tolerations),
                                      "team-0")


def latencies(server: Server, label: str, requests: Sequence[bytes], pause_s: float) -> tuple[dict[str, float],
                                                                                              list[int]]:
    before = server.seconds_answering()
    seconds, answers = server.call(estimator.REPLICAS, requests, pause_s)
    own = (server.seconds_answering() - before) / len(requests)
    return {f"{label}: median, ms": statistics.median(seconds) * 1e3,
            f"{label}: p99, ms": statistics.quantiles(seconds, n=100, method="inclusive")[98] * 1e3,
            f"{label}: mean in the server, ms": own * 1e3}, answers


def measure(server: Server, parts: Sequence[str], began: float) -> tuple[dict[str, float], list[int]]:
    """Figures by name, and the answers that were given while the cluster was quiet."""
    rng = random.Random(1)
    server.call(estimator.REPLICAS, [varied_request(rng)])
    figures = {"CPU to first answer, s": cpu_seconds(server.pid), "Time to first answer, s": time.monotonic() - began}
    answers: list[int] = []
    if "replicas" in parts:
        time.sleep(2)  # Karmada answers before its handlers have seen every pod
        quiet, answers = latencies(server, "Quiet", [varied_request(rng) for _ in range(CALLS)], 0)
        with fleet_cluster.churn(server.lab, CHURN_PER_SECOND) as changes:
            wait_until(lambda: len(changes) > 10, "the churn to start")
            # The pause spreads even the fastest server's calls over some hundreds of changes.
            busy, _ = latencies(server, "Under churn", [varied_request(rng) for _ in range(CALLS)], 0.02)
        figures |= quiet | busy | {"Pod changes a second": (len(changes) - 1) / (changes[-1] - changes[0])}
    figures |= {"Resident, MiB": memory_mib(server.pid, "VmRSS"), "Peak, MiB": memory_mib(server.pid, "VmHWM")}
    if "sets" in parts:
        seconds, sets = server.call(estimator.SETS, [estimator.sets_request(CLUSTER, SET, "team-0")])
        figures |= {"Component sets, ms": seconds[0] * 1e3, "Component sets found": sets[0]}
    return figures, answers


def compare(lab: Lab, karmada: Path | None, parts: Sequence[str]) -> None:
    print(f"{fleet_cluster.count(lab, 'nodes')} nodes, {fleet_cluster.count(lab, 'pods')} pods, {os.cpu_count()} CPUs")
    results = []
    for starting in [start_gleaner(lab), *([start_karmada(lab, karmada)] if karmada else [])]:
        began = time.monotonic()
        with starting as server:
            results.append(measure(server, parts, began))
    (ours, our_answers), (theirs, their_answers) = results[0], results[-1]
    print(f"{'':40}{'gleaner':>12}" + (f"{'karmada':>12}{'ratio':>10}" if karmada else ""))
    for name, figure in ours.items():
        print(f"{name:40}{figure:12.3f}" + (f"{theirs[name]:12.3f}{theirs[name] / figure:10.1f}" if karmada else ""))
    if not karmada:
        print("To compare: make bench B=fleet KARMADA_ESTIMATOR=/path/to/karmada-scheduler-estimator")
    elif our_answers:
        different = [pair for pair in zip(our_answers, their_answers, strict=True) if pair[0] != pair[1]]
        print(f"{CALLS - len(different)} of {CALLS} answers agree; {len(set(our_answers))} distinct counts")
        assert not different, different


def snapshots(clusters: int = 100, pods: int = 20_000) -> None:
    rng = random.Random(1)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "cluster.json")
        fleet_cluster.write_snapshot(path, pods)
        with Fleet(*(f"--snapshot=cluster-{index}={path}" for index in range(clusters))) as fleet:
            seconds = []
            for _ in range(50):
                body = json.dumps(plain_pod(
                    "job", requests={"cpu": f"{rng.randrange(50, 4000)}m", "memory": f"{rng.randrange(64, 8192)}Mi"},
                    nodeSelector={"kubernetes.io/arch": "amd64"}, tolerations=[{"key": "spot", "operator": "Exists"}]))
                began = time.monotonic()
                _, text = fleet.http("/fit", body.encode())
                seconds.append(time.monotonic() - began)
                counts = [each["additionalReplicas"] for each in json.loads(text)["workloads"][0]["clusters"]]
                assert len(counts) == clusters and min(counts) > 0, text
            peak_mib = memory_mib(fleet.process.pid, "VmHWM")
            print(f"{clusters} snapshots of {NODES} nodes and {pods} pods: {peak_mib:.0f} MiB at the peak; "
                  f"POST /fit over all: median {statistics.median(seconds) * 1e3:.1f} ms, "
                  f"slowest of {len(seconds)} {max(seconds) * 1e3:.1f} ms")


@contextlib.contextmanager
def bare_lab(directory: Path | None) -> Iterator[Lab]:
    """With no scheduler or controllers, which would only compete for the CPUs. One in `directory` is left running."""
    if directory and (directory / "ns.pid").exists():
        yield Lab(directory)
        return
    if directory:
        run([KUBELAB, "up", directory, "--no-node"])
    with contextlib.nullcontext(Lab(directory)) if directory else Lab.up() as lab:
        for component in ("scheduler", "controller-manager"):
            run([KUBELAB, "stop", lab.dir, component])
        yield lab


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--karmada", type=Path, default=os.environ.get("KARMADA_ESTIMATOR") or None,
                        help="a karmada-scheduler-estimator binary (default: $KARMADA_ESTIMATOR)")
    parser.add_argument("--lab", type=Path, help="keep the loaded lab here for the next run; `kubelab down` ends it")
    parser.add_argument("--pods", type=int, help="load this many (default: as many as load in five minutes)")
    parser.add_argument("--only", choices=PARTS, action="append", help="run this part; may be repeated")
    options = parser.parse_args()
    parts = options.only or PARTS
    if {"replicas", "sets"} & set(parts):
        with bare_lab(options.lab and options.lab.resolve()) as lab:
            fleet_cluster.load(lab, options.pods)
            compare(lab, options.karmada and options.karmada.resolve(), parts)
    if "snapshots" in parts:
        snapshots()


if __name__ == "__main__":
    main()
