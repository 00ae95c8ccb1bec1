"""The fleet's health service, its shutdown, and clusters that change while it runs."""

import concurrent.futures
import contextlib
import http.client
import json
import threading

import pytest

from fleet_client import (GPU, NOT_SERVING, SERVICE_UNKNOWN, SERVING, Client, Code, connect, gpu_nodes, gpu_pod,
                          refused, snapshot_flags)
from labkit import estimator, node_object, wait_until
from labkit.fleet import Fleet, admin, write_kubeconfig
from relay import Relay

ONE_GPU = {GPU: 1}
TOO_MANY_NAMES = {f"example.com/r-{i}": 1 for i in range(1100)}


@pytest.fixture
def flags(tmp_path):
    return snapshot_flags(tmp_path, member=gpu_nodes(3, 3))


def counts(fleet):
    return {each["name"]: each["additionalReplicas"]
            for each in fleet.report("/fit", gpu_pod(1))["workloads"][0]["clusters"]}


def test_a_replica_that_is_told_to_stop_says_so_and_goes_on_serving(flags):
    with Fleet(*flags, "--shutdown-delay=1h") as fleet, Client(fleet.grpc_address) as client:
        assert client.health() == client.health(estimator.SERVICE.strip("/")) == SERVING
        with refused(Code.NOT_FOUND):
            client.health("other")
        assert next(client.watch_health("other")) == SERVICE_UNKNOWN
        watch = client.watch_health()
        assert next(watch) == SERVING

        fleet.stop()
        assert next(watch) == client.health() == NOT_SERVING
        assert [fleet.http(path)[0] for path in ("/readyz", "/healthz")] == [503, 200]
        assert client.replicas("member", ONE_GPU) == 9
        with contextlib.closing(fleet.post("/fit", json.dumps(gpu_pod(1)).encode())) as link:
            reply = link.getresponse()
            assert (reply.status, reply.getheader("Connection")) == (200, "close")
        fleet.process.terminate()


def test_a_watch_of_health_does_not_hold_up_a_shutdown(flags):
    with Fleet(*flags, "--query-timeout=1h") as fleet, Client(fleet.grpc_address) as client:
        watch = client.watch_health()
        assert next(watch) == SERVING
        fleet.stop()
        assert next(watch) == NOT_SERVING
        with refused(Code.UNAVAILABLE):
            next(watch)


class Service(Relay):
    """As a Kubernetes Service does, it gives each new connection to one endpoint, and leaves the old ones be."""

    def __init__(self, port_of, endpoints):
        self.port_of, self.endpoints = port_of, endpoints
        super().__init__(None)

    @property
    def target(self):
        endpoints = list(self.endpoints)
        host, port = self.port_of(endpoints[self.accepted % len(endpoints)]).split(":")
        return host, int(port)

    @target.setter
    def target(self, _):
        pass


def test_a_rolling_restart_fails_no_request(flags):
    """No client here tries again. Half of the gRPC calls are of the kind that a thread answers."""
    over, answers = threading.Event(), []

    def call(address):
        with Client(address) as client:
            while not over.is_set():
                assert client.replicas("member", ONE_GPU) == 9
                assert client.sets("member", [estimator.component(3, ONE_GPU)]) == 3
                answers.append("gRPC")

    def post(address):
        with contextlib.closing(http.client.HTTPConnection(address, timeout=60)) as link:
            while not over.is_set():
                link.request("POST", "/fit", json.dumps(gpu_pod(1)))
                assert json.load(link.getresponse())["workloads"][0]["clusters"][0]["additionalReplicas"] == 9
                answers.append("HTTP")

    def wait_for_traffic():
        answers.clear()
        wait_until(lambda: {"gRPC", "HTTP"} <= set(answers) or any(each.done() for each in clients), "answers")

    with contextlib.ExitStack() as stack:
        def start():
            return stack.enter_context(Fleet(*flags, "--shutdown-delay=500ms"))

        endpoints = [start(), start()]
        grpc = stack.enter_context(Service(lambda fleet: fleet.grpc_address, endpoints))
        web = stack.enter_context(Service(lambda fleet: fleet.address, endpoints))
        pool = stack.enter_context(concurrent.futures.ThreadPoolExecutor(4))
        clients = [pool.submit(*each) for each in [(call, grpc.address), (post, web.address)] * 2]
        try:
            for old in list(endpoints):
                wait_for_traffic()
                endpoints.append(start())
                endpoints.remove(old)
                old.stop()
                assert old.process.wait(60) == 0
            wait_for_traffic()
        finally:
            over.set()
        for each in clients:
            each.result()


