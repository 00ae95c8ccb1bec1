"""The plans of `gleaner place`, and the files that it reads, on snapshots."""

import json

import pytest
import yaml

from labkit import gleaner
from placing import TWO_CLUSTERS, as_list, column, deployment, job, machine, plan, running, snapshots

CLAIM = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]


@pytest.fixture
def clusters(tmp_path):
    """Room for 6, 12 and 8 pods of one CPU."""
    return snapshots(tmp_path, a=[machine("n", 6)], b=[machine("n", 12)], c=[machine("n", 8)])


def test_the_example():
    members = [f"--snapshot={name}={TWO_CLUSTERS / name}.yaml" for name in ("member1", "member2")]
    lines = gleaner("place", "-f", TWO_CLUSTERS / "pod.yaml", *members).stdout.splitlines()
    assert lines[0] == "Pod default/train, 1 wanted: fits"
    assert [line.split()[:5] for line in lines[2:]] == [["member1", "0", "0", "0", "exact"],
                                                        ["member2", "0", "1", "1", "exact"]]


@pytest.mark.parametrize("flags, assigned", [
    ([], [0, 6, 0]),
    (["--replicas=15"], [0, 9, 6]),
    (["--strategy=dynamic"], [1, 3, 2]),
    (["--strategy=static"], [2, 2, 2]),
    (["--strategy=static", "--weight=a=2", "--weight=c=1"], [4, 0, 2]),
    (["--strategy=duplicated"], [6, 6, 6]),
])
def test_strategies(clusters, flags, assigned):
    assert column(plan([deployment("web", 6)], *clusters, *flags), "assigned") == assigned


@pytest.mark.parametrize("flags, message", [
    (["--replicas=27"], "room for 26 of 27"),
    (["--replicas=7", "--strategy=duplicated"], "a would get 7 but has room for 6"),
    (["--replicas=9", "--strategy=static", "--weight=c=1"], "c would get 9 but has room for 8"),
])
def test_what_does_not_fit_is_assigned_nowhere(clusters, flags, message):
    report = plan([deployment("web", 1)], *clusters, *flags, status=1)
    assert (report["workloads"][0]["verdict"], report["workloads"][0]["message"]) == ("no-room", message)
    assert column(report, "assigned") == [0, 0, 0]


def test_twenty_workloads_share_room_for_four(tmp_path):
    flags = snapshots(tmp_path, a=[machine("n", 3)], b=[machine("n", 1)])
    report = plan([deployment(f"w{i}", 1) for i in range(20)], *flags, status=1)
    assert [w["verdict"] for w in report["workloads"]] == ["fits"] * 4 + ["no-room"] * 16
    assert [sum(column(report, "assigned", i)[c] for i in range(20)) for c in (0, 1)] == [3, 1]


def test_a_snapshots_own_pods_are_held(tmp_path):
    own = [running(f"web-{i}", "n", {"cpu": 1}, labels={"app": "web"}) for i in range(3)]
    flags = snapshots(tmp_path, small=[machine("n", 4), *own], big=[machine("n", 64)])
    report = plan([deployment("web", 4)], *flags)
    assert (column(report, "held"), column(report, "assigned")) == ([3, 0], [4, 0])
    assert column(plan([deployment("web", None)], *flags), "assigned") == [3, 0]


def test_an_indexed_job_stays_in_one_cluster(clusters):
    def indexed(pods):
        return [job("shards", parallelism=pods, completions=50, completionMode="Indexed")]

    assert column(plan(indexed(10), *clusters, "--strategy=dynamic"), "assigned") == [0, 10, 0]
    assert plan(indexed(13), *clusters, status=1)["workloads"][0]["message"] == "room for 12 of 13 in one cluster"


def test_an_upper_bound_says_no_but_never_yes(clusters):
    report = plan([deployment("db", 2, volumes=CLAIM)], *clusters, status=3)
    assert (report["workloads"][0]["verdict"], column(report, "assigned")) == ("undetermined", [0, 2, 0])
    assert "uncounted: volumes" in report["workloads"][0]["message"]
    plan([deployment("db", 27, volumes=CLAIM)], *clusters, status=1)


