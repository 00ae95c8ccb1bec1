"""Takes two nodes through the stages in step, one under each agent, and records their states."""

import contextlib
import subprocess
import time
from datetime import datetime, timezone
from pathlib import Path

from labkit import SLEEP, RealNode, wait_until
from labkit.cgroup import HIERARCHIES
from labkit.koordinator import REPORT_INTERVAL_S, configure
from labkit.node import Pod
from labkit.tools import IN_GUEST
from node_state import node_state
from placed_pods import GPU, add_gpus, pinned_pod
from stages import GATES, STAGES, gpu_pods, pods

AGENTS = ("koordlet", "gleaner")
SETTLE_S = 30 if IN_GUEST else 15  # longer than koordlet takes to notice a pod and to act on it
COLOCATION = {"midReclaimMode": "static", "midStaticCPUReservedPercent": 20, "midStaticMemoryReservedPercent": 10}


def schedule(node, manifest):
    """Through the scheduler, which a simulated node's own add_pod() leaves out."""
    manifest["spec"]["nodeSelector"] = {"kubernetes.io/hostname": node.name}
    pod = Pod(node, node.lab.create(manifest, node.namespace))
    node.pods.append(pod)
    wait_until(lambda: pod.get()["spec"]["nodeName"], f"a node for pod {pod.name}")
    return pod if isinstance(node, RealNode) else node.start_pod(pod)


@contextlib.contextmanager
def host_application(cgroup):
    with subprocess.Popen(SLEEP) as process:
        try:
            cgroup.make()
            for hierarchy in HIERARCHIES:
                (hierarchy / cgroup.path[1:] / "cgroup.procs").write_text(str(process.pid))
            yield cgroup
        finally:
            process.kill()


def use_gpu(gpus, pod):
    """The fake driver says that the pod computes on card 0. It knows processes as the agent does."""
    status = Path(f"/proc/{pod.wait_running().container_cgroup().pids()[0]}/status").read_text()
    pids = status.partition("NSpid:")[2].partition("\n")[0].split()
    gpus.cards[0]["compute"] = [{"pid": int(pids[-2] if isinstance(pod.node, RealNode) else pids[0]),
                                 "used": 1 << 30, "busy": 30}]
    gpus.save()


def settle(slots):
    """Until the agents have had time to act, and have reported since."""
    time.sleep(SETTLE_S)
    now = datetime.now(timezone.utc)
    wait_until(lambda: all(datetime.fromisoformat(slot.report("NodeMetric")["status"]["updateTime"]) > now
                           for slot in slots), "both reports", 3 * REPORT_INTERVAL_S, 0.5)
    time.sleep(2)  # for koord-manager to pass them on to the Nodes


def record(slots, stages, pinned_cpus):
    """For each of AGENTS, its node's state after each stage."""
    with contextlib.ExitStack() as stack:
        applications = [{name: stack.enter_context(host_application(parent / name))
                         for name, parent in (("web", slot.node.top), ("yarn", slot.node.qos_cgroup("BestEffort")))}
                        for slot in slots]
        gpus = [add_gpus(slot) for slot in slots]
        for slot, which in zip(slots, AGENTS):
            configure(slot.lab, COLOCATION)
            slot.start_agent(which, GATES)
        lsr = []
        for slot, cards in zip(slots, gpus):
            slot.wait_for_offer()
            wait_until(lambda: slot.node.offer(GPU), "the GPUs")
            lsr.append(schedule(slot.node, pinned_pod("lsr", cpus=pinned_cpus)))
            use_gpu(cards, [schedule(slot.node, manifest) for manifest in gpu_pods() + pods()][0])
        for slot in slots:
            for pod in slot.node.pods:
                pod.wait_running()

        states = [{} for _ in slots]
        for stage in stages:
            for slot, pod in zip(slots, lsr):
                configure(slot.lab, COLOCATION, **STAGES[stage])
                if stage == "normalized":
                    if isinstance(slot.node, RealNode):  # the lab's node has no room for both
                        pod.delete()
                    schedule(slot.node, pinned_pod("lse", "LSE", pinned_cpus)).wait_running()
            settle(slots)
            for slot, cgroups, state in zip(slots, applications, states):
                state |= {f"{stage}/{key}": value for key, value in node_state(slot, cgroups).items()}
        return states
