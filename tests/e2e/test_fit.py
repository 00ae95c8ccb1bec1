"""`gleaner fit` on snapshots: recorded cases, the report, and files as people have them."""

import codecs
import gzip
import json

import pytest
import yaml

from labkit import REPO, gleaner, wait_until

CASES = REPO / "tests/fit-cases"
QUOTA = CASES / "quota"  # two nodes, a running pod, and a quota that leaves room for 3
LIST = json.loads((QUOTA / "cluster.json").read_text())
ITEMS = LIST["items"]
AS_JSON = json.dumps(LIST, indent=4) + "\n"
AS_YAML = yaml.safe_dump(LIST)
GPU_CLAIM = [{"name": "gpu", "resourceClaimTemplateName": "t"}]


def fit(workload, snapshot, *flags, **options):
    return gleaner("fit", "-f", workload, "--snapshot", f"c={snapshot}", *flags, **options)


def answer(workload, snapshot, **options):
    return json.loads(fit(workload, snapshot, "-o", "json", **options).stdout)["workloads"][0]["clusters"][0]


def saved(tmp_path, content):
    path = tmp_path / "snapshot"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def typed_lists():
    """As the API server gives them: the items name no kind."""
    return "".join(json.dumps({"kind": f"{kind}List", "items": [
        {key: value for key, value in item.items() if key not in ("kind", "apiVersion")}
        for item in ITEMS if item["kind"] == kind]}) for kind in ("ResourceQuota", "Pod", "Node"))


@pytest.mark.parametrize("case", sorted(path.name for path in CASES.iterdir()))
def test_counts_recorded_from_kube_scheduler(case):
    expected = json.loads((CASES / case / "expected.json").read_text())["replicas"]
    found = answer(CASES / case / "workload.json", CASES / case / "cluster.json", status=0 if expected else 1)
    assert (found["additionalReplicas"], found["accuracy"]) == (expected, "exact")


def test_the_report():
    cluster = {"name": "c", "additionalReplicas": 3, "accuracy": "exact", "pendingPods": 0, "error": None,
               "limitedBy": [{"reason": "quota", "resource": "requests.cpu", "nodes": 2, "detail": "team"}],
               "uncounted": [], "uncountedDetails": [], "warnings": [], "certainReplicas": 3,
               "verdict": "fits", "roles": [], "packing": None, "queue": None}
    expected = {"workloads": [{"kind": "Deployment", "namespace": "default", "name": "probe", "wanted": 1,
                               "verdict": "fits", "whole": False, "topologyKey": None, "doubts": [], "notes": [],
                               "roles": [{"name": "main", "wanted": 1}], "clusters": [cluster]}]}
    files = QUOTA / "workload.json", QUOTA / "cluster.json"
    assert json.loads(fit(*files, "-o", "json").stdout) == expected
    assert yaml.safe_load(fit(*files, "-o", "yaml").stdout) == expected
    assert fit(*files).stdout.splitlines() == [
        "Deployment default/probe fits: wants 1, room for 3",
        "  CLUSTER   FITS   ACCURACY   PENDING   LIMITED BY",
        "  c         3      exact      0         2 nodes: quota on requests.cpu (team)"]


@pytest.mark.parametrize("replicas, claims, status, heading", [
    (6, [], 0, "fits: wants 6, room for 6"),
    (7, [], 1, "does not fit: wants 7, room for 6"),
    (6, GPU_CLAIM, 3, "may fit: wants 6, room for at most 6"),
    (7, GPU_CLAIM, 1, "does not fit: wants 7, room for at most 6"),
])
def test_the_status_is_for_the_clusters_together(replicas, claims, status, heading):
    workload = json.loads((QUOTA / "workload.json").read_text())
    workload["spec"]["template"]["spec"]["resourceClaims"] = claims
    done = fit("-", QUOTA / "cluster.json", "--snapshot", f"d={QUOTA / 'cluster.json'}", "--replicas", replicas,
               input=json.dumps(workload), status=status)
    assert done.stdout.splitlines()[0].endswith(heading)
    assert ("upper-bound (resource-claims)" in done.stdout) == bool(claims)


