"""Preemption, what-if, advice and `gleaner why` from the command line. The unit tests have the cases."""

import json
import re
import shlex

import pytest

from labkit import REPO, gleaner, node_object, wait_until

EXAMPLE = REPO / "examples/scattered-gpus"
PROD = ("--snapshot", f"prod={EXAMPLE / 'cluster.yaml'}")
TEST = ("--snapshot", f"test={EXAMPLE / 'cluster.yaml'}")
OTHER = ("--snapshot", f"other={REPO / 'examples/two-clusters/member1.yaml'}")
SHOWN = re.findall(r"^\$ gleaner (.*)\n((?:[^$`].*\n)+)", (REPO / "docs/advice.md").read_text(), re.MULTILINE)


def fit(*flags, status=0):
    result = gleaner("fit", "-f", EXAMPLE / "pod.yaml", "-o", "json", *flags, status=status)
    return json.loads(result.stdout)["workloads"][0]["clusters"]


def why(*arguments, status):
    return json.loads(gleaner("why", *arguments, "-o", "json", status=status).stdout)["clusters"]


@pytest.mark.parametrize("index", range(4))
def test_the_manual_shows_what_is_printed(index, monkeypatch):
    command, output = SHOWN[index]
    monkeypatch.chdir(EXAMPLE)
    assert gleaner(*shlex.split(command), status=None).stdout == output


def test_preemption_decides_the_exit_status():
    assert "preemption" not in fit(*PROD, status=1)[0]
    [cluster] = fit(*PROD, "--preempt")
    assert (cluster["additionalReplicas"], cluster["accuracy"]) == (2, "exact")
    assert cluster["preemption"] == {"pods": 1, "open": [], "unable": None, "victims": [
        {"namespace": "etl", "name": "nightly-1", "node": "gpu-2", "priority": 0, "violatesBudget": False}]}


def test_a_change_is_for_the_clusters_that_it_names():
    def counts(*flags):
        return [cluster["additionalReplicas"] for cluster in fit(*PROD, *TEST, *OTHER, *flags)]

    assert counts("--add-nodes", "gpu-1=2") == [2, 2, 0]
    assert counts("--add-nodes", "pool=gpu:1@test", "--add-nodes", "gpu-8x=2@test") == [0, 3, 0]


def test_a_drain_lists_its_pods():
    [cluster] = fit(*PROD, "--drain", "gpu-2", status=1)
    assert cluster["whatIf"] == {"added": [], "drained": ["gpu-2"], "displaced": [
        {"namespace": "etl", "name": "nightly-1", "from": "gpu-2", "to": "gpu-1", "why": None, "obstacle": None}]}


@pytest.mark.parametrize("flag, value, message", [
    ("--drain", "gpu-3", 'no node has the name or instance type "gpu-3"'),
    ("--drain", "gpu-1@staging", "in a cluster named staging"),
    ("--add-nodes", "gpu-1", "is not NODES=COUNT")])
def test_a_mistaken_change_prints_no_answer(flag, value, message):
    result = gleaner("fit", "-f", EXAMPLE / "pod.yaml", *PROD, flag, value, status=2)
    assert message in result.stderr and not result.stdout


def test_the_advised_nodes_are_just_enough():
    [cluster] = fit(*PROD, "--advise", "--replicas", "3", status=1)
    [option] = cluster["moreNodes"]["options"]
    assert option["nodes"] == 3
    for nodes, status in ((3, 0), (2, 1)):
        fit(*PROD, "--replicas", "3", "--add-nodes", f"{','.join(option['like'])}={nodes}", status=status)
    assert cluster["accelerators"][0]["causes"] == [
        {"reason": "fragment", "resource": None, "detail": None, "amount": 9, "nodes": 2}]


def test_model_finds_a_node_to_free():
    [cluster] = json.loads(gleaner("model", *PROD, "--advise", "-o", "json").stdout)["clusters"]
    assert cluster["accelerators"] == [
        {"name": "nvidia.com/gpu", "source": "resource", "free": 9, "stranded": 0, "unusedNodes": 0, "causes": []}]
    assert cluster["freeNode"] == {"node": "gpu-2", "moves": [{"namespace": "etl", "name": "nightly-1", "to": "gpu-1"}],
                                   "proved": True, "replicasAfter": None, "why": None}


@pytest.mark.parametrize("pod", [("research/tune",), ("tune", "-n", "research"), ("-nresearch", "pod/tune")])
def test_why_takes_a_pod_as_kubectl_does(pod):
    absent, present = why(*OTHER, *pod, *PROD, status=1)
    assert (absent["state"], present["state"]) == ("missing", "blocked")
    assert present["nearestMiss"] == {"node": "gpu-2", "causes": [
        {"reason": "resource", "resource": "nvidia.com/gpu", "detail": None, "requested": "8", "free": "6",
         "allocatable": "8"}]}


@pytest.mark.parametrize("arguments, message", [
    (("tune",), "Did you mean research/tune?"), ((), "name a pod"), (("a", "b"), 'unexpected argument "b"'),
    (("a/b/c",), "neither NAME nor NAMESPACE/NAME"), (("a/b", "-n", "c"), "different namespaces")])
def test_why_needs_one_pod_that_exists(arguments, message):
    assert message in gleaner("why", *PROD, *arguments, status=2).stderr


def test_why_agrees_with_the_scheduler_about_a_stored_pod(cluster):
    def state(status):
        return json.loads(cluster.gleaner("why", "waiting", "-o", "json", status=status).stdout)["clusters"][0]

    cluster.create(node_object("small", {"cpu": "1"}))
    pod = cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "waiting"}, "spec": {"containers": [
        {"name": "main", "image": "example.invalid/app", "resources": {"limits": {"cpu": "2"}}}]}})
    path = f"{cluster.collection(pod)}/waiting"
    wait_until(lambda: "Insufficient cpu" in json.dumps(cluster.get(path)["status"]), "the scheduler's refusal")
    found = state(1)
    assert "Insufficient cpu" in found["schedulerMessage"] and found["uncounted"] == []
    assert found["nodeGroups"] == [
        {"nodes": 1, "examples": ["small"], "causes": [{"reason": "resource", "resource": "cpu", "detail": None}]}]

    cluster.create(node_object("large", {"cpu": "4"}))
    wait_until(lambda: cluster.get(path)["spec"].get("nodeName"), "a binding")
    assert state(0)["node"] == "large"
