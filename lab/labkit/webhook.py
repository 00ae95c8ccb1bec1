"""`gleaner admit` as a process on a lab's network, with the rights and the webhooks that the chart gives it."""

import base64
import contextlib
import functools
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import yaml

from .cluster import Lab
from .fleet import write_kubeconfig
from .manifests import plain_pod
from .metrics import Metrics
from .tools import GLEANER, REPO, Json, require_tool, run, wait_until

NAMESPACE = "gleaner-system"
NAME = "gleaner-admit"
OPT_IN = {"gleaner.dev/batch": "true"}
CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
LEDGER = f"/api/v1/namespaces/{NAMESPACE}/configmaps/{NAME}"


def make_certificate(directory: Path, days: int = 30) -> None:
    """Writes tls.crt and tls.key, self-signed for the loopback address."""
    run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", days,
         "-subj", "/CN=admit", "-addext", "subjectAltName=IP:127.0.0.1",
         "-keyout", directory / "tls.key", "-out", directory / "tls.crt"])


@functools.cache
def chart_objects() -> list[Json]:
    text = run([require_tool("helm"), "template", "gleaner", REPO / "deploy/chart", "--kube-version=1.34.0",
                "--namespace", NAMESPACE]).stdout
    return [obj for obj in yaml.safe_load_all(text)
            if obj and obj["metadata"].get("labels", {}).get("app.kubernetes.io/component") == "admit"]


class Replica:
    def __init__(self, lab: Lab, directory: Path, *args: str) -> None:
        self.lab = lab
        self._log = tempfile.NamedTemporaryFile(prefix="admit.")
        argv = [GLEANER, "admit", "--listen=127.0.0.1:0", "--http-listen=127.0.0.1:0", f"--namespace={NAMESPACE}",
                f"--ledger={NAME}", f"--kubeconfig={directory}/kubeconfig", f"--tls-cert-file={directory}/tls.crt",
                f"--tls-private-key-file={directory}/tls.key", *args]
        with lab.network():
            self.process = subprocess.Popen([str(word) for word in argv], stdin=subprocess.DEVNULL, stderr=self._log)
        self.address = self.http_address = ""

    def wait_ready(self) -> None:
        ports: re.Match[str] = wait_until(lambda: re.search(r"reviews on (\S+), and metrics on (\S+)", self.log()),
                                          "its ports")
        self.address, self.http_address = ports[1], ports[2]
        wait_until(lambda: self.lab.http(self.http_address, "/readyz")[0] == 200, "the webhook to be ready")

    def log(self) -> str:
        return Path(self._log.name).read_text(errors="replace")

    def metrics(self) -> Metrics:
        return Metrics(self.lab.http(self.http_address, "/metrics")[1])

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> None:
        """It must exit 0, unless the test has killed it."""
        self.process.terminate()
        try:
            status = self.process.wait(60)
        finally:
            self.process.kill()
        text = self.log()
        self._log.close()
        print(text, end="")
        assert status in (0, -9), f"gleaner admit exited {status}"


class Webhook:
    def __init__(self, lab: Lab, directory: Path, cleanup: contextlib.ExitStack) -> None:
        self.lab, self.dir, self._cleanup = lab, directory, cleanup
        lab.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
        for obj in chart_objects():
            if obj["kind"] in ("ServiceAccount", "ConfigMap", "PriorityClass") or "Role" in obj["kind"]:
                lab.apply(obj)
                cleanup.callback(lab.delete, f"{lab.collection(obj)}/{obj['metadata']['name']}")
        grant = lab.request("POST", f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{NAME}/token", {"spec": {}})
        write_kubeconfig(directory / "kubeconfig", {"lab": {
            "cluster": {"server": f"https://{lab.address}", "certificate-authority": str(lab.dir / "pki/ca.crt")},
            "user": {"token": grant["status"]["token"]}}})
        make_certificate(directory)
        self.replica = self.start()
        cleanup.callback(lab.delete, f"{CONFIGURATIONS}/{NAME}")
        self.route_to(self.replica)

    @classmethod
    @contextlib.contextmanager
    def up(cls, lab: Lab) -> Iterator["Webhook"]:
        with tempfile.TemporaryDirectory(prefix="webhook.") as directory, contextlib.ExitStack() as cleanup:
            yield cls(lab, Path(directory), cleanup)

    def start(self, *args: str) -> Replica:
        replica = Replica(self.lab, self.dir, *args)
        self._cleanup.callback(replica.stop)
        replica.wait_ready()
        return replica

    def route_to(self, replica: Replica) -> None:
        """Returns once the API server calls this replica."""
        [configuration] = [obj for obj in chart_objects() if obj["kind"] == "MutatingWebhookConfiguration"]
        bundle = base64.b64encode((self.dir / "tls.crt").read_bytes()).decode()
        self.lab.apply(configuration | {"webhooks": [
            hook | {"clientConfig": {"url": f"https://{replica.address}{hook['clientConfig']['service']['path']}",
                                     "caBundle": bundle}} for hook in configuration["webhooks"]]})

        def reviews() -> float:
            return replica.metrics().value("gleaner_admit_review_duration_seconds_count")

        def is_called() -> bool:
            before = reviews()
            self.lab.request("POST", "/api/v1/namespaces/default/pods?dryRun=All", plain_pod("probe", labels=OPT_IN))
            return reviews() > before

        wait_until(is_called, "the API server to call the webhook")
        self.replica = replica
