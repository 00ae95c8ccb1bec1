"""The fleet's HTTP service and the flags that choose clusters, on snapshots."""

import http.client
import json

import pytest

from fleet_client import GPU, gpu_nodes, gpu_pod, grades, snapshot_flags
from labkit import BATCH_CPU, gleaner, node_object, plain_pod, require_tool
from labkit.fleet import Fleet, write_kubeconfig
from labkit.tools import run

ODD_NAME = 'a "b"\\c'


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fleet")
    (directory / "models.json").write_text(json.dumps(grades(**{GPU: [0, 4]})))
    full = [node_object("full", {"cpu": 2, "memory": "8Gi", GPU: 4, BATCH_CPU: 1500}),
            plain_pod("hog", requests={"cpu": 2}, nodeName="full"), plain_pod("waiting")]
    return [f"--models={directory}/models.json",
            *snapshot_flags(directory, member1=gpu_nodes(3, 3), member2=gpu_nodes(1, 5), **{ODD_NAME: full})]


@pytest.fixture(scope="module")
def fleet(flags, sanitizer_reports):
    with Fleet(*flags) as running:
        yield running


def test_model_and_fit_are_the_commands_json(fleet, flags):
    assert fleet.report("/model") == json.loads(gleaner("model", *flags, "-o", "json").stdout)
    report = fleet.report("/fit?namespace=team", gpu_pod(5))
    assert [each["additionalReplicas"] for each in report["workloads"][0]["clusters"]] == [0, 1, 0]
    assert report == json.loads(gleaner("fit", "-f", "-", "-n", "team", *flags[1:], "-o", "json",
                                        input=json.dumps(gpu_pod(5))).stdout)


def test_one_cluster_and_yaml(fleet):
    assert [each["name"] for each in fleet.report("/model?cluster=member2")["clusters"]] == ["member2"]
    documents = "".join(f"---\r\n# part\r\n{json.dumps(plain_pod(name, requests={'cpu': 1}))}\r\n" for name in "ab")
    status, text = fleet.http("/fit?cluster=member2", documents.encode("utf-16"))
    assert status == 200
    assert [[each["additionalReplicas"] for each in one["clusters"]]
            for one in json.loads(text)["workloads"]] == [[4], [4]]


@pytest.mark.parametrize("path, body, status, cause", [
    ("/model?cluster=nowhere", None, 404, "no cluster"),
    ("/fit", b"", 400, "request"),
    ("/fit", b"kind: [", 400, "request:"),
    ("/fit", json.dumps(plain_pod("a", requests={"cpu": "lots"})).encode(), 400, "lots"),
    ("/fit?namespace=%ff", json.dumps(gpu_pod(1)).encode(), 400, "namespace"),
    ("/fit", "\n---\n".join(json.dumps(plain_pod(f"p{i}")) for i in range(101)).encode(), 413, "100 workloads"),
    ("/fit", b"#" * (3 << 20), 413, "1048576 bytes"),
    ("/fit?same-topology=a%20b", json.dumps(gpu_pod(1)).encode(), 400, "?same-topology="),
    ("/fit", None, 405, "method"),
    ("/nowhere", None, 404, "not found"),
], ids=range(10))
def test_bad_requests_say_why(fleet, path, body, status, cause):
    got, text = fleet.http(path, body)
    assert (got, json.loads(text)["status"], cause in json.loads(text)["error"]) == (status, status, True), text


@pytest.mark.parametrize("method, path, body", [("GET", "/clusters", None), ("POST", "/fit", json.dumps(gpu_pod(1)))],
                         ids=["clusters", "fit"])
def test_200_clients_that_connect_first_and_ask_afterwards_all_get_answers(fleet, method, path, body):
    links = [http.client.HTTPConnection(fleet.address, timeout=60) for _ in range(200)]
    for link in links:
        link.connect()
    for link in links:
        link.request(method, path, body)
    assert [link.getresponse().status for link in links] == [200] * 200
    for link in links:
        link.close()


