"""Files as people join, paste and generate them, and names that would steer a terminal."""

import json
import subprocess

import pytest
import yaml

from labkit import gleaner, require_tool

BOM = "\ufeff"
STEERING = "\x1b[31m\r\x07\x7f\x9b\u202e\u2066\u2028"


def deployment(name, replicas=2, **metadata):
    pod = {"containers": [{"name": "c", "image": "x", "resources": {"requests": {"cpu": "1"}}}]}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, **metadata},
            "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}},
                     "template": {"metadata": {"labels": {"app": name}}, "spec": pod}}}


def node(name, version="1", **allocatable):
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "resourceVersion": version},
            "status": {"allocatable": {"cpu": "4", "pods": "110", **allocatable}}}


def pod(name, node_name, **requests):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name},
            "spec": {"nodeName": node_name, "containers": [{"name": "c", "resources": {"requests": requests}}]}}


def listed(*items):
    return {"apiVersion": "v1", "items": list(items), "kind": "List"}


TWO_NODES = json.dumps(listed(node("n1"), node("n2")))
A, B = deployment("a", annotations={"note": "\U0001f680"}), deployment("b")


@pytest.fixture
def run(tmp_path):
    def run(command, manifest=json.dumps(A), snapshot=TWO_NODES, output="json", **options):
        for name, content in ("manifest", manifest), ("snapshot", snapshot):
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        files = [] if command == "model" else ["-f", tmp_path / "manifest"]
        return gleaner(command, *files, "--snapshot", f"c={tmp_path / 'snapshot'}", "-o", output, **options)
    return run


def count(done):
    return json.loads(done.stdout)["workloads"][0]["clusters"][0]


MANIFESTS = {
    "json after json": json.dumps(A) + json.dumps(B, indent="\t"),
    "a json key twice": json.dumps(A).replace('"replicas"', '"replicas": 9, "replicas"') + "\n" + json.dumps(B),
    "a yaml key twice": yaml.safe_dump_all([A, B]).replace("  replicas", "  replicas: 9\n  replicas"),
    "yaml with marks": BOM + yaml.safe_dump(A) + "---\n" + BOM + yaml.safe_dump(B),
    "json with marks": BOM + json.dumps(A) + "\n" + BOM + json.dumps(B),
    "json in utf-16": (json.dumps(A) + "\r\n" + json.dumps(B)).encode("utf-16"),
    "json then yaml": json.dumps(A) + "\n---\n" + yaml.safe_dump(B),
}


@pytest.mark.parametrize("form", MANIFESTS)
def test_a_manifest_is_read_as_kubectl_reads_it(run, tmp_path, form):
    clean = yaml.safe_dump_all([A, B])
    assert run("place", MANIFESTS[form]).stdout == run("place", clean).stdout
    assert run("fit", clean).stdout == run("fit", MANIFESTS[form]).stdout
    read = subprocess.run([require_tool("kubectl"), "label", "--local", "-f", tmp_path / "manifest", "x=y", "-o",
                           "jsonpath={.metadata.name}{.spec.replicas}"], capture_output=True, text=True, check=True)
    assert read.stdout == "a2b2"


@pytest.mark.parametrize("form", [form for form in MANIFESTS if "utf-16" not in form])
def test_convert_edits_such_a_file_and_gives_it_back(run, form):
    converted = gleaner("convert", "-f", "-", input=MANIFESTS[form]).stdout
    assert converted.count("kubernetes.io/batch-cpu") >= 2
    assert gleaner("convert", "--reverse", "-f", "-", input=converted).stdout == MANIFESTS[form]


FIRST, SECOND = listed(node("n1")), listed(node("n2"))
SNAPSHOTS = {
    "json with marks": BOM + json.dumps(FIRST) + BOM + json.dumps(SECOND),
    "json with markers": "---\n" + json.dumps(FIRST) + "\n---\n" + json.dumps(SECOND),
    "yaml with marks": BOM + yaml.safe_dump(FIRST) + "---\n" + BOM + yaml.safe_dump(SECOND),
    "joined utf-16": json.dumps(FIRST | {"note": "\U0001f680"}).encode("utf-16") + json.dumps(SECOND).encode("utf-16"),
    "status twice": TWO_NODES.replace('"status"', '"status": {}, "status"'),
    "a resource twice": TWO_NODES.replace('"cpu"', '"cpu": "1", "cpu"'),
    "yaml status twice": yaml.safe_dump(json.loads(TWO_NODES)).replace("  status:", "  status: {}\n  status:"),
    "the same dump twice": TWO_NODES * 2,
    "a pending pod with many names": json.dumps(listed(
        node("n1"), node("n2"), pod("p", "", cpu="1", **{f"example.com/r-{i}": "1" for i in range(2000)}))),
    "nodes with many names": json.dumps(listed(
        *(node(f"n{n}", **{f"example.com/r{n}-{i}": "1" for i in range(1000)}) for n in (1, 2)))),
}


