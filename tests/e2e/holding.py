"""What the tests of batch pods' cgroups share, on v1 here and on v2 in the guest."""

import ctypes
import os
import platform
import struct
import sys

from labkit import BATCH_CPU, BATCH_MEMORY, UNIFIED, container, wait_until

MIB = 1 << 20
BE_LABEL = {"koordinator.sh/qosClass": "BE"}
QUOTA_FILE = "cpu.max" if UNIFIED else "cpu.cfs_quota_us"
BURST_FILE = "cpu.max.burst" if UNIFIED else "cpu.cfs_burst_us"
MEMORY_FILE = "memory.max" if UNIFIED else "memory.limit_in_bytes"
CHARGED_FILE = "memory.current" if UNIFIED else "memory.usage_in_bytes"
WEIGHT_FILE = "cpu.weight" if UNIFIED else "cpu.shares"
HAS_SLICES = tuple(int(part) for part in platform.release().split(".")[:2]) >= (6, 12)
IDLE_PODS = HAS_SLICES or not UNIFIED  # before, an idle cgroup's weight reads 0 on v2
NO_SUPPRESSION = {"gleaner": {"features": {"BECPUSuppress": False}}}
CPU_IDLE = {"gleaner": {"isolation": "cpuIdle", **NO_SUPPRESSION["gleaner"]}}
SCHED_SETATTR, SCHED_GETATTR = {"x86_64": (314, 315), "aarch64": (274, 275)}[platform.machine()]
SCHED_EXT = 7


def weight_for(mcpu):
    shares = max(2, mcpu * 1024 // 1000)
    return 1 + (shares - 2) * 9999 // 262142 if UNIFIED else shares


def batch(mcpu, memory):
    return {BATCH_CPU: mcpu, BATCH_MEMORY: memory}


def sidecar(requests=None, limits=None):
    return container("proxy", requests=requests, limits=limits, restartPolicy="Always")


def hog(mebibytes):
    return [sys.executable, "-S", "-c", f"import time; held = b'x' * ({mebibytes} << 20); time.sleep(86400)"]


def slice_ns(tid):
    attributes = ctypes.create_string_buffer(48)
    if ctypes.CDLL(None, use_errno=True).syscall(SCHED_GETATTR, tid, attributes, 48, 0) != 0:
        raise OSError(ctypes.get_errno(), "sched_getattr")
    return struct.unpack_from("Q", attributes, 24)[0]


def set_long_slice(tid):
    """As release 0.1.0 left batch threads."""
    attributes = struct.pack("IIQiIQQQ", 48, os.SCHED_BATCH, 0, 0, 0, 100_000_000, 0, 0)
    if ctypes.CDLL(None, use_errno=True).syscall(SCHED_SETATTR, tid, attributes, 0) != 0:
        raise OSError(ctypes.get_errno(), "sched_setattr")


def yields(tid):
    """The thread is in a class for batch work."""
    if HAS_SLICES:
        return os.sched_getscheduler(tid) in (os.SCHED_BATCH, os.SCHED_IDLE, SCHED_EXT) and slice_ns(tid) == 100_000
    return os.sched_getscheduler(tid) == os.SCHED_IDLE


def is_isolated(cgroup):
    """A BestEffort batch pod's threads yield, and its weight reads as the kubelet wrote it."""
    tids = cgroup.tids()
    return bool(tids) and all(map(yields, tids)) and (cgroup.weight() == weight_for(0) or cgroup.idle() and IDLE_PODS)


def policies(cgroup):
    return {os.sched_getscheduler(tid) for tid in cgroup.tids()}


def oom_scores(cgroup):
    scores = set()
    for pid in cgroup.pids():
        with open(f"/proc/{pid}/oom_score_adj") as file:
            scores.add(int(file.read()))
    return scores


def notes(cgroup):
    return [name for each in cgroup.walk() for name in os.listxattr(each.directory()) if "gleaner" in name]


def limits_of(cgroup):
    return cgroup.quota_us(), cgroup.memory_limit_bytes()


def wait_limits(cgroup, quota_us, memory_bytes):
    wait_until(lambda: limits_of(cgroup) == (quota_us, memory_bytes), f"{quota_us} us and {memory_bytes} B", 30)


def wait_ticks(agent, count=2):
    """Waits until the agent's loop has been round `count` more times."""
    def ticks():
        return agent.metrics("/internal-metrics").total("koordlet_collect_node_cpu_info_status")

    goal = ticks() + count
    wait_until(lambda: ticks() >= goal, "the agent's next samples", interval=0.2)
