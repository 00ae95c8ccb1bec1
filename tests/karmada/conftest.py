"""A whole Karmada over two lab clusters. It runs on demand: see docs/karmada.md."""

import base64
import contextlib
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from labkit import REPO, Lab, wait_until
from labkit.agent import free_address
from labkit.fleet import Fleet, admin, write_kubeconfig
from labkit.tools import run

MEMBERS = ("member1", "member2")
CLUSTERS = "/apis/cluster.karmada.io/v1alpha1/clusters"


def encoded(path):
    return base64.b64encode(Path(path).read_bytes()).decode()


def port_of(address):
    return int(address.rpartition(":")[2])


def self_signed(directory, name, *extensions):
    run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj",
         f"/CN={name}", *extensions, "-keyout", directory / f"{name}.key", "-out", directory / f"{name}.crt"])
    return directory / f"{name}.crt", directory / f"{name}.key"


def external_service(name, port):
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name, "namespace": "karmada-system"},
            "spec": {"type": "ExternalName", "externalName": "localhost", "ports": [{"port": port}]}}


class Karmada:
    """Karmada's API server is a kube-apiserver with its CRDs: `lab` is that one."""

    def __init__(self, lab, stack, directory):
        self.lab, self.stack, self.directory = lab, stack, directory
        self.binaries, self.source = Path(os.environ["KARMADA_BIN"]), Path(os.environ["KARMADA_SOURCE"])
        self.certificate, self.key = self_signed(directory, "tls", "-addext", "subjectAltName=IP:127.0.0.1")
        self.members, self.fleet = {}, None

    def start(self, name, *flags):
        log = self.stack.enter_context((self.directory / f"{name}.log").open("w"))
        with self.lab.network():
            process = subprocess.Popen(
                [self.binaries / f"karmada-{name}", f"--kubeconfig={self.lab.kubeconfig}", *flags],
                stdout=log, stderr=log)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)

    def own_ports(self):
        return [f"--{what}-bind-address={free_address(self.lab)}" for what in ("metrics", "health-probe")]

    def install(self):
        for name in "karmada-system", "karmada-cluster":
            self.lab.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        for definition in sorted(self.source.glob("charts/karmada/_crds/bases/*/*.yaml")):
            self.lab.apply_file(definition)
        self.start_cluster_api()
        self.start_webhook()
        self.start("controller-manager", "--leader-elect=false", "--cluster-status-update-frequency=1s",
                   *self.own_ports())

    def start_cluster_api(self):
        port = port_of(free_address(self.lab))
        self.start("aggregated-apiserver", f"--authentication-kubeconfig={self.lab.kubeconfig}",
                   f"--authorization-kubeconfig={self.lab.kubeconfig}", "--etcd-servers=http://127.0.0.1:2379",
                   f"--tls-cert-file={self.certificate}", f"--tls-private-key-file={self.key}",
                   "--bind-address=127.0.0.1", f"--secure-port={port}")
        self.lab.apply(external_service("cluster-api", port))
        self.lab.apply({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
                        "metadata": {"name": "v1alpha1.cluster.karmada.io"},
                        "spec": {"group": "cluster.karmada.io", "version": "v1alpha1", "groupPriorityMinimum": 2000,
                                 "versionPriority": 10, "insecureSkipTLSVerify": True,
                                 "service": {"name": "cluster-api", "namespace": "karmada-system", "port": port}}})
        wait_until(lambda: self.lab.get(CLUSTERS), "the Cluster API", timeout=300)

    def start_webhook(self):
        address = free_address(self.lab)
        self.start("webhook", "--bind-address=127.0.0.1", f"--secure-port={port_of(address)}",
                   f"--cert-dir={self.directory}", *self.own_ports())
        text = (self.source / "artifacts/deploy/webhook-configuration.yaml").read_text()
        text = text.replace("karmada-webhook.karmada-system.svc:443", address)
        for configuration in yaml.safe_load_all(text.replace("{{caBundle}}", encoded(self.certificate))):
            self.lab.apply(configuration)

    def join(self, name, member):
        """In push mode, with the nodes of the example."""
        for node in yaml.safe_load((REPO / f"examples/two-clusters/{name}.yaml").read_text())["items"]:
            member.create(node)
        account = {"kind": "ServiceAccount", "name": "karmada", "namespace": "default"}
        member.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "karmada"}})
        member.apply({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding",
                      "metadata": {"name": "karmada"}, "subjects": [account],
                      "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}})
        grant = member.request("POST", "/api/v1/namespaces/default/serviceaccounts/karmada/token", {})["status"]
        self.lab.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name},
                        "stringData": {"token": grant["token"]},
                        "data": {"caBundle": encoded(member.dir / "pki/ca.crt")}}, "karmada-cluster")
        secret = {"namespace": "karmada-cluster", "name": name}
        wait_until(lambda: self.lab.request("POST", CLUSTERS, {
            "apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": {"name": name},
            "spec": {"syncMode": "Push", "apiEndpoint": f"https://{member.address}", "secretRef": secret,
                     "impersonatorSecretRef": secret}}), f"{name} to join", timeout=120)
        wait_until(lambda: self.lab.get(f"{CLUSTERS}/{name}")["status"].get("resourceSummary"), f"{name}'s status",
                   timeout=300)
        self.members[name] = member

    def schedule_with_gleaner(self):
        """As docs/karmada.md says."""
        self.kubeconfig = write_kubeconfig(self.directory / "members",
                                           {name: admin(lab) for name, lab in self.members.items()})
        self.fleet = self.stack.enter_context(Fleet("--kubeconfig", self.kubeconfig, "--all-contexts", lab=self.lab))
        self.fleet.wait_known(*self.members)
        port = port_of(self.fleet.grpc_address)
        for name in self.members:
            self.lab.apply(external_service(f"gleaner-{name}", port))
        self.start("scheduler", "--leader-elect=false", "--enable-scheduler-estimator=true",
                   "--scheduler-estimator-service-prefix=gleaner", f"--scheduler-estimator-port={port}",
                   "--feature-gates=CustomizedClusterResourceModeling=false", *self.own_ports())
        log = self.directory / "scheduler.log"
        wait_until(lambda: log.read_text().count("has been established") >= len(self.members), "its connections",
                   timeout=300)


