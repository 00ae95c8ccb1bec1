#!/usr/bin/python3
"""What admission costs a pod: the webhook's round trip at a steady rate, and the whole as the API server has it."""

import argparse
import concurrent.futures
import contextlib
import gc
import http.client
import json
import math
import random
import re
import socket
import ssl
import time
import uuid
from collections.abc import Sequence
from pathlib import Path

from labkit import BATCH_CPU, BATCH_MEMORY, Json, Lab, container, node_object, plain_pod, wait_until
from labkit.measure import cpu_seconds, cpus_awake, lab_in_background, machine, print_table
from labkit.webhook import OPT_IN, Webhook


def sample_pod() -> Json:
    """An init container, a sidecar and twenty variables."""
    asks = {"cpu": "250m", "memory": "256Mi"}
    env = [{"name": f"SETTING_{i}", "value": "x" * 30} for i in range(20)]
    return plain_pod("sample", labels={f"label-{i}": "value" for i in range(8)}, automountServiceAccountToken=True,
                     containers=[container("main", requests=asks, limits=asks, env=env)],
                     initContainers=[container("fetch", requests=asks),
                                     container("proxy", requests=asks, restartPolicy="Always")])


def post(path: str, body: Json) -> bytes:
    text = json.dumps(body).encode()
    return (f"POST {path} HTTP/1.1\r\nHost: lab\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(text)}\r\n\r\n").encode() + text


def connect(lab: Lab, address: str, tls: ssl.SSLContext) -> ssl.SSLSocket:
    host, _, port = address.partition(":")
    with lab.network():
        link = socket.create_connection((host, int(port or 443)))
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return tls.wrap_socket(link, server_hostname=host)


def call(link: ssl.SSLSocket, request: bytes) -> bytes:
    link.sendall(request)
    reply = http.client.HTTPResponse(link)
    reply.begin()
    assert reply.status < 300, reply.read()
    return reply.read()


def review(link: ssl.SSLSocket, request: bytes) -> None:
    """Reads the answer itself: http.client takes as long over the headers as the webhook over the pod."""
    link.sendall(request)
    reply = link.recv(1 << 16)
    while not reply.endswith(b"}}"):
        more = link.recv(1 << 16)
        assert more and reply.startswith(b"HTTP/1.1 200"), reply
        reply += more


def round_trips_ms(link: ssl.SSLSocket, requests: Sequence[bytes], rate: int) -> list[float]:
    """Arrivals are Poisson, and time counts from the arrival, so a request that is held up delays the next."""
    arrivals, due_s, times_ms = random.Random(1), time.perf_counter(), []
    for request in requests:
        due_s += arrivals.expovariate(rate)
        while time.perf_counter() < due_s:
            pass
        review(link, request)
        times_ms.append((time.perf_counter() - due_s) * 1000)
    return times_ms


def row(name: str, times_ms: Sequence[float]) -> list[str]:
    ordered = sorted(times_ms)
    return [name, *(f"{ordered[math.ceil(len(ordered) * part) - 1]:.2f}" for part in (0.5, 0.99, 0.999))]


def measure_webhook(webhook: Webhook, namespace: str, rate: int, seconds: int) -> None:
    lab, replica = webhook.lab, webhook.replica
    pod = lab.request("POST", "/api/v1/namespaces/default/pods?dryRun=All", sample_pod())
    pod["metadata"]["namespace"] = namespace

    def reviews(path: str) -> list[bytes]:
        return [post(path, {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
            "uid": str(uuid.uuid4()), "kind": {"group": "", "version": "v1", "kind": "Pod"}, "operation": "CREATE",
            "namespace": namespace, "object": pod}}) for _ in range(rate * seconds)]

    def converted() -> float:
        return replica.metrics().value("gleaner_admit_pod_reviews_total", result="Converted")

    unchanged, changed = reviews("/warn"), reviews("/mutate/namespace")
    with connect(lab, replica.address, ssl.create_default_context(cafile=webhook.dir / "tls.crt")) as link:
        floor_ms = round_trips_ms(link, unchanged, rate)
        before, cpu_s = converted(), cpu_seconds(replica.process.pid)
        times_ms = round_trips_ms(link, changed, rate)
    cpu_s = cpu_seconds(replica.process.pid) - cpu_s
    assert converted() - before == len(changed), "some pods were not converted"
    resident_kib = int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{replica.process.pid}/status").read_text())[0])
    print(f"{rate} reviews a second of {len(changed[0])} bytes, for {seconds} s. "
          f"The webhook took {cpu_s / len(changed) * 1000:.2f} ms of CPU for each, and {resident_kib >> 10} MiB.\n")
    print_table(["Round trip over TLS", "Median, ms", "p99, ms", "p99.9, ms"],
                [row("only read", floor_ms), row("converted", times_ms)])


def measure_api_server(lab: Lab, namespace: str, count: int) -> None:
    tls = ssl.create_default_context(cafile=lab.dir / "pki/ca.crt")
    tls.load_cert_chain(lab.dir / "pki/admin.crt", lab.dir / "pki/admin.key")
    times_ms: dict[str, list[float]] = {"kube-public": [], "default": [], namespace: []}
    with connect(lab, lab.address, tls) as link:
        for _ in range(count):
            for name, times in times_ms.items():
                request = post(f"/api/v1/namespaces/{name}/pods?dryRun=All", sample_pod())
                start_s = time.perf_counter()
                made = call(link, request)
                times.append((time.perf_counter() - start_s) * 1000)
                assert (BATCH_CPU.encode() in made) == (name == namespace)
    print(f"\n{count} pods of each kind in turn, one at a time, as dry runs.\n")
    print_table(["Creating a pod", "Median, ms", "p99, ms", "p99.9, ms"],
                list(map(row, ["in an excluded namespace", "in one that has not opted in", "converted"],
                         times_ms.values())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--rate", type=int, default=500, help="reviews a second")
    parser.add_argument("--seconds", type=int, default=20)
    args = parser.parse_args()
    room: dict[str, str | int] = {"cpu": 64, "memory": "256Gi", BATCH_CPU: 32000, BATCH_MEMORY: "128Gi"}
    with lab_in_background() as lab, contextlib.ExitStack() as stack:
        namespace = lab.new_namespace()
        lab.patch(f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": OPT_IN}})
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda i: lab.create(node_object(f"node-{i}", room)), range(args.nodes)))
        wait_until(lambda: lab.get("/api/v1/namespaces/kube-public/serviceaccounts/default"), "a service account")
        webhook = stack.enter_context(Webhook.up(lab))
        print(f"{machine()}. {args.nodes} nodes.")
        gc.disable()
        with cpus_awake():
            measure_webhook(webhook, namespace, args.rate, args.seconds)
        measure_api_server(lab, namespace, 2000)


if __name__ == "__main__":
    main()
