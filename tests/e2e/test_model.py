"""`gleaner model` on snapshots."""

import itertools
import json

import pytest
import yaml

from labkit import BATCH_CPU, BATCH_MEMORY, container, gleaner
from placing import GPU, TWO_CLUSTERS, graded, machine, running, snapshots

MEMBERS = [f"--snapshot={name}={TWO_CLUSTERS / name}.yaml" for name in ("member1", "member2")]
GRADES = yaml.safe_load((TWO_CLUSTERS / "grades.yaml").read_text())


def report(*args, **options):
    return json.loads(gleaner("model", "-o", "json", *args, **options).stdout)["clusters"]


@pytest.fixture
def model(tmp_path):
    def run(*objects, grades=None):
        flags = ["--models", "-"] if grades else []
        return report(*flags, *snapshots(tmp_path, one=objects), input=json.dumps(grades))[0]

    return run


def ladder(name, *bounds):
    return [{"grade": i, "ranges": [{"name": name, "min": low, "max": high}]} for i, (low, high) in enumerate(bounds)]


def karmada_cluster(name, grades):
    return {"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": {"name": name},
            "spec": {"syncMode": "Push", "resourceModels": grades}}


def test_the_example_in_karmadas_shape():
    member1, member2 = report("--models", TWO_CLUSTERS / "grades.yaml", *MEMBERS)
    assert member1 == {
        "name": "member1", "nodeSummary": {"totalNum": 3, "readyNum": 3},
        "resourceSummary": {"allocatable": {"cpu": "12", "memory": "49179180Ki", GPU: "9", "pods": "330"},
                            "allocatableModelings": [{"grade": g, "count": 0 if g else 3} for g in range(9)]}}
    assert graded(member2) == {1: 1}
    assert yaml.safe_load(gleaner("model", "-o", "yaml", *MEMBERS).stdout)["clusters"] == report(*MEMBERS)


def test_default_grades_take_the_lowest_resource_and_include_their_min(model):
    sizes = [("999m", "64Gi"), (1, "4Gi"), (64, "16383Mi"), (2, "16Gi"), (128, "1Ti"), (4096, "64Ti")]
    assert graded(model(*(machine(f"n{i}", *size) for i, size in enumerate(sizes)))) == {0: 1, 1: 2, 2: 1, 8: 2}


def test_totals(model):
    down = machine("down", 8)
    down["status"]["conditions"][0]["status"] = "False"
    down["spec"]["unschedulable"] = True
    found = model(machine("up"), down,
                  running("web", "up", {"cpu": "1500m", "memory": "1Gi", GPU: 0}),
                  running("done", "up", {"cpu": 2}, "Succeeded"),
                  running("orphan", "gone", {"cpu": "100m"}),
                  running("waiting", None, {"cpu": 3, GPU: 2}, "Pending"))
    assert found["nodeSummary"] == {"totalNum": 2, "readyNum": 1}
    assert found["resourceSummary"]["allocatable"] == {"cpu": "12", "memory": "32Gi", "pods": "220"}
    assert found["resourceSummary"]["allocated"] == {"cpu": "1600m", "memory": "1Gi", "pods": "2"}
    assert found["resourceSummary"]["allocating"] == {"cpu": "3", GPU: "2", "pods": "1"}
    assert graded(found) == {1: 1, 2: 1}


def test_init_containers_count_for_each_pod(model):
    init = [container("setup", requests={"cpu": 4})]
    found = model(machine("n", 16), *(running(name, "n", {"cpu": 1}, initContainers=init) for name in "ab"))
    assert found["resourceSummary"]["allocated"]["cpu"] == "8"


def test_a_full_node_hides_no_other_in_any_order(model):
    pods = [running(f"{node}-{i}", node, {}) for node, count in zip("abc", (110, 20, 10)) for i in range(count)]
    for order in itertools.permutations("abc"):
        assert graded(model(*(machine(name) for name in order), *pods)) == {2: 2}


def test_absent_and_overcommitted_resources(model):
    found = model(machine("no-gpu", 64, "512Gi"), machine("lost-a-gpu", **{GPU: 1}),
                  running("train", "lost-a-gpu", {GPU: 2}), grades=GRADES)
    assert graded(found) == {0: 1}


