"""Karmada's estimator protocol, spoken by a real gRPC client to a fleet of snapshots."""

import socket
import ssl
import time

import grpc
import pytest

from fleet_client import GPU, Client, Code, certificate, credentials, gpu_nodes, refused, snapshot_flags
from labkit import BATCH_CPU, gleaner, node_object, plain_pod, wait_until
from labkit.estimator import (BOTH, NEW, OLD, REPLICAS, SERVICE, SETS, UNSCHEDULABLE, assumed, claim, component, count,
                              field, replicas_request)
from labkit.fleet import Fleet

CPU = {"cpu": 1}


def pools():
    """Five nodes of 1, 2, 4, 8 and 16 CPUs, so that a count of 1-CPU replicas names the nodes that were used."""
    def pool(index, **spec):
        return node_object(f"n{index}", {"cpu": 2**index, BATCH_CPU: 1500}, {"pool": f"p{index}", "rank": str(index)},
                           **spec)

    def taint(value, effect):
        return [{"key": "team", "value": value, "effect": effect}]

    return [pool(0), pool(1, taints=taint("a", "PreferNoSchedule")), pool(2, taints=taint("a", "NoSchedule")),
            pool(3, taints=taint("b", "NoExecute")), pool(4, unschedulable=True)]


def quota(namespace, hard, used, **spec):
    return {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "quota", "namespace": namespace},
            "spec": {"hard": hard, **spec}, "status": {"hard": hard, "used": used}}


def quotas():
    high = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]}
    return [node_object("big", {"cpu": 100, "memory": "100Gi"}),
            quota("team", {"requests.cpu": "10", "limits.memory": "1Gi"}, {"requests.cpu": "3", "limits.memory": "0"}),
            quota("spent", {"cpu": "2"}, {"cpu": "3"}), quota("few", {"pods": "5"}, {"pods": "1"}),
            quota("ranked", {"cpu": "4"}, {"cpu": "0"}, scopeSelector=high)]


def rollout():
    """A Deployment in its second revision. Only two pods count at once, and one after an hour's threshold."""
    def owned(kind, name, revision, owner=None):
        made = {"name": name, "namespace": "default", "uid": f"uid-{name}",
                "annotations": {"deployment.kubernetes.io/revision": str(revision)}}
        if owner:
            made["ownerReferences"] = [{"kind": kind, "name": owner, "uid": f"uid-{owner}", "controller": True}]
        return made

    def pod(name, owner, age_s, reason="Unschedulable"):
        since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - age_s))
        condition = {"type": "PodScheduled", "status": "False", "reason": reason, "lastTransitionTime": since}
        return plain_pod(name) | {"metadata": owned("ReplicaSet", name, 0, owner),
                                  "status": {"phase": "Pending", "conditions": [condition]}}

    owners = [("Deployment", "web", 2, None), ("Deployment", "other", 2, None), ("ReplicaSet", "web-1", 1, "web"),
              ("ReplicaSet", "web-2", 2, "web"), ("ReplicaSet", "other-2", 2, "other")]
    return [pod("long", "web-2", 7200), pod("short", "web-2", 60), pod("old", "web-1", 7200),
            pod("foreign", "other-2", 7200), pod("gated", "web-2", 7200, "SchedulingGated"), *gpu_nodes(1, 0),
            *({"apiVersion": "apps/v1", "kind": kind, "metadata": owned("Deployment", *rest)}
              for kind, *rest in owners)]


@pytest.fixture(scope="module")
def clusters(tmp_path_factory):
    return snapshot_flags(tmp_path_factory.mktemp("snapshots"), member1=gpu_nodes(3, 3), member2=gpu_nodes(1, 5),
                          pools=pools(), quotas=quotas(), rollout=rollout(),
                          vast=[node_object(f"n{index}", {"cpu": 1, "pods": 2**31}) for index in range(3)])


@pytest.fixture(scope="module")
def fleet(clusters, sanitizer_reports):
    with Fleet(*clusters) as running:
        yield running


@pytest.fixture
def client(fleet):
    with Client(fleet.grpc_address) as connected:
        yield connected


def test_the_request_picks_the_cluster(client):
    counts = {gpus: [client.replicas(name, {GPU: gpus}) for name in ("member1", "member2")] for gpus in (3, 5, 7)}
    assert counts == {3: [3, 1], 5: [0, 1], 7: [0, 0]}
    with refused(Code.NOT_FOUND, 'no cluster named "memb€r 100%?"'):
        client.replicas("memb€r 100%\n", CPU)


