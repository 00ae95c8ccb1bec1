"""Real operators on a lab of their own. These tests run on demand: see docs/jobs.md."""

import base64
import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from labkit import Lab
from labkit.tools import wait_until

# The training operator waits for certificates in this directory, whatever its flags say.
FIXED_CERTIFICATES = Path("/tmp/k8s-webhook-server")
ROOM = {"cpu": "999", "memory": "9Ti", "pods": "999"}
QUIET = ["--metrics-bind-address=0", "--health-probe-bind-address=0"]


def from_environment(variable):
    return Path(os.environ.get(variable) or pytest.fail(f"needs ${variable}: see docs/jobs.md", pytrace=False))


@pytest.fixture(scope="session")
def lab(sanitizer_reports):
    """Its nodes have no kubelet. Each is a rack, for the pods that wait until their leader is bound."""
    controllers = "job,statefulset,serviceaccount,namespace,garbagecollector"
    with Lab.up(settings={"KUBELAB_CONTROLLERS": controllers}) as made:
        for name in (f"n{i}" for i in range(8)):
            made.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {"rack": name}}})
            made.patch(f"/api/v1/nodes/{name}/status", {"status": {"allocatable": ROOM}})
            made.patch(f"/api/v1/nodes/{name}", {"spec": {"taints": None}})
        yield made


def copy_certificates(lab, directory):
    """Webhooks listen on the API server's address, so its certificate serves them too."""
    directory.mkdir(parents=True)
    shutil.copy(lab.dir / "pki/apiserver.crt", directory / "tls.crt")
    shutil.copy(lab.dir / "pki/apiserver.key", directory / "tls.key")


def documents(path):
    return [each for each in yaml.load_all(path.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)) if each]


@contextlib.contextmanager
def running(lab, name, crds, flags, log):
    for path in sorted(crds.glob("*.*_*.yaml")):
        for definition in documents(path):
            lab.create(definition)
            served = f"/apis/{definition['spec']['group']}/{definition['spec']['versions'][0]['name']}"
            plural = definition["spec"]["names"]["plural"]
            wait_until(lambda: plural in [each["name"] for each in lab.request("GET", served)["resources"]], path.name)
    command = [from_environment("OPERATOR_BINARIES") / name, f"--kubeconfig={lab.kubeconfig}", *flags]
    with lab.network(), log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        yield
        assert process.poll() is None, log.read_text()[-4000:]
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def with_webhooks(lab, name, config, api_version, port, directory):
    """Runs an operator whose pods are right only with its mutating webhooks."""
    copy_certificates(lab, directory / "certificates")
    certificates = {"certDir": str(directory / "certificates")}
    (directory / "config.json").write_text(json.dumps({
        "apiVersion": api_version, "kind": "Configuration", "internalCertManagement": {"enable": False},
        "leaderElection": {"leaderElect": False}, "health": {"healthProbeBindAddress": "0"},
        "metrics": {"bindAddress": "0"} | (certificates if name == "jobset" else {}),
        "webhook": {"port": port} | certificates}))
    authority = base64.b64encode((lab.dir / "pki/ca.crt").read_bytes()).decode()
    hooks = documents(config / "webhook/manifests.yaml")
    with running(lab, name, config / "crd/bases", [f"--config={directory}/config.json"], directory / "log"):
        wait_until(lambda: lab.http(f"{lab.address}:{port}", "/"), f"the webhooks of {name}", timeout=60)
        for configuration in hooks:
            configuration["metadata"] = {"name": name}
            for hook in configuration["webhooks"]:
                url = f"https://{lab.address}:{port}{hook['clientConfig']['service']['path']}"
                hook["clientConfig"] = {"url": url, "caBundle": authority}
            lab.create(configuration)
        yield
        for configuration in hooks:
            lab.delete(f"{lab.collection(configuration)}/{name}")


@pytest.fixture(scope="module")
def jobset(lab, tmp_path_factory):
    config = from_environment("OPERATOR_SOURCES") / "jobset/config/components"
    directory = tmp_path_factory.mktemp("jobset")
    with with_webhooks(lab, "jobset", config, "config.jobset.x-k8s.io/v1alpha1", 9444, directory):
        yield


@pytest.fixture(scope="module")
def lws(lab, tmp_path_factory):
    config = from_environment("OPERATOR_SOURCES") / "lws/config"
    with with_webhooks(lab, "lws", config, "config.lws.x-k8s.io/v1alpha1", 9445, tmp_path_factory.mktemp("lws")):
        yield


@pytest.fixture(scope="module")
def kuberay(lab, tmp_path_factory):
    flags = ["--metrics-addr=0", "--health-probe-bind-address=0", "--enable-leader-election=false"]
    crds = from_environment("OPERATOR_SOURCES") / "kuberay/config/crd/bases"
    with running(lab, "kuberay", crds, flags, tmp_path_factory.mktemp("kuberay") / "log"):
        yield


@pytest.fixture(scope="module")
def training_operator(lab, tmp_path_factory):
    """Its webhooks only validate, so it gets an empty list of them."""
    lab.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kubeflow"}})
    lab.create({"apiVersion": "v1", "kind": "Secret",
                "metadata": {"name": "training-operator-webhook-cert", "namespace": "kubeflow"}})
    lab.create({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
                "metadata": {"name": "validator.training-operator.kubeflow.org"}})
    crds = from_environment("OPERATOR_SOURCES") / "training-operator/manifests/base/crds"
    FIXED_CERTIFICATES.mkdir()
    try:
        copy_certificates(lab, FIXED_CERTIFICATES / "serving-certs")
        with running(lab, "training-operator", crds, QUIET, tmp_path_factory.mktemp("training") / "log"):
            yield
    finally:
        shutil.rmtree(FIXED_CERTIFICATES)
