"""gleaner savings against real agents, a real Prometheus and the cgroups' own counters."""

import json
import os
import sys
from pathlib import Path

import pytest

from eviction_kit import MIB, PressedNode, wait_event
from labkit import BATCH_CPU, SPIN, batch_pod, plain_pod, wait_until
from labkit.agent import free_address
from labkit.fleet import admin, write_kubeconfig
from prometheus_kit import Prometheus, scrape_job

SECONDS = "gleaner_accounted_seconds_total"
AGENT_LABELS = {"app.kubernetes.io/name": "gleaner", "app.kubernetes.io/component": "agent"}
POOLS = {"nodeConfigs": [{"name": "spot", "nodeSelector": {"matchLabels": {"example.com/pool": "blue"}}}]}


def working(seconds, mib=0):
    """A command that holds this much memory, uses this much CPU time, and then rests under the name "done"."""
    return [sys.executable, "-Ic", f"import time\nheld = b'x' * ({mib} << 20)\n"
            f"while time.process_time() < {seconds}: pass\n"
            "with open('/proc/self/comm', 'w') as name: name.write('done')\ntime.sleep(86400)"]


def in_namespace(namespace, manifest):
    return manifest | {"metadata": manifest["metadata"] | {"namespace": namespace}}


def used_s(cgroup):
    return cgroup.usage_ns() / 1e9


def wait_done(pod):
    [container] = pod.cgroup.children()
    wait_until(lambda: Path(f"/proc/{container.pids()[0]}/comm").read_text() == "done\n", f"{pod.name} to do its work")


def anonymous_bytes(pod):
    stat = dict(line.split() for line in pod.cgroup.read("memory.stat").splitlines())
    return int(stat.get("total_rss") or stat["anon"])


def wait_counted(agent, seconds=0):
    """Until the agent has counted this much more."""
    goal = wait_until(lambda: agent.metrics().total(SECONDS), "the ledger to start") + seconds
    wait_until(lambda: agent.metrics().total(SECONDS) >= goal, "the ledger", interval=0.2)


def wait_scraped(prometheus, agent):
    """Until Prometheus has had, for a whole second, a sample that the agent takes after this call."""
    wait_counted(agent, 1)
    goal = agent.metrics().total(SECONDS)
    prometheus.wait_for_data(f'{SECONDS}{{instance="{agent.address}"}} offset 1s >= {goal}')


def savings(lab, *args, **options):
    return json.loads(lab.gleaner("savings", *args, "-o", "json", **options).stdout)


def named(rows):
    return {row["name"]: row for row in rows}


def core_seconds(report, row, figure):
    return row["cpu"][figure] * report["hours"] * 3600


def test_a_period_agrees_with_the_cgroups(api_lab, keep_node, tmp_path):
    """With short pods, an eviction, a restart, a second agent, and each agent scraped twice."""
    lab, node = api_lab, keep_node(PressedNode(api_lab))
    lab.patch(node.path, {"metadata": {"labels": {"example.com/pool": "blue"}}})
    brief, shop = lab.new_namespace(), lab.new_namespace()
    agent = node.start_agent(POOLS)
    watcher = node.start_agent(POOLS, args=["--dry-run"])
    targets = tmp_path / "targets.json"

    def scrape(*agents):
        (tmp_path / "draft").write_text(json.dumps([{"targets": [each.address for each in agents]}]))
        (tmp_path / "draft").replace(targets)

    # A PodMonitor gives every series the agent's own namespace.
    jobs = [{"job_name": name, "file_sd_configs": [{"files": [str(targets)]}],
             "relabel_configs": [{"target_label": "namespace", "replacement": "gleaner-system"}]} for name in "ab"]
    scrape(agent, watcher)
    with Prometheus(lab, tmp_path, jobs, prefix="/monitoring") as prometheus:
        wait_counted(agent)
        service = node.add_pod(in_namespace(shop, plain_pod("web", working(0.6), requests={"cpu": "500m"})))
        job = node.add_pod(in_namespace(shop, plain_pod("export", working(0.4), requests={"cpu": "100m"},
                                                        restartPolicy="Never")))
        victim = node.add_pod(batch_pod("victim", working(0.7, 60), mcpu=1000, memory="1Gi"))
        batch = node.qos_cgroup("BestEffort")
        for number in range(4):
            pod = node.add_pod(in_namespace(brief, batch_pod(f"brief{number}", SPIN, mcpu=1000)))
            wait_until(lambda: used_s(pod.cgroup) > 0.3, "the pod to have run", interval=0.01)
            pod.delete()
        wait_done(service)
        wait_done(job)
        wait_done(victim)
        wait_scraped(prometheus, agent)

        watcher.stop()
        agent.kill()
        agent = node.start_agent(POOLS)
        scrape(agent)
        wait_counted(agent, 1)
        node.use(70)
        wait_event(victim, "evictPodSuccess")
        node.use(10)
        wait_scraped(prometheus, agent)

        flags = ["--prometheus", prometheus.url, "--period", "1h", "--cpu-price", "3600"]
        report = savings(lab, *flags)
        labelled = savings(lab, *flags, "--pool-label", "example.com/pool")
        lately = savings(lab, "--prometheus", prometheus.url, "--period", "4s")["cluster"]
    assert lately["memory"]["harvested"] / lately["nodes"] == pytest.approx(anonymous_bytes(victim), rel=0.05)
    cluster, namespaces = report["cluster"], named(report["namespaces"])
    lost_s = used_s(victim.cgroup)
    expected = {("batch", "harvested"): used_s(batch), ("batch", "lost"): lost_s,
                (brief, "harvested"): used_s(batch) - lost_s, (node.namespace, "harvested"): lost_s,
                (node.namespace, "lost"): lost_s, (brief, "lost"): 0, (shop, "jobsUsed"): used_s(job.cgroup),
                (shop, "used"): used_s(service.cgroup) + used_s(job.cgroup)}
    found = {(name, figure): core_seconds(report, namespaces.get(name, cluster), figure) for name, figure in expected}
    print(found, expected)
    assert found == pytest.approx(expected, rel=0.05)
    assert cluster["money"]["saved"] == pytest.approx(used_s(batch) - lost_s, rel=0.05)
    assert (cluster["evictions"], namespaces[node.namespace]["evictions"]) == (1, 1)
    assert cluster["cpu"]["allocatable"] == pytest.approx(os.cpu_count() * cluster["nodes"], rel=0.02)
    assert cluster["nodes"] <= 1 and "gleaner-system" not in namespaces
    assert list(named(report["pools"])) == ["spot"] and list(named(labelled["pools"])) == ["blue"]


