"""Requests of Karmada's estimator protocol, encoded field by field so that they owe nothing to our .proto."""

from collections.abc import Mapping, Sequence

from .manifests import Resources
from .tools import Json

SERVICE = "/github.com.karmada_io.karmada.pkg.estimator.service.Estimator/"
REPLICAS, SETS, UNSCHEDULABLE = "MaxAvailableReplicas", "MaxAvailableComponentSets", "GetUnschedulableReplicas"
OLD, BOTH, NEW = "v1.17", "v1.18", "v1.19"  # which field numbers a client sends


def varint(value: int) -> bytes:
    value &= 2**64 - 1
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def repeated(number: int, values: Sequence[str | bytes]) -> bytes:
    return b"".join(field(number, value) for value in values)


def count(response: bytes) -> int:
    """The one int32 of any response."""
    assert response[:1] in (b"", b"\x08"), response
    value = sum((byte & 127) << 7 * i for i, byte in enumerate(response[1:]))
    return value - 2**64 if value >= 2**63 else value


def _renumbered(old: int, new: int, values: Sequence[bytes], client: str) -> bytes:
    return (repeated(old, values) if client != NEW else b"") + (repeated(new, values) if client != OLD else b"")


def _requirements(number: int, items: Sequence[Json]) -> bytes:
    return repeated(number, [field(1, item["key"]) + field(2, item["operator"]) + repeated(3, item.get("values", []))
                             for item in items])


def claim(selector: Mapping[str, str] | None = None, terms: Sequence[Json] | None = None,
          tolerations: Sequence[Json] = (), client: str = BOTH) -> bytes:
    """A NodeClaim. Terms and tolerations are spelt as in a pod."""
    affinity = [] if terms is None else [repeated(1, [
        _requirements(1, term.get("matchExpressions", [])) + _requirements(2, term.get("matchFields", []))
        for term in terms])]
    tolerated = [b"".join(field(number, each.get(key, "")) for number, key in
                          enumerate(("key", "operator", "value", "effect"), 1)) for each in tolerations]
    return (repeated(2, [field(1, key) + field(2, value) for key, value in (selector or {}).items()]) +
            _renumbered(1, 4, affinity, client) + _renumbered(3, 5, tolerated, client))


def _requests(requests: Resources) -> list[bytes]:
    return [field(1, name) + field(2, field(1, str(amount))) for name, amount in requests.items()]


def component(replicas: int, requests: Resources, node_claim: bytes = b"", priority_class: str = "",
              client: str = BOTH) -> bytes:
    needs = field(1, node_claim) + _renumbered(2, 4, _requests(requests), client) + field(3, priority_class)
    return field(1, "part") + field(2, needs) + field(3, replicas)


def assumed(*components: bytes, namespace: str = "default") -> bytes:
    return field(1, namespace) + repeated(2, components)


def replicas_request(cluster: str, requests: Resources, node_claim: bytes = b"", namespace: str = "default",
                     priority_class: str = "", in_flight: Sequence[bytes] = (), client: str = BOTH) -> bytes:
    needs = (field(1, node_claim) + _renumbered(2, 5, _requests(requests), client) + field(3, namespace) +
             field(4, priority_class))
    return field(1, cluster) + field(2, needs) + repeated(3, in_flight)


def sets_request(cluster: str, components: Sequence[bytes], namespace: str = "default",
                 in_flight: Sequence[bytes] = ()) -> bytes:
    return field(1, cluster) + repeated(2, components) + field(3, namespace) + repeated(4, in_flight)


def unschedulable_request(cluster: str, name: str, namespace: str = "default", threshold_s: int = 0,
                          kind: str = "Deployment") -> bytes:
    workload = field(1, "apps/v1") + field(2, kind) + field(3, namespace) + field(4, name)
    return field(1, cluster) + field(2, workload) + field(3, threshold_s * 10**9)