def test_a_snapshot_is_read_again_when_it_changes_unless_it_is_broken(flags, tmp_path):
    with Fleet(*flags) as fleet:
        (tmp_path / "member.json").write_text('{"kind": "List", "items": [')
        wait_until(lambda: "keeping the previous snapshot member" in fleet.log(), "the complaint")
        assert counts(fleet) == {"member": 9}
        snapshot_flags(tmp_path, member=gpu_nodes(1, 5))
        wait_until(lambda: counts(fleet) == {"member": 5}, "the new snapshot")
        assert [fleet.metrics().value("gleaner_fleet_reloads_total", result=each) for each in ("ok", "error")] == [1, 1]


class Secret:
    """A mounted one: its files are reached through a link, which the kubelet moves."""

    def __init__(self, directory):
        self.directory, self.versions = directory, 0
        self.kubeconfig = directory / "kubeconfig"
        self.kubeconfig.symlink_to("..data/kubeconfig")

    def update(self, contexts, **files):
        self.versions += 1
        fresh = self.directory / f"..{self.versions}"
        fresh.mkdir()
        write_kubeconfig(fresh / "kubeconfig", contexts)
        for name, text in files.items():
            (fresh / name).write_text(text)
            if not (self.directory / name).is_symlink():
                (self.directory / name).symlink_to(f"..data/{name}")
        (self.directory / "..new").symlink_to(fresh.name)
        (self.directory / "..new").rename(self.directory / "..data")


def test_clusters_come_go_and_are_rekeyed_without_a_restart(cluster, tmp_path):
    cluster.create(gpu_nodes(1, 5)[0])
    good, secret = admin(cluster), Secret(tmp_path)
    keyed = good | {"user": {"client-certificate": "crt", "client-key": "key"}}
    keys = {suffix: (cluster.dir / f"pki/admin.{suffix}").read_text() for suffix in ("crt", "key")}
    secret.update({"b": good, "c": good, "d": keyed})
    with Fleet("--kubeconfig", secret.kubeconfig, "--all-contexts", lab=cluster) as fleet:
        wait_until(lambda: counts(fleet) == {"b": 5, "c": 5, "d": None}, "the first clusters")

        # "b" gets a token that the server refuses, "c" goes, "a" comes, and the files of "d" appear.
        secret.update({"a": good, "b": good | {"user": {"token": "wrong"}}, "d": keyed}, **keys)
        wait_until(lambda: list(counts(fleet).items()) == [("a", 5), ("b", 5), ("d", 5)], "the change")
        assert "cluster b has changed" in fleet.log() and "cluster b now uses" not in fleet.log()

        secret.update({"a": good, "b": keyed, "d": keyed}, **keys)
        wait_until(lambda: counts(fleet)["b"] != 5 or "cluster b now uses" in fleet.log(), "the new key")
        assert counts(fleet)["b"] == 5 and "cluster a has changed" not in fleet.log()

        secret.kubeconfig.write_text("contexts: [")
        wait_until(lambda: "keeping the previous clusters" in fleet.log(), "the complaint")
        cluster.create(gpu_nodes(2, 5)[1])
        wait_until(lambda: counts(fleet) == {"a": 10, "b": 10, "d": 10}, "all to follow on")


def test_a_cluster_that_cannot_be_counted_is_unknown_on_every_route_until_it_can(cluster, tmp_path):
    cluster.create(gpu_nodes(1, 5)[0])
    kubeconfig = write_kubeconfig(tmp_path / "config", {"member": admin(cluster)})
    with Fleet("--kubeconfig", kubeconfig, lab=cluster) as fleet, connect(fleet) as client:
        watch = client.watch_health()
        assert SERVING in watch
        cluster.create(node_object("odd", TOO_MANY_NAMES))
        assert next(watch) == NOT_SERVING

        cause = fleet.state("member")["error"]
        assert "Node odd" in cause and not fleet.state("member")["known"]
        assert fleet.http("/readyz") == (503, f"member: {cause}\n")
        assert fleet.report("/model")["clusters"][0]["error"] == cause
        [answer] = fleet.report("/fit", gpu_pod(1))["workloads"][0]["clusters"]
        assert (answer["accuracy"], answer["error"]) == ("unknown", cause)
        assert fleet.metrics().value("gleaner_fleet_cluster_known") == 0
        assert not fleet.metrics().select("gleaner_fleet_free")
        with refused(Code.UNAVAILABLE, "Node odd"):
            client.replicas("member", ONE_GPU)
        with refused(Code.UNAVAILABLE, "Node odd"):
            client.sets("member", [estimator.component(1, ONE_GPU)])

        cluster.delete("/api/v1/nodes/odd")
        assert next(watch) == SERVING
        assert counts(fleet) == {"member": 5}
