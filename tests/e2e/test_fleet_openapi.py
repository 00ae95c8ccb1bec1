"""The fleet's routes against its OpenAPI file."""

import contextlib
import http.client
import json
import re
import urllib.parse

import jsonschema
import pytest
import yaml

from fleet_client import GPU, gpu_nodes, gpu_pod, snapshot_flags
from labkit import REPO, gleaner, plain_pod
from labkit.fleet import Fleet, write_kubeconfig

SPEC = yaml.safe_load((REPO / "src/fleet/openapi.yaml").read_text())
OPERATIONS = [(method.upper(), path) for path, item in SPEC["paths"].items() for method in item]


def job(name, gpus, pods):
    return {"name": name, "template": {"spec": {"parallelism": pods, "template": {"spec": gpu_pod(gpus)["spec"]}}}}


BODY = json.dumps({"apiVersion": "v1", "kind": "List", "items": [
    gpu_pod(5),
    {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": "set"},
     "spec": {"replicatedJobs": [job("leader", 1, 1), job("worker", 2, 2)]}},
    {"apiVersion": "example.com/v1", "kind": "Mystery", "metadata": {"name": "unknown"}, "spec": {}}]})


def resolved(node):
    """With references followed, and each described object closed, so that a key which the file lacks is a fault."""
    if isinstance(node, list):
        return list(map(resolved, node))
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        _, _, section, name = node["$ref"].split("/")
        return resolved(SPEC["components"][section][name])
    closed = {"additionalProperties": False} if "properties" in node else {}
    return {key: resolved(value) for key, value in node.items()} | closed


def operation(method, path):
    return resolved(SPEC["paths"][path][method.lower()])


@pytest.fixture(scope="module")
def snapshots(tmp_path_factory):
    pods = [plain_pod("hog", requests={"cpu": 4, GPU: 1}, limits={GPU: 1}, nodeName="node-0"),
            plain_pod("waiting", requests={GPU: 4}, limits={GPU: 4})]
    pods.append(pods[-1] | {"metadata": {"name": "waiting", "namespace": "team"}})
    return snapshot_flags(tmp_path_factory.mktemp("openapi"), member1=gpu_nodes(3, 3) + pods, member2=gpu_nodes(1, 5))


@pytest.fixture(scope="module")
def fleet(snapshots, tmp_path_factory, sanitizer_reports):
    unusable = {"cluster": {"server": "https://127.0.0.1:1", "certificate-authority": "absent.crt"}, "user": {}}
    kubeconfig = write_kubeconfig(tmp_path_factory.mktemp("openapi") / "config", {"unusable": unusable})
    with Fleet(*snapshots, "--kubeconfig", kubeconfig, "--all-contexts") as running:
        yield running


def exchange(fleet, method, path, query=(), body=None):
    """The status of a request, once its answer has been checked against the file."""
    with contextlib.closing(http.client.HTTPConnection(fleet.address, timeout=60)) as link:
        link.request(method, f"{path}?{urllib.parse.urlencode(query, doseq=True)}", body)
        reply = link.getresponse()
        text, media_type = reply.read().decode(), reply.getheader("Content-Type").split(";")[0]
    schema = operation(method, path)["responses"][str(reply.status)]["content"][media_type]["schema"]
    jsonschema.validate(json.loads(text) if media_type == "application/json" else text, schema,
                        jsonschema.Draft202012Validator)
    return reply.status


def example(parameter):
    return {parameter["name"]: "true" if parameter["example"] is True else parameter["example"]}


def test_the_file_is_served_and_has_every_route(fleet):
    assert fleet.report("/openapi.json") == SPEC
    assert sorted(OPERATIONS) == sorted(re.findall(r'\{ "(GET|POST)", "(/[^"]*)"',
                                                   (REPO / "src/fleet/service.c").read_text()))


@pytest.mark.parametrize("method, path", OPERATIONS)
def test_each_route_answers_as_described_with_each_of_its_parameters(fleet, method, path):
    parameters = operation(method, path).get("parameters", [])
    required = {name: value for each in parameters if each.get("required") for name, value in example(each).items()}
    for query in [{}, *map(example, parameters)]:
        assert exchange(fleet, method, path, required | query, BODY if method == "POST" else None) == 200, query


@pytest.mark.parametrize("method, path, query, body, status", [
    ("GET", "/model", {"cluster": "nowhere"}, None, 404),
    ("GET", "/model", {"": "x"}, None, 400),
    ("GET", "/why", {}, None, 400),
    ("GET", "/why", {"pod": "x", "cluster": "member1"}, None, 404),
    ("POST", "/fit", {"cluster": "nowhere"}, BODY, 404),
    ("POST", "/fit", {"preempt": "perhaps"}, BODY, 400),
    ("POST", "/fit", {"drain": "no-such-node", "cluster": "member1"}, BODY, 400),
    ("POST", "/fit", {}, b"\xff", 400),
    ("POST", "/fit", {}, b" " * ((1 << 20) + 1), 413),
], ids=range(9))
def test_errors_are_as_described(fleet, method, path, query, body, status):
    assert exchange(fleet, method, path, query, body) == status


def test_each_option_of_fit_is_a_parameter_that_gives_the_same_answer(snapshots):
    def flags_of(command):
        return set(re.findall(r"^ +(?:-\w, )?--([\w-]+)", gleaner(command, "--help").stdout, re.MULTILINE))

    options = [each for each in operation("POST", "/fit")["parameters"] if each["name"] != "cluster"]
    own_flags = flags_of("fit") - flags_of("fleet") - {"filename", "output", "replicas"}
    assert {each["name"] for each in options} == own_flags
    with Fleet(*snapshots) as fleet:
        for each in options:
            [value] = each["example"] if isinstance(each["example"], list) else [each["example"]]
            flag = f"--{each['name']}" + ("" if value is True else f"={value}")
            printed = gleaner("fit", "-f", "-", *snapshots, "-o", "json", flag, input=BODY, status=None).stdout
            path = "/fit?" + urllib.parse.urlencode(example(each), doseq=True)
            assert fleet.report(path, json.loads(BODY)) == json.loads(printed), flag
        printed = gleaner("why", "waiting", *snapshots, "-o", "json", status=None).stdout
        assert fleet.report("/why?pod=waiting") == json.loads(printed)
