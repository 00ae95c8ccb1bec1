"""`gleaner place --apply` on two real clusters, each with its scheduler and controllers."""

import signal
import socket
import subprocess
import uuid

import pytest
import yaml

from labkit import GLEANER, wait_until
from place_members import Members, results
from placing import GPU, TWO_CLUSTERS, as_list, column, deployment, graded, job, running


@pytest.fixture
def members(cluster, second_cluster, tmp_path):
    return Members([cluster, second_cluster], tmp_path / "kubeconfig")


def config_map(name, **fields):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, **fields}


def test_five_gpus_go_to_the_one_node_that_has_them(members):
    for lab, name in zip(members.labs, ("member1", "member2")):
        for node in yaml.safe_load((TWO_CLUSTERS / f"{name}.yaml").read_text())["items"]:
            lab.create(node)
    pod = yaml.safe_load((TWO_CLUSTERS / "pod.yaml").read_text())

    model = members.report("model", "--models", TWO_CLUSTERS / "grades.yaml")
    assert [graded(cluster) for cluster in model["clusters"]] == [{0: 3}, {1: 1}]
    assert column(members.report("fit", "-f", TWO_CLUSTERS / "pod.yaml"), "additionalReplicas") == [0, 1]

    pod["spec"]["containers"][0]["resources"]["limits"][GPU] = 7
    assert column(members.report("fit", "-f-", input=as_list(pod), status=1), "additionalReplicas") == [0, 0]
    assert "nothing was applied" in members.refusal([pod], status=1)
    assert members.field(pod) == [None, None]

    for result in "created", "unchanged":
        done = members.run("place", "-f", TWO_CLUSTERS / "pod.yaml", "--apply", "--wait=60s")
        assert done.stdout.splitlines()[-1] == f"member2: Pod {members.namespace}/train {result} (1 replica)"
        assert members.field(pod, "spec", "nodeName") == [None, "member2-1"]


def test_applying_again_changes_nothing_and_scaling_keeps_what_is_placed(members):
    members.add_nodes(4, 3)
    web = deployment("web", 3)
    assert results(members.apply([web, config_map("settings")])) == [("member1", "ConfigMap", "created"),
                                                                     ("member1", "Deployment", "created")]
    assert members.bound() == [3, 0]

    # By now member2 has the most room.
    assert [result for *_, result in results(members.apply([web, config_map("settings")]))] == ["unchanged"] * 2
    assert members.field(web, "metadata", "generation") == [1, None]

    assert column(members.apply([web], "--replicas=7"), "held") == [3, 0]
    assert members.field(web, "spec", "replicas") == members.bound() == [4, 3]
    assert results(members.apply([deployment("web", None)])) == [("member1", "Deployment", "unchanged"),
                                                                 ("member2", "Deployment", "unchanged")]
    members.apply([web], "--replicas=2")
    assert members.field(web, "spec", "replicas") == [2, 0]


def test_one_run_after_another_never_counts_the_same_room(members):
    members.add_nodes(3, 1)
    statuses = [members.run("place", "-f-", "--apply", "--wait=60s", input=as_list(deployment(f"w{i}", 1)),
                            status=None).returncode for i in range(6)]
    assert (statuses, members.bound()) == ([0] * 4 + [1] * 2, [3, 1])


def test_replicas_that_have_no_pod_yet_hold_their_room(members):
    members.add_nodes(4)
    paused = job("later", parallelism=3, suspend=True)
    members.apply([paused])
    assert members.bound() == [0, 0]
    report = members.apply([deployment("web", 2), paused], status=1)
    assert column(report, "additionalReplicas") == [1, 0]
    members.labs[0].create(running("squatter", "n", {"cpu": 3}))
    assert "Job later holds 2 with neither a node nor room" in members.refusal([paused], status=0)


def test_nothing_is_applied_unless_everything_fits_and_passes_its_dry_run(members):
    members.add_nodes(2, 2)
    web, settings = deployment("web", 4), config_map("settings")
    assert members.apply([settings, web, deployment("extra", 1)], status=1)["steps"] == []

    members.labs[1].create(config_map("settings", data={"a": "1"}, immutable=True), members.namespace)
    refusal = members.refusal([settings | {"data": {"a": "2"}}, web], "--force-conflicts")
    assert "member2: stdin:5: ConfigMap settings" in refusal and "immutable" in refusal
    assert "minReadySecs" in members.refusal([web | {"spec": web["spec"] | {"minReadySecs": 5}}])
    assert "no kind Widget" in members.refusal([web, settings | {"kind": "Widget"}])
    assert members.field(web) == [None, None] and members.field(settings)[0] is None


