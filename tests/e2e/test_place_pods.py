"""Whether the pods of what `gleaner place --apply` applies come to be, on real clusters."""

import json

import pytest

from labkit import wait_until
from labkit.fleet import admin, write_kubeconfig
from place_members import Members, results
from placing import as_list, changed, column, deployment, job, jobset, machine, message, running

ENFORCE = "pod-security.kubernetes.io/enforce"


@pytest.fixture
def members(cluster, second_cluster, tmp_path):
    return Members([cluster, second_cluster], tmp_path / "kubeconfig")


def named(kind, name, api_version="v1", **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def namespace(name, level):
    return changed(named("Namespace", name), "metadata.labels", {ENFORCE: level})


def pods(members):
    return members.labs[0].items(f"/api/v1/namespaces/{members.namespace}/pods")


def test_nothing_is_applied_whose_pods_would_be_refused(members):
    members.add_nodes(8)
    members.labs[0].apply(namespace(members.namespace, "baseline"))
    settings, web = named("ConfigMap", "settings"), deployment("web", 1)
    assert "violates PodSecurity" in members.refusal([settings, deployment("web", 1, hostNetwork=True)])
    runner = deployment("web", 1, serviceAccountName="runner")
    report = members.apply([settings, runner], status=2)
    assert results(report) == [("member1", "ConfigMap", "not-applied"), ("member1", "Deployment", "failed")]
    assert 'serviceaccount "runner" not found' in report["steps"][1]["error"]
    assert members.field(web) == members.field(settings) == [None, None]

    # The file may bring what its pods need.
    priority = named("PriorityClass", members.namespace, "scheduling.k8s.io/v1", value=0)
    privileged = deployment("web", 1, hostNetwork=True, serviceAccountName="runner",
                            priorityClassName=members.namespace)
    members.apply([privileged, named("ServiceAccount", "runner"), priority, namespace(members.namespace, "privileged")],
                  "--force-conflicts")
    assert members.bound() == [1, 0]
    members.labs[0].delete(members.path(priority))


@pytest.mark.slow
def test_pods_are_tried_in_a_new_namespace_before_their_workload_is_applied(members):
    members.add_nodes(8)
    lab, home = members.labs[0], f"{members.namespace}-new"
    strict = namespace(home, "restricted")
    ghostly = deployment("web", 1, serviceAccountName="ghost")
    assert '"ghost" not found' in members.refusal([strict, ghostly], "-n", home)
    assert lab.get(f"/api/v1/namespaces/{home}") is None

    report = members.apply([strict, deployment("web", 1)], "-n", home, status=2)
    assert results(report) == [("member1", "Namespace", "created"), ("member1", "Deployment", "failed")]
    assert "violates PodSecurity" in report["steps"][1]["error"]
    assert lab.items(f"/apis/apps/v1/namespaces/{home}/deployments") == []


def test_a_user_who_may_not_create_pods(members):
    members.add_nodes(8)
    lab = members.labs[0]
    lab.apply(namespace(members.namespace, "baseline"))
    rbac = "rbac.authorization.k8s.io/v1"
    role = lab.create(named("ClusterRole", members.namespace, rbac, rules=[
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]},
        {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["create", "patch"]}]))
    binding = lab.create(named("ClusterRoleBinding", members.namespace, rbac,
                               roleRef={"kind": "ClusterRole", "name": members.namespace},
                               subjects=[{"kind": "User", "name": "deployer"}]))
    context = admin(lab)
    config = write_kubeconfig(members.kubeconfig, {"only": context | {"user": context["user"] | {"as": "deployer"}}})
    wait_until(lambda: lab.run("kubectl", "auth", "can-i", "patch", "deployments", "--as=deployer",
                               status=None).returncode == 0, "the role")

    def apply(workload, status):
        return lab.gleaner("place", "-f-", "--apply", "--wait=60s", "--kubeconfig", config, "-n", members.namespace,
                           input=as_list(workload), status=status).stderr

    refusal = apply(deployment("web", 1, hostPID=True), 2)
    assert 'would violate PodSecurity "baseline:latest": host namespaces' in refusal
    assert '"ghost" not found' in apply(deployment("web", 1, serviceAccountName="ghost"), 2)
    assert members.field(deployment("web", 1)) == [None, None]
    assert "could not be tried beforehand" in apply(deployment("web", 1), 0)
    assert members.bound() == [1, 0]
    for obj in role, binding:
        lab.delete(members.path(obj))


