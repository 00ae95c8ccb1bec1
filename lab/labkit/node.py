"""A node to run the agent and pods on, and the lab's real one."""

import abc
import contextlib
import functools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from .agent import Agent
from .cgroup import Cgroup
from .cluster import Lab
from .manifests import quantity
from .tools import GLEANER, Arg, Json, run, wait_until

# runtime: the prefix of a container's directory under the cgroupfs and the systemd driver
PREFIXES = {"containerd": ("", "cri-containerd-"), "cri-o": ("crio-", "crio-"), "docker": ("", "docker-")}


class Pod:
    def __init__(self, node: "Node", obj: Json) -> None:
        self.node = node
        self.name: str = obj["metadata"]["name"]
        self.namespace: str = obj["metadata"]["namespace"]
        self.uid: str = obj["metadata"]["uid"]
        self.path = f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"
        self.cgroup = node.pod_cgroup(obj["status"]["qosClass"], self.uid)

    def get(self) -> Json:
        return dict(self.node.lab.request("GET", self.path))

    def running(self) -> bool:
        """It has started, and nobody has asked it to go."""
        obj = self.node.lab.get(self.path)
        return obj is not None and obj["status"]["phase"] == "Running" and "deletionTimestamp" not in obj["metadata"]

    def leaving(self) -> bool:
        """It is terminating or gone."""
        obj = self.node.lab.get(self.path)
        return obj is None or "deletionTimestamp" in obj["metadata"]

    def wait_running(self) -> "Pod":
        wait_until(self.running, f"pod {self.name} to run", timeout=120, interval=0.1)
        return self

    def container_cgroup(self, name: str = "main") -> Cgroup:
        status = self.get()["status"]
        ids = {each["name"]: each.get("containerID")
               for each in status.get("initContainerStatuses", []) + status.get("containerStatuses", [])}
        return self.cgroup / self.node.container_directory(ids[name].partition("://")[2])

    def events(self) -> list[Json]:
        return self.node.lab.items(f"/api/v1/namespaces/{self.namespace}/events",
                                   fieldSelector=f"involvedObject.uid={self.uid}")

    def delete(self) -> None:
        self.node.remove_pod(self)