def test_a_failure_midway_says_what_stands_and_a_second_run_finishes(members):
    members.add_nodes(3, 2)
    # Each ConfigMap passes its dry run; only one fits the quota.
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "maps"},
             "spec": {"hard": {"configmaps": "2"}}}
    members.labs[1].create(quota, members.namespace)
    wait_until(lambda: members.field(quota, "status", "used", "configmaps")[1] == "1", "the quota")
    objects = [config_map("one"), config_map("two"), deployment("web", 5)]

    report = members.apply(objects, status=2)
    assert [result for *_, result in results(report)] == ["created"] * 3 + ["failed"] + ["not-applied"] * 2
    assert "exceeded quota" in report["steps"][3]["error"]
    assert [bool(found) for obj in objects for found in members.field(obj)] == [True, True, True, False, False, False]

    members.labs[1].delete(members.path(quota))
    wait_until(lambda: members.run("place", "-f-", "--apply", "--wait=60s", input=as_list(*objects),
                                   status=None).returncode == 0, "the server to forget the quota")
    assert members.bound() == [3, 2]


@pytest.fixture
def webhook(members):
    """In member2, a ConfigMap "broken" meets a server error, and "slow" waits on this socket. Not in a dry run."""
    lab = members.labs[1]
    with lab.network():
        listener = socket.create_server(("127.0.0.1", 0))
    hooks = [{"name": f"{name}.example.com", "clientConfig": {"url": f"https://127.0.0.1:{port}"},
              "failurePolicy": policy, "timeoutSeconds": 30, "sideEffects": "None", "admissionReviewVersions": ["v1"],
              "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
                         "resources": ["configmaps"]}],
              "matchConditions": [{"name": "real",
                                   "expression": f"!request.dryRun && request.name.startsWith('{name}')"}]}
             for name, port, policy in (("broken", 1, "Fail"), ("slow", listener.getsockname()[1], "Ignore"))]
    config = lab.create({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
                         "metadata": {"name": "faults"}, "webhooks": hooks})
    wait_until(lambda: "broken.example.com" in lab.run("kubectl", "-n", members.namespace, "create", "configmap",
                                                       f"broken-{uuid.uuid4()}", status=None).stderr, "the webhooks")
    with listener:
        listener.settimeout(120)
        yield listener
    lab.delete(f"{lab.collection(config)}/faults")


def test_a_server_error_or_an_interrupt_also_says_what_stands(members, webhook, tmp_path):
    members.add_nodes(1, 1)
    web = deployment("web", 2)
    report = members.apply([config_map("broken"), web], status=2)
    assert [result for *_, result in results(report)] == ["created", "unknown", "not-applied", "not-applied"]

    (tmp_path / "app.json").write_text(as_list(config_map("slow"), web))
    with members.labs[0].network():
        place = subprocess.Popen([GLEANER, "place", "-f", tmp_path / "app.json", "--apply", "--context=member1",
                                  "--context=member2", "--kubeconfig", members.kubeconfig],
                                 stdout=subprocess.PIPE, text=True)
    with webhook.accept()[0]:
        place.send_signal(signal.SIGINT)
    webhook.close()
    assert place.communicate(timeout=120)[0].splitlines()[-3:] == [
        f"member2: ConfigMap {members.namespace}/slow created",
        *(f"member{i}: Deployment {members.namespace}/web not-applied (has 0, not 1)" for i in (1, 2))]
    assert place.returncode == 2 and members.field(web) == [None, None]