def test_stranded_capacity(tmp_path):
    flags = snapshots(tmp_path, one=[
        machine("no-cpu", **{GPU: 8, BATCH_CPU: 2000, BATCH_MEMORY: "1Gi"}), machine("idle", **{GPU: 4}),
        machine("no-batch-memory", **{BATCH_CPU: 700, BATCH_MEMORY: 0}),
        running("hog", "no-cpu", {"cpu": "3950m", "memory": "4Gi", GPU: 1})])
    assert report(*flags)[0]["stranded"] == {"cpu": "50m", "memory": "12Gi", GPU: "7", "pods": "109", BATCH_CPU: "700"}
    rows = [line.split() for line in gleaner("model", *flags).stdout.splitlines()]
    assert [GPU, "12", "1", "0", "11", "7", "on", "1", "node"] in rows
    assert "1 node has no CPU left.".split() in rows
    assert ["0", "0-1", "0-4Gi", "1", "█"] in rows and ["2", "2-4", "16Gi-32Gi", "2", "██"] in rows


@pytest.mark.parametrize("grades, expected", [
    (ladder("cpu", (0, 1), ("1000m", 2.5), ("2500m", None)), {2: 1}),
    (ladder("memory", ("5Gi", "1.5Gi"), ("1536Mi", "16385Mi"), ("16385Mi", "1")), {1: 1}),
    (ladder("example.com/fpga", (0, 2), (2, 3), (3, None))[::-1], {1: 1}),
    ([row | {"grade": 10 * row["grade"]} for row in ladder("pods", (0, 110), (110, None))], {10: 1}),
    ({"resourceModels": ladder("cpu", (0, 4), (4, None))}, {1: 1}),
    (karmada_cluster("any", ladder("cpu", (0, 4), (4, None))), {1: 1}),
    (karmada_cluster("any", []), {2: 1}),
])
def test_models_compare_values_and_take_any_resource(model, grades, expected):
    assert graded(model(machine("n", **{"example.com/fpga": 2}), grades=grades)) == expected


def test_each_cluster_gets_its_own_clusters_model():
    clusters = [karmada_cluster("member2", ladder(GPU, (0, 1), (1, 5), (5, None))), karmada_cluster("member1", GRADES)]
    for text in yaml.safe_dump_all(clusters), json.dumps({"kind": "List", "items": clusters}):
        assert [graded(c) for c in report("--models=-", *MEMBERS, input=text)] == [{0: 3}, {2: 1}]
    clusters[1]["metadata"]["name"] = "other"
    assert "none named member1" in gleaner("model", "--models=-", *MEMBERS, input=yaml.safe_dump_all(clusters),
                                           status=2).stderr


VALID = """\
- grade: 0
  ranges:
    - {name: cpu, min: 0, max: 2}
    - {name: memory, min: 0, max: 4Gi}
- grade: 1
  ranges:
    - {name: cpu, min: 2, max: 8}
    - {name: memory, min: 4Gi, max: 16Gi}
- grade: 2
  ranges:
    - {name: cpu, min: 8}
    - {name: memory, min: 16Gi}
"""


@pytest.mark.parametrize("old, new, line, cause", [
    ("grade: 2", "grade: 1", 9, "already a grade 1"),
    ("grade: 2", "grade: -1", 9, "not a whole number"),
    ("    - {name: memory, min: 16Gi}\n", "", 10, "there are 1, but grade 0 has 2"),
    ("cpu, min: 8", "gpu, min: 8", 11, "gpu, where grade 0 has cpu"),
    ("memory, min: 0", "cpu, min: 0", 4, "cpu is in this grade twice"),
    ("name: cpu, min: 0", "min: 0", 3, "needs a resource's name"),
    ("max: 8", "max: 2000m", 7, "2 must be greater than the min, 2"),
    ("min: 4Gi", "min: 4G", 8, "memory starts at 4G, but ends at 4Gi in grade 0"),
    ("min: 2,", "min: 1,", 7, "cpu starts at 1, but ends at 2"),
    ("max: 16Gi", "max: 16GB", 8, "16GB"),
    (", max: 8", "", 7, "max: needs a quantity"),
    (VALID, "kind: Pod", 1, "neither a list of grades nor a Cluster"),
    (VALID, VALID + "---\n" + VALID, 14, "several models"),
    (VALID, "[" + "{}," * 257 + "]", 1, "more than 256 grades"),
], ids=lambda value: str(value)[:20])
def test_a_wrong_model_is_refused_with_its_line(tmp_path, old, new, line, cause):
    path = tmp_path / "grades.yaml"
    path.write_text(VALID.replace(old, new))
    refusal = gleaner("model", "--models", path, *MEMBERS, status=2)
    assert f"{path}:{line}: " in refusal.stderr and cause in refusal.stderr and not refusal.stdout
