"""`gleaner fit` against the real kube-scheduler, on seeded scenarios.

FIT_SEEDS=0:1000 runs more than the usual few dozen; FIT_SEEDS=17:18 runs one again."""

import collections
import concurrent.futures
import contextlib
import copy
import http.client
import json
import os
import re
import select
import ssl
import subprocess
import threading

import pytest

from fit_scenarios import PRIORITY_CLASSES, Scenario, namespaces
from labkit import ApiError, Lab, gleaner, node_object, wait_until

SEEDS = range(*map(int, os.environ.get("FIT_SEEDS", "0:36").split(":")))
BATCH = 12
KINDS = "nodes,pods,namespaces,resourcequotas,limitranges,runtimeclasses,priorityclasses"


class Api:
    """Keeps a connection for each thread: the scenarios make thousands of calls."""

    def __init__(self, lab):
        self.lab = lab
        self.local = threading.local()
        self.tls = ssl.create_default_context(cafile=lab.dir / "pki/ca.crt")
        self.tls.load_cert_chain(lab.dir / "pki/admin.crt", lab.dir / "pki/admin.key")

    def connect(self):
        link = http.client.HTTPSConnection(self.lab.address, context=self.tls, timeout=300)
        with self.lab.network():
            link.connect()
        return link

    def call(self, method, path, body):
        # An idle connection is readable only once the server has closed it.
        if not hasattr(self.local, "link") or select.select([self.local.link.sock], [], [], 0)[0]:
            self.local.link = self.connect()
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        self.local.link.request(method, path, json.dumps(body), {"Content-Type": kind})
        reply = self.local.link.getresponse()
        text = reply.read().decode()
        if reply.status >= 300:
            raise ApiError(reply.status, text)

    def create(self, obj):
        self.call("POST", self.lab.collection(obj), obj)

    def outcomes(self, namespace, names):
        """Waits for the scheduler to decide on each pod: None if it is bound, else its reason."""
        decided = {}
        with contextlib.closing(self.connect()) as link:
            link.request("GET", f"/api/v1/namespaces/{namespace}/pods?watch=1&resourceVersion=0")
            events = link.getresponse()
            while len(decided) < len(names):
                pod = json.loads(events.readline())["object"]
                for condition in pod["status"].get("conditions", []) if pod["metadata"]["name"] in names else []:
                    if condition["status"] == "True" or condition["reason"] == "Unschedulable":
                        decided[pod["metadata"]["name"]] = condition.get("message")
        return list(decided.values())


@pytest.fixture
def api(sanitizer_reports):
    """A cluster of its own, as that is quicker to throw away than to empty. Its kube-scheduler has the default
    plugins, without the limit of 50 calls a second."""
    with Lab.up() as lab:
        config = lab.dir / "scheduler.json"
        config.write_text(json.dumps({
            "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(lab.kubeconfig), "qps": 5000, "burst": 5000},
            "leaderElection": {"leaderElect": False}}))
        with lab.outage("scheduler"), open(lab.dir / "log/scheduler.log", "a") as log, subprocess.Popen(
                lab.command("kube-scheduler", "--config", config, "--secure-port=0"), stderr=log) as scheduler:
            try:
                for priority_class in PRIORITY_CLASSES:
                    lab.create(priority_class)
                for namespace in (each for slot in range(min(BATCH, len(SEEDS))) for each in namespaces(slot)):
                    name = lab.create(namespace)["metadata"]["name"]
                    lab.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}, name)
                yield Api(lab)
            finally:
                scheduler.terminate()


def add_running(api, scenario):
    for node in scenario.nodes:
        api.create(node)
    for running in scenario.pods:
        api.create(running["pod"])
        path = f"{api.lab.collection(running['pod'])}/{running['pod']['metadata']['name']}"
        if running["status"]:
            api.call("PATCH", f"{path}/status", {"status": running["status"]})
        if running["terminating"]:
            api.call("DELETE", path, {"gracePeriodSeconds": 3600})


def add_policies(api, scenario):
    for policy in scenario.policies:
        api.create(policy)
        if policy["kind"] == "ResourceQuota":
            path = f"{api.lab.collection(policy)}/{policy['metadata']['name']}"
            wait_until(lambda: api.lab.get(path)["status"].get("hard"), "the quota controller", timeout=300)