def test_an_unknown_cluster_may_hold_replicas_already(members):
    members.add_nodes(4, 2)
    web = deployment("web", 2)
    report = members.apply([web], "--context=down", status=3)
    assert (column(report, "accuracy"), column(report, "held")) == (["unknown", "exact", "exact"], [None, 0, 0])
    assert column(report, "assigned") == [0, 2, 0] and members.field(web) == [None, None]
    members.apply([web], "--context=down", "--allow-undetermined", "--replicas=7", status=3)
    members.apply([web], "--context=down", "--allow-undetermined", "--strategy=static", "--weight=down=1", status=3)
    assert members.field(web) == [None, None]

    members.apply([web], "--context=down", "--allow-undetermined")
    assert members.bound() == [2, 0]
    down = members.report("model", "--context=down", status=3)["clusters"][0]
    assert down["resourceSummary"] is None and down["error"]


def test_a_jobs_completions_are_done_once(members):
    members.add_nodes(3, 2)
    crunch = job("crunch", parallelism=5, completions=100)
    members.apply([crunch])
    assert members.field(crunch, "spec", "completions") == [60, 40] and members.bound() == [3, 2]
    assert [result for *_, result in results(members.apply([crunch]))] == ["unchanged"] * 2
    assert "its completions cannot move" in members.refusal([crunch], "--replicas=1")
    assert "delete the Job first" in members.refusal([job("crunch", parallelism=5, completions=200)])

    # As if the first run had failed before it reached member2.
    members.labs[1].delete(members.path(crunch))
    members.labs[1].delete(f"/api/v1/namespaces/{members.namespace}/pods")
    wait_until(lambda: members.bound() == [3, 0], "its pods to go")
    members.apply([crunch], "--wait=0s")
    assert members.field(crunch, "spec", "completions") == [60, 40]


def test_a_cronjob_that_leaves_a_cluster_is_suspended_there(members):
    members.add_nodes(3, 2)
    nightly = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"},
               "spec": {"schedule": "0 0 30 2 *",
                        "jobTemplate": {"spec": job("x", parallelism=5, completions=10)["spec"]}}}
    members.apply([nightly])
    assert members.field(nightly, "spec", "jobTemplate", "spec", "completions") == [6, 4]
    members.apply([nightly], "--replicas=2")
    assert members.field(nightly, "spec", "jobTemplate", "spec", "completions") == [10, 0]
    assert members.field(nightly, "spec", "suspend") == [False, True]


def test_another_managers_fields_and_bigger_pods_need_consent(members):
    members.add_nodes(4)
    web = deployment("web", 2)
    members.apply([web])
    members.labs[0].patch(members.path(web), {"spec": {"replicas": 3}})
    assert "--force-conflicts" in members.refusal([web])
    assert "--allow-undetermined" in members.refusal([deployment("web", 3, cpu=2)], status=3)
    assert "--allow-undetermined" in members.refusal([deployment("web", 3, nodeSelector={"no": "such"})], status=3)
    members.apply([web], "--force-conflicts")
    assert members.field(web, "spec", "replicas") == [2, None]


def test_a_file_may_bring_its_namespace_account_and_kinds(members):
    members.add_nodes(1)
    lab, home = members.labs[0], f"{members.namespace}-new"
    group = f"{members.namespace}.example.com"
    text = f"""\
{{apiVersion: v1, kind: Pod, metadata: {{name: p}},
 spec: {{serviceAccountName: runner, containers: [{{name: c, image: x, resources: {{requests: {{cpu: 0.1}}}}}}]}}}}
---
{{apiVersion: {group}/v1, kind: Widget, metadata: {{name: w}}}}
---
{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: runner, resourceVersion: "1", uid: stale}}}}
---
{{apiVersion: v1, kind: Namespace, metadata: {{name: {home}}}}}
---
{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: widgets.{group}}},
 spec: {{group: {group}, scope: Namespaced, names: {{kind: Widget, plural: widgets}},
        versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]}}}}
"""
    typo = members.run("place", "-f-", "--apply", "-n", home, input=text.replace("image:", "imag:"), status=2)
    assert "imag" in typo.stderr and lab.get(f"/api/v1/namespaces/{home}") is None

    members.run("place", "-f-", "--apply", "-n", home, input=text)
    assert lab.get(f"/apis/{group}/v1/namespaces/{home}/widgets/w")
    assert lab.get(f"/api/v1/namespaces/{home}/pods/p")["spec"]["containers"][0]["resources"] == {
        "requests": {"cpu": "100m"}}
    lab.delete(f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.{group}")
