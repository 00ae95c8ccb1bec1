"""The fleet under ThreadSanitizer: queries of every weight, while their clusters change and are replaced."""

import concurrent.futures
import contextlib
import itertools
import os
import threading
from pathlib import Path

from fleet_client import connect, gpu_nodes, snapshot_flags
from labkit import REPO, estimator, node_object, plain_pod, require_tool, wait_until
from labkit.fleet import Fleet, admin, group_labels, heavy_manifest, write_kubeconfig
from labkit.tools import SANITIZER_EXIT, unavailable

PROGRAM = Path(os.environ.get("GLEANER_TSAN", REPO / "build/gleaner-tsan"))
NODES = 100
CPU = {"cpu": 1}


def test_changes_pass_long_queries_and_no_thread_races(cluster, tmp_path, monkeypatch):
    if not PROGRAM.exists():
        unavailable("needs `make thread-sanitized`")
    monkeypatch.setenv("TSAN_OPTIONS", f"halt_on_error=1:exitcode={SANITIZER_EXIT}")
    for n in range(NODES):
        cluster.create(node_object(f"n{n}", {"cpu": 1000, "pods": 10000}, group_labels(n)))
    kubeconfig = write_kubeconfig(tmp_path / "config", {"live": admin(cluster), "leaving": admin(cluster)})
    flags = ["--kubeconfig", kubeconfig, "--all-contexts", *snapshot_flags(tmp_path, saved=gpu_nodes(1, 1))]
    over = threading.Event()

    def ask_small():
        limits = {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "none"}}
        while not over.is_set():
            fleet.report("/fit", {"apiVersion": "v1", "kind": "List", "items": [plain_pod("small"), limits]})
            fleet.report("/model")
            fleet.http("/why?pod=p1")
            client.sets("live", [estimator.component(1000, CPU)])

    def ask_long():
        while not over.is_set():
            with contextlib.closing(fleet.post("/fit?cluster=live", heavy_manifest(5))):  # unread, and so called off
                assert fleet.http("/fit", heavy_manifest(1, ["group0"]))[0] == 200
                over.wait(0.5)

    # GCC 12's sanitizer cannot start where addresses are as random as newer kernels make them.
    with (Fleet(*flags, "--query-timeout=1h", lab=cluster, program=[require_tool("setarch"), "-R", PROGRAM]) as fleet,
          connect(fleet) as client, concurrent.futures.ThreadPoolExecutor(2) as pool, contextlib.ExitStack() as stack):
        fleet.wait_known("live", "leaving")
        stack.callback(over.set)
        askers = [pool.submit(ask_small), pool.submit(ask_long)]
        write_kubeconfig(kubeconfig, {"live": admin(cluster)})
        snapshot_flags(tmp_path, saved=gpu_nodes(2, 1))
        pods = itertools.count(1)

        def churn():
            count = next(pods)
            cluster.create(plain_pod(f"p{count}", requests=CPU, nodeName=f"n{count % NODES}"))
            wait_until(lambda: client.replicas("live", CPU) == 1000 * NODES - count, "the pod to count")
            metrics = fleet.metrics()
            return (metrics.value("gleaner_fleet_copies_total", cluster="live") >= 3
                    and metrics.value("gleaner_fleet_queries_total", result="cancelled")
                    and metrics.value("gleaner_fleet_nodes", cluster="saved", ready="true") == 2
                    and not metrics.select("gleaner_fleet_cluster_known", cluster="leaving"))

        wait_until(churn, "copies, cancellations and both reloads", timeout=180)
        over.set()
        for each in askers:
            each.result()
