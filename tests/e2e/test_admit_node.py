"""Adoption as a user does it, on the real node: helm install, one label, and unmodified Jobs."""

import json
import os
import shutil
import signal

import pytest
import yaml

from e2e.admitting import deployment, evict, form_of, job, live_pods, wait_event
from e2e.holding import is_isolated
from e2e.test_chart import CHART, release, render  # noqa: F401
from labkit import BATCH_CPU, BATCH_MEMORY, Pod, plain_pod, require_tool, wait_until
from labkit.tools import run
from labkit.webhook import CONFIGURATIONS

PRIORITY_CLASS = "/apis/scheduling.k8s.io/v1/priorityclasses/gleaner-batch"
UNTIL_TOLD = ("sh", "-c", "until [ -e /tmp/done ]; do sleep 0.2; done")


def kinds(*values):
    return {kind for (kind, _), obj in render(*values).items()
            if obj["metadata"].get("labels", {}).get("app.kubernetes.io/component") == "admit"}


@pytest.mark.parametrize("values, expected", [
    ("agent.dryRun=true", {"PriorityClass"}),
    ("admit.enabled=false", {"PriorityClass"}),
    ("admit=null,priorityClass=null", {"PriorityClass"}),  # as after an upgrade with --reuse-values
    ("agent.enabled=false", set()),
])
def test_the_webhook_is_left_out_where_it_is_not_wanted(values, expected):
    assert kinds(values) == expected


def test_it_can_be_switched_on_beside_values_that_were_reused(tmp_path):
    shutil.copytree(CHART, tmp_path / "chart")
    values = yaml.safe_load((CHART / "values.yaml").read_text()) | {"admit": {"enabled": True}}
    (tmp_path / "chart/values.yaml").write_text(json.dumps(values))
    assert "replicas: 2" in run([require_tool("helm"), "template", tmp_path / "chart", "--kube-version=1.34.0"]).stdout


def test_cert_manager_issues_what_the_pods_mount_and_the_api_server_trusts():
    objects = render("admit.certManager.enabled=true", namespace="ns")
    certificate = objects["Certificate", "gleaner-admit"]["spec"]
    issuer = objects["Issuer", certificate["issuerRef"]["name"]]["spec"]
    configuration = objects["MutatingWebhookConfiguration", "gleaner-admit"]
    assert issuer["ca"]["secretName"] == objects["Certificate", "gleaner-admit-ca"]["spec"]["secretName"]
    assert objects["Deployment", "gleaner-admit"]["spec"]["template"]["spec"]["volumes"][0]["secret"] == {
        "secretName": certificate["secretName"]}
    assert certificate["dnsNames"] == ["gleaner-admit.ns.svc"]
    assert configuration["metadata"]["annotations"] == {"cert-manager.io/inject-ca-from": "ns/gleaner-admit"}
    assert not any("caBundle" in hook["clientConfig"] for hook in configuration["webhooks"])
    assert not {"Secret", "Issuer"} & kinds("admit.certManager.enabled=true,admit.certManager.issuerRef.name=own")


