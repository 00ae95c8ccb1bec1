"""What the fleet's tests share: a real gRPC client, certificates, and the two clusters with GPUs."""

import contextlib
import json
import math
import socket

import grpc
import pytest

from labkit import estimator, node_object, plain_pod, require_tool
from labkit.tools import run
from relay import Relay

GPU = "karmada.io/gpu"
Code = grpc.StatusCode
HEALTH = "/grpc.health.v1.Health/"
SERVING, NOT_SERVING, SERVICE_UNKNOWN = 1, 2, 3


class Client(contextlib.AbstractContextManager):
    """gRPC connects from threads of its own, so a fleet on a lab's network is reached through a Bridge."""

    def __init__(self, address, credentials=None):
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        self.channel = (grpc.secure_channel(address, credentials, options) if credentials
                        else grpc.insecure_channel(address, options))

    def __exit__(self, *exception):
        self.channel.close()

    def call(self, method, request, timeout=60, **options):
        return estimator.count(self.channel.unary_unary(estimator.SERVICE + method)(request, timeout, **options))

    def health(self, service=""):
        return estimator.count(self.channel.unary_unary(HEALTH + "Check")(estimator.field(1, service), 60))

    def watch_health(self, service=""):
        return map(estimator.count, self.channel.unary_stream(HEALTH + "Watch")(estimator.field(1, service), 120))

    def replicas(self, *args, **options):
        return self.call(estimator.REPLICAS, estimator.replicas_request(*args, **options))

    def sets(self, *args, **options):
        return self.call(estimator.SETS, estimator.sets_request(*args, **options))

    def unschedulable(self, *args, **options):
        return self.call(estimator.UNSCHEDULABLE, estimator.unschedulable_request(*args, **options))


class Bridge(Relay):
    """A relay into a lab's network from the one that it is made on, which a test can partition."""

    def __init__(self, network, host, port=443):
        self.network, self.clients = network, []
        super().__init__(host, int(port))

    def _carry(self, client, number):
        self.clients.append(client)
        with self.network():
            super()._carry(client, number)

    @contextlib.contextmanager
    def partitioned(self):
        """Whatever is sent during the with block is lost, and at its end every connection drops."""
        self._silent_up_to = math.inf
        yield
        self.silence()
        while self.clients:
            with contextlib.suppress(OSError):
                self.clients.pop().shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def connect(fleet):
    """To a fleet on a lab's network."""
    with Bridge(fleet.network, *fleet.grpc_address.split(":")) as bridge, Client(bridge.address) as client:
        yield client


@contextlib.contextmanager
def refused(code, cause=""):
    with pytest.raises(grpc.RpcError) as failure:
        yield
    assert failure.value.code() == code, failure.value.details()
    assert cause in failure.value.details()


def certificate(directory, name, issuer=None):
    """Writes NAME.crt and NAME.key: a CA's, or with an issuer one for 127.0.0.1."""
    signing = ["-CA", directory / f"{issuer}.crt", "-CAkey", directory / f"{issuer}.key", "-addext",
               "basicConstraints=CA:FALSE", "-addext", "subjectAltName=IP:127.0.0.1"] if issuer else []
    run([require_tool("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
         "-subj", f"/CN={name}", "-keyout", directory / f"{name}.key", "-out", directory / f"{name}.crt", *signing])


def credentials(directory, trusts, name=None):
    own = [(directory / f"{name}.{suffix}").read_bytes() for suffix in ("key", "crt")] if name else []
    return grpc.ssl_channel_credentials((directory / f"{trusts}.crt").read_bytes(), *own)


def gpu_nodes(count, gpus):
    return [node_object(f"node-{index}", {"cpu": 4, "memory": "16393060Ki", GPU: gpus}) for index in range(count)]


def gpu_pod(gpus):
    return plain_pod("trainer", requests={GPU: gpus}, limits={GPU: gpus})


def grades(**minimums):
    """A resource model, from each resource's list of minimums."""
    top = str(2**63 - 1)
    return [{"grade": grade, "ranges": [{"name": name, "min": str(mins[grade]), "max": str([*mins, top][grade + 1])}
                                        for name, mins in minimums.items()]}
            for grade in range(len(next(iter(minimums.values()))))]


def snapshot_flags(directory, **clusters):
    for name, objects in clusters.items():
        (directory / f"{name}.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    return [f"--snapshot={name}={directory / name}.json" for name in clusters]
