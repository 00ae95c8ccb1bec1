"""What end-to-end tests and benchmarks share: labs, nodes, pods, cgroups and the agent under test."""

from .agent import Agent
from .cgroup import UNIFIED, Cgroup
from .cluster import ApiError, Lab
from .manifests import BATCH_CPU, BATCH_MEMORY, SLEEP, SPIN, batch_pod, container, node_object, plain_pod, quantity
from .metrics import Metrics
from .node import Node, Pod, RealNode
from .simulated import SimulatedNode
from .tools import GLEANER, RELEASE, REPO, Json, gleaner, holds, require_root, require_tool, wait_until

__all__ = [
    "Agent", "ApiError", "BATCH_CPU", "BATCH_MEMORY", "Cgroup", "GLEANER", "Json", "Lab", "Metrics", "Node", "Pod",
    "RELEASE", "REPO", "RealNode", "SLEEP", "SPIN", "SimulatedNode", "UNIFIED", "batch_pod", "container", "gleaner",
    "holds", "node_object", "plain_pod", "quantity", "require_root", "require_tool", "wait_until",
]
