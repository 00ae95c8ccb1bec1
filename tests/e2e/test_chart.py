"""The Helm chart: what it renders, and its whole life on the real node."""

import contextlib
import http.client
import json
import os
import signal
import ssl

import pytest
import yaml

from e2e.eviction_kit import protect
from e2e.holding import SCHED_EXT, WEIGHT_FILE, is_isolated, notes, policies, weight_for
from labkit import (BATCH_CPU, BATCH_MEMORY, RELEASE, REPO, SPIN, batch_pod, node_object, plain_pod, require_tool,
                    wait_until)
from labkit.tools import IN_GUEST, run

CHART = REPO / "deploy/chart"


def render(*values, status=0, namespace="default", file=None, version="1.34.0"):
    done = run([require_tool("helm"), "template", "gleaner", CHART, f"--kube-version={version}", "-n", namespace,
                "--values=-", *(f"--set={value}" for value in values)], status=status, input=json.dumps(file or {}))
    return done.stderr if status else {(obj["kind"], obj["metadata"]["name"]): obj
                                       for obj in yaml.safe_load_all(done.stdout) if obj}


def rules_of(*files):
    return [rule for name in files for obj in yaml.safe_load_all((REPO / "deploy" / name).read_text())
            for rule in obj.get("rules", [])]


def test_the_agents_rights_are_those_of_the_plain_manifests():
    assert render()["ClusterRole", "gleaner"]["rules"] == rules_of("rbac.yaml")
    assert render("rbac.nodesProxy=true")["ClusterRole", "gleaner"]["rules"] == rules_of("rbac.yaml",
                                                                                         "rbac-nodes-proxy.yaml")


def test_the_fleets_rights_are_those_of_the_example_for_members():
    chart = render("fleet.enabled=true")["ClusterRole", "gleaner-fleet"]["rules"]
    assert sorted(chart, key=str) == sorted(rules_of("../examples/karmada/member-rbac.yaml"), key=str)


def test_the_fleet_keeps_a_replica_in_service_through_a_rollout():
    objects = render("fleet.enabled=true,fleet.shutdownDelaySeconds=40")
    spec, budget = (objects[kind, "gleaner-fleet"]["spec"] for kind in ("Deployment", "PodDisruptionBudget"))
    pod = spec["template"]["spec"]
    assert (spec["replicas"], spec["strategy"]["rollingUpdate"]["maxUnavailable"]) == (2, 0)
    assert "--shutdown-delay=40s" in pod["containers"][0]["args"] and pod["terminationGracePeriodSeconds"] > 40 + 12
    assert budget["selector"] == spec["selector"]


def test_only_the_agent_may_load_bpf_and_only_if_it_is_to():
    def added(objects, kind, name):
        pod = objects[kind, name]["spec"]["template"]["spec"]
        return {capability for container in pod["containers"] + pod.get("initContainers", [])
                for capability in container["securityContext"]["capabilities"].get("add", [])}

    others = {"SYS_NICE", "DAC_OVERRIDE", "KILL"}
    assert added(render(), "DaemonSet", "gleaner") == others | {"IPC_LOCK", "BPF", "PERFMON"}
    assert added(render("agent.bpf=null"), "DaemonSet", "gleaner") == others | {"IPC_LOCK", "BPF", "PERFMON"}
    assert added(render("agent.bpf=false"), "DaemonSet", "gleaner") == others | {"IPC_LOCK"}
    assert added(render(), "DaemonSet", "gleaner-reset") == others


def test_what_a_control_needs_of_the_host_its_undo_has_too():
    for name in "gleaner", "gleaner-reset":
        plain, pod = (render(*values)["DaemonSet", name]["spec"]["template"]["spec"] for values in (
            (), ("agent.networkQOS=true", "agent.resctrl=true", "agent.extraCapabilities={SYS_PTRACE,KILL}")))
        [container] = pod["containers"]
        added = container["securityContext"]["capabilities"]["add"]
        assert pod["hostNetwork"] and "hostNetwork" not in plain
        assert {"NET_ADMIN", "SYS_PTRACE"} <= set(added) and len(added) == len(set(added))
        assert "--resctrl=/host/sys-fs/resctrl" in container["args"]
        assert {mount["name"] for mount in container["volumeMounts"]} == {volume["name"] for volume in pod["volumes"]}


