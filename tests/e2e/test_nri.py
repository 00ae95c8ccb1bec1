"""The NRI plugin on the real containerd."""

import contextlib
import ctypes
import json
import os
import signal
from pathlib import Path

import pytest

from e2e.holding import MIB, wait_limits, weight_for
from labkit import UNIFIED, Lab, RealNode, batch_pod, plain_pod, wait_until
from labkit.nri import Plugin, encode

ALLOCATED = "scheduling.koordinator.sh/device-allocated"
GPU, RATIO, CORE, MEMORY, RDMA = (f"koordinator.sh/{name}"
                                  for name in ("gpu", "gpu-memory-ratio", "gpu-core", "gpu-memory", "rdma"))
CARD, FUNCTION = "0000:3b:00.0", "0000:3b:00.2"
PTRACE_SEIZE, PTRACE_INTERRUPT, PTRACE_DETACH, WAIT_ALL = 0x4206, 0x4207, 17, 0x40000000


def config(**features):
    """The thresholds are above 100, so that there is an offer on a busy machine too."""
    return {"colocation": {"cpuReclaimThresholdPercent": 400, "memoryReclaimThresholdPercent": 100},
            "gleaner": {"trustAnnotations": True, "isolation": "schedIdle",
                        "features": {"BECPUSuppress": False, **features}}}


def nri_status(agent):
    return next(line for line in json.loads(agent.http("/status")[1])["controls"] if line["name"] == "nri")


def wait_registered(agent, times=1):
    """containerd logs a plugin once it will call it, which is a moment after the plugin's last answer."""
    wait_until(lambda: agent.log().count("registered with containerd") == times, "the plugin to register")
    wait_until(lambda: '90-gleaner\\" connected' in runtime_log(agent.lab).rpartition("Synchronizing NRI")[2])
    return agent


def runtime_log(lab):
    return (lab.dir / "log/containerd.log").read_text()


def output_of(pod):
    wait_until(lambda: pod.get()["status"]["phase"] in ("Succeeded", "Failed"), f"pod {pod.name} to end", timeout=120)
    assert pod.get()["status"]["phase"] == "Succeeded", pod.get()["status"]
    return pod.node.lab.request("GET", f"{pod.path}/log")


def kept_resources(pod):
    """Those in the spec that the runtime keeps of the pod's container."""
    container_id = pod.get()["status"]["containerStatuses"][0]["containerID"].partition("://")[2]
    spec = pod.node.lab.run("ctr", "-n", "k8s.io", "containers", "info", "--spec", container_id).stdout
    return json.loads(spec)["linux"]["resources"]


def warnings_of(pod):
    return {event["reason"]: event["message"] for event in pod.events()
            if event["type"] != "Normal" and event["reason"] not in ("MissingClusterDNS", "FailedScheduling")}


def test_a_batch_containers_first_instruction_is_held(node):
    agent = wait_registered(node.start_agent(config()))
    files = (["cpu.max", "memory.max", "cpu.weight"] if UNIFIED else
             ["cpu/cpu.cfs_quota_us", "memory/memory.limit_in_bytes", "cpu/cpu.shares"])
    pod = node.create_pod(batch_pod("first", ["cat", "/proc/self/stat", *(f"/sys/fs/cgroup/{name}" for name in files)],
                                    mcpu=300, restartPolicy="Never"))
    stat, *values = output_of(pod).splitlines()
    assert int(stat.split()[40]) == os.SCHED_IDLE
    assert [int(value.split()[0]) for value in values] == [30_000, 64 * MIB, weight_for(300)]

    assert nri_status(agent)["state"] == "inForce"
    assert 'call="StartContainer"} 1\n' in agent.http("/metrics")[1]
    # What the runtime keeps in a container's spec, the kubelet comes to report as the pod's own request.
    kept = kept_resources(pod)
    assert kept["cpu"]["shares"] == 2 and "quota" not in kept["cpu"] and not kept["memory"]