@pytest.mark.parametrize("form", SNAPSHOTS)
def test_snapshots_of_eight_cpus(run, form):
    done = run("fit", snapshot=SNAPSHOTS[form])
    assert (count(done)["additionalReplicas"], count(done)["accuracy"], done.stderr) == (8, "exact", "")


def test_of_two_equal_labels_the_last_wins(run):
    wanting = deployment("a")
    wanting["spec"]["template"]["spec"]["nodeSelector"] = {"zone": "old"}
    snapshot = TWO_NODES.replace('"name"', '"labels": {"zone": "old", "a": "b", "zone": "new"}, "name"')
    assert count(run("fit", json.dumps(wanting), snapshot, status=1))["additionalReplicas"] == 0


@pytest.mark.parametrize("write", [json.dumps, lambda dump: "---\n" + yaml.safe_dump(dump)], ids=["json", "yaml"])
def test_a_new_dump_appended_to_an_old_one_is_named(run, write):
    old = write(listed(node("n1"), node("n2"), node("n3"), pod("gone", "n1", cpu="3")))
    done = run("fit", snapshot=old + write(listed(node("n1", "2"), node("n2"))), status=3)
    assert count(done)["uncounted"] == ["mixed-snapshot"]
    assert "node n1 comes in two Lists, with two values of resourceVersion" in done.stderr
    assert "in two Lists that differ" in run("fit", snapshot=old + write(listed(node("n1"), node("n2")))).stderr


@pytest.mark.parametrize("file, text, cause", [
    ("snapshot", yaml.safe_dump(FIRST) + yaml.safe_dump(SECOND), 'two objects need a line of "---"'),
    ("manifest", yaml.safe_dump(A) + yaml.safe_dump(B), 'two objects need a line of "---"'),
    ("snapshot", yaml.safe_dump(FIRST | {"kind": "LIST"}), '"kind: LIST"'),
    ("snapshot", yaml.safe_dump(FIRST | {"kind": "List."}), '"kind: List."'),
    ("snapshot", yaml.safe_dump(FIRST).replace("kind: Node", "kind:\xa0Node"), ":4: found a no-break space"),
    ("manifest", yaml.safe_dump(B).replace("apiVersion: ", "apiVersion:\xa0"), ":1: found a no-break space"),
    ("manifest", "```yaml\n" + yaml.safe_dump(B) + "```\n", ':1: found the character "`"'),
])
def test_a_refusal_names_its_cause(run, file, text, cause):
    assert cause in run("fit", **{file: text}, status=2).stderr


@pytest.mark.parametrize("command", ["fit", "place", "model"])
@pytest.mark.parametrize("output, read", [("table", None), ("json", json.loads), ("yaml", yaml.safe_load)])
def test_no_name_steers_a_terminal(run, command, output, read):
    name = "example.com/r" + STEERING
    tainted = node("n1", **{name: "1"}) | {"spec": {"taints": [{"key": name, "effect": "NoSchedule"}]}}
    done = run(command, json.dumps(deployment(name)), json.dumps(listed(tainted, node("n2"))), output)
    assert "example.com/r" in done.stdout and not set(STEERING) - set("[31m") & set(done.stdout + done.stderr)
    if read:
        assert json.dumps(name) in json.dumps(read(done.stdout))


def quota(cpu, **status):
    return {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"},
            "spec": {"hard": {"requests.cpu": cpu}}, "status": status}


@pytest.mark.parametrize("held, expected", [
    ([], (5, "exact")),
    ([pod("p", "n1", cpu="1"), quota("1", hard={"requests.cpu": "1"}, used={"requests.cpu": "1500m"})], (3, "exact")),
    ([pod("p", "n1", cpu="1")], (5, "upper-bound")),
], ids=["new", "raised", "new beside pods"])
def test_a_quota_in_the_file_counts_as_it_will_once_applied(run, held, expected):
    snapshot = json.dumps(listed(node("n1"), node("n2"), *held))
    found = count(run("fit", json.dumps([quota("5"), B]), snapshot, status=None))
    assert (found["additionalReplicas"], found["accuracy"]) == expected


@pytest.mark.parametrize("kind", ["NODE", "Node.", " Node", "\uff2eode"])
def test_an_object_is_not_skipped_in_silence_for_a_slip_in_its_kind(run, kind):
    done = run("fit", snapshot=json.dumps(listed(node("n1"), node("n2") | {"kind": kind})))
    assert count(done)["additionalReplicas"] == 4 and f'kind "{kind}", which looks misspelt' in done.stderr