@pytest.mark.slow
def test_short_pods_of_a_real_kubelet_agree_with_the_cgroups(node, tmp_path):
    agent = node.start_agent()
    burn = ["sh", "-c", "i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done"]
    with Prometheus(node.lab, tmp_path, [scrape_job("gleaner-agent", agent.address)]) as prometheus:
        wait_counted(agent)
        before_s = used_s(node.qos_cgroup("BestEffort"))
        for number in range(8):
            # Batch work by its label alone, since a busy machine offers nothing to request.
            pod = node.create_pod(plain_pod(f"job{number}", burn, labels={"koordinator.sh/qosClass": "BE"},
                                            restartPolicy="Never"))
            wait_until(lambda: pod.get()["status"]["phase"] == "Succeeded", f"{pod.name} to finish")
            pod.delete()
        wait_scraped(prometheus, agent)
        report = savings(node.lab, "--prometheus", prometheus.url, "--period", "1h")
    found = core_seconds(report, named(report["namespaces"])[node.namespace], "harvested")
    expected = used_s(node.qos_cgroup("BestEffort")) - before_s
    print(found, expected)
    assert found == pytest.approx(expected, rel=0.05)


def reachable_address(lab):
    return free_address(lab).replace("127.0.0.1", lab.address)


@pytest.fixture
def agent_pod(api_lab):
    """Makes the pod by which the API server would reach an agent at an address."""
    namespace = api_lab.new_namespace()

    def make(node_name, address):
        host, port = address.split(":")
        manifest = plain_pod(f"agent-{port}", labels=AGENT_LABELS, nodeName=node_name)
        manifest["spec"]["containers"][0]["ports"] = [{"name": "http", "containerPort": int(port)}]
        path = f"/api/v1/namespaces/{namespace}/pods/{api_lab.create(manifest, namespace)['metadata']['name']}"
        api_lab.patch(f"{path}/status", {"status": {"phase": "Running", "podIP": host, "podIPs": [{"ip": host}]}})
        made.append(path)

    made = []
    make.namespace = namespace
    yield make
    for path in made:
        api_lab.delete(path)


def test_now_agrees_with_the_cgroups(make_sim_node, agent_pod, tmp_path, monkeypatch):
    node, silent = make_sim_node(), make_sim_node()
    lab = node.lab
    flags = ["--kubeconfig", write_kubeconfig(tmp_path / "kubeconfig", {"lab": admin(lab)}), "--context", "lab",
             "--agent-namespace", agent_pod.namespace, "--period", "2s"]
    assert "no pod with the labels" in lab.gleaner("savings", *flags, status=3).stderr

    # The API server does not proxy to a loopback address, so the agent listens at the lab's own.
    monkeypatch.setattr("labkit.agent.free_address", lambda _: reachable_address(lab))
    agent = node.start_agent(args=["--dry-run"])
    agent_pod(node.name, agent.address)
    agent_pod(silent.name, reachable_address(lab))
    pod = node.add_pod(batch_pod("etl", working(0, 40), mcpu=700))
    node.add_pod(plain_pod("web", requests={"cpu": "250m", "memory": "96Mi"}))
    node.add_pod(plain_pod("export", requests={"memory": "32Mi"}, restartPolicy="OnFailure"))
    wait_done(pod)
    wait_counted(agent, 2)
    report = savings(lab, *flags, "--cpu-price", "1", "--memory-price", "1", status=3)

    row = named(report["namespaces"])[node.namespace]
    assert row["memory"]["harvested"] == pytest.approx(anonymous_bytes(pod), rel=0.05)
    assert (row["cpu"]["batchRequested"], row["cpu"]["requested"]) == pytest.approx((0.7, 0.25), rel=0.01)
    assert (row["memory"]["requested"], row["memory"]["jobsRequested"]) == pytest.approx((128 * MIB, 32 * MIB), 0.01)
    assert row["cpu"]["lost"] is None and row["money"] is None
    assert (report["coverage"], report["cluster"]["nodes"], report["cluster"]["dryRunNodes"]) == (0.5, 1, 1)
    assert report["cluster"]["memory"]["offered"] > 0 and node.offer(BATCH_CPU) is None
    assert [silent.name in each for each in report["warnings"]] == [True]