def test_objects_beside_a_workload_count_for_that_request_alone(fleet, flags):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "few"}, "spec": {"hard": {"pods": "2"}}}
    both = {"apiVersion": "v1", "kind": "List", "items": [quota, gpu_pod(1)]}
    report = fleet.report("/fit", both)
    assert report["workloads"][0]["clusters"][0]["additionalReplicas"] == 2
    assert report == json.loads(gleaner("fit", "-f", "-", *flags[1:], "-o", "json", input=json.dumps(both),
                                        status=None).stdout)
    assert fleet.report("/fit", gpu_pod(1))["workloads"][0]["clusters"][0]["additionalReplicas"] == 9


def test_kinds_of_ones_own(flags, tmp_path):
    (tmp_path / "kinds.json").write_text(json.dumps({"kinds": [
        {"group": "ml.example.com", "kind": "TrainingRun",
         "roles": [{"name": "only", "template": "spec.coordinator"}]}]}))
    training = {"apiVersion": "ml.example.com/v1", "kind": "TrainingRun", "metadata": {"name": "run"},
                "spec": {"coordinator": {"spec": gpu_pod(5)["spec"]}}}
    with Fleet(*flags, "--kinds", tmp_path / "kinds.json") as fleet:
        [answer] = fleet.report("/fit", training)["workloads"]
    assert [each["verdict"] for each in answer["clusters"]] == ["does-not-fit", "fits", "does-not-fit"]


def test_metrics(fleet):
    metrics = fleet.metrics()
    run([require_tool("promtool"), "check", "metrics"], input=metrics.text)
    assert metrics.value("gleaner_fleet_free", cluster="member1", resource="cpu") == 12
    assert metrics.value("gleaner_fleet_free", cluster=ODD_NAME, resource=BATCH_CPU) == 1500
    assert metrics.value("gleaner_fleet_stranded", cluster=ODD_NAME, resource=GPU) == 4
    assert metrics.value("gleaner_fleet_stranded", cluster="member1", resource=GPU) == 0
    assert metrics.value("gleaner_fleet_pending_pods", cluster=ODD_NAME) == 1
    assert metrics.value("gleaner_fleet_grade_nodes", cluster="member2", grade="1") == 1
    assert not metrics.select("gleaner_fleet_cache_age_seconds")


def test_health(fleet):
    assert [fleet.http(path)[0] for path in ("/healthz", "/readyz")] == [200, 200]
    assert fleet.state("member1") == {"name": "member1", "source": "snapshot", "known": True, "ageSeconds": None}


def test_a_port_in_use_is_an_error(fleet, flags):
    done = gleaner("fleet", *flags, "--grpc-listen=127.0.0.1:0", "--listen", fleet.address, status=2)
    assert fleet.address in done.stderr


@pytest.mark.parametrize("args, cause", [
    (["--snapshot", "prod.json"], "is not NAME=FILE"),
    (["--snapshot", "a=-", "--snapshot", "b=-"], "only one snapshot can come from stdin"),
    (["--snapshot", "a=x", "--snapshot", "a=y"], 'two clusters are named "a"'),
    (["--snapshot", "production=x", "--all-contexts"], 'two clusters are named "production"'),
    (["--snapshot", "a=missing.json"], "missing.json"),
    (["--context", "prodcution"], 'did you mean "production"?'),
    (["--context="], "the name is empty"),
    (["--write-status"], "needs --karmada-context"),
    (["--karmada-context", "absent"], "absent"),
    (["--max-age", "0s"], "at least 1s"),
    (["--query-timeout", "0s"], "from 1ms"),
])
def test_wrong_flags(tmp_path, args, cause):
    unusable = {"cluster": {"server": "https://127.0.0.1:1", "certificate-authority": "absent.crt"}, "user": {}}
    kubeconfig = write_kubeconfig(tmp_path / "config", {"production": unusable})
    assert cause in gleaner("fleet", "--kubeconfig", kubeconfig, *args, status=2, cwd=tmp_path).stderr