def test_pending_pods_are_reported_and_take_no_room(tmp_path):
    pending = {"kind": "Pod", "metadata": {"name": "waiting"},
               "spec": {"containers": [{"resources": {"requests": {"cpu": "8"}}}]}}
    found = answer(QUOTA / "workload.json", saved(tmp_path, json.dumps(ITEMS + [pending])))
    assert (found["additionalReplicas"], found["pendingPods"]) == (3, 1)


def test_a_clusters_text_cannot_steer_the_terminal(tmp_path):
    node = {"kind": "Node", "metadata": {"name": "a"},
            "spec": {"taints": [{"key": "\x1b[2J\nforged", "effect": "NoSchedule"}]}}
    output = fit(QUOTA / "workload.json", saved(tmp_path, json.dumps(node)), status=1).stdout
    assert "forged" in output and "\x1b" not in output and len(output.splitlines()) == 3


FORMS = {
    "yaml": AS_YAML,
    "crlf": AS_JSON.replace("\n", "\r\n"),
    "yaml with crlf": AS_YAML.replace("\n", "\r\n"),
    "bom": codecs.BOM_UTF8 + AS_JSON.encode(),
    "yaml with bom": codecs.BOM_UTF8 + AS_YAML.encode(),
    "utf-16": AS_JSON.replace("\n", "\r\n").encode("utf-16"),
    "yaml in utf-16": AS_YAML.encode("utf-16"),
    "utf-16 big-endian": codecs.BOM_UTF16_BE + AS_JSON.encode("utf-16-be"),
    "reversed": json.dumps(LIST | {"items": ITEMS[::-1]}),
    "bare array": json.dumps(ITEMS),
    "one object a line": "\n".join(map(json.dumps, ITEMS)),
    "appended lists": "".join(json.dumps(LIST | {"items": [item]}) for item in ITEMS),
    "array of lists": json.dumps([LIST]),
    "typed lists": typed_lists(),
    "documents": "# taken on Monday\n---\n" + yaml.safe_dump_all(ITEMS) + "---\n",
    "yaml sequence": yaml.safe_dump(ITEMS),
    "flow style": yaml.safe_dump(LIST, default_flow_style=True),
    "anchors": yaml.safe_dump(LIST | {"items": [ITEMS[0], ITEMS[1] | {"status": ITEMS[0]["status"]}, *ITEMS[2:]]}),
    "unquoted numbers": AS_YAML.replace("'", ""),
    "listed twice": AS_JSON * 2,
    "other kinds": json.dumps(ITEMS + [{"kind": "Service"}, {"apiVersion": "longhorn.io/v1beta2", "kind": "Node",
                                                             "metadata": {"name": "a"}}]),
}


@pytest.mark.parametrize("form", FORMS)
def test_snapshots_as_people_have_them(tmp_path, form):
    expected = answer(QUOTA / "workload.json", QUOTA / "cluster.json")
    assert answer(QUOTA / "workload.json", saved(tmp_path, FORMS[form])) == expected


@pytest.mark.parametrize("text", [AS_JSON, AS_YAML], ids=["json", "yaml"])
def test_a_snapshot_from_a_pipe(text):
    assert answer(QUOTA / "workload.json", "-", input=text)["additionalReplicas"] == 3


