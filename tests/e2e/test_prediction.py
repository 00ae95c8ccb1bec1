"""The prediction and the mid offer on a real API server. The Node claims a large machine, as in test_offer.py."""

import json

import pytest

from e2e.holding import wait_ticks
from e2e.report_objects import METRIC, OUR_CRDS, check_against_koordinator, installed, report
from labkit import BATCH_MEMORY, plain_pod, quantity, wait_until

GIB = 1 << 30
MID_CPU, MID_MEMORY = "kubernetes.io/mid-cpu", "kubernetes.io/mid-memory"
QUICK = {"trainingIntervalSeconds": 1, "coldStartSeconds": 2, "publishMidResources": True}
STATIC = {"midReclaimMode": "static", "midStaticCPUReservedPercent": 10, "midStaticMemoryReservedPercent": 20}


@pytest.fixture
def big(make_sim_node):
    return make_sim_node(resources={"cpu": "1000", "memory": "10000Gi"})


def config(colocation, **prediction):
    return {"colocation": {"metricAggregateDurationSeconds": 1, **colocation}, "gleaner": {"prediction": prediction}}


def mid(node, field="allocatable"):
    return node.offer(MID_CPU, field), node.offer(MID_MEMORY, field)


def wait_mid(node, cpu, memory):
    wait_until(lambda: mid(node) == mid(node, "capacity") == (cpu, memory), f"mid resources of {cpu}, {memory}")


def test_unused_requests_are_lent_reported_and_remembered(big, tmp_path):
    big.add_pod(plain_pod("web", requests={"cpu": "500", "memory": "5000Gi"}))
    flags = ["--state-dir", tmp_path]
    with installed(big.lab, OUR_CRDS):
        agent = big.start_agent(config({}, **QUICK), flags)
        wait_until(lambda: mid(big)[1] > 4000 * GIB, "the service's request to be lent")
        usage = wait_until(lambda: report(big, METRIC)["status"], "the first usage")
        lent, peak = (usage[key]["resource"]["resources"] for key in ("prodReclaimableMetric", "prodPeakMetric"))
        assert quantity(lent["memory"]) + quantity(peak["memory"]) == 5000 * GIB
        check_against_koordinator(big.lab, [report(big, METRIC)])
        metrics = agent.metrics()
        assert 400 < metrics.value("koordlet_node_predicted_resource_reclaimable", predictor="minPredictor",
                                   resource="cpu") < 500
        assert metrics.value("koordlet_node_resource_priority_reclaimable_status", priority="koord-prod") == 0
        assert "MID OFFER" in big.gleaner("status", "--address", agent.address).stdout
        agent.stop()

    # It trains too seldom to have learnt this anew.
    agent = big.start_agent(config({}, **QUICK | {"trainingIntervalSeconds": 900}), flags)
    assert json.loads(agent.http("/status")[1])["midOffer"]["memory"]["steady"] > 4000 * GIB
    agent.stop()

    file = tmp_path / "gleaner-prediction"
    damaged = file.read_bytes()[:-100]
    file.write_bytes(damaged)
    big.lab.patch(f"{big.path}/status?fieldManager=gleaner",
                  {"status": {field: {BATCH_MEMORY: "7Gi"} for field in ("capacity", "allocatable")}})
    agent = big.start_agent(config({}, publishMidResources=True), flags)
    wait_mid(big, 0, 0)
    assert "is set aside" in agent.log() and big.offer(BATCH_MEMORY) == 7 * GIB
    wait_until(lambda: (tmp_path / "gleaner-prediction.corrupt").read_bytes() == damaged, "the file to be set aside")


def test_mid_resources_cover_their_pods_until_they_are_withdrawn(big):
    agent = big.start_agent(config(STATIC, publishMidResources=True))
    wait_mid(big, 100_000, 2000 * GIB)
    amounts = {MID_CPU: 700, MID_MEMORY: "1Gi"}
    pod = big.bind_pod(plain_pod("pending", requests=amounts, limits=amounts))
    wait_until(lambda: agent.metrics().value("gleaner_mid_held_cpu_cores") == 0.7, "the pod to be seen")
    agent.configure(config(STATIC))
    wait_mid(big, 700, GIB)
    agent.stop()

    assert "the mid offer stays at what mid pods hold" in big.gleaner("reset", *big.flags(), status=1).stdout
    assert mid(big) == (700, GIB)
    assert f"{pod.name}: evicted" in big.gleaner("reset", "--evict", *big.flags()).stdout
    assert mid(big) == mid(big, "capacity") == (None, None)


def test_mid_resources_of_others_are_left_alone(big):
    amounts = {MID_CPU: "5", MID_MEMORY: "1Gi"}
    big.lab.patch(f"{big.path}/status?fieldManager=kubectl-patch",
                  {"status": {"capacity": amounts, "allocatable": amounts}})
    agent = big.start_agent(config(STATIC))
    wait_ticks(agent)
    agent.stop()
    big.gleaner("reset", *big.flags())
    assert mid(big) == (5, GIB)
