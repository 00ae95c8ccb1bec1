"""What the eviction and status tests share."""

import json
import mmap
import sys
from pathlib import Path

from labkit import GLEANER, SimulatedNode, batch_pod, wait_until

MIB = 1 << 20


def real_memory():
    """This machine's (used, total) bytes, as the agent counts them."""
    lines = Path("/proc/meminfo").read_text().splitlines()
    fields = {line.split(":")[0]: int(line.split()[1]) * 1024 for line in lines}
    return fields["MemTotal"] - fields["MemAvailable"], fields["MemTotal"]


def holding(mib):
    """A command that holds this much anonymous memory."""
    return [sys.executable, "-Ic", f"import time; held = b'x' * ({mib} << 20); time.sleep(86400)"]


class PressedNode(SimulatedNode):
    """A node whose agent reads a /proc/meminfo that the test writes: 1000 MiB, so a percent is 10 MiB.

    The pods, their cgroups and their memory are real, and so is the API server.
    """

    def __init__(self, lab, **options):
        super().__init__(lab, **options)
        self.meminfo = self.dir / "meminfo"
        self.meminfo.touch()
        self.use(10)
        self.zoneinfo = self.dir / "zoneinfo"
        self.zoneinfo.touch()
        self.hide_free(5)

    def hide_free(self, mib):
        """Puts this much on each of two per-CPU lists of free pages."""
        pageset = f"    cpu: 0\n              count:    {mib * MIB // mmap.PAGESIZE:<12}\n              high:     99\n"
        with self.zoneinfo.open("r+") as file:
            file.write(2 * pageset)

    def write_meminfo(self, text):
        with self.meminfo.open("r+") as file:  # in one write and without truncating, as the agent may be reading
            file.write(text.ljust(200, "\n"))

    def use(self, percent):
        free_kib = (100 - percent) * 10240
        self.write_meminfo(f"MemTotal: 1024000 kB\nMemFree: {free_kib} kB\nMemAvailable: {free_kib} kB\n")

    def _command(self, *argv):
        script = 'mount --bind "$0/meminfo" /proc/meminfo && mount --bind "$0/zoneinfo" /proc/zoneinfo && exec "$@"'
        prefix = ["unshare", "--mount", "sh", "-c", script, self.dir] if argv[0] == GLEANER else []
        return super()._command(*prefix, *argv)

    def add_holder(self, name, mib, make=batch_pod, **options):
        """A pod, batch unless `make` says otherwise, that has come to hold this much."""
        if make is batch_pod:
            options.setdefault("memory", "1Gi")
        pod = self.add_pod(make(name, holding(mib), **options))
        wait_until(lambda: charged_bytes(pod) >= mib * MIB, f"{name} to take its memory")
        return pod


def charged_bytes(pod):
    directory = pod.cgroup.directory("memory")
    return int(next(file for name in ("memory.current", "memory.usage_in_bytes")
                    if (file := directory / name).exists()).read_text())


def status(agent):
    code, body = agent.http("/status")
    assert code == 200, body
    return json.loads(body)


def rule(agent, name):
    return next(each for each in status(agent)["eviction"] if each["rule"] == name)


def wait_state(agent, name, state):
    wait_until(lambda: rule(agent, name)["state"] == state, f"{name} to be {state}")


def wait_seen(agent, *pods):
    """Until the agent has sampled these batch pods."""
    names = {pod.name for pod in pods}
    wait_until(lambda: names <= {each["name"] for each in status(agent)["batchPods"]
                                 if each["cpu"]["used"] is not None}, "the agent to sample the pods")


def wait_event(pod, reason):
    return wait_until(lambda: next((each for each in pod.events() if each["reason"] == reason), None),
                      f"Event {reason} on {pod.name}")


def protect(node, name, labels):
    """A disruption budget that allows nothing."""
    path = f"/apis/policy/v1/namespaces/{node.namespace}/poddisruptionbudgets/{name}"
    node.lab.create({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name},
                     "spec": {"minAvailable": 100, "selector": {"matchLabels": labels}}}, node.namespace)
    wait_until(lambda: node.lab.get(path)["status"]["observedGeneration"], "the budget to be counted")
    return path