def first_cpus_of_a_pinned_pod(node):
    """Also starts the agent. The pod is Burstable, so the kubelet itself does not pin it."""
    wait_registered(node.start_agent(config()))
    status = {"scheduling.koordinator.sh/resource-status": '{"cpuset": "1"}'}
    pod = node.add_pod(plain_pod("pinned", ["sh", "-c", "grep Cpus_allowed_list /proc/self/status; exec sleep 86400"],
                                 {"cpu": 1}, labels={"koordinator.sh/qosClass": "LSR"}, annotations=status))
    return pod, wait_until(lambda: node.lab.request("GET", f"{pod.path}/log"), "its output").split()[1]


def test_a_cpuset_replaces_the_kubelets_before_the_first_instruction(node):
    assert first_cpus_of_a_pinned_pod(node)[1] == "1"


@pytest.mark.slow
def test_the_runtime_sets_a_cpuset_where_the_kubelet_has_none_and_reset_undoes_it():
    with Lab.up(node=True, kubelet={"cpuManagerPolicy": "none"}) as lab, RealNode(lab) as node:
        pod, cpus = first_cpus_of_a_pinned_pod(node)
        assert cpus == kept_resources(pod)["cpu"]["cpus"] == "1"
        lab.request("PATCH", f"{pod.path}/resize", [
            {"op": "replace", "path": "/spec/containers/0/resources/requests/cpu", "value": "900m"}],
            "application/json-patch+json")
        wait_until(lambda: 'call="PostUpdateContainer"} 1\n' in node.agents[0].http("/metrics")[1], "the resize")
        assert pod.container_cgroup().read("cpuset.cpus") == "1"
        assert kept_resources(pod)["cpu"]["shares"] == 921
        node.agents[0].stop()
        node.gleaner("reset", *node.flags(), status=None)
        assert os.sched_getaffinity(pod.container_cgroup().pids()[0]) == set(range(os.cpu_count()))


@pytest.fixture
def device_node(node):
    """It advertises GPUs and RDMA, as koord-manager would have it."""
    def advertise(amount):
        amounts = dict.fromkeys((GPU, RATIO, CORE, RDMA), amount)
        node.lab.patch(f"{node.path}/status", {"status": {"capacity": amounts, "allocatable": amounts}})

    advertise("1000")
    yield node
    advertise(None)


def sysfs_with_rdma(top):
    """This machine's CPUs, and an RDMA card with one virtual function. They are /dev/null and /dev/zero in disguise."""
    for path, numbers in (("class/misc/rdma_cm", "1:3"), (f"bus/pci/devices/{CARD}/infiniband_verbs/uverbs0", "1:3"),
                          (f"bus/pci/devices/{FUNCTION}/infiniband_verbs/uverbs2", "1:5")):
        (top / path).mkdir(parents=True)
        (top / path / "dev").write_text(f"{numbers}\n")
    (top / f"bus/pci/devices/{FUNCTION}/physfn").symlink_to(f"../{CARD}")
    (top / "devices").symlink_to("/sys/devices")
    return top


def device_pod(name, requests, allocation, **options):
    """Its image asks for all GPUs, as NVIDIA's do."""
    text = allocation if isinstance(allocation, str) else json.dumps(allocation)
    manifest = plain_pod(name, requests=requests, limits=requests, annotations={ALLOCATED: text}, **options)
    manifest["spec"]["containers"][0]["env"] = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]
    return manifest


def process_of(pod):
    return Path(f"/proc/{pod.wait_running().container_cgroup().pids()[0]}")


def variables_of(pod):
    return dict(each.split("=", 1) for each in (process_of(pod) / "environ").read_text().split("\0") if each)