def test_waiting_fails_with_the_cause(members):
    members.add_nodes(2)
    ghostly = deployment("ghostly", 1, serviceAccountName="ghost")
    members.apply([ghostly], "--skip-pod-check", "--wait=0s")
    gated = deployment("gated", 1, schedulingGates=[{"name": "example.com/hold"}])
    members.apply([gated], "--allow-undetermined", "--wait=0s")
    wait_until(lambda: "FailedCreate" in json.dumps(members.field(ghostly, "status")) and pods(members),
               "the controllers")

    report = members.apply([ghostly, gated], "--skip-pod-check", "--allow-undetermined", "--wait=1ms", status=2)
    assert [(step["pods"]["bound"], step["pods"]["cause"].split(":")[0]) for step in report["steps"]] == [
        (0, "FailedCreate"), (0, "SchedulingGated")]
    assert 'serviceaccount "ghost" not found' in members.refusal([ghostly])


@pytest.mark.slow
def test_unless_asked_to_wait_only_pods_that_cannot_be_created_are_a_failure(members):
    members.add_nodes(2)
    ghostly = changed(job("ghostly"), "spec.template.spec.serviceAccountName", "ghost")
    assert "still has 1 without a node: FailedCreate" in members.refusal([ghostly], "--skip-pod-check")
    elsewhere = deployment("elsewhere", 1, schedulerName="absent")
    assert "no scheduler has looked" in members.refusal([elsewhere], "--allow-undetermined", status=0)


def test_every_run_creates_an_object_with_a_generated_name(members):
    members.add_nodes(4)
    migrate = job("x", parallelism=2) | {"metadata": {"generateName": "migrate-"}}
    names = [members.run("place", "-f-", "--wait", "--apply", input=as_list(migrate)).stdout.split("/")[-1].split()[0],
             members.apply([migrate])["steps"][0]["name"]]
    assert sorted(pod["metadata"]["labels"]["job-name"] for pod in pods(members)) == sorted(names * 2)
    assert names[0] != names[1] and members.bound() == [4, 0]
    members.refusal([migrate], status=1)


