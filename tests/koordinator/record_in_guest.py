"""Run in the guest by test_differential.py: prints record() of two simulated nodes, as JSON.

The guest has cgroup v2, two NUMA nodes and SMT, but is too slow for a kubelet. The control plane is real, and outside.
"""

import contextlib
import http.server
import json
import sys
import threading
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[2] / part) for part in ("lab", "tests/e2e")]

from labkit import Lab, SimulatedNode  # noqa: E402
from labkit.koordinator import KoordletSlot, Release  # noqa: E402
from record import AGENTS, record  # noqa: E402


def serve_pods(node):
    """koordlet asks the kubelet for the node's pods. Returns the port that answers in its place."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = json.dumps({"items": node.lab.items("/api/v1/pods", fieldSelector=f"spec.nodeName={node.name}")})
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(body.encode())

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    node.lab.patch(f"{node.path}/status", {"status": {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}]}})
    return server.server_port


def main(lab_directory, programs, source):
    lab = Lab(Path(lab_directory))
    with contextlib.ExitStack() as stack:
        slots = [KoordletSlot(stack.enter_context(SimulatedNode(lab)), Release(Path(programs), Path(source)))
                 for _ in AGENTS]
        for slot in slots:
            slot.flags += ["-kubelet-insecure-tls", f"-kubelet-read-only-port={serve_pods(slot.node)}",
                           "-kubelet-sync-timeout=60s", "-disable-query-kubelet-config",
                           "-enable-nri-runtime-hook=false"]
        print(json.dumps(record(slots, ["qos", "normalized"], pinned_cpus=2)))


if __name__ == "__main__":
    main(*sys.argv[1:])