def catch_up(api, name):
    """A watch keeps its order, so once the scheduler has bound this pod to this node it has seen all others."""
    api.create(node_object(name, {}))
    api.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "default"}, "spec": {
        "containers": [{"name": "main", "image": "example.invalid/app"}],
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [
            {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]}]}}}}})
    path = f"/api/v1/namespaces/default/pods/{name}"
    wait_until(lambda: api.lab.get(path)["spec"].get("nodeName"), "the scheduler", timeout=300)


def ask_gleaner(api, scenarios, form, directory):
    snapshot, workloads = directory / "snapshot", directory / "workloads.json"
    snapshot.write_text(api.lab.kubectl("get", KINDS, "-A", "-o", form))
    workloads.write_text(json.dumps({"kind": "List", "items": [each.workload() for each in scenarios]}))
    result = gleaner("fit", "-f", workloads, "--snapshot", f"lab={snapshot}", "-o", "json", status=None)
    assert result.returncode in (0, 1, 3), result.stderr
    return [workload["clusters"][0] for workload in json.loads(result.stdout)["workloads"]]


def ask_scheduler(api, scenario, burst):
    """Creates replicas until one is refused or fits nowhere. They are alike, so no later one would fare better."""
    bound, end = 0, None
    while not end:
        names = set()
        while len(names) < burst and not end:
            pod = copy.deepcopy(scenario.workload())
            pod["metadata"]["name"] += f"-{bound + len(names)}"
            try:
                api.create(pod)
                names.add(pod["metadata"]["name"])
            except ApiError as refusal:
                assert refusal.status in (403, 422), refusal
                end = str(refusal)
        outcomes = api.outcomes(scenario.namespace, names)
        bound += outcomes.count(None)
        end = next(filter(None, outcomes), end)
    return bound, end


def clear(api, scenario):
    now = {"gracePeriodSeconds": 0}
    for policy in scenario.policies:
        api.call("DELETE", f"{api.lab.collection(policy)}/{policy['metadata']['name']}", now)
    for namespace in (scenario.namespace, scenario.neighbour):
        api.call("DELETE", f"/api/v1/namespaces/{namespace}/pods", now)
    for node in scenario.nodes:
        api.call("DELETE", f"/api/v1/nodes/{node['metadata']['name']}", now)


def disagreement(answer, bound, end):
    count = answer["additionalReplicas"]
    if count < bound or (answer["accuracy"] == "exact" and count != bound):
        return "the count"
    # Only where the nodes alone decide: otherwise which of them fill up is the scheduler's choice.
    reasons = {limit["reason"] for limit in answer["limitedBy"]}
    if "nodes are available" in end and reasons <= {"resource", "cordon", "taint", "node-selector", "node-affinity"}:
        said = re.findall(r"(\d+) (?:Insufficient|Too many) ([\w./-]*\w)", end.split(" preemption:")[0])
        ours = {(str(each["nodes"]), each["resource"]) for each in answer["limitedBy"] if each["reason"] == "resource"}
        if ours != set(said) and "PreFilter" not in end:
            return "the resources that ran out"
    return None


def test_counts_agree_with_kube_scheduler(api, tmp_path):
    faults, seen = [], collections.Counter()
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        def each(step, *columns):
            return list(pool.map(lambda *row: step(api, *row), *columns))

        scenarios = []
        for start in range(0, len(SEEDS), BATCH):
            each(clear, scenarios)
            scenarios = [Scenario(seed, slot) for slot, seed in enumerate(SEEDS[start:start + BATCH])]
            each(add_running, scenarios)
            each(add_policies, scenarios)
            catch_up(api, f"barrier{start}")
            answers = ask_gleaner(api, scenarios, "yaml" if start // BATCH % 2 else "json", tmp_path)
            truths = each(ask_scheduler, scenarios, [answer["additionalReplicas"] + 1 for answer in answers])
            for scenario, answer, (bound, end) in zip(scenarios, answers, truths):
                seen.update([answer["accuracy"], "some fit" if bound else "none fits"])
                seen["replicas"] += bound
                if what := disagreement(answer, bound, end):
                    faults.append(f"{scenario.name}: {what}: the scheduler bound {bound}, then {end}; we say {answer}")
            print(f"up to {scenarios[-1].name}: {len(faults)} disagreements", *faults[-1:], flush=True)
    print(f"\n{len(SEEDS)} scenarios, {len(faults)} disagreements:", dict(sorted(seen.items())))
    assert not faults, "\n\n".join(faults)
    if len(SEEDS) >= BATCH:
        assert seen["exact"] >= 0.8 * len(SEEDS)
        assert seen["some fit"] >= 0.5 * len(SEEDS)
