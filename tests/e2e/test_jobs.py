"""Unknown kinds, and kinds that a file describes, from the command line."""

import json

import pytest

from labkit import REPO, gleaner

KINDS = REPO / "examples/kinds/kinds.yaml"
RUN = REPO / "examples/kinds/run.yaml"  # a Dataset, and a TrainingRun of 100m and 4 times 250m


@pytest.fixture
def cluster_with(tmp_path):
    def snapshot(cpu):
        node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"},
                "status": {"allocatable": {"cpu": cpu, "pods": "110"}}}
        (tmp_path / "cluster.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": [node]}))
        return f"--snapshot=c={tmp_path}/cluster.json"

    return snapshot


@pytest.mark.parametrize("command", ["fit", "place"])
def test_an_unknown_kind_is_named_and_undetermined(command, cluster_with):
    table = gleaner(command, "-f", RUN, cluster_with("64"), status=3).stdout
    assert "TrainingRun (ml.example.com/v1) is not a known kind" in table
    report = json.loads(gleaner(command, "-f", RUN, cluster_with("64"), "-o", "json", status=3).stdout)
    named = [(each["kind"], each["name"]) for each in report["workloads"]]
    assert named == [("Dataset", "books"), ("TrainingRun", "tune")]


@pytest.mark.parametrize("command", ["fit", "place"])
@pytest.mark.parametrize("cpu, status", [("1100m", 0), ("1099m", 1)])
def test_a_described_kind_is_counted(command, cpu, status, cluster_with):
    done = gleaner(command, "-f", RUN, "--kinds", KINDS, cluster_with(cpu), "-o", "json", status=status)
    assert [each["wanted"] for each in json.loads(done.stdout)["workloads"]] == [5]


def test_replicas_scales_the_largest_role(cluster_with):
    done = gleaner("fit", "-f", RUN, "--kinds", KINDS, "--replicas", "3", cluster_with("64"), "-o", "json")
    roles = json.loads(done.stdout)["workloads"][0]["roles"]
    assert [(role["name"], role["wanted"]) for role in roles] == [("coordinator", 1), ("workers", 6)]


def test_a_slip_in_a_kinds_file_names_its_line(tmp_path, cluster_with):
    (tmp_path / "kinds.yaml").write_text(KINDS.read_text().replace("nameFrom", "namefrom"))
    done = gleaner("fit", "-f", RUN, "--kinds", tmp_path / "kinds.yaml", cluster_with("64"), status=2)
    assert "kinds.yaml:9: kinds[0].roles[1].namefrom: unknown field" in done.stderr
