"""A running `gleaner fleet`."""

import contextlib
import json
import re
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from http.client import HTTPConnection
from pathlib import Path

from .cluster import Lab
from .manifests import plain_pod
from .metrics import Metrics
from .tools import GLEANER, Arg, Json, wait_until


def admin(lab: Lab) -> Json:
    """A context for write_kubeconfig()."""
    pki = lab.dir / "pki"
    return {"cluster": {"server": f"https://{lab.address}", "certificate-authority": str(pki / "ca.crt")},
            "user": {"client-certificate": str(pki / "admin.crt"), "client-key": str(pki / "admin.key")}}


def write_kubeconfig(path: Path, contexts: Mapping[str, Json]) -> Path:
    """Each context is {"cluster": ..., "user": ...}. The first is the current one."""
    path.write_text(json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": next(iter(contexts)),
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}} for name in contexts],
        **{f"{part}s": [{"name": name, part: context[part]} for name, context in contexts.items()]
           for part in ("cluster", "user")}}))
    return path


def group_labels(node: int) -> dict[str, str]:
    """64 ways to group the nodes: by ones, by twos and so on."""
    return {f"group{k}": str(node // (k + 1)) for k in range(64)}


def heavy_manifest(workloads: int = 100, keys: Sequence[str] = tuple(group_labels(0))) -> bytes:
    """As heavy as a legal POST /fit gets, on nodes that have those labels: each workload spreads over every key."""
    def workload(name: str) -> Json:
        return plain_pod(name, requests={"cpu": "100m"}, labels={"a": name}, topologySpreadConstraints=[
            {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule",
             "labelSelector": {"matchLabels": {"a": name}}} for key in keys])

    return "\n---\n".join(json.dumps(workload(f"w{i}"), separators=(",", ":")) for i in range(workloads)).encode()


class Fleet(contextlib.AbstractContextManager["Fleet"]):
    """Listens on free loopback ports, of the lab's network if there is a lab. Must exit 0 when its with block ends."""

    def __init__(self, *args: Arg, lab: Lab | None = None, program: Sequence[Arg] = (GLEANER,)) -> None:
        self.network: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext
        if lab:
            self.network = lab.network
        self._stopping = False
        self._log = tempfile.NamedTemporaryFile(prefix="fleet.")
        argv = [*program, "fleet", "--grpc-listen=127.0.0.1:0", "--listen=127.0.0.1:0", *args]
        with self.network():
            self.process = subprocess.Popen([str(word) for word in argv], stdin=subprocess.DEVNULL, stderr=self._log)
        try:
            ports: re.Match[str] = wait_until(lambda: re.search(r"gRPC on (\S+) .*HTTP on (\S+)", self.log()),
                                              "the fleet's ports", timeout=600)
        except BaseException:
            self.process.kill()
            raise
        self.grpc_address, self.address = str(ports[1]), str(ports[2])

    def log(self) -> str:
        text = Path(self._log.name).read_text(errors="replace")
        assert self.process.poll() is None, f"the fleet exited {self.process.returncode}:\n{text}"
        return text

    def http(self, path: str, body: bytes | None = None) -> tuple[int, str]:
        """A GET, or with a body a POST."""
        with self.network(), contextlib.closing(HTTPConnection(self.address, timeout=60)) as link:
            link.request("GET" if body is None else "POST", path, body)
            reply = link.getresponse()
            return reply.status, reply.read().decode()

    def post(self, path: str, body: bytes) -> HTTPConnection:
        """Sends a request, and leaves it to the caller to read the answer and to close."""
        link = HTTPConnection(self.address, timeout=120)
        with self.network():
            link.request("POST", path, body)
        return link

    def queries(self, stage: str) -> float:
        return self.metrics().value("gleaner_fleet_queries", stage=stage)

    def report(self, path: str, body: Json | None = None) -> Json:
        status, text = self.http(path, None if body is None else json.dumps(body).encode())
        assert status == 200, f"{path}: {status} {text}"
        return dict(json.loads(text))

    def metrics(self) -> Metrics:
        return Metrics(self.http("/metrics")[1])

    def state(self, cluster: str) -> Json:
        return next(dict(each) for each in self.report("/clusters")["clusters"] if each["name"] == cluster)

    def wait_known(self, *clusters: str) -> None:
        wait_until(lambda: all(self.state(name)["known"] for name in clusters), f"{clusters} to sync", timeout=120)

    def stop(self) -> None:
        """Begins a shutdown. Only the first call sends the signal, as a second would cut that short."""
        if not self._stopping:
            self.process.terminate()
        self._stopping = True

    def __exit__(self, *exception: object) -> None:
        self.stop()
        try:
            status = self.process.wait(60)
        finally:
            self.process.kill()
        text = Path(self._log.name).read_text(errors="replace")
        self._log.close()
        if exception[0]:
            print(text)
        assert status == 0, f"the fleet exited {status}:\n{text}"