def test_a_pod_gets_the_devices_that_it_was_granted_and_no_others(device_node):
    node = device_node
    wait_registered(node.start_agent(config(), ["--sysfs", sysfs_with_rdma(node.dir / "sys")]))
    card = {"gpu": [{"minor": 1, "resources": {CORE: "100", RATIO: "100", MEMORY: "16Gi"}}]}
    function = {"rdma": [{"minor": 0, "id": CARD, "resources": {RDMA: "1"},
                          "extension": {"vfs": [{"minor": 2, "busID": FUNCTION}]}}]}
    owner = node.add_pod(device_pod("owner", {GPU: 100, RDMA: 1}, card | function))
    assert variables_of(owner)["NVIDIA_VISIBLE_DEVICES"] == "1"
    assert sorted(os.listdir(process_of(owner) / "root/dev/infiniband")) == ["rdma_cm", "uverbs2"]
    assert (process_of(owner) / "root/dev/infiniband/uverbs2").stat().st_rdev == os.makedev(1, 5)

    # A koordlet that has not gone yet sets the same variable. containerd fails a container on such a conflict.
    with Plugin(node.lab, "00", "koordlet_nri", lambda _: encode({4: encode({1: b"NVIDIA_VISIBLE_DEVICES", 2: b"1"})})):
        refused = {node.create_pod(device_pod("second", {GPU: 100}, card)): "other pods hold 100",
                   node.create_pod(device_pod("unasked", {}, card | function)): "the pod requests 0",
                   node.create_pod(device_pod("garbled", {GPU: 100}, '{"gpu": [')): "not a JSON object"}
        for pod, why in refused.items():
            assert variables_of(pod)["NVIDIA_VISIBLE_DEVICES"] == "void"
            assert not (process_of(pod) / "root/dev/infiniband").exists()
            warnings = wait_until(lambda: warnings_of(pod), "the Event")
            assert list(warnings) == ["DevicesRefused"] and why in warnings["DevicesRefused"]
    assert not warnings_of(owner)


@contextlib.contextmanager
def event_loop_stopped(agent):
    """Stops the agent's first thread alone, as a write that blocks would."""
    ptrace, pid = ctypes.CDLL(None).ptrace, agent.pid
    assert ptrace(PTRACE_SEIZE, pid, None, None) == 0 and ptrace(PTRACE_INTERRUPT, pid, None, None) == 0
    os.waitpid(pid, WAIT_ALL)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH, pid, None, None)


@pytest.mark.slow
def test_containers_start_while_the_agent_hangs(node):
    agent = wait_registered(node.start_agent(config()))
    with event_loop_stopped(agent):
        pod = node.add_pod(batch_pod("meanwhile"))
    wait_registered(agent, times=2)
    assert "left a call waiting" in agent.log()
    wait_limits(pod.container_cgroup(), 20_000, 64 * MIB)
    assert not warnings_of(pod)


@pytest.mark.slow
@pytest.mark.parametrize("killed", [False, True])
def test_containers_start_while_the_whole_agent_is_stopped_or_dies_in_a_call(node, killed):
    agent = wait_registered(node.start_agent(config()))
    pid = agent.pid
    with Plugin(node.lab, "00", "witness") as witness:
        os.kill(pid, signal.SIGSTOP)
        try:
            pod = node.create_pod(plain_pod("meanwhile"))
            if killed:
                wait_until(lambda: witness.calls[1:], "CreateContainer")
                os.kill(pid, signal.SIGKILL)
            pod.wait_running()
        finally:
            os.kill(pid, signal.SIGCONT)
            agent.process.send_signal(signal.SIGCONT)  # nsenter stops when its child does
    assert not warnings_of(pod)
    if killed:
        agent.wait_exit()
    else:
        wait_registered(agent, times=2)


@pytest.mark.slow
def test_the_plugin_follows_containerd_and_its_gate(node):
    agent = wait_registered(node.start_agent(config()))
    with node.lab.outage("containerd"):
        wait_until(lambda: nri_status(agent)["state"] == "failing", "the outage to show")
    wait_registered(agent, times=2)
    agent.configure(config(NRI=False))
    wait_until(lambda: nri_status(agent)["state"] == "off", "the gate")
    agent.configure(config())
    wait_registered(agent, times=3)
