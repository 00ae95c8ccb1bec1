"""Clusters that are read once or followed, and Karmada's Cluster objects, on a real API server."""

import contextlib
import json
import os
import pty
import random
import signal
import socket
import subprocess

import pytest
import yaml

from fleet_client import GPU, Bridge, Code, connect, gpu_nodes, gpu_pod, grades, refused, snapshot_flags
from labkit import GLEANER, REPO, holds, node_object, plain_pod, wait_until
from labkit.fleet import Fleet, admin, write_kubeconfig
from labkit.link import Link

CLUSTERS = "/apis/cluster.karmada.io/v1alpha1/clusters"
CPU = {"cpu": 1}


def bridge_to(lab):
    with lab.network():
        return Bridge(lab.network, lab.address)


def through(address, lab):
    context = admin(lab)
    context["cluster"] |= {"server": f"https://{address}", "tls-server-name": "kubernetes.default.svc"}
    return context


def with_rules(lab, name, rules):
    """A context that may do just this."""
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": name}}
    lab.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})
    lab.apply(rbac | {"kind": "ClusterRole", "rules": rules})
    lab.apply(rbac | {"kind": "ClusterRoleBinding", "roleRef": {"kind": "ClusterRole", "name": name},
                      "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}]})
    grant = lab.request("POST", f"/api/v1/namespaces/default/serviceaccounts/{name}/token", {"spec": {}})
    return admin(lab) | {"user": {"token": grant["status"]["token"]}}


def documented_rules(file, without=None):
    role = next(each for each in yaml.safe_load_all((REPO / "examples/karmada" / file).read_text())
                if each["kind"] == "ClusterRole")
    return [rule | {"resources": [name for name in rule["resources"] if name != without]} for rule in role["rules"]]


def answers(report):
    return {each["name"]: each for each in report["workloads"][0]["clusters"]}


def fit(lab, kubeconfig, workload, *args, **options):
    return answers(json.loads(lab.gleaner("fit", "-f", "-", "-o", "json", "--kubeconfig", kubeconfig, *args,
                                          input=json.dumps(workload), **options).stdout))


@pytest.fixture
def member2(cluster):
    cluster.create(gpu_nodes(1, 5)[0])
    return cluster


@pytest.fixture
def troubled(member2, tmp_path):
    """A kubeconfig with one good context after four that fail, each in its own way."""
    with member2.network():
        silent, closed = socket.create_server(("127.0.0.1", 0)), socket.socket()
    with silent, closed:
        closed.bind(("127.0.0.1", 0))
        contexts = {name: through(f"127.0.0.1:{each.getsockname()[1]}", member2)
                    for name, each in (("silent", silent), ("closed", closed))}
        contexts |= {"rejected": admin(member2) | {"user": {"token": "wrong"}},
                     "unusable": admin(member2) | {"user": {"client-certificate": "gone.crt",
                                                            "client-key": "gone.key"}}}
        yield write_kubeconfig(tmp_path / "config", contexts | {"member2": admin(member2)})


def test_an_unreachable_cluster_is_unknown_and_stops_no_other(member2, troubled, tmp_path):
    found = fit(member2, troubled, gpu_pod(5), *snapshot_flags(tmp_path, member1=gpu_nodes(3, 3)), "--context=member2",
                "--all-contexts", "--request-timeout=3s", status=None)
    assert {name: each["additionalReplicas"] for name, each in found.items()} == {
        "member1": 0, "member2": 1, "closed": None, "rejected": None, "silent": None, "unusable": None}
    assert list(found)[:2] == ["member1", "member2"]
    assert "gone.crt" in found["unusable"]["error"] and "Unauthorized" in found["rejected"]["error"]


def test_progress_shows_on_a_terminal_only(member2, troubled):
    argv = [GLEANER, "model", "--kubeconfig", troubled, "--request-timeout=1s", "-o", "json"]
    screen, terminal = pty.openpty()
    with member2.network():
        piped = subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        shown = subprocess.run(argv, stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    assert b"Read 0 of 1 clusters; 0 objects so far from silent\r\x1b[K" in os.read(screen, 65536)
    assert b"Read 0" not in piped.communicate()[1]
    assert shown.returncode == piped.returncode == 3
    os.close(screen)
    os.close(terminal)


def test_a_kind_that_may_not_be_listed_is_named(member2, tmp_path):
    kubeconfig = write_kubeconfig(tmp_path / "config", {
        kind: with_rules(member2, f"without-{kind}", documented_rules("member-rbac.yaml", kind))
        for kind in ("nothing", "resourcequotas", "pods", "nodes", "deployments")})
    wait_until(lambda: fit(member2, kubeconfig, gpu_pod(5), "--context=deployments", status=None)["deployments"]
               ["accuracy"] == "exact", "the last grant to take effect")
    found = fit(member2, kubeconfig, gpu_pod(5), "--all-contexts", status=None)
    assert [found[name]["accuracy"] for name in ("nothing", "resourcequotas", "pods", "nodes")] == [
        "exact", "upper-bound", "upper-bound", "unknown"]
    assert "resourcequotas" in str(found["resourcequotas"]["uncounted"]).lower()
    assert "may not list nodes" in found["nodes"]["error"]

    with Fleet("--kubeconfig", kubeconfig, "--all-contexts", lab=member2) as fleet, connect(fleet) as client:
        fleet.wait_known("nothing", "resourcequotas", "pods", "deployments")
        assert [client.replicas(name, CPU) for name in ("nothing", "resourcequotas", "deployments")] == [4, 4, 4]
        with refused(Code.UNAVAILABLE, "pods"):
            client.replicas("pods", CPU)
        with refused(Code.UNAVAILABLE, "deployments"):
            client.unschedulable("deployments", "web")
        with_rules(member2, "without-nodes", documented_rules("member-rbac.yaml"))
        fleet.wait_known("nodes")
        assert client.replicas("nodes", CPU) == 4


def test_clusters_that_never_sync_delay_no_other(member2, troubled):
    with Fleet("--kubeconfig", troubled, "--all-contexts", lab=member2) as fleet, connect(fleet) as client:
        wait_until(lambda: fleet.http("/readyz")[0] == 200, "readiness")
        fleet.wait_known("member2")
        assert client.replicas("member2", {GPU: 5}) == 1
        for name in ("silent", "closed", "rejected", "unusable"):
            with refused(Code.UNAVAILABLE, f"cluster {name} is unknown"):
                client.replicas(name, CPU)
            assert fleet.state(name)["ageSeconds"] is None
            assert answers(fleet.report("/fit", gpu_pod(5)))[name]["accuracy"] == "unknown"


def test_a_cluster_past_its_age_is_unknown_not_stale(member2, tmp_path):
    with bridge_to(member2) as bridge:
        kubeconfig = write_kubeconfig(tmp_path / "config", {"far": through(bridge.address, member2)})
        with Fleet("--kubeconfig", kubeconfig, "--max-age=2s", lab=member2) as fleet, connect(fleet) as client:
            fleet.wait_known("far")
            with bridge.partitioned():
                member2.create(plain_pod("late", requests=CPU, nodeName="node-0"))
                wait_until(lambda: not fleet.state("far")["known"], "the cluster to become unknown")
                with refused(Code.UNAVAILABLE, "nothing heard"):
                    client.replicas("far", CPU)
                metrics = fleet.metrics()
                assert metrics.value("gleaner_fleet_cache_age_seconds") >= 2
                assert not metrics.select("gleaner_fleet_free")
                assert fleet.report("/model")["clusters"][0]["resourceSummary"] is None
                assert fleet.http("/readyz")[0] == 503
            pod = plain_pod("a", requests=CPU)
            wait_until(lambda: answers(fleet.report("/fit", pod))["far"]["additionalReplicas"] == 3,
                       "the change that was missed")


def test_unschedulable_replicas_follow_a_real_rollout(member2, tmp_path):
    def deployment(gpus):
        template = {"metadata": {"labels": {"app": "web"}}, "spec": gpu_pod(gpus)["spec"]}
        return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {
            "replicas": 5, "selector": {"matchLabels": {"app": "web"}}, "template": template,
            "strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}}

    def unschedulable():
        with contextlib.suppress(Exception):
            return client.unschedulable("member2", "web")

    context = with_rules(member2, "fleet", documented_rules("member-rbac.yaml"))
    kubeconfig = write_kubeconfig(tmp_path / "config", {"member2": context})
    with Fleet("--kubeconfig", kubeconfig, lab=member2) as fleet, connect(fleet) as client:
        member2.apply(deployment(2))
        wait_until(lambda: unschedulable() == 3, "three of five to be unschedulable")
        assert client.unschedulable("member2", "web", threshold_s=3600) == 0
        member2.apply(deployment(7))
        wait_until(lambda: unschedulable() == 1, "only the new revision's pod to count")
        member2.delete("/apis/apps/v1/namespaces/default/deployments/web")
        wait_until(lambda: unschedulable() is None, "the Deployment to go")


@pytest.fixture
def karmada(member2, tmp_path):
    """A fleet that keeps the status of Cluster member2. A CRD in the same API server stands in for Karmada's API."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    member2.apply({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
                   "metadata": {"name": "clusters.cluster.karmada.io"},
                   "spec": {"group": "cluster.karmada.io", "scope": "Cluster",
                            "names": {"plural": "clusters", "kind": "Cluster"},
                            "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema,
                                          "subresources": {"status": {}}}]}})
    wait_until(lambda: member2.create({"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster",
                                       "metadata": {"name": "member2"},
                                       "spec": {"resourceModels": grades(cpu=[0, 1, 4])}}))
    member2.patch(f"{CLUSTERS}/member2/status", {"status": {
        "kubernetesVersion": "v1.34", "resourceSummary": {"allocatable": {"example.com/gone": "1"}}}})
    kubeconfig = write_kubeconfig(tmp_path / "config", {
        "member2": admin(member2), "karmada": with_rules(member2, "status", documented_rules("karmada-rbac.yaml"))})
    with Fleet("--kubeconfig", kubeconfig, "--all-contexts", "--karmada-context=karmada", "--write-status",
               lab=member2) as fleet:
        wait_until(lambda: counts(member2) == [0, 0, 1], "the first status")
        yield fleet
    member2.delete(CLUSTERS)


def counts(lab):
    return [each["count"]
            for each in lab.get(f"{CLUSTERS}/member2")["status"]["resourceSummary"]["allocatableModelings"]]


def test_status_follows_the_model_and_the_cluster(member2, karmada):
    def status():
        return member2.get(f"{CLUSTERS}/member2")["status"]

    def use_model(model):
        member2.patch(f"{CLUSTERS}/member2", {"spec": {"resourceModels": model}})

    [model] = karmada.report("/model")["clusters"]
    assert status() == {"kubernetesVersion": "v1.34", **{key: model[key] for key in ("nodeSummary", "resourceSummary")}}

    use_model(grades(cpu=[0, 1, 4], **{GPU: [0, 4, 8]}))
    wait_until(lambda: counts(member2) == [0, 1, 0], "the GPU grades")
    assert karmada.metrics().value("gleaner_fleet_grade_nodes", grade="1") == 1

    member2.create(plain_pod("user", requests={GPU: 2}, limits={GPU: 2}, nodeName="node-0"))
    wait_until(lambda: counts(member2) == [1, 0, 0], "the pod to count")
    use_model(grades(cpu=[0, 4, 1]))
    wait_until(lambda: "allocatableModelings" not in status()["resourceSummary"], "an invalid model's counts to go")
    assert "ignoring its model: spec.resourceModels[" in karmada.log()
    assert karmada.metrics().value("gleaner_fleet_status_standing_back") == 0


def test_another_writer_is_not_fought(member2, karmada):
    theirs = member2.patch(f"{CLUSTERS}/member2/status", {"status": {"nodeSummary": {"totalNum": 42}}})["status"]
    wait_until(lambda: karmada.metrics().value("gleaner_fleet_status_standing_back") == 1, "the fleet to stand back")
    member2.patch(f"{CLUSTERS}/member2", {"spec": {"resourceModels": grades(cpu=[0, 8])}})  # else written at once
    holds(lambda: member2.get(f"{CLUSTERS}/member2")["status"] == theirs, "their status stands", 2)
    assert "another writer" in karmada.log()


def test_replicas_take_turns_and_a_cluster_that_joins_gets_its_status(member2, karmada, tmp_path):
    def writes(fleet):
        return fleet.metrics().value("gleaner_fleet_status_writes_total", cluster="member2", result="ok")

    kubeconfig = write_kubeconfig(tmp_path / "second", {"other": admin(member2), "karmada": admin(member2)})
    with Fleet("--kubeconfig", kubeconfig, "--all-contexts", "--karmada-context=karmada", "--write-status",
               lab=member2) as second:
        write_kubeconfig(kubeconfig, {"member2": admin(member2), "karmada": admin(member2)})
        wait_until(lambda: len(second.metrics().select("gleaner_fleet_grade_nodes", cluster="member2")) == 3,
                   "the second replica to follow the Cluster's model")
        karmada.process.send_signal(signal.SIGSTOP)
        try:
            member2.patch(f"{CLUSTERS}/member2", {"spec": {"resourceModels": grades(cpu=[0, 2])}})
            wait_until(lambda: counts(member2) == [0, 1] and writes(second) == 1, "the second replica to write")
        finally:
            karmada.process.send_signal(signal.SIGCONT)
        wait_until(lambda: len(karmada.metrics().select("gleaner_fleet_grade_nodes")) == 2, "the first to catch up")
        holds(lambda: "another writer" not in karmada.log() + second.log(), "neither sees a rival", 1)
        assert (writes(karmada), writes(second)) == (1, 1)


class Changes:
    """Random changes to nodes and pods. No scheduler takes these pods, so the cluster is still when they stop."""

    def __init__(self, lab, namespace):
        self.lab, self.rng, self.pods = lab, random.Random(6), f"/api/v1/namespaces/{namespace}/pods"
        self.present = set()

    def labels(self):
        return {"zone": self.rng.choice("abc"), "app": self.rng.choice("xyz")}

    def resources(self):
        return {"cpu": str(self.rng.randint(4, 32)), "memory": f"{self.rng.randint(8, 64)}Gi",
                GPU: str(self.rng.randint(0, 8))}

    def new_pod(self, name, node):
        rng = self.rng
        gpus = {GPU: 1} if rng.random() < 0.2 else {}
        pod = plain_pod(name,
                        requests={"cpu": f"{rng.randint(1, 2000)}m", "memory": f"{rng.randint(1, 2048)}Mi", **gpus},
                        limits=gpus, labels=self.labels(), schedulerName="none", nodeName=rng.choice((node, node, "")))
        if rng.random() < 0.1:
            pod["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
        if rng.random() < 0.05:
            pod["spec"]["affinity"] = avoid("x", "kubernetes.io/hostname")
        return pod

    def node_change(self, name):
        path, rng = f"/api/v1/nodes/{name}", self.rng
        if name not in self.present:
            return "POST", "/api/v1/nodes", node_object(name, self.resources(), self.labels())
        spec = {"taints": [{"key": "team", "effect": "NoSchedule"}] if rng.random() < 0.3 else None,
                "unschedulable": rng.random() < 0.1}
        return rng.choice([("PATCH", f"{path}/status", {"status": {"allocatable": self.resources()}}),
                           ("PATCH", path, {"metadata": {"labels": self.labels()}, "spec": spec}), ("DELETE", path)])

    def pod_change(self, name, node):
        path, rng = f"{self.pods}/{name}", self.rng
        if name not in self.present:
            return "POST", self.pods, self.new_pod(name, node)
        return rng.choice([
            ("POST", f"{path}/binding", {"metadata": {"name": name}, "target": {"name": node}}),
            ("PATCH", path, {"metadata": {"labels": self.labels()}}),
            ("PATCH", f"{path}/status", {"status": {"phase": rng.choice(("Running", "Succeeded", "Failed"))}}),
            *[("DELETE", f"{path}?gracePeriodSeconds=0")] * 2])

    def make(self, count):
        with contextlib.closing(Link(self.lab)) as link:
            while count:
                node, pod = f"node-{self.rng.randrange(30)}", f"pod-{self.rng.randrange(150)}"
                name = self.rng.choice((node, pod, pod))
                change = self.node_change(node) if name == node else self.pod_change(pod, node)
                # A pod may be bound already, or have been collected along with its node.
                count -= link.call(*change, tolerated=(404, 409))
                (self.present.discard if change[0] == "DELETE" else self.present.add)(name)


def avoid(app, topology_key):
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": topology_key}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def varied_workloads():
    spread = {"maxSkew": 2, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule",
              "labelSelector": {"matchLabels": {"app": "y"}}}
    port = plain_pod("port")
    port["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    return {"apiVersion": "v1", "kind": "List", "items": [
        plain_pod("cpu", requests=CPU), gpu_pod(2), port,
        plain_pod("zoned", requests={"memory": "1Gi"}, nodeSelector={"zone": "a"},
                  tolerations=[{"operator": "Exists"}]),
        plain_pod("avoided", requests=CPU, labels={"app": "x"}),
        plain_pod("avoiding", requests=CPU, affinity=avoid("z", "kubernetes.io/hostname")),
        plain_pod("spread", requests=CPU, labels={"app": "y"}, topologySpreadConstraints=[spread])]}


@pytest.fixture
def no_scheduler(cluster):
    """kube-scheduler exits if a new list shows a pod of the same name on another node, and later tests need it."""
    with cluster.outage("scheduler"):
        yield


def test_live_answers_equal_fresh_ones_after_thousands_of_changes(cluster, no_scheduler, tmp_path):
    namespace = cluster.new_namespace()
    changes, workloads = Changes(cluster, namespace), varied_workloads()

    def agree():
        live = fleet.report(f"/fit?namespace={namespace}", workloads), fleet.report("/model")
        fresh = tuple(json.loads(cluster.gleaner(*args, "-o", "json", input=json.dumps(workloads), status=None).stdout)
                      for args in (["fit", "-f", "-", "-n", namespace], ["model"]))
        if live != fresh:
            raise LookupError(live, fresh)
        return live

    with bridge_to(cluster) as bridge:
        kubeconfig = write_kubeconfig(tmp_path / "config", {"lab": through(bridge.address, cluster)})
        with Fleet("--kubeconfig", kubeconfig, lab=cluster) as fleet, connect(fleet) as client:
            for _ in range(4):
                changes.make(200)
                with bridge.partitioned():
                    changes.make(50)
            wait_until(agree, "agreement after dropped watches", interval=0.5)
            with bridge.partitioned():  # and these only a new list can show
                changes.make(300)
                cluster.restart("apiserver")
                wait_until(lambda: cluster.request("GET", "/readyz"), "the API server", timeout=120, interval=0.2)
            changes.make(700)
            report, _ = wait_until(agree, "agreement after a restart", interval=0.5)
            assert client.replicas("lab", CPU, namespace=namespace) == answers(report)["lab"]["additionalReplicas"] > 0
            assert fleet.metrics().value("gleaner_fleet_api_errors_total") > 0