@pytest.mark.parametrize("flags, cause", [
    (["--strategy=spread"], "not aggregated, dynamic, static or duplicated"),
    (["--weight=a=1"], "--weight needs --strategy static"),
    (["--strategy=static", "--weight=z=1"], "no chosen cluster has that name"),
    (["--strategy=static", "--weight=a=0"], "1 or more"),
    (["--replicas=2147483648"], "from 0 to 2147483647"),
    (["--replicas=5"], "it has 4 completions"),
    (["--apply"], "--apply needs live clusters"),
])
def test_wrong_flags(clusters, flags, cause):
    assert cause in gleaner("place", "-f-", *clusters, *flags, input=as_list(job("j", completions=4)), status=2).stderr


WEB = yaml.safe_dump(deployment("web", 3), sort_keys=False)
HELM = f"""\
---
# Source: app/templates/empty.yaml
---
# Source: app/templates/service.yaml
apiVersion: v1
kind: Service
metadata: {{name: web}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {{name: web}}
---
{WEB}"""
BARE = {key: value for key, value in deployment("web", 3).items() if key not in ("apiVersion", "kind")}


@pytest.mark.parametrize("content", [
    HELM.encode(),
    HELM.replace("\n", "\r\n").encode("utf-8-sig"),
    HELM.replace("\n", "\r\n").encode("utf-16"),
    as_list(deployment("web", 3)).encode("utf-16"),
    json.dumps([deployment("web", 3)], indent="\t").encode(),
    json.dumps({"apiVersion": "apps/v1", "kind": "DeploymentList", "items": [BARE]}).encode(),
    WEB.replace("cpu: '1'", "cpu: &cpu 1.0").replace("limits: {}", "limits: {cpu: *cpu}").encode(),
], ids=["helm", "bom-crlf", "utf-16", "utf-16-json", "array", "typed-list", "anchors"])
def test_files_as_people_have_them(tmp_path, clusters, content):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/web.yaml").write_bytes(content)
    (tmp_path / "app/README.md").write_text("not: [yaml")
    for path in tmp_path / "app/web.yaml", tmp_path / "app":
        report = json.loads(gleaner("place", "-f", path, "-o", "json", *clusters).stdout)
        assert report == plan([deployment("web", 3)], *clusters)


def line_with(text, needle):
    return text[:text.rindex(needle)].count("\n") + 1


@pytest.mark.parametrize("old, new, cause", [
    ("kind: Deployment", "kind: deployment", "did you mean Deployment?"),
    ("apiVersion: apps/v1", "apiVersion: extensions/v1beta1", "a Deployment has apiVersion apps/v1"),
    ("apiVersion: v1\nkind: Service", "apiVersion: v1", "it has no kind"),
    ("  name: web\n", "  name: 2024\n", "metadata.name is not a string"),
    ("replicas: 3", "replicas: three", "Deployment web: spec.replicas"),
    ("cpu: '1'", "cpu: 1 core", "1 core"),
    ("# Source: app/templates/empty.yaml", "Error: chart not found", "not a Kubernetes object"),
])
def test_a_wrong_file_is_refused_with_its_line(tmp_path, clusters, old, new, cause):
    path, text = tmp_path / "app.yaml", HELM.replace(old, new)
    path.write_text(text)
    refusal = gleaner("place", "-f", path, *clusters, status=2)
    assert f"{path}:{line_with(text, new)}: " in refusal.stderr and cause in refusal.stderr and not refusal.stdout


@pytest.mark.parametrize("text, cause", [
    ("# nothing\n", "no objects in stdin"),
    ("apiVersion: apps/v1\nkind: DaemonSet\n", "stdin:1 is a DaemonSet"),
    (f"{WEB}---\n{WEB}", "Deployment web is already at stdin:1"),
    (f"{WEB}---\n" + WEB.replace("  name: web\n", "  name: web\n  namespace: default\n"), "is already at stdin:1"),
    (WEB.replace("  name: web\n", "  name: ..\n"), "are not names"),
    (json.dumps([{"apiVersion": "v1", "kind": "Secret"}] * 10001), "more than 10000 objects"),
], ids=["empty", "no-workload", "twice", "twice-by-default", "dots", "too-many"])
def test_a_file_that_names_no_clear_workloads(clusters, text, cause):
    assert cause in gleaner("place", "-f-", *clusters, input=text, status=2).stderr


def test_pods_that_are_not_counted_are_named(clusters):
    daemons = deployment("logs", None) | {"kind": "DaemonSet"}
    done = gleaner("place", "-f-", *clusters, input=as_list(deployment("web", 1), daemons))
    assert "the pods of DaemonSet logs are not counted" in done.stderr