@pytest.fixture(scope="session")
def karmada(sanitizer_reports, tmp_path_factory):
    if not {"KARMADA_BIN", "KARMADA_SOURCE"} <= set(os.environ):
        pytest.fail("needs KARMADA_BIN and KARMADA_SOURCE", pytrace=False)
    directory = tmp_path_factory.mktemp("karmada")
    proxy_certificate, proxy_key = self_signed(directory, "front-proxy")
    settings = {
        # No workload controllers: a Deployment there is only a template.
        "KUBELAB_CONTROLLERS": "namespace-controller,garbage-collector-controller,serviceaccount-controller",
        "KUBELAB_APISERVER": f"--proxy-client-cert-file={proxy_certificate} --proxy-client-key-file={proxy_key} "
                             f"--requestheader-client-ca-file={proxy_certificate} "
                             "--requestheader-username-headers=X-Remote-User "
                             "--requestheader-group-headers=X-Remote-Group "
                             "--requestheader-extra-headers-prefix=X-Remote-Extra- "
                             "--enable-aggregator-routing=false --disable-admission-plugins=ServiceAccount"}
    with contextlib.ExitStack() as stack:
        lab = stack.enter_context(Lab.up(settings=settings))
        run([REPO / "lab/kubelab", "stop", lab.dir, "scheduler"])
        members = {name: stack.enter_context(Lab.up(join=lab)) for name in MEMBERS}
        karmada = Karmada(lab, stack, directory)
        karmada.install()
        for name, member in members.items():
            karmada.join(name, member)
        karmada.schedule_with_gleaner()
        yield karmada
