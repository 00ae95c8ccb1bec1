#!/usr/bin/python3
"""Measures `gleaner fleet`, beside karmada-scheduler-estimator if there is one, on one real API server."""

import argparse
import concurrent.futures
import contextlib
import dataclasses
import http.client
import json
import os
import random
import re
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import fleet_cluster
from fleet_cluster import GPU, NODES, ZONES
from labkit import REPO, Json, Lab, Metrics, estimator, plain_pod, wait_until
from labkit.agent import free_address
from labkit.cluster import KUBELAB
from labkit.fleet import Fleet, admin, group_labels, heavy_manifest, write_kubeconfig
from labkit.tools import Arg, run

CLUSTER = "lab"  # the name of the lab's context
CALLS = 500
CHURN_PER_SECOND = 40
PARTS = ("replicas", "sets", "heavy", "clusters")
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
def start_gleaner(lab: Lab, *flags: Arg) -> Iterator[Server]:
    with Fleet("--kubeconfig", lab.kubeconfig, "--context", CLUSTER, *flags, lab=lab) as fleet:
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


def seconds_to_send(lab: Lab) -> float:
    """The API server's time for all nodes and pods as protobuf from its cache, to a client that drops them."""
    def fetch(plural: str) -> None:
        lab.run("curl", "--http1.1", "-sSf", "-o", "/dev/null", "--cacert", lab.dir / "pki/ca.crt",
                "--cert", lab.dir / "pki/admin.crt", "--key", lab.dir / "pki/admin.key",
                "-H", "Accept: application/vnd.kubernetes.protobuf",
                f"https://{lab.address}/api/v1/{plural}?resourceVersion=0")

    began = time.monotonic()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        list(pool.map(fetch, ("nodes", "pods")))
    return time.monotonic() - began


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
    print(f"{'The API server alone sends it all in, s':40}{seconds_to_send(lab):12.3f}")
    if not karmada:
        print("To compare: make bench B=fleet KARMADA_ESTIMATOR=/path/to/karmada-scheduler-estimator")
    elif our_answers:
        different = [pair for pair in zip(our_answers, their_answers, strict=True) if pair[0] != pair[1]]
        print(f"{CALLS - len(different)} of {CALLS} answers agree; {len(set(our_answers))} distinct counts")
        assert not different, different


def beside_heavy_requests(lab: Lab) -> None:
    """Estimates under churn, while one client sends the heaviest legal request over and over. A snapshot beside
    the live cluster has the labels that make it heavy."""
    rng, stop = random.Random(1), threading.Event()
    nodes = [fleet_cluster.node(index) for index in range(NODES)]
    for index, node in enumerate(nodes):
        node["metadata"]["labels"] |= group_labels(index)

    def keep_asking(address: str) -> list[float]:
        seconds, body = [], heavy_manifest()
        while not stop.is_set():
            began = time.monotonic()
            with lab.network(), contextlib.closing(http.client.HTTPConnection(address, timeout=120)) as link:
                link.request("POST", "/fit", body)
                assert link.getresponse().status in (200, 503)
            seconds.append(time.monotonic() - began)
        return seconds

    with tempfile.NamedTemporaryFile("w") as snapshot, concurrent.futures.ThreadPoolExecutor() as pool:
        json.dump(nodes, snapshot)
        snapshot.flush()
        with start_gleaner(lab, f"--snapshot=grouped={snapshot.name}") as server, \
                fleet_cluster.churn(lab, CHURN_PER_SECOND):
            heavy = pool.submit(keep_asking, server.metrics_address)
            try:
                figures, _ = latencies(server, "Beside it", [varied_request(rng) for _ in range(CALLS)], 0.02)
            finally:
                stop.set()
            figures["The heavy request: median, s"] = statistics.median(heavy.result())
    for name, figure in figures.items():
        print(f"{name:40}{figure:12.3f}")


def many_clusters(clusters: int = 100, nodes: int = 1000, pods: int = 10_000) -> None:
    """Each is a context of its own for one real API server."""
    rng = random.Random(1)
    with bare_lab(None) as lab:
        fleet_cluster.load(lab, pods, nodes)
        kubeconfig = write_kubeconfig(lab.dir / "many", {f"cluster-{index}": admin(lab) for index in range(clusters)})
        began = time.monotonic()
        with Fleet("--kubeconfig", kubeconfig, "--all-contexts", lab=lab) as fleet:
            wait_until(lambda: all(each["known"] for each in fleet.report("/clusters")["clusters"]), "every cluster",
                       timeout=900, interval=0.25)
            started_s, cpu_s = time.monotonic() - began, cpu_seconds(fleet.process.pid)
            seconds = []
            for _ in range(50):
                pod = plain_pod("job", requests={"cpu": f"{rng.randrange(50, 4000)}m"},
                                nodeSelector={"kubernetes.io/arch": "amd64"})
                began = time.monotonic()
                counts = [each["additionalReplicas"] for each in fleet.report("/fit", pod)["workloads"][0]["clusters"]]
                seconds.append(time.monotonic() - began)
                assert len(counts) == clusters and min(counts) > 0, counts
            print(f"{clusters} clusters of {nodes} nodes and {pods} pods: all known after {started_s:.1f} s and "
                  f"{cpu_s:.1f} s of CPU; {memory_mib(fleet.process.pid, 'VmRSS'):.0f} MiB, "
                  f"{memory_mib(fleet.process.pid, 'VmHWM'):.0f} at the peak; "
                  f"POST /fit over all: median {statistics.median(seconds) * 1e3:.1f} ms")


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
    if {"replicas", "sets", "heavy"} & set(parts):
        with bare_lab(options.lab and options.lab.resolve()) as lab:
            fleet_cluster.load(lab, options.pods)
            if {"replicas", "sets"} & set(parts):
                compare(lab, options.karmada and options.karmada.resolve(), parts)
            if "heavy" in parts:
                beside_heavy_requests(lab)
    if "clusters" in parts:
        many_clusters()


if __name__ == "__main__":
    main()
