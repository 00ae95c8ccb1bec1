"""The main job on a real kubelet, with the stock scheduler and a real Prometheus."""

import json
import subprocess
import urllib.parse

from e2e.holding import MIB, batch, is_isolated, limits_of, notes, sidecar, wait_limits, wait_ticks, weight_for, yields
from labkit import BATCH_CPU, BATCH_MEMORY, batch_pod, plain_pod, require_tool, wait_until
from labkit.agent import free_address

# Above 100, so that there is an offer on a busy machine too.
ROOMY = {"colocation": {"cpuReclaimThresholdPercent": 400, "memoryReclaimThresholdPercent": 100},
         "gleaner": {"features": {"BECPUSuppress": False, "PSICollector": True}}}


def test_batch_work_runs_outlives_the_agent_and_is_reset(node):
    top = node.qos_cgroup()
    offered = {field: node.get()["status"][field] for field in ("capacity", "allocatable")}
    assert BATCH_CPU not in offered["capacity"]
    pod = node.create_pod(batch_pod("job", mcpu=300, memory="64Mi",
                                    initContainers=[sidecar(batch(100, "32Mi"), batch(100, "32Mi"))]))
    wait_until(lambda: "Insufficient kubernetes.io/batch" in json.dumps(pod.get()["status"]), "the scheduler's refusal")

    agent = node.start_agent(ROOMY)
    assert node.offer(BATCH_CPU) > 400 and node.offer(BATCH_MEMORY) > 96 * MIB
    pod.wait_running()
    main = wait_until(lambda: pod.get()["status"]["containerStatuses"][0]["started"] and pod.container_cgroup())
    wait_limits(pod.cgroup, 40_000, 96 * MIB)
    wait_limits(main, 30_000, 64 * MIB)
    wait_limits(pod.container_cgroup("proxy"), 10_000, 32 * MIB)
    wait_until(lambda: is_isolated(pod.cgroup) and main.weight() == weight_for(300), "the weights")
    assert not [event for event in pod.events() if event["type"] != "Normal" and event["reason"] != "FailedScheduling"
                and "DNS" not in event["reason"]]
    pids = main.pids()

    agent.kill()
    node.lab.restart("kubelet")
    later = node.add_pod(plain_pod("later"))  # it admits and starts pods, so it has seen the old ones too
    assert {"type": "Ready", "status": "True"}.items() <= next(
        each for each in node.get()["status"]["conditions"] if each["type"] == "Ready").items()
    assert pod.running() and main.pids() == pids
    if node.systemd:  # it writes its own values back when the new kubelet updates the container
        agent = node.start_agent(ROOMY)
        wait_limits(main, 30_000, 64 * MIB)
        agent.stop()
    assert limits_of(main) == (30_000, 64 * MIB)

    node.gleaner("reset", *node.flags(), status=1)
    for cgroup in pod.cgroup.walk():
        assert (limits_of(cgroup), cgroup.idle(), cgroup.weight()) == ((None, None), False, later.cgroup.weight())
    assert not notes(top) and not any(map(yields, pod.cgroup.tids()))
    node.gleaner("reset", "--evict", *node.flags())
    assert {field: node.get()["status"][field] for field in offered} == offered


def test_a_container_is_limited_before_its_status_names_it(node):
    """The status stays blank while a postStart hook runs, so only the container's mounts can name it, without NRI."""
    node.start_agent(ROOMY | {"gleaner": {"features": {"BECPUSuppress": False, "NRI": False}}})
    manifest = batch_pod("slow", mcpu=300, initContainers=[sidecar(batch(100, "32Mi"), batch(100, "32Mi"))])
    manifest["spec"]["containers"][0]["lifecycle"] = {"postStart": {"exec": {"command": [
        "sh", "-c", "until [ -e /tmp/go ]; do sleep 0.1; done"]}}}
    pod = node.create_pod(manifest)
    [main] = wait_until(lambda: [each for each in pod.cgroup.children() if limits_of(each) == (30_000, 64 * MIB)])
    assert not pod.get()["status"]["containerStatuses"][0].get("containerID")
    assert main.weight() == weight_for(0)
    wait_until(lambda: open(f"/proc/{main.pids()[0]}/root/tmp/go", "w").close() or pod.running(), "the hook to end")


def test_prometheus_scrapes_koordlets_series(node, tmp_path):
    agent = node.start_agent(ROOMY)
    pod = node.add_pod(batch_pod("job", mcpu=300))
    wait_ticks(agent, 1)
    address = free_address(node.lab)
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [
        {"job_name": "gleaner", "scrape_interval": "1s", "static_configs": [{"targets": [agent.address]}]}]}))

    def query(expression):
        status, body = node.lab.http(address, "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
        return [float(each["value"][1]) for each in json.loads(body)["data"]["result"]] if status == 200 else []

    with node.lab.network():
        server = subprocess.Popen([require_tool("prometheus"), f"--config.file={tmp_path}/prometheus.yml",
                                   f"--storage.tsdb.path={tmp_path}/data", f"--web.listen-address={address}"],
                                  stderr=subprocess.DEVNULL)
    try:
        wait_until(lambda: query("up") == [1], "a scrape", interval=0.2)
        owner = f'node="kubelab",pod_uid="{pod.uid}",pod_name="job",pod_namespace="{pod.namespace}"'
        container = f'{owner},container_name="main",container_id=~"containerd://.+"'
        assert query(f'koordlet_container_resource_requests{{{container},resource="{BATCH_CPU}"}}') == [300]
        assert query(f'koordlet_container_resource_limits{{{container},resource="{BATCH_MEMORY}"}}') == [64 * MIB]
        assert query(f'koordlet_node_resource_allocatable{{resource="{BATCH_CPU}",unit="integer"}}')[0] > 300
        assert query('koordlet_node_resource_allocatable{resource="kubernetes.io/mid-memory",unit="byte"}') == [0]
        assert 0 < query("koordlet_node_used_cpu_cores")[0] < 1.5 * int(node.get()["status"]["capacity"]["cpu"])
        assert len(query(f"koordlet_pod_psi{{{owner}}}")) == len(query(f"koordlet_container_psi{{{container}}}")) == 18
    finally:
        server.terminate()
        server.wait()

    def names(path):
        return {name for name, _, _ in agent.metrics(path).samples}

    external, internal = names("/external-metrics"), names("/internal-metrics")
    assert "koordlet_node_resource_allocatable" in external - internal
    assert "koordlet_node_used_cpu_cores" in internal - external
    assert all(name.startswith(("koordlet_", "gleaner_")) for name in external | internal)


def test_a_batch_pods_sidecar_can_be_resized_past_the_pods_quota(node):
    """On v1 the runtime's write fails unless the pod's quota has been raised first."""
    node.start_agent(ROOMY)
    pod = node.add_pod(batch_pod("meshed", mcpu=100, initContainers=[sidecar({"cpu": "10m"}, {"cpu": "100m"})]))
    wait_limits(pod.cgroup, 20_000, 64 * MIB)
    node.lab.request("PATCH", f"{pod.path}/resize", {"spec": {"initContainers": [
        {"name": "proxy", "resources": {"limits": {"cpu": "700m"}}}]}}, "application/strategic-merge-patch+json")
    wait_limits(pod.container_cgroup("proxy"), 70_000, None)
    wait_until(lambda: pod.cgroup.quota_us() >= 70_000 and pod.container_cgroup().quota_us() == 10_000, "the pod's")
