"""The prediction across a swap: we take up koordlet's checkpoints, and it finds them again afterwards."""

import pytest

from labkit import plain_pod, quantity, wait_until
from labkit.koordinator import REPORT_INTERVAL_S, koordinator_lab

COLD_START_S = 30
FLAGS = ["-prediction-training-interval=1s", f"-prediction-cold-start-duration={COLD_START_S}s",
         "-prediction-model-checkpoint-interval=1s"]
MID_MEMORY = "kubernetes.io/mid-memory"
PATIENCE_S = 6 * REPORT_INTERVAL_S


def forecast(agent):
    """Of memory: a pod's is steady, and the system's is this machine's."""
    return {(kind, by): agent.metrics().value(f"koordlet_node_predicted_resource_{kind}", resource="memory",
                                              predictor=f"{by}ReclaimablePredictor")
            for kind in ("peak", "reclaimable") for by in ("pod", "priority")}


@pytest.fixture
def slot(release, request):
    with koordinator_lab(release) as slot:
        request.node.nodes = [slot.node]
        yield slot


def test_the_prediction_survives_a_swap_and_a_swap_back(slot):
    node, directory = slot.node, slot.dir / "checkpoints"
    request_bytes = int(quantity(node.get()["status"]["allocatable"]["memory"]) * 0.9)
    pod = node.add_pod(plain_pod("web", requests={"cpu": "500m", "memory": str(request_bytes)}))
    slot.flags += FLAGS

    koordlet = slot.start_agent("koordlet")
    wait_until(lambda: node.offer(MID_MEMORY) and (directory / pod.uid).exists(), "mid-memory", PATIENCE_S, 1)
    first = (directory / pod.uid).read_bytes()
    wait_until(lambda: (directory / pod.uid).read_bytes() != first, "a checkpoint past the cold start", PATIENCE_S, 1)
    theirs = forecast(koordlet)
    koordlet.stop()
    checkpoints = {path: path.read_bytes() for path in directory.iterdir()}
    reported = slot.report("NodeMetric")["status"]["updateTime"]

    gleaner = slot.start_agent("gleaner")
    gleaner.wait_log("from koordlet's checkpoints")
    ours = wait_until(lambda: forecast(gleaner), "our forecast")
    assert ours["reclaimable", "pod"] == pytest.approx(theirs["reclaimable", "pod"], abs=4)
    assert ours["peak", "pod"] == pytest.approx(theirs["peak", "pod"], abs=4)
    assert ours["peak", "priority"] == pytest.approx(theirs["peak", "priority"], rel=0.1)  # two buckets

    wait_until(lambda: slot.report("NodeMetric")["status"]["updateTime"] != reported, "our report", PATIENCE_S, 1)
    assert quantity(slot.report("NodeMetric")["status"]["prodReclaimableMetric"]["resource"]["resources"]["memory"])
    assert node.offer(MID_MEMORY)
    gleaner.stop()
    assert {path: path.read_bytes() for path in checkpoints} == checkpoints

    koordlet = slot.start_agent("koordlet")
    koordlet.wait_log(f'"restoring checkpoint" uid="{pod.uid}"')
    wait_until(lambda: not (directory / "gleaner-prediction").exists(), "koordlet to remove our file")
    koordlet.stop()