def test_a_dry_run_could_change_nothing_if_it_tried():
    objects = render("agent.dryRun=true")
    assert {verb for rule in objects["ClusterRole", "gleaner"]["rules"] for verb in rule["verbs"]} == {
        "get", "list", "watch"}
    agent = objects["DaemonSet", "gleaner"]["spec"]["template"]["spec"]["containers"][0]
    assert agent["securityContext"]["capabilities"] == {"drop": ["ALL"]}
    assert all(mount["readOnly"] for mount in agent["volumeMounts"])
    assert not [obj for obj in objects.values() if "helm.sh/hook" in obj["metadata"].get("annotations", {})]


@pytest.mark.parametrize("value, cause", [
    ("agent.dryrun=true", "dryrun"),
    ("agent.dryRun=no", "dryRun"),
    ("agent.config.colocaton.enable=true", "colocaton"),
    ("agent.kubeletDir=kubelet", "kubeletDir"),
    ("fleet.enabled=true,fleet.writeStatus=true", "needs fleet.karmadaContext"),
])
def test_wrong_values_are_refused(value, cause):
    assert cause in render(value, status=1)


def test_the_api_server_accepts_every_option(cluster):
    objects = render(
        "image.pullSecrets={registry},crds.install=true,rbac.nodesProxy=true,agent.gpu=true,agent.privileged=true",
        "agent.runtimeClassName=nvidia,agent.maxUnavailable=3,agent.podAnnotations.a=b,agent.extraArgs={--dry-run}",
        "agent.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchExpressions[0]"
        ".key=pool,agent.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0]"
        ".matchExpressions[0].operator=Exists",
        "fleet.enabled=true,fleet.kubeconfigSecret=members,fleet.karmadaContext=karmada,fleet.writeStatus=true",
        "fleet.tlsSecret=tls,podMonitor.enabled=true,prometheusRule.enabled=true,dashboard.enabled=true")
    for obj in objects.values():
        if not obj["apiVersion"].startswith("monitoring.coreos.com"):
            cluster.request("PATCH", f"{cluster.collection(obj)}/{obj['metadata']['name']}?dryRun=All&force=true"
                            "&fieldManager=test&fieldValidation=Strict", obj, "application/apply-patch+yaml")
    assert objects["PrometheusRule", "gleaner"]["spec"] == yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    assert objects["ConfigMap", "gleaner-dashboard"]["data"] == {
        "gleaner.json": (CHART / "files/dashboard.json").read_text()}
    for name, container in (("gleaner", "agent"), ("gleaner-fleet", "fleet")):
        pod = (objects.get(("DaemonSet", name)) or objects["Deployment", name])["spec"]["template"]
        assert objects["PodMonitor", "gleaner"]["spec"]["selector"]["matchLabels"].items() <= pod["metadata"][
            "labels"].items()
        run([RELEASE, *pod["spec"]["containers"][0]["args"], "--help"])


