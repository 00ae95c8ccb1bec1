"""The Events that tell a batch pod's owner what went wrong."""

from e2e.eviction_kit import wait_event
from labkit import BATCH_CPU, BATCH_MEMORY, batch_pod, wait_until
from labkit.manifests import container

ROOMY = {"colocation": {"cpuReclaimThresholdPercent": 1000, "memoryReclaimThresholdPercent": 200},
         "resourceUsedThresholdWithBE": {"memoryEvictThresholdPercent": 99}}
# Waits until it is held to a limit, and then takes more.
GROW = ["sh", "-c", "until grep -qsx 33554432 /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes; "
        "do sleep 0.1; done; exec dd if=/dev/zero of=/dev/null bs=200M count=1"]


def messages(pod, reason):
    return [each["message"] for each in pod.events() if each["reason"] == reason and each["type"] == "Warning"]


def test_cores_written_for_millicores_are_warned_of_once(sim_node):
    agent = sim_node.start_agent()
    meant, cores = (sim_node.add_pod(batch_pod(name, mcpu=mcpu)) for name, mcpu in (("meant", 500), ("cores", 2)))
    assert "batch-cpu: 2 means 2 millicores" in wait_event(cores, "BatchRequestTiny")["message"]
    agent.stop()
    agent = sim_node.start_agent()
    # Events are sent in order, so a repeat would have come before this one.
    assert "500m means 1 millicore" in wait_event(sim_node.add_pod(batch_pod("milli", mcpu="500m")),
                                                  "BatchRequestTiny")["message"]
    assert len(messages(cores, "BatchRequestTiny")) == 1 and not messages(meant, "BatchRequestTiny")
    assert "not recorded" not in agent.log()


def test_oom_kills_and_a_limit_ranges_defaults_are_told(node):
    node.start_agent(ROOMY)
    amounts = {BATCH_CPU: 200, BATCH_MEMORY: "32Mi"}
    main = node.create_pod(batch_pod("main", GROW, memory="32Mi", restartPolicy="Never"))
    init = node.create_pod(batch_pod("init", restartPolicy="Never",
                                     initContainers=[container("fetch", GROW, amounts, amounts)]))
    ranged = node.lab.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "defaults"}, "spec": {
        "limits": [{"type": "Container", "default": {"cpu": "100m", "memory": "1Gi"},
                    "defaultRequest": {"cpu": "10m", "memory": "16Mi"}}]}}, node.namespace)
    try:
        burstable = node.add_pod(batch_pod("burstable", mcpu=400))
    finally:
        node.lab.delete(f"{node.lab.collection(ranged, node.namespace)}/defaults")
    said = wait_event(burstable, "BatchLimitsSet")["message"]
    assert "CPU 100m (by limits.cpu), memory 64.0 MiB, " in said and "It is Burstable" in said
    assert burstable.container_cgroup().quota_us() == 10000

    for pod, who in (main, "Container main"), (init, "Init container fetch"):
        wait_until(lambda: pod.get()["status"]["phase"] == "Failed", "the pod to fail", timeout=60)
        wait_event(pod, "BatchOOMKilled")
        [said] = messages(pod, "BatchOOMKilled")
        assert said.startswith(f"{who} was OOM-killed: it reached its {BATCH_MEMORY} limit of 32")