class Node(abc.ABC):
    """Use in a with block: its end stops the agents and removes the pods that were started here."""

    def __init__(self, lab: Lab, name: str, cgroup_root: str, driver: str, runtime: str) -> None:
        self.lab = lab
        self.name = name
        self.path = f"/api/v1/nodes/{name}"
        self.cgroup_root = cgroup_root  # the kubelet's cgroupRoot
        self.systemd = driver == "systemd"
        self.runtime = runtime
        self.top = Cgroup(cgroup_root + (".slice" if self.systemd and cgroup_root != "/" else ""))
        self.namespace = lab.new_namespace()
        self.dir = Path(tempfile.mkdtemp(prefix="node."))
        self.pods: list[Pod] = []
        self.agents: list[Agent] = []
        self.nri_socket = self.dir / "nri.sock"  # nothing listens there; this machine's own runtime is not for tests

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.ExitStack() as last_first:
            last_first.callback(shutil.rmtree, self.dir)
            last_first.callback(self.lab.delete, f"/api/v1/namespaces/{self.namespace}")
            last_first.callback(self._clean_up)
            for agent in self.agents:
                last_first.callback(agent.stop)

    @abc.abstractmethod
    def _clean_up(self) -> None: ...

    @abc.abstractmethod
    def _command(self, *argv: Arg) -> list[str]:
        """The command line that runs argv on the node."""

    @abc.abstractmethod
    def add_pod(self, manifest: Json) -> Pod:
        """Creates the pod, in the node's namespace unless it names one, and waits until it runs."""

    @abc.abstractmethod
    def remove_pod(self, pod: Pod) -> None: ...

    def _below(self, parent: Cgroup, name: str) -> Cgroup:
        if not self.systemd:
            return parent / name
        return parent / f"{Path(parent.path).stem}-{name.replace('-', '_')}.slice".lstrip("-")

    def qos_cgroup(self, qos: str = "Guaranteed") -> Cgroup:
        """kubepods itself for Guaranteed; otherwise its child for Burstable or BestEffort."""
        kubepods = self._below(self.top, "kubepods")
        return kubepods if qos == "Guaranteed" else self._below(kubepods, qos.lower())

    def pod_cgroup(self, qos: str, uid: str) -> Cgroup:
        return self._below(self.qos_cgroup(qos), f"pod{uid}")

    def container_directory(self, container_id: str) -> str:
        return PREFIXES[self.runtime][self.systemd] + container_id + (".scope" if self.systemd else "")

    def get(self) -> Json:
        return dict(self.lab.request("GET", self.path))

    def offer(self, resource: str, field: str = "allocatable") -> int | None:
        """How much of a resource the Node advertises, or None."""
        text = self.get()["status"][field].get(resource)
        return None if text is None else int(quantity(text))

    def flags(self) -> list[str]:
        """What points gleaner at this node and no other, with the agent's rights."""
        kubeconfig = self.dir / "kubeconfig"
        if not kubeconfig.exists():
            self.lab.write_agent_kubeconfig(kubeconfig, self.name)
        return ["--kubeconfig", str(kubeconfig), "--node-name", self.name, "--kubelet-cgroup-root", self.cgroup_root]

    def gleaner(self, *args: Arg, **options: Any) -> subprocess.CompletedProcess[str]:
        """Runs gleaner on the node: node.gleaner("reset", *node.flags())."""
        with self.lab.network():
            return run(self._command(GLEANER, *args), **options)

    def start_agent(self, config: Json | str = "{}", args: Sequence[Arg] = (), env: Mapping[str, str] | None = None,
                    wait: bool = True) -> Agent:
        """Starts the agent with this config file and, unless told not to, waits until it is ready."""
        directory = self.dir / f"agent{len(self.agents)}"
        directory.mkdir()
        argv = self._command(GLEANER, "agent", *self.flags(), "--nri-socket", self.nri_socket, *args)
        agent = Agent(self.lab, argv, directory, config, {**os.environ, **(env or {})})
        self.agents.append(agent)
        if wait:
            agent.wait_ready()
        return agent


class RealNode(Node):
    """The node of a lab that has a kubelet."""

    def __init__(self, lab: Lab) -> None:
        settings = dict(re.findall(r"^(cgroup\w+): (.*)", (lab.dir / "kubelet.yaml").read_text(), re.MULTILINE))
        super().__init__(lab, "kubelab", settings["cgroupRoot"], settings["cgroupDriver"], "containerd")
        self.nri_socket = Path("/var/run/nri/nri.sock")  # the lab has a /run of its own

    def _command(self, *argv: Arg) -> list[str]:
        return self.lab.command(*argv)

    def create_pod(self, manifest: Json) -> Pod:
        """Hands the pod to the scheduler without waiting."""
        self.pods.append(Pod(self, self.lab.create(manifest, self.namespace)))
        return self.pods[-1]

    def add_pod(self, manifest: Json) -> Pod:
        return self.create_pod(manifest).wait_running()

    def remove_pod(self, pod: Pod) -> None:
        self.lab.delete(pod.path)
        wait_until(lambda: not pod.cgroup.exists(), f"the cgroup of pod {pod.name} to go")

    def _clean_up(self) -> None:
        for pod in self.pods:
            self.lab.delete(pod.path)
        self.lab.delete(f"/api/v1/namespaces/{self.namespace}/pods")
        for pod in self.pods:
            wait_until(functools.partial(_is_empty, pod.cgroup), f"pod {pod.name} to stop")
        if self.agents:
            self.gleaner("reset", *self.flags(), status=None)


def _is_empty(cgroup: Cgroup) -> bool:
    return not cgroup.directory().exists() or not cgroup.pids()