def test_the_bytes_that_karmada_sends(client):
    request = "0a076d656d62657231 121e 120d0a0363707512060a043530306d 2a0d0a0363707512060a043530306d"
    assert client.call(REPLICAS, bytes.fromhex(request)) == 24


@pytest.mark.parametrize("requests, expected", [
    ({}, 330), ({"cpu": 0}, 330), ({"cpu": ""}, 330), ({"pods": 2, "unqualified": 1}, 330), ({"cpu": "1e3"}, 0),
    ({"memory": "100m"}, 330), ({"memory": "7.9Gi"}, 3), ({"memory": 2**63 - 1}, 0),
    ({"memory": "16393060Ki"}, 3), ({"memory": 16393060 * 1024 + 1}, 0), ({"memory": 16393060 * 512 + 1}, 3),
    ({"example.com/absent": 1}, 0)])
def test_requests(client, requests, expected):
    assert client.replicas("member1", requests) == expected
    assert client.sets("member1", [component(1, requests)]) == expected


def test_no_requirements_batch_resources_and_counts_beyond_int32(client):
    assert client.call(REPLICAS, field(1, "member1")) == 330
    assert client.replicas("pools", {BATCH_CPU: 500}) == 6
    assert client.replicas("vast", {}) == 2**31 - 1
    assert client.sets("vast", [component(1, {}), component(3, {})]) == 3 * 2**31 // 4


def terms(*requirements, on="matchExpressions"):
    return [{on: [{"key": key, "operator": operator, "values": values}]} for key, operator, *values in requirements]


ANY = [{"operator": "Exists"}]


@pytest.mark.parametrize("version", [OLD, BOTH, NEW])
@pytest.mark.parametrize("node_claim, expected", [
    ({}, 1 + 2),
    ({"tolerations": [{"key": "team", "value": "a"}]}, 1 + 2 + 4),
    ({"tolerations": [{"key": "team", "operator": "Exists", "effect": "NoExecute"}]}, 1 + 2 + 8),
    ({"tolerations": [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]}, 1 + 2 + 16),
    ({"tolerations": ANY, "selector": {"pool": "p3"}}, 8),
    ({"tolerations": ANY, "terms": terms(("pool", "In", "p0", "p2"), ("rank", "Gt", "3"))}, 1 + 4 + 16),
    ({"tolerations": ANY, "terms": terms(("pool", "NotIn", "p1")), "selector": {"rank": "2"}}, 4),
    ({"tolerations": ANY, "terms": terms(("metadata.name", "In", "n3"), on="matchFields")}, 8),
    ({"tolerations": ANY, "terms": terms(("rank", "Lt", "x"), ("pool", "Near"), ("rank", "Lt", "1"))}, 1),
    ({"tolerations": ANY, "terms": [{}]}, 0),
])
def test_node_claims_in_old_and_new_fields(client, version, node_claim, expected):
    encoded = claim(**node_claim, client=version)
    assert client.replicas("pools", CPU, encoded, client=version) == expected
    assert client.sets("pools", [component(1, CPU, encoded, client=version)]) == expected


def test_new_fields_replace_old_ones(client):
    old = claim(terms=terms(("pool", "In", "p0")), tolerations=ANY, client=OLD)
    new = claim(terms=terms(("pool", "NotIn", "p0")), tolerations=[{"key": "team", "value": "a"}], client=NEW)
    requests = b"".join(field(number, field(1, name) + field(2, field(1, amount)))
                        for number, name, amount in ((2, "memory", "1Ti"), (5, "cpu", "1")))
    assert client.call(REPLICAS, field(1, "pools") + field(2, field(1, old + new) + requests)) == 2 + 4


def test_component_sets(client):
    leader, workers = component(1, {GPU: 2}), component(2, CPU)
    assert client.sets("member1", [leader, workers]) == 3  # nine GPUs, but three to a node
    assert client.sets("member2", [leader, workers]) == 2
    assert client.sets("member2", [leader, component(0, {GPU: 99})]) == 2
    assert client.sets("member2", [leader, component(1, {GPU: 4})]) == 0
    assert client.sets("member2", []) == 2**31 - 1


def test_quota(client):
    assert [client.replicas("quotas", CPU, namespace=name) for name in ("team", "spent", "few", "other", "")] == [
        7, 0, 4, 100, 100]
    assert client.replicas("quotas", CPU, namespace="ranked") == 100
    assert client.replicas("quotas", CPU, namespace="ranked", priority_class="high") == 4
    assert client.sets("quotas", [component(1, CPU), component(2, CPU)], "team") == 2
    assert client.sets("quotas", [component(1, CPU, priority_class="high"), component(9, CPU)], "ranked") == 4