def test_an_agent_may_write_only_about_its_own_node(cluster, tmp_path):
    for name in "mine", "other":
        cluster.create(node_object(name, {"cpu": 1}))
    cluster.write_agent_kubeconfig(tmp_path / "kubeconfig", "mine")
    token = json.loads((tmp_path / "kubeconfig").read_text())["users"][0]["user"]["token"]
    policy = [obj for obj in render(namespace="gleaner-system").values() if "Admission" in obj["kind"]]

    def patch(name, change):
        link = http.client.HTTPSConnection(cluster.address,
                                           context=ssl.create_default_context(cafile=cluster.dir / "pki/ca.crt"))
        with cluster.network(), contextlib.closing(link):
            link.request("PATCH", f"/api/v1/nodes/{name}/status", json.dumps(change),
                         {"Authorization": f"Bearer {token}", "Content-Type": "application/merge-patch+json"})
            return json.load(link.getresponse()).get("message", "accepted")

    offer = {"status": {"capacity": {BATCH_CPU: "1000"}}}
    try:
        for obj in policy:
            cluster.create(obj)
        wait_until(lambda: "only about the node that it runs on" in patch("other", offer), "the policy")
        assert patch("mine", offer) == "accepted"
        assert "labels or addresses" in patch("mine", {"metadata": {"labels": {"pool": "secure"}}})
    finally:
        for obj in policy:
            cluster.delete(f"{cluster.collection(obj)}/gleaner")


class Release:
    def __init__(self, node):
        require_tool("helm")
        self.node, self.lab, self.namespace = node, node.lab, node.lab.new_namespace()
        if archive := os.environ.get("GLEANER_IMAGE"):
            self.lab.run("ctr", "-n", "k8s.io", "images", "import", archive, timeout=300)
        else:
            self.lab.image("gleaner", RELEASE)

    def helm(self, *args, **options):
        done = self.lab.run("helm", "--namespace", self.namespace, *args, timeout=300,
                            env=os.environ | {"HOME": str(self.node.dir)}, **options)
        return done.stdout + done.stderr

    def deploy(self, *values):
        # The whole of this machine may be offered, so that its load does not decide whether the pods fit.
        config = {"colocation": {"cpuReclaimThresholdPercent": 200, "memoryReclaimThresholdPercent": 200},
                  "resourceUsedThresholdWithBE": {"memoryEvictThresholdPercent": 99}}
        base = {"image": {"tag": "lab", "pullPolicy": "Never"},
                "agent": {"kubeletCgroupRoot": self.node.cgroup_root, "config": config, "bpf": IN_GUEST}}
        return self.helm("upgrade", "--install", "gleaner", CHART, "--values=-",
                         *(f"--set={value}" for value in values), input=json.dumps(base))

    def ready_pod(self, component, other_than=None):
        def ready():
            pods = self.lab.items(f"/api/v1/namespaces/{self.namespace}/pods",
                                  labelSelector=f"app.kubernetes.io/component={component}")
            return next((pod for pod in pods if pod["status"]["containerStatuses"][0]["ready"]
                         and pod["metadata"]["uid"] != (other_than and other_than["metadata"]["uid"])), None)

        return wait_until(ready, f"a ready {component} pod", timeout=120, interval=0.2)

    def objects(self):
        paths = ["/apis/rbac.authorization.k8s.io/v1/clusterroles",
                 "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
                 "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
                 "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies",
                 "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings"]
        for group, plurals in (("api/v1", "pods services secrets configmaps serviceaccounts"),
                               ("apis/apps/v1", "daemonsets deployments replicasets"), ("apis/batch/v1", "jobs"),
                               ("apis/rbac.authorization.k8s.io/v1", "roles rolebindings")):
            paths += [f"/{group}/namespaces/{self.namespace}/{plural}" for plural in plurals.split()]
        return {f"{path}/{obj['metadata']['name']}" for path in paths for obj in self.lab.items(path)}

    def marks(self):
        """What an agent could leave on the Node or its cgroups."""
        node, top = self.node.get(), self.node.qos_cgroup()
        idle = [each.path for each in top.walk() if each.idle()]
        return (node["metadata"]["labels"], node["metadata"]["annotations"], node["status"]["capacity"],
                node["status"]["allocatable"], notes(top), idle, self.node.qos_cgroup("BestEffort").quota_us())


