"""The cluster that bench/fleet.py measures on: its objects, and loading them into an API server."""

import concurrent.futures
import contextlib
import itertools
import random
import threading
import time
from collections.abc import Iterable, Iterator

from labkit import Json, Lab, container, node_object, plain_pod
from labkit.link import Link

NODES = 5000
NAMESPACES = 20
GPU = "nvidia.com/gpu"
ZONES = ("zone-a", "zone-b", "zone-c")
# Name, CPUs, GiB, GPUs, and the pool's taint.
POOLS = (("small", 8, 32, 0, ""), ("general", 16, 64, 0, ""), ("general", 16, 64, 0, ""), ("compute", 32, 64, 0, ""),
         ("memory", 16, 128, 0, ""), ("spot", 32, 128, 0, "spot"), ("general", 16, 64, 0, ""), ("gpu", 64, 256, 8, GPU))


def node(index: int) -> Json:
    pool, cpus, gib, gpus, taint = POOLS[index % len(POOLS)]
    labels = {"pool": pool, "topology.kubernetes.io/zone": ZONES[index % 3],
              "topology.kubernetes.io/region": "region-1",
              "node.kubernetes.io/instance-type": f"{pool}.{cpus}x", "kubernetes.io/os": "linux",
              "kubernetes.io/arch": "arm64" if index % 5 == 0 else "amd64", "generation": str(3 + index % 4)}
    resources = {"cpu": f"{cpus * 1000 - 110}m", "memory": f"{gib * 1010 * 1024}Ki", "ephemeral-storage": "95491281146",
                 "hugepages-2Mi": "0", **({GPU: str(gpus)} if gpus else {})}
    made = node_object(f"node-{index:05}", resources, labels, unschedulable=index % 97 == 0,
                       taints=[{"key": taint, "value": "true", "effect": "NoSchedule"}] if taint else [])
    made["status"]["conditions"] += [
        {"type": f"{what}Pressure", "status": "False", "reason": f"KubeletHasNo{what}Pressure",
         "lastHeartbeatTime": "2026-01-01T00:00:00Z", "lastTransitionTime": "2026-01-01T00:00:00Z"}
        for what in ("Memory", "Disk", "PID")]
    made["status"]["images"] = [
        {"names": [f"registry.example/team/app-{app}@sha256:{app * 7919:064x}", f"registry.example/team/app-{app}:1.0"],
         "sizeBytes": 50_000_000 + app} for app in range(index % 100, index % 100 + 25)]
    return made


def pod(index: int, nodes: int = NODES) -> Json:
    """A bound pod of a Deployment, with an init container and a proxy beside the app."""
    rng = random.Random(index)
    app = f"app-{index % 1000}"
    probe = {"httpGet": {"path": "/healthz", "port": 8080}, "initialDelaySeconds": 5}
    common: Json = {"env": [{"name": f"SETTING_{i}", "value": f"{app}-value-{i}"} for i in range(12)],
                    "volumeMounts": [{"name": "config", "mountPath": "/etc/app"}, {"name": "tmp", "mountPath": "/tmp"}],
                    "securityContext": {"runAsNonRoot": True, "capabilities": {"drop": ["ALL"]}}}
    requests = {"cpu": rng.choice(("100m", "250m", "500m", "1")),
                "memory": rng.choice(("256Mi", "512Mi", "1Gi", "2Gi"))}
    small = {"cpu": "50m", "memory": "64Mi"}
    made = plain_pod(
        f"{app}-{index:07}", nodeName=f"node-{rng.randrange(nodes):05}", automountServiceAccountToken=True,
        labels={"app.kubernetes.io/name": app, "app.kubernetes.io/version": "1.0", "pod-template-hash": "5d8f7c9b64"},
        annotations={"prometheus.io/scrape": "true", "checksum/config": f"{index % 1000 * 104729:064x}"},
        initContainers=[container("migrate", requests=small, **common)],
        containers=[container("app", requests=requests, limits={"memory": "2Gi"}, livenessProbe=probe,
                              readinessProbe=probe, ports=[{"name": "http", "containerPort": 8080}], **common),
                    container("proxy", requests=small, readinessProbe=probe, **common)],
        volumes=[{"name": "config", "configMap": {"name": app}}, {"name": "tmp", "emptyDir": {}}])
    made["metadata"]["namespace"] = f"team-{index % NAMESPACES}"
    return made


def collection(made: Json) -> str:
    namespace = made["metadata"].get("namespace")
    return f"/api/v1/namespaces/{namespace}/pods" if namespace else "/api/v1/nodes"


def create(link: Link, made: Json) -> None:
    """One that is there already is left from an earlier run."""
    link.call("POST", collection(made), made, tolerated=[409])


def create_all(lab: Lab, objects: Iterable[Json]) -> None:
    queue, lock = iter(objects), threading.Lock()

    def work() -> None:
        with contextlib.closing(Link(lab)) as link:
            while True:
                with lock:
                    made = next(queue, None)
                if not made:
                    return
                create(link, made)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        for worker in [pool.submit(work) for _ in range(8)]:
            worker.result()


def count(lab: Lab, plural: str) -> int:
    page = lab.request("GET", f"/api/v1/{plural}?limit=1")
    return len(page["items"]) + int(page["metadata"].get("remainingItemCount", 0))


def load(lab: Lab, pods: int | None, nodes: int = NODES) -> None:
    """Adds what the lab lacks: the nodes, and `pods` pods or else as many as load in five minutes."""
    for index in range(NAMESPACES):
        lab.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"team-{index}"}})
        lab.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}, f"team-{index}")
    if count(lab, "nodes") < nodes:
        create_all(lab, map(node, range(nodes)))
    present, end = count(lab, "pods"), time.monotonic() + 300
    if pods:
        create_all(lab, (pod(index, nodes) for index in range(present, pods)))
    elif not present:
        create_all(lab, map(pod, itertools.takewhile(lambda _: time.monotonic() < end, itertools.count())))


@contextlib.contextmanager
def churn(lab: Lab, changes_per_second: int) -> Iterator[list[float]]:
    """Creates and deletes pods during a with block. Yields the times of the changes made so far."""
    stop = threading.Event()
    times: list[float] = []

    def work() -> None:
        with contextlib.closing(Link(lab)) as link:
            for index in itertools.count(9_000_000):
                made, began = pod(index), time.monotonic()
                create(link, made)
                times.append(time.monotonic())
                time.sleep(max(0.0, began + 1 / changes_per_second - time.monotonic()))
                link.call("DELETE", f"{collection(made)}/{made['metadata']['name']}?gracePeriodSeconds=0")
                times.append(time.monotonic())
                if stop.wait(began + 2 / changes_per_second - time.monotonic()):
                    return

    with concurrent.futures.ThreadPoolExecutor() as pool:
        worker = pool.submit(work)
        try:
            yield times
        finally:
            stop.set()
            worker.result()