def test_assumed_workloads_take_room_and_quota(client):
    assert client.replicas("member2", {GPU: 1}, in_flight=[assumed(component(2, {GPU: 2}))]) == 1
    # One that does not fit keeps what it got; the components after it get nothing.
    assert client.replicas("member2", CPU, in_flight=[assumed(component(3, {GPU: 2, **CPU}), component(1, CPU))]) == 2
    in_flight = [assumed(component(2, CPU), namespace="team"), assumed(component(50, CPU), namespace="other")]
    assert client.replicas("quotas", CPU, namespace="team", in_flight=in_flight) == 5
    assert client.sets("quotas", [component(2, CPU)], "other", in_flight) == 24
    assert client.replicas("member2", {GPU: 1}) == 5  # and nothing is remembered


def test_twenty_placements_race_for_room_for_four(client):
    placed = []
    for _ in range(20):
        if client.replicas("member2", CPU, in_flight=placed) > 0:
            placed.append(assumed(component(1, CPU)))
    assert len(placed) == 4


def test_unschedulable_replicas(client):
    assert [client.unschedulable("rollout", "web", threshold_s=s) for s in (-5, 0, 3600, 9 * 10**9)] == [2, 2, 1, 0]
    with refused(Code.NOT_FOUND, "no Deployment elsewhere/web"):
        client.unschedulable("rollout", "web", "elsewhere")
    with refused(Code.UNIMPLEMENTED, "StatefulSet"):
        client.unschedulable("rollout", "web", kind="StatefulSet")


@pytest.mark.parametrize("code, cause, call", [
    (Code.INVALID_ARGUMENT, "malformed message", lambda c: c.call(REPLICAS, b"\x12\x7fshort")),
    (Code.INVALID_ARGUMENT, "malformed message", lambda c: c.call(SETS, field(1, 7))),
    (Code.INVALID_ARGUMENT, "node affinity: malformed", lambda c: c.replicas("pools", CPU, field(4, b"\xff"))),
    (Code.INVALID_ARGUMENT, "names no workload", lambda c: c.call(UNSCHEDULABLE, field(1, "pools"))),
    (Code.INVALID_ARGUMENT, '"12 cores"', lambda c: c.replicas("pools", {"cpu": "12 cores"})),
    (Code.INVALID_ARGUMENT, "memory: must not be negative", lambda c: c.replicas("pools", {"memory": "-1"})),
    (Code.INVALID_ARGUMENT, "assumed workload 0: component part: replicas",
     lambda c: c.replicas("pools", CPU, in_flight=[assumed(component(-1, CPU))])),
    (Code.RESOURCE_EXHAUSTED, "over the limit", lambda c: c.call(REPLICAS, field(1, "x" * (4 << 20)))),
    (Code.RESOURCE_EXHAUSTED, "too many fields", lambda c: c.call(SETS, field(2, b"") * 1_000_000)),
    (Code.RESOURCE_EXHAUSTED, "64 components", lambda c: c.sets("pools", [component(1, CPU)] * 65)),
    (Code.RESOURCE_EXHAUSTED, "4096 components", lambda c: c.replicas("pools", CPU, in_flight=[assumed(b"")] * 4096)),
    (Code.RESOURCE_EXHAUSTED, "selectors",
     lambda c: c.replicas("pools", CPU, claim(terms=terms(("a", "In", *"v" * 50000))))),
    (Code.UNIMPLEMENTED, "unknown method", lambda c: c.call("Guess", b"")),
    (Code.UNIMPLEMENTED, "compressed",
     lambda c: c.call(REPLICAS, field(1, "x" * 999), compression=grpc.Compression.Gzip)),
])
def test_bad_input_fails_that_call_alone(client, code, cause, call):
    assert client.replicas("member2", CPU) == 4
    with refused(code, cause):
        call(client)
    assert client.replicas("member2", CPU) == 4


