"""Pod and Node objects for tests."""

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from .tools import Json

BATCH_CPU = "kubernetes.io/batch-cpu"
BATCH_MEMORY = "kubernetes.io/batch-memory"
SLEEP = ("sleep", "86400")
SPIN = ("sh", "-c", "while :; do :; done")

Resources = Mapping[str, str | int]


def quantity(text: str) -> Fraction:
    """The value of a quantity in the form that the API server writes."""
    number, prefix, binary = re.findall(r"^([-+.e\d]+)([mkKMGTPE]?)(i?)$", text)[0]
    power = {"m": -1, "": 0}.get(prefix, "KMGTPE".find(prefix.upper()) + 1)
    return Fraction(number) * Fraction(1024 if binary else 1000) ** power


def _quantities(resources: Resources | None) -> dict[str, str]:
    return {name: str(amount) for name, amount in (resources or {}).items()}


def container(name: str = "main", command: Sequence[str] = SLEEP, requests: Resources | None = None,
              limits: Resources | None = None, **fields: Any) -> Json:
    return {"name": name, "image": "localhost/busybox:lab", "imagePullPolicy": "Never", "command": list(command),
            "resources": {"requests": _quantities(requests), "limits": _quantities(limits)}, **fields}


def plain_pod(name: str, command: Sequence[str] = SLEEP, requests: Resources | None = None,
              limits: Resources | None = None, labels: Mapping[str, str] | None = None,
              annotations: Mapping[str, str] | None = None, **spec: Any) -> Json:
    """A pod with one container, "main". Further keywords are fields of its spec."""
    return {"apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "labels": dict(labels or {}), "annotations": dict(annotations or {})},
            "spec": {"containers": [container("main", command, requests, limits)], "terminationGracePeriodSeconds": 1,
                     "automountServiceAccountToken": False, **spec}}


def batch_pod(name: str, command: Sequence[str] = SLEEP, mcpu: int | None = 200, memory: str | None = "64Mi",
              **options: Any) -> Json:
    """A pod that requests, and is limited to, batch resources only."""
    amounts = {key: amount for key, amount in ((BATCH_CPU, mcpu), (BATCH_MEMORY, memory)) if amount is not None}
    return plain_pod(name, command, amounts, amounts, **options)


def node_object(name: str, resources: Resources, labels: Mapping[str, str] | None = None, **spec: Any) -> Json:
    """A Ready Node for a lab without a kubelet."""
    amounts = {"pods": "110", **_quantities(resources)}
    return {"apiVersion": "v1", "kind": "Node", "spec": spec,
            "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}},
            "status": {"capacity": amounts, "allocatable": amounts,
                       "conditions": [{"type": "Ready", "status": "True"}]}}