@pytest.fixture
def release(node):
    # An earlier test may have applied deploy/rbac.yaml, whose names the chart uses too.
    paths = [f"/apis/rbac.authorization.k8s.io/v1/{kind}/gleaner" for kind in ("clusterroles", "clusterrolebindings")]
    set_aside = {path: obj for path in paths if (obj := node.lab.get(path))}
    for path in set_aside:
        node.lab.delete(path)
    release = Release(node)
    yield release
    if "gleaner" in release.helm("list", "--short"):
        print(node.lab.kubectl("logs", "-n", release.namespace, "-l", "app.kubernetes.io/name=gleaner", "--prefix",
                               "--tail=40", "--ignore-errors", status=None))
        release.helm("uninstall", "gleaner", status=None)
    node.lab.delete(f"/api/v1/namespaces/{release.namespace}")
    for obj in set_aside.values():
        node.lab.create(obj | {"metadata": {"name": "gleaner"}})


def run_example_job(node):
    job = yaml.safe_load((REPO / "examples/batch-job.yaml").read_text())
    job["spec"]["template"]["spec"]["containers"][0]["image"] = "localhost/busybox:lab"
    path = f"{node.lab.collection(job, node.namespace)}/{node.lab.create(job, node.namespace)['metadata']['name']}"
    wait_until(lambda: node.lab.get(path)["status"]["succeeded"], "the Job to complete", timeout=120, interval=0.2)
    node.lab.delete(path)


def test_install_upgrade_and_uninstall(node, release):
    lab = node.lab
    service = node.add_pod(plain_pod("service", requests={"cpu": "100m"}))
    objects, marks, settings = release.objects(), release.marks(), service.cgroup.settings()

    assert "only watch" in release.deploy("agent.dryRun=true")
    watcher = release.ready_pod("agent")
    assert "batch" in lab.kubectl("-n", release.namespace, "exec", "daemonset/gleaner", "--", "gleaner", "status")
    assert release.marks() == marks

    has_crds = any("customresourcedefinitions" in each for each in objects)
    active = ["fleet.enabled=true,fleet.replicas=1,fleet.shutdownDelaySeconds=0",
              f"crds.install={json.dumps(not has_crds)}"]
    assert "EVICT the batch pods" in release.deploy(*active)
    agent = release.ready_pod("agent", other_than=watcher)
    wait_until(lambda: node.offer(BATCH_CPU) and node.offer(BATCH_MEMORY), "the offer")
    batch = node.create_pod(batch_pod("batch", securityContext={"runAsUser": 1000}))
    run_example_job(node)
    wait_until(lambda: batch.wait_running().cgroup.quota_us() == 20000 and is_isolated(batch.cgroup), "its limits")
    status, body = lab.http(release.ready_pod("fleet")["status"]["podIP"] + ":10351", "/model")
    assert (status, json.loads(body)["clusters"][0]["nodeSummary"]["readyNum"]) == (200, 1)
    log = lab.kubectl("-n", release.namespace, "logs", agent["metadata"]["name"])
    assert not any(refusal in log for refusal in ("not permitted", "denied", "orbidden", "Read-only")), log

    def undisturbed():
        """A batch pod's share of process ids grows when the Job's pod goes."""
        return [(pod.get()["status"]["containerStatuses"], pod.cgroup.settings() | {f"{batch.cgroup.path}/pids.max": 0})
                for pod in (service, batch)]

    def once_weighted():
        """The kubelet's CPU manager resets a new container's weight once, and the agent then restores it."""
        now, main = undisturbed(), batch.container_cgroup()
        return now[1][1][f"{main.path}/{WEIGHT_FILE}"] == str(weight_for(200)) and now

    before = wait_until(once_weighted, "the batch container's weight")
    # The node moves to the second pool's DaemonSet. The first pool has no nodes.
    release.deploy(*active, "agent.pools[0].name=gpu,agent.pools[0].nodeSelector.matchLabels.gpu=present",
                   "agent.pools[1].name=rest,agent.pools[1].nodeSelector.matchLabels.kubernetes\\.io/os=linux")
    offers = []
    wait_until(lambda: offers.append(node.offer(BATCH_CPU)) or not lab.get(
        f"/api/v1/namespaces/{release.namespace}/pods/{agent['metadata']['name']}"), "the old agent to go")
    assert release.ready_pod("agent", other_than=agent)["metadata"]["name"].startswith("gleaner-pool-rest-")
    assert wait_until(once_weighted, "that weight again") == before and all(offers) and batch.running()

    assert "1 of 1 nodes have been reset" in release.helm("uninstall", "gleaner")
    assert batch.leaving() and service.running()
    wait_until(lambda: release.objects() == objects and not batch.cgroup.exists(), "the release's objects to go")
    assert (release.marks(), service.cgroup.settings()) == (marks, settings)