def test_one_label_is_all_that_it_takes(node, release):  # noqa: F811
    lab, namespace = node.lab, node.namespace
    jobs = f"/apis/batch/v1/namespaces/{namespace}/jobs"
    objects = release.objects()

    def pod_of(selector, other_than=(), phase=None):
        old = {pod["metadata"]["uid"] for pod in other_than}
        return wait_until(lambda: next((pod for pod in live_pods(lab, namespace, selector) if pod["metadata"][
            "uid"] not in old and phase in (None, pod["status"]["phase"])), None), f"a pod of {selector}", 180, 0.2)

    def completes(name):
        status = wait_until(lambda: (status := lab.get(f"{jobs}/{name}")["status"])["completionTime"] and status,
                            f"Job {name} to complete", timeout=120, interval=0.2)
        return status["succeeded"] == 1 and "failed" not in status

    def rehearse():
        return form_of(lab.request("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All",
                                   plain_pod("p", requests={"cpu": "100m", "memory": "32Mi"})))

    release.deploy()
    lab.kubectl("-n", release.namespace, "rollout", "status", "deployment/gleaner-admit")
    wait_until(lambda: node.offer(BATCH_CPU) and node.offer(BATCH_MEMORY), "the offer")
    lab.kubectl("label", "namespace", namespace, "gleaner.dev/batch=true")
    wait_until(lambda: rehearse() == "batch", "the API server to see the label")

    cron = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "cron"},
            "spec": {"schedule": "* * * * *", "jobTemplate": {"spec": job("cron", restart="OnFailure")["spec"]}}}
    cron["spec"]["jobTemplate"]["spec"]["template"]["metadata"] = {"labels": {"app": "cron"}}
    for obj in cron, job("twice", UNTIL_TOLD):
        lab.create(obj, namespace)
    first = pod_of("job-name=twice", phase="Running")
    cgroup = Pod(node, first).cgroup
    wait_until(lambda: is_isolated(cgroup) and cgroup.quota_us() == 10000, "it to be held as batch work")
    evict(lab, first)

    # An upgrade keeps the certificate and the ledger.
    def kept():
        return [lab.get(f"/api/v1/namespaces/{release.namespace}/{name}")["data"]
                for name in ("secrets/gleaner-admit-tls", "configmaps/gleaner-admit")]

    before = wait_until(kept, "the eviction to reach the ledger")
    release.deploy("admit.timeoutSeconds=5")
    assert kept() == before

    second = pod_of("job-name=twice", [first], "Running")
    evict(lab, second)
    third = pod_of("job-name=twice", [first, second], "Running")
    lab.kubectl("exec", "-n", namespace, third["metadata"]["name"], "--", "touch", "/tmp/done")
    assert completes("twice") and [form_of(pod) for pod in (first, second, third)] == ["batch"] * 3

    scheduled = pod_of("app=cron", phase="Succeeded")
    assert form_of(scheduled) == "batch" and completes(scheduled["metadata"]["labels"]["job-name"])
    lab.delete(f"/apis/batch/v1/namespaces/{namespace}/cronjobs/cron")

    # This Job asks for twice the idle memory that is left.
    quarter = node.offer("memory") // 4
    hog = node.add_pod(plain_pod("hog", requests={BATCH_MEMORY: node.offer(BATCH_MEMORY) - quarter}))
    lab.create(job("full", requests={"cpu": "100m", "memory": 2 * quarter}), namespace)
    ordinary = pod_of("job-name=full")
    assert form_of(ordinary) == "NoIdleRoom" and completes("full")
    assert "Runs with its ordinary requests" in wait_event(lab, ordinary, "NoIdleRoom")
    hog.delete()
    wait_until(lambda: rehearse() == "batch", "room again")

    # First the replicas hang, and then they are gone.
    replicas = [pid for pod in live_pods(lab, release.namespace, "app.kubernetes.io/component=admit")
                for pid in Pod(node, pod).container_cgroup("admit").pids()]
    assert len(replicas) == 2
    for pid in replicas:
        os.kill(pid, signal.SIGSTOP)
    assert rehearse() == "untouched"
    for pid in replicas:
        os.kill(pid, signal.SIGKILL)
    node.add_pod(plain_pod("regardless", requests={"cpu": "10m"})).delete()
    wait_until(lambda: rehearse() == "batch", "the replicas to come back", timeout=120)

    # The pods that an uninstall evicts come back as ordinary ones.
    lab.create(deployment("web"), namespace)
    converted = pod_of("app=web", phase="Running")
    release.helm("uninstall", "gleaner")
    assert form_of(converted) == "batch" and form_of(pod_of("app=web", [converted], "Running")) == "Uninstalling"
    lab.delete(f"/apis/apps/v1/namespaces/{namespace}/deployments/web")
    wait_until(lambda: release.objects() == objects, "the release's objects to go")
    assert not lab.get(f"{CONFIGURATIONS}/gleaner-admit") and not lab.get(PRIORITY_CLASS)