def rich_deployment():
    """It has many fields that the API server fills in or spells differently."""
    web = deployment("web", 1, serviceAccountName="default", hostPID=False, nodeSelector={}, volumes=[
        {"name": "a", "configMap": {"name": "a"}}, {"name": "b"}, {"name": "c", "emptyDir": {"sizeLimit": "1024Mi"}},
        {"name": "d", "projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}},
        {"name": "e", "hostPath": {"path": "/tmp"}}])
    web["spec"]["template"]["spec"]["containers"][0] |= {
        "resources": {"requests": {"cpu": 3.0, "memory": "0.5Gi"}}, "ports": [{"containerPort": 80}],
        "env": [{"name": "A", "value": ""}, {"name": "B", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
                {"name": "C", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}],
        "volumeMounts": [{"name": "a", "mountPath": "/a", "readOnly": False}],
        "readinessProbe": {"httpGet": {"port": 80}}, "livenessProbe": {"grpc": {"port": 81}}}
    return web


def test_an_update_stalls_as_foretold_and_the_servers_defaults_are_no_update(members, tmp_path):
    members.add_nodes(4)
    lab, web = members.labs[0], rich_deployment()
    members.apply([web])
    dump = tmp_path / "dump.json"
    dump.write_text(lab.kubectl("get", "nodes,pods,deployments", "-A", "-o", "json"))

    fewer = changed(web, "spec.template.spec.containers.0.env", [])
    for workload, status in (web, 0), (fewer, 3):
        members.report("place", "-f-", input=as_list(workload), status=status)
        lab.gleaner("place", "-f-", f"--snapshot=a={dump}", "-n", members.namespace,
                    input=as_list(workload), status=status)

    members.apply([fewer], "--allow-undetermined", "--wait=0s")
    wait_until(lambda: "Unschedulable" in json.dumps(pods(members)), "the scheduler's verdict")
    assert "would stall" in message(members.apply([fewer], status=3))
    assert "Unschedulable: 0/1 nodes" in members.refusal([fewer], "--allow-undetermined", "--wait=1ms")
    lab.create(machine("spare", 4))
    members.apply([fewer])
    assert members.bound() == [2, 0]


@pytest.mark.slow
def test_replicas_that_lost_their_room_move(members):
    members.add_nodes(4, 3)
    lab, web = members.labs[0], deployment("web", 4)
    members.apply([web])
    lab.create(running("squatter", "n", {"cpu": 2}))
    for pod in pods(members)[:2]:
        lab.delete(f"/api/v1/namespaces/{members.namespace}/pods/{pod['metadata']['name']}")
    survivors = {pod["metadata"]["name"] for pod in pods(members) if "nodeName" in pod["spec"]}
    assert column(members.apply([web]), "assigned") == members.bound() == [2, 2]
    assert survivors == {pod["metadata"]["name"] for pod in pods(members) if "nodeName" in pod["spec"]}


JOBSETS = named("CustomResourceDefinition", "jobsets.jobset.x-k8s.io", "apiextensions.k8s.io/v1", spec={
    "group": "jobset.x-k8s.io", "scope": "Namespaced", "names": {"kind": "JobSet", "plural": "jobsets"},
    "versions": [{"name": "v1alpha2", "served": True, "storage": True, "schema": {
        "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}}]})


def test_a_job_is_applied_as_written_to_the_cluster_that_has_its_kind(members):
    members.add_nodes(64, 8)
    lab, train = members.labs[1], jobset("train", leader=(1, 2), workers=(2, 3))
    lab.create(JOBSETS)
    try:
        wait_until(lambda: lab.get(f"/apis/jobset.x-k8s.io/v1alpha2/namespaces/{members.namespace}/jobsets")
                   and lab.get("/apis/jobset.x-k8s.io/v1alpha2"), "the kind")
        ghostly = changed(train, "spec.replicatedJobs.1.template.spec.template.spec.serviceAccountName", "ghost")
        assert "its workers pods would be refused" in members.refusal([ghostly])
        assert "nothing was applied" in members.refusal([train, train | {"kind": "Trainer"}], status=3)

        # No operator runs here.
        assert results(members.apply([train], "--wait=0s")) == [("member2", "JobSet", "created")]
        report = members.apply([train], "--wait=1ms", status=2)
        assert (column(report, "held"), results(report)) == ([0, 3], [("member2", "JobSet", "unchanged")])
        assert report["steps"][0]["pods"]["cause"] == "its controller has not created the rest"
        assert lab.get(f"{lab.collection(train, members.namespace)}/train")["spec"] == train["spec"]
    finally:
        lab.delete(members.path(JOBSETS))


@pytest.mark.slow
def test_admission_policies(members):
    members.add_nodes(8)
    lab, version = members.labs[0], "admissionregistration.k8s.io/v1"
    policy = lab.create(named("ValidatingAdmissionPolicy", members.namespace, version, spec={
        "matchConstraints": {"resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
                                                "resources": ["pods"]}]},
        "validations": [{"expression": "object.metadata.labels.app != 'banned'", "message": "not that app"},
                        {"expression": "has(object.metadata.ownerReferences)", "message": "no bare pods"}]}))
    binding = lab.create(named("ValidatingAdmissionPolicyBinding", members.namespace, version, spec={
        "policyName": members.namespace, "validationActions": ["Deny"], "matchResources": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": members.namespace}}}}))
    try:
        wait_until(lambda: "denied" in lab.run("kubectl", "-n", members.namespace, "run", "p", "--image=x", "-lapp=x",
                                               "--dry-run=server", status=None).stderr, "the policy")
        assert "not that app" in members.refusal([deployment("banned", 1)])
        members.apply([deployment("web", 1)])
    finally:
        for obj in binding, policy:
            lab.delete(members.path(obj))


@pytest.mark.slow
def test_a_full_quota_stops_no_update_that_frees_some_first(members):
    members.add_nodes(8)
    quota = named("ResourceQuota", "two", spec={"hard": {"pods": "2"}})
    web = changed(deployment("web", 2), "spec.strategy", {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}})
    members.apply([quota, web])
    wait_until(lambda: members.field(quota, "status", "used", "pods")[0] == "2", "the quota")
    report = members.apply([changed(web, "spec.template.spec.containers.0.image", "app:2")], "--wait=0s")
    assert results(report) == [("member1", "Deployment", "configured")]
