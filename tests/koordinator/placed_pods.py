"""Pods that koord-scheduler gives CPUs or GPUs, and what came of it."""

import json
from pathlib import Path

from fake_gpus import FakeGpus
from labkit import plain_pod, wait_until
from labkit.koordinator import classed

GPU = "koordinator.sh/gpu"


def add_gpus(slot):
    gpus = FakeGpus(slot.dir, 2)
    slot.env |= {name: gpus.env[name] for name in ("LD_LIBRARY_PATH", "FAKE_NVML")}
    slot.stand_ins[Path("/sys/bus/pci")] = gpus.pci_bus()
    return gpus


def pinned_pod(name, qos="LSR", cpus=1):
    amounts = {"cpu": cpus, "memory": "64Mi"}
    return classed(plain_pod(name, requests=amounts, limits=amounts), qos)


def gpu_pod(name, **amounts):
    amounts = amounts or {GPU: 100}
    return classed(plain_pod(name, requests={"cpu": "10m", **amounts}, limits=amounts), "LS")


def decision(pod, name):
    """What koord-scheduler wrote on the pod."""
    return json.loads(pod.get()["metadata"]["annotations"][f"scheduling.koordinator.sh/{name}"])


def environment(cgroup):
    """That of a container's first process."""
    entries = Path(f"/proc/{min(wait_until(cgroup.pids, 'a process'))}/environ").read_text().split("\0")
    return dict(entry.split("=", 1) for entry in entries if entry)
