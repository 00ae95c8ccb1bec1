"""The real Kueue on a lab of its own. These tests run on demand: see docs/kueue.md."""

import base64
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from labkit import ApiError, Lab, wait_until

WEBHOOK_PORT = 9443
WEBHOOKS = ("-kueue-x-k8s-io-", "-batch-v1-job", "--v1-pod")
# Kueue reads a certificate from a fixed place, so it gets an /etc that only it sees.
PRIVATE_ETC = ('mount -t tmpfs tmpfs /etc && mkdir -p /etc/kueue/metrics && cp -r "$1" /etc/kueue/metrics/certs && '
               'shift && exec "$@"')
# Kueue needs only the kind, and not its operator.
JOBSET = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
          "metadata": {"name": "jobsets.jobset.x-k8s.io", "annotations": {"api-approved.kubernetes.io": "unapproved"}},
          "spec": {"group": "jobset.x-k8s.io", "scope": "Namespaced", "names": {"kind": "JobSet", "plural": "jobsets"},
                   "versions": [{"name": "v1alpha2", "served": True, "storage": True, "schema": {"openAPIV3Schema": {
                       "type": "object", "x-kubernetes-preserve-unknown-fields": True}}}]}}


def from_environment(variable):
    return Path(os.environ.get(variable) or pytest.fail(f"needs ${variable}: see docs/kueue.md", pytrace=False))


def documents(path):
    return [each for each in yaml.load_all(path.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)) if each]


def client_config(lab, path):
    return {"url": f"https://{lab.address}:{WEBHOOK_PORT}{path}",
            "caBundle": base64.b64encode((lab.dir / "pki/ca.crt").read_bytes()).decode()}


def install(lab, components):
    for definition in [JOBSET,
                       *(each for path in sorted(components.glob("crd/bases/*.yaml")) for each in documents(path))]:
        spec = definition["spec"]
        if spec["names"]["kind"] in ("ClusterQueue", "LocalQueue", "Cohort"):
            spec["conversion"] = {"strategy": "Webhook", "webhook": {
                "conversionReviewVersions": ["v1"], "clientConfig": client_config(lab, "/convert")}}
        lab.create(definition)
        stored = next(version["name"] for version in spec["versions"] if version["storage"])
        wait_until(lambda: lab.get(f"/apis/{spec['group']}/{stored}/{spec['names']['plural']}"), spec["names"]["kind"])
    for configuration in documents(components / "webhook/manifests.yaml"):
        configuration["webhooks"] = [
            hook | {"clientConfig": client_config(lab, hook["clientConfig"]["service"]["path"])}
            for hook in configuration["webhooks"]
            if any(part in hook["clientConfig"]["service"]["path"] for part in WEBHOOKS)]
        lab.create(configuration)


def answers(lab):
    try:
        return lab.create({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "ResourceFlavor",
                           "metadata": {"name": "first"}})
    except ApiError as error:
        assert "webhook" in str(error), error
        return None


@pytest.fixture(scope="session")
def lab(sanitizer_reports, tmp_path_factory):
    """No controller makes pods here: only Kueue's decision is looked at."""
    directory = tmp_path_factory.mktemp("kueue")
    certificates, log = directory / "certificates", directory / "log"
    settings = {"KUBELAB_CONTROLLERS": "namespace", "KUBELAB_GOGC": "400",
                "KUBELAB_APISERVER": "--enable-priority-and-fairness=false --disable-admission-plugins=ServiceAccount"}
    with Lab.up(settings=settings) as made:
        install(made, from_environment("KUEUE_SOURCE") / "config/components")
        certificates.mkdir()
        for suffix in ("crt", "key"):  # the webhooks listen on the API server's address
            shutil.copy(made.dir / f"pki/apiserver.{suffix}", certificates / f"tls.{suffix}")
        (directory / "config.json").write_text(json.dumps({
            "apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration",
            "internalCertManagement": {"enable": False}, "leaderElection": {"leaderElect": False},
            "metrics": {"bindAddress": "0"}, "health": {"healthProbeBindAddress": "0"},
            "clientConnection": {"qps": 1000, "burst": 1000}, "featureGates": {"VisibilityOnDemand": False},
            "webhook": {"port": WEBHOOK_PORT, "certDir": str(certificates)},
            "integrations": {"frameworks": ["batch/job", "jobset.x-k8s.io/jobset", "pod"]}}))
        with made.network(), log.open("w") as output:
            kueue = subprocess.Popen(
                ["unshare", "--mount", "sh", "-c", PRIVATE_ETC, "sh", certificates, from_environment("KUEUE_BINARY"),
                 f"--kubeconfig={made.kubeconfig}", f"--config={directory}/config.json"], stdout=output, stderr=output)
        try:
            wait_until(lambda: kueue.poll() is not None or answers(made), "Kueue's webhooks", timeout=120)
            assert kueue.poll() is None, log.read_text()[-4000:]
            yield made
        finally:
            kueue.kill()
            kueue.wait()
