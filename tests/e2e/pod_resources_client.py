"""A real gRPC client of the kubelet's pod-resources API, with messages as bytes."""

import grpc

from labkit.estimator import field, repeated

SERVICE = "v1.PodResourcesLister"


def call(directory, method, request=b"", timeout=60):
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.default_authority", "localhost")]
    with grpc.insecure_channel(f"unix:{directory}/kubelet.sock", options) as channel:
        return channel.unary_unary(f"/{SERVICE}/{method}")(request, timeout)


def devices(resource, *ids):
    """One entry of a container's devices."""
    return field(2, field(1, resource) + repeated(2, ids))
