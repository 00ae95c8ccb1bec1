"""A cluster started by kubelab, and a direct client for its API server."""

import contextlib
import ctypes
import functools
import http.client
import json
import os
import re
import shutil
import ssl
import subprocess
import tempfile
import urllib.parse
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from .tools import GLEANER, IN_GUEST, PATIENCE, REPO, Arg, Json, require_root, require_tool, run, wait_until

KUBELAB = REPO / "lab/kubelab"
CLONE_NEWNET = 0x40000000
MERGE_PATCH = "application/merge-patch+json"


class ApiError(OSError):
    """The API server refused. An OSError, so that wait_until() takes it for "not yet"."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def _enter_network(fd: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(fd, CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "setns")


class Lab:
    def __init__(self, directory: Path) -> None:
        """Attaches to a running lab."""
        self.dir = directory
        self.kubeconfig = directory / "kubeconfig"  # the administrator's
        self.address = re.findall(r"https://([\d.]+)", self.kubeconfig.read_text())[0]
        self._tls = ssl.create_default_context(cafile=directory / "pki/ca.crt")
        self._tls.load_cert_chain(directory / "pki/admin.crt", directory / "pki/admin.key")
        self._resources: dict[tuple[str, str], Json] = {}

    @classmethod
    @contextlib.contextmanager
    def up(cls, node: bool = False, join: "Lab | None" = None, kubelet: Json | None = None, gates: Sequence[str] = (),
           apis: Sequence[str] = (), settings: Mapping[str, str] | None = None) -> Iterator["Lab"]:
        """A new lab for the length of a with block. `kubelet` overrides fields of its KubeletConfiguration. `gates`
        and `apis` are feature gates and API versions to switch on, and `settings` are kubelab's other variables."""
        require_root()
        require_tool("kube-apiserver")
        require_tool("etcd")
        top = Path(tempfile.mkdtemp(prefix="kubelab."))
        env = {**os.environ, **(settings or {})}
        for variable, names in (("KUBELAB_GATES", gates), ("KUBELAB_APIS", apis)):
            if names:
                env[variable] = ",".join(f"{name}=true" for name in names)
        if kubelet:
            header = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
            (top / "kubelet.json").write_text(json.dumps(header | kubelet))
            env["KUBELAB_KUBELET"] = str(top / "kubelet.json")
        mode: list[Arg] = ["--join", join.dir] if join else [] if node else ["--no-node"]
        try:
            run([KUBELAB, "up", top / "lab", *mode], timeout=600, env=env)
            yield cls(top / "lab")
        finally:
            run([KUBELAB, "down", top / "lab"], status=None)
            shutil.rmtree(top)

    def command(self, *argv: Arg) -> list[str]:
        """The command line that runs argv in the lab's namespaces, with KUBECONFIG set."""
        return [str(word) for word in (KUBELAB, "exec", self.dir, *argv)]

    def run(self, *argv: Arg, **options: Any) -> subprocess.CompletedProcess[str]:
        return run(self.command(*argv), **options)

    def gleaner(self, *args: Arg, **options: Any) -> subprocess.CompletedProcess[str]:
        return self.run(GLEANER, *args, **options)

    def kubectl(self, *args: Arg, **options: Any) -> str:
        return self.run("kubectl", *args, **options).stdout

    def image(self, name: str, *binaries: Arg) -> str:
        """Imports busybox and these programs as an image, and returns its name."""
        run([KUBELAB, "image", self.dir, name, *binaries])
        return f"localhost/{name}:lab"

    def restart(self, component: str) -> None:
        run([KUBELAB, "restart", self.dir, component])

    @contextlib.contextmanager
    def outage(self, component: str = "apiserver") -> Iterator[None]:
        """The component is dead for the length of a with block."""
        run([KUBELAB, "stop", self.dir, component])
        try:
            yield
        finally:
            run([KUBELAB, "start", self.dir, component])
            wait_until(lambda: bool(self.request("GET", "/readyz")), "the API server", timeout=120, interval=0.2)

    @contextlib.contextmanager
    def network(self) -> Iterator[None]:
        """Sockets opened and processes started by this thread in the with block are on the lab's network."""
        if IN_GUEST:  # the whole guest is
            yield
            return
        init_pid = (self.dir / "ns.pid").read_text().split()[0]
        with open("/proc/thread-self/ns/net") as home, open(f"/proc/{init_pid}/ns/net") as lab:
            _enter_network(lab.fileno())
            try:
                yield
            finally:
                _enter_network(home.fileno())

    def http(self, address: str, path: str) -> tuple[int, str]:
        """The status and body of a plain GET to HOST:PORT on the lab's network."""
        with self.network(), contextlib.closing(http.client.HTTPConnection(address, timeout=30 * PATIENCE)) as link:
            link.request("GET", path)
            reply = link.getresponse()
            return reply.status, reply.read().decode()

    def request(self, method: str, path: str, body: object = None, content_type: str = "application/json") -> Any:
        """Calls the API server as the administrator."""
        link = http.client.HTTPSConnection(self.address, context=self._tls, timeout=60 * PATIENCE)
        with self.network(), contextlib.closing(link):
            link.request(method, path, None if body is None else json.dumps(body), {"Content-Type": content_type})
            reply = link.getresponse()
            text = reply.read().decode()
        if reply.status >= 300:
            raise ApiError(reply.status, f"{method} {path}: {reply.status} {text}")
        return json.loads(text) if "json" in reply.getheader("Content-Type", "") else text

    def get(self, path: str) -> Json | None:
        """The object at an API path, or None if there is none."""
        try:
            found: Json = self.request("GET", path)
            return found
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def items(self, path: str, **query: str) -> list[Json]:
        return list(self.request("GET", f"{path}?{urllib.parse.urlencode(query)}")["items"])

    def patch(self, path: str, change: Json) -> Json:
        return dict(self.request("PATCH", path, change, MERGE_PATCH))

    def delete(self, path: str) -> None:
        """Deletes an object or a collection at once, if it is there."""
        try:
            self.request("DELETE", path, {"gracePeriodSeconds": 0, "propagationPolicy": "Background"})
        except ApiError as error:
            if error.status != 404:
                raise

    def collection(self, obj: Json, namespace: str = "default") -> str:
        """The API path that objects like this one are created under."""
        version, kind = obj["apiVersion"], obj["kind"]
        base = "/api/v1" if version == "v1" else f"/apis/{version}"
        if (version, kind) not in self._resources:
            for resource in self.request("GET", base)["resources"]:
                if "/" not in resource["name"]:
                    self._resources[version, resource["kind"]] = resource
        resource = self._resources[version, kind]
        scope = f"/namespaces/{obj['metadata'].get('namespace', namespace)}" if resource["namespaced"] else ""
        return f"{base}{scope}/{resource['name']}"

    def create(self, obj: Json, namespace: str = "default") -> Json:
        return dict(self.request("POST", self.collection(obj, namespace) + "?fieldValidation=Strict", obj))

    def apply(self, obj: Json, namespace: str = "default") -> Json:
        path = f"{self.collection(obj, namespace)}/{obj['metadata']['name']}?fieldManager=labkit&force=true"
        return dict(self.request("PATCH", path, obj, "application/apply-patch+yaml"))

    def apply_file(self, path: Path, namespace: str = "default") -> None:
        for obj in yaml.safe_load_all(path.read_text()):
            if obj:
                self.apply(obj, namespace)

    def new_namespace(self) -> str:
        """A namespace of the caller's own, ready for pods."""
        made = self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": "test-"}})
        name: str = made["metadata"]["name"]
        wait_until(lambda: self.get(f"/api/v1/namespaces/{name}/serviceaccounts/default"), "its service account")
        return name

    def wipe(self) -> None:
        """Empties a lab without a kubelet of its workloads, pods, quotas and nodes."""
        for namespace in self.items("/api/v1/namespaces"):
            name = namespace["metadata"]["name"]
            if name.startswith("kube-"):
                continue
            for base, plural in (("/apis/apps/v1", "deployments"), ("/apis/apps/v1", "replicasets"),
                                 ("/apis/apps/v1", "statefulsets"), ("/apis/batch/v1", "jobs"), ("/api/v1", "pods"),
                                 ("/api/v1", "resourcequotas"), ("/api/v1", "limitranges")):
                self.delete(f"{base}/namespaces/{name}/{plural}")
            if name.startswith("test-") and namespace["status"]["phase"] == "Active":
                self.delete(f"/api/v1/namespaces/{name}")
        self.delete("/api/v1/nodes")

    @functools.cached_property
    def _agent_account(self) -> str:
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "gleaner-system"}})
        self.apply_file(REPO / "deploy/rbac.yaml", "gleaner-system")
        return "/api/v1/namespaces/gleaner-system/serviceaccounts/gleaner"

    def write_agent_kubeconfig(self, path: Path, node_name: str) -> None:
        """A kubeconfig with the rights of deploy/rbac.yaml and no more, its token bound to the node as a pod's is."""
        bound = {"apiVersion": "v1", "kind": "Node", "name": node_name}
        grant = self.request("POST", f"{self._agent_account}/token",
                             {"spec": {"expirationSeconds": 86400, "boundObjectRef": bound}})
        server = {"server": f"https://{self.address}", "certificate-authority": str(self.dir / "pki/ca.crt")}
        path.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "agent"}}],
            "clusters": [{"name": "lab", "cluster": server}],
            "users": [{"name": "agent", "user": {"token": grant["status"]["token"]}}]}))