@pytest.mark.parametrize("text", [AS_JSON, AS_YAML], ids=["json", "yaml"])
def test_a_snapshot_cut_short_is_an_error_and_not_a_smaller_cluster(text):
    between_items = [at + 1 for at in range(len(text)) if text.startswith(("\n- ", "\n        }", "\nkind: "), at)]
    for length in between_items + list(range(1, len(text) - 2, len(text) // 20)):
        done = fit(QUOTA / "workload.json", "-", input=text[:length], status=2)
        assert "stdin" in done.stderr and not done.stdout


def test_a_large_snapshot_keeps_its_order_and_its_lines(tmp_path):
    """Large enough for both threads. Each node replaces the one before, so only the last may count."""
    def nodes(*cpus):
        node = {"kind": "Node", "metadata": {"name": "a", "annotations": {"x": "x" * 999}}}
        lines = (json.dumps(node | {"status": {"allocatable": {"cpu": cpu, "pods": 9999}}}) for cpu in cpus)
        return "[" + ",\n".join(lines) + "]"

    workload = QUOTA / "workload.json"
    assert answer(workload, saved(tmp_path, nodes(*range(3000))))["additionalReplicas"] == 2999
    twice_wrong = nodes(*range(2000), "x", *range(200), "y", *range(800))
    assert ':2001: Node a: status.allocatable.cpu: "x"' in fit(workload, saved(tmp_path, twice_wrong), status=2).stderr
    not_json = twice_wrong.replace('"cpu": "x"', '"cpu": x')
    assert ":2001: invalid JSON" in fit(workload, saved(tmp_path, not_json), status=2).stderr


def line_of(text, part):
    return text[:text.index(part)].count("\n") + 1


FAULTS = {
    "syntax": (AS_JSON.replace('"Running"', "Running"), f":{line_of(AS_JSON, 'Running')}: invalid JSON"),
    "quantity": (AS_JSON.replace('"16Gi"', '"16GB"'), ':4: Node a: status.allocatable.memory: "16GB" is not'),
    "yaml quantity": (AS_YAML.replace("16Gi", "16GB"), ':3: Node a: status.allocatable.memory: "16GB" is not'),
    "empty": ("", " is empty"),
    "a workload": ((QUOTA / "workload.json").read_text(), " holds no nodes"),
    "kubectl's table": ("NAME   STATUS   ROLES\na      Ready    <none>\n", "is no snapshot"),
    "only pods": (json.dumps([item for item in ITEMS if item["kind"] == "Pod"]), " holds pods but not their nodes"),
    "one page": (json.dumps(LIST | {"metadata": {"continue": "next"}}), "one page of a longer list"),
    "an error": ('{"kind": "Status", "message": "nodes is forbidden"}', "nodes is forbidden"),
    "gzip": (gzip.compress(AS_JSON.encode()), " is compressed"),
    "huge item": ('{"items": [{"kind": "Node", "x": "' + "x" * (17 << 20), "larger than the limit of 16777216"),
    "deep item": ('{"items": [{"x": ' + "[" * 200 + "]" * 200 + "}]}", "nested deeper than 128"),
    "alias bomb": ("a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12)), "alias"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_snapshot_is_refused_with_its_name_and_cause(tmp_path, fault):
    content, cause = FAULTS[fault]
    path = saved(tmp_path, content)
    done = fit(QUOTA / "workload.json", path, status=2)
    assert str(path) in done.stderr and cause in done.stderr.replace(str(path), "") and not done.stdout


def test_a_deployments_own_controller_binds_what_was_counted(cluster):
    """The differential test makes pods itself. Here the controller makes them, with the labels that it adds."""
    for item in json.loads((CASES / "zone-spread/cluster.json").read_text())["items"][:3]:
        cluster.create(item | {"metadata": {key: item["metadata"][key] for key in ("name", "labels")}})
    workload = json.loads((CASES / "zone-spread/workload.json").read_text())
    workload["spec"]["template"]["spec"]["topologySpreadConstraints"][0]["matchLabelKeys"] = ["pod-template-hash"]
    workload["spec"]["replicas"] = 9
    workload["metadata"]["namespace"] = namespace = cluster.new_namespace()
    done = cluster.gleaner("fit", "-f", "-", "-o", "json", input=json.dumps(workload), status=1)
    counted = json.loads(done.stdout)["workloads"][0]["clusters"][0]
    assert (counted["additionalReplicas"], counted["accuracy"]) == (8, "exact")

    cluster.create(workload)
    wait_until(lambda: sorted(pod["status"]["conditions"][0]["status"] for pod in cluster.items(
        f"/api/v1/namespaces/{namespace}/pods")) == ["False"] + ["True"] * 8, "eight pods bound and one left over")