def test_the_default_isolation_engages_and_the_kubelet_restarts_after_kill_9(node, release):
    """In a guest the chart has its defaults, so the agent loads whichever BPF program suits the kernel."""
    service = node.add_pod(plain_pod("service", requests={"cpu": "100m"}))
    release.deploy()
    agent = release.ready_pod("agent")
    wait_until(lambda: node.offer(BATCH_CPU) and node.offer(BATCH_MEMORY), "the offer")
    batch = node.add_pod(batch_pod("batch", SPIN, mcpu=100, securityContext={"runAsUser": 1000}))
    run_example_job(node)
    wait_until(lambda: is_isolated(batch.cgroup), "its isolation")
    status = json.loads(node.lab.http(agent["status"]["podIP"] + ":9316", "/status")[1])
    assert status["isolationTrouble"] is None and policies(service.cgroup) == {os.SCHED_OTHER}
    if IN_GUEST and os.path.exists("/sys/kernel/sched_ext"):
        assert status["isolation"] == "sched_ext" and policies(batch.cgroup) == {SCHED_EXT}
    elif IN_GUEST:
        assert status["isolation"].endswith("+preempt") and policies(batch.cgroup) == {os.SCHED_IDLE}

    pids = batch.cgroup.pids(), service.cgroup.pids()
    [own] = [each for each in node.qos_cgroup("Burstable").children()
             if agent["metadata"]["uid"] in each.path.replace("_", "-")]
    [pid] = [pid for pid in own.pids() if open(f"/proc/{pid}/comm").read() == "gleaner\n"]
    os.kill(pid, signal.SIGKILL)
    node.lab.restart("kubelet")
    node.add_pod(plain_pod("later", requests={"cpu": "10m"}))
    assert batch.running() and (batch.cgroup.pids(), service.cgroup.pids()) == pids


def test_an_uninstall_that_a_budget_holds_up_names_the_node_and_can_be_repeated(node, release):
    objects, marks = release.objects(), release.marks()
    release.deploy("uninstall.waitSeconds=15")
    wait_until(lambda: node.offer(BATCH_CPU) and node.offer(BATCH_MEMORY), "the offer", timeout=120)
    batch = node.add_pod(batch_pod("batch", mcpu=200, labels={"app": "held"}))
    budget = protect(node, "held", {"app": "held"})

    said = release.helm("uninstall", "gleaner", status=1)
    assert f"node {node.name}" in said and "only 0 of 1 nodes have been reset" in said
    assert not batch.leaving() and node.offer(BATCH_CPU) == 200

    node.lab.delete(budget)
    assert "1 of 1 nodes have been reset" in release.helm("uninstall", "gleaner")
    wait_until(lambda: release.objects() == objects and not batch.cgroup.exists(), "the release's objects to go")
    assert release.marks() == marks


def test_an_uninstall_ends_when_no_node_is_selected(node, release):
    objects = release.objects()
    release.deploy("agent.nodeSelector.pool=scaled-to-zero", "agent.pools[0].name=gpu",
                   "agent.pools[0].nodeSelector.matchLabels.gpu=present")
    assert "0 of 0 nodes have been reset" in release.helm("uninstall", "gleaner")
    wait_until(lambda: release.objects() == objects, "the release's objects to go")
