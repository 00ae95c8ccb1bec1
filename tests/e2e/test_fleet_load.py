"""Heavy queries beside small ones. The tests show what is answered before what, and time nothing."""

import contextlib
import json
import select

import pytest

from fleet_client import SERVING, Client, Code, refused, snapshot_flags
from labkit import estimator, node_object, plain_pod, wait_until
from labkit.fleet import Fleet, group_labels, heavy_manifest

NODES = 5000
CPU = {"cpu": 1}
SIZE = {"cpu": 16, "memory": "64Gi"}
OWN_KEYS = [f"own{k}" for k in range(62)]


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    nodes = [node_object(f"n{n}", SIZE, group_labels(n) | {key: str(n) for key in OWN_KEYS} | {"zone": str(n % 3)})
             for n in range(NODES)]
    return snapshot_flags(tmp_path_factory.mktemp("load"), big=nodes)


@pytest.fixture(scope="module")
def fleet(flags, sanitizer_reports):
    with Fleet(*flags, "--query-timeout=1h") as running:
        yield running


def has_answer(link):
    return bool(select.select([link.sock], [], [], 0)[0])


def wait_idle(fleet):
    wait_until(lambda: not any(map(fleet.queries, ("long", "heavy", "stopping"))), "the threads to end")


def assert_small_things_are_answered(fleet):
    with Client(fleet.grpc_address) as client:
        assert client.health() == SERVING
        assert client.replicas("big", CPU) == 16 * NODES
        assert client.sets("big", [estimator.component(2, {"cpu": 8})]) == NODES
    assert [fleet.http(path)[0] for path in ("/healthz", "/readyz", "/clusters", "/model", "/metrics")] == [200] * 5
    [answer] = fleet.report("/fit", plain_pod("small", requests=CPU))["workloads"][0]["clusters"]
    assert answer["additionalReplicas"] == 16 * NODES


def test_one_workload_with_64_spreads_is_answered(fleet):
    with contextlib.closing(fleet.post("/fit", heavy_manifest(1, [*OWN_KEYS, "zone", "group6"]))) as link:
        assert_small_things_are_answered(fleet)
        assert json.load(link.getresponse())["workloads"][0]["verdict"] == "fits"


def test_small_questions_pass_a_heavy_one_which_stops_with_its_client(fleet):
    def cancelled():
        return fleet.metrics().value("gleaner_fleet_queries_total", result="cancelled")

    before = cancelled()
    with contextlib.closing(fleet.post("/fit", heavy_manifest())) as heavy:
        wait_until(lambda: fleet.queries("heavy"), "the query to prove heavy")
        assert_small_things_are_answered(fleet)
        assert not has_answer(heavy)
    wait_idle(fleet)
    assert cancelled() == before + 1


def test_a_fifth_heavy_query_is_refused_and_small_ones_are_not(fleet):
    with contextlib.ExitStack() as stack:
        links = [stack.enter_context(contextlib.closing(fleet.post("/fit", heavy_manifest(30)))) for _ in range(5)]
        [last] = wait_until(lambda: list(filter(has_answer, links)), "a refusal", timeout=120)
        reply = last.getresponse()
        assert (reply.status, reply.getheader("Retry-After")) == (429, "1")
        assert "heavy" in json.load(reply)["error"]
        assert_small_things_are_answered(fleet)
        assert fleet.queries("heavy") == 4
    wait_idle(fleet)


def heavy_estimate():
    """Thousands of assumed workloads, whose terms each compare the values of all nodes."""
    terms = [{"matchExpressions": [{"key": "group0", "operator": "Gt", "values": [str(n)]}]} for n in range(4)]
    component = estimator.component(1, {"cpu": "1m"}, estimator.claim(terms=terms))
    return estimator.replicas_request("big", CPU, in_flight=[estimator.assumed(component)] * 4000)


def test_a_heavy_call_stops_with_its_client(fleet):
    with Client(fleet.grpc_address) as client:
        call = client.channel.unary_unary(estimator.SERVICE + estimator.REPLICAS).future(heavy_estimate())
        wait_until(lambda: fleet.queries("heavy"), "the call to prove heavy")
        assert client.replicas("big", CPU) == 16 * NODES
        assert call.cancel()
        wait_idle(fleet)


def test_a_query_past_its_deadline_is_refused_with_the_cause_even_during_a_shutdown(flags):
    with Fleet(*flags, "--query-timeout=200ms") as hasty:
        with Client(hasty.grpc_address) as client, refused(Code.DEADLINE_EXCEEDED, "limit of 0.2s"):
            client.call(estimator.REPLICAS, heavy_estimate())
        with contextlib.closing(hasty.post("/fit", heavy_manifest(30))) as heavy:
            hasty.stop()
            reply = heavy.getresponse()
            assert (reply.status, "limit of 0.2s" in json.load(reply)["error"]) == (503, True)