def test_many_calls_at_once_beside_connections_that_are_silent_or_wrong(fleet, client):
    host, port = fleet.grpc_address.split(":")
    method = client.channel.unary_unary(SERVICE + REPLICAS)
    with socket.create_connection((host, port)), socket.create_connection((host, port)) as wrong:
        wrong.sendall(b"GET / HTTP/1.1\r\nHost: fleet\r\n\r\n")
        calls = [method.future(replicas_request("member2", {"cpu": f"{mcpu}m"}), 60) for mcpu in range(100, 600)]
        assert [count(call.result()) for call in calls] == [4000 // mcpu for mcpu in range(100, 600)]
    wait_until(lambda: "does not speak HTTP/2" in fleet.log(), "the wrong client to be logged")


def test_calls_are_counted_and_timed(fleet, client):
    def counts():
        metrics = fleet.metrics()
        return [metrics.value("gleaner_fleet_grpc_calls_total", method=SETS, code="NotFound"),
                metrics.value("gleaner_fleet_grpc_duration_seconds_count", method=SETS)]

    missing, timed = counts()
    client.sets("pools", [])
    with refused(Code.NOT_FOUND):
        client.sets("nowhere", [])
    assert counts() == [missing + 1, timed + 2]


def test_minus_one_stands_only_for_an_unknown_cluster(clusters):
    with Fleet(*clusters, "--unknown-as-minus-one") as fleet, Client(fleet.grpc_address) as client:
        assert [client.replicas(name, CPU) for name in ("nowhere", "member2")] == [-1, 4]
        with refused(Code.INVALID_ARGUMENT):
            client.replicas("nowhere", {"cpu": "x"})


@pytest.fixture
def pki(tmp_path):
    for name, issuer in (("ca", None), ("server", "ca"), ("client", "ca"), ("ca2", None), ("stranger", "ca2")):
        certificate(tmp_path, name, issuer)
    return tmp_path


def tls_flags(pki, client_ca=None, key="server"):
    return [f"--grpc-auth-cert-file={pki}/server.crt", f"--grpc-auth-key-file={pki}/{key}.key",
            *([f"--grpc-client-ca-file={pki}/{client_ca}.crt"] if client_ca else [])]


def admitted(fleet, with_credentials):
    with Client(fleet.grpc_address, with_credentials) as client:
        try:
            assert client.replicas("member2", CPU) == 4
        except grpc.RpcError as error:
            assert error.code() == Code.UNAVAILABLE
            return False
        return True


def test_mutual_tls_serves_all_three_calls_and_refuses_strangers(clusters, pki):
    with Fleet(*clusters, *tls_flags(pki, "ca")) as fleet:
        with Client(fleet.grpc_address, credentials(pki, "ca", "client")) as client:
            assert client.replicas("member2", {GPU: 5}) == 1
            assert client.sets("member1", [component(1, {GPU: 2}), component(2, CPU)]) == 3
            assert client.unschedulable("rollout", "web") == 2
            assert client.replicas("member2", CPU, field(99, bytes(1 << 20))) == 4
        assert not admitted(fleet, credentials(pki, "ca", "stranger"))
        assert not admitted(fleet, credentials(pki, "ca"))
        assert not admitted(fleet, None)
        wait_until(lambda: "dropped: TLS:" in fleet.log(), "a refusal to be logged")

        old = ssl.create_default_context(cafile=pki / "ca.crt")
        old.maximum_version = ssl.TLSVersion.TLSv1_2
        host, port = fleet.grpc_address.split(":")
        with socket.create_connection((host, port)) as link, pytest.raises(ssl.SSLError, match="VERSION"):
            old.wrap_socket(link, server_hostname=host)


@pytest.mark.parametrize("client_ca, more", [(None, []), ("ca", ["--insecure-skip-grpc-client-verify"])])
def test_tls_without_client_certificates(clusters, pki, client_ca, more):
    with Fleet(*clusters, *tls_flags(pki, client_ca), *more) as fleet:
        assert admitted(fleet, credentials(pki, "ca"))
        assert not admitted(fleet, None)


def test_certificates_rotate(clusters, pki):
    before, after = credentials(pki, "ca", "client"), credentials(pki, "ca2", "stranger")
    with Fleet(*clusters, *tls_flags(pki, "ca")) as fleet, Client(fleet.grpc_address, before) as open_client:
        assert open_client.replicas("member2", CPU) == 4
        (pki / "stranger.crt").replace(pki / "server.crt")
        assert admitted(fleet, before)  # half rotated: the key is still the old one
        assert "keeping the previous gRPC certificates" in fleet.log()
        (pki / "stranger.key").replace(pki / "server.key")
        (pki / "ca.crt").write_bytes((pki / "ca2.crt").read_bytes())
        assert admitted(fleet, after)
        assert not admitted(fleet, credentials(pki, "ca2", "client"))
        assert open_client.replicas("member2", CPU) == 4


def test_wrong_tls_settings_stop_the_start(clusters, pki):
    for flags, cause in ((tls_flags(pki)[:1], "go together"), (tls_flags(pki, "ca")[2:], "needs --grpc-auth-cert-file"),
                         (tls_flags(pki, key="client"), "client.key"),
                         (tls_flags(pki, "none"), "none.crt: No such file")):
        assert cause in gleaner("fleet", clusters[0], *flags, status=2).stderr
