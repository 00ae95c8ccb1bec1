"""Node pools and mistakes in the config: in the agent, in --check-config and in the chart."""

import json
import re

import pytest
import yaml

from e2e.eviction_kit import status
from e2e.test_chart import render
from labkit import BATCH_CPU, REPO, batch_pod, node_object, wait_until
from labkit.tools import GLEANER, run

ROOMY = {"colocation": {"cpuReclaimThresholdPercent": 1000, "batchCPUThresholdPercent": 50}}


def check(text, status=0):
    return run([GLEANER, "agent", "--check-config", "/dev/stdin"], input=text, status=status)


def test_the_agent_follows_its_nodes_labels(sim_node):
    def label(value):
        sim_node.lab.request("PATCH", f"/api/v1/nodes/{sim_node.name}", {"metadata": {"labels": {"tier": value}}},
                             "application/merge-patch+json")

    agent = sim_node.start_agent(ROOMY | {"nodeConfigs": [
        {"name": "spare", "nodeSelector": {"matchLabels": {"tier": "spare"}},
         "colocation": {"batchCPUThresholdPercent": 100}}]})
    half = wait_until(lambda: sim_node.offer(BATCH_CPU), "the offer")
    label("spare")
    wait_until(lambda: sim_node.offer(BATCH_CPU) == 2 * half, "the pool's offer")
    assert f"Node {sim_node.name}, pool spare: " in sim_node.gleaner("status", "--address", agent.address).stdout
    label(None)
    wait_until(lambda: sim_node.offer(BATCH_CPU) == half, "the cluster's offer")
    assert status(agent)["config"]["pool"] is None


def test_an_agent_that_starts_on_a_typo_limits_pods_and_offers_no_more(sim_node):
    sim_node.start_agent(ROOMY).kill()
    offer = sim_node.offer(BATCH_CPU)
    pod = sim_node.add_pod(batch_pod("etl", mcpu=200))
    agent = sim_node.start_agent("colocation: {enabel: true}", wait=False)
    wait_until(lambda: pod.cgroup.quota_us() == 20000 and sim_node.offer(BATCH_CPU) == 200, "its limit and the offer")
    code, why = agent.http("/readyz")
    assert code == 503 and "config.yaml:1: unknown key colocation.enabel" in why
    assert re.search(r"^gleaner_config_failing\S* 1$", agent.http("/metrics")[1], re.M)
    assert agent.http("/healthz")[0] == 200

    agent.configure(ROOMY)
    agent.wait_ready()
    wait_until(lambda: sim_node.offer(BATCH_CPU) == offer, "the offer again")


def test_a_dry_runs_status_claims_nothing(sim_node):
    agent = sim_node.start_agent(args=["--dry-run"])
    text = sim_node.gleaner("status", "--address", agent.address).stdout
    assert "WOULD PUBLISH" in text and "PUBLISHED" not in text and "IN FORCE" not in text


def test_check_config_warns_of_eviction_loops_once_each():
    done = check("colocation: {memoryReclaimThresholdPercent: 80, extensions: {}}\nnodeConfigs:\n"
                 "- {name: same, nodeSelector: {}}\n"
                 "- {name: worse, nodeSelector: {}, colocation: {memoryReclaimThresholdPercent: 90}}\n")
    ignored, of_cluster, of_pool = done.stderr.splitlines()
    assert "extensions" in ignored and "below memoryReclaimThresholdPercent (80)" in of_cluster
    assert "in pool worse" in of_pool and "(90)" in of_pool and done.stdout == "/dev/stdin is valid\n"
    assert "it is empty" in check("# nothing\n").stderr


@pytest.mark.parametrize("config, cause", [
    ({"colocation": {"cpuReclaimTresholdPercent": 70}}, "cpuReclaimTresholdPercent"),
    ({"gleaner": {"features": {"BECPUEvct": False}}}, "BECPUEvct"),
    ({"gleaner": {"memoryCapPercent": "170%"}}, "memoryCapPercent"),
    ({"resourceUsedThresholdWithBE": {"cpuSuppressPolicy": "cfsquota"}}, "cpuSuppressPolicy"),
    ({"colocation": {"nodeConfigs": [{"nodeSelector": {"gpu": "yes"}}]}}, "gpu"),
    ({"nodeConfigs": [{"name": "a", "nodeSelector": {}, "gleaner": {"isolaton": "none"}}]}, "isolaton"),
    ({"nodeConfigs": [{"name": "twin", "nodeSelector": {}}] * 2}, "twin"),
])
def test_helm_and_the_agent_refuse_the_same_mistakes(config, cause):
    assert cause in render(file={"agent": {"config": config}}, status=1)
    assert cause in check(json.dumps(config), status=2).stderr


def test_helm_and_the_agent_accept_the_same_spellings():
    config = {"colocation": {"enable": "true", "cpuReclaimThresholdPercent": "70%", "cpuCalculatePolicy": "",
                             "resourceDiffThreshold": "0.2", "degradeTimeMinutes": "15.0", "midReclaimMode": "static",
                             "nodeConfigs": [{"name": "Any Name", "enable": False}]},
              "resourceUsedThresholdWithBE": {"evictEnabledPriorityThreshold": 1000000000, "cpuEvictPolicy": None},
              "gleaner": {"gpu": {"ignoredXids": ["13", 31]}, "widenCpusets": False}}
    pool = {"name": "123", "nodeSelector": {}, "config": {"gleaner": {"isolation": "none"}}}
    text = render(file={"agent": {"config": config, "pools": [pool]}})["ConfigMap", "gleaner"]["data"]["config.yaml"]
    assert yaml.safe_load(text)["nodeConfigs"] == [{"name": "123", "nodeSelector": {}, **pool["config"]}]
    check(text)


def test_each_node_gets_the_agent_of_its_first_pool(cluster):
    nodes = {"plain": {}, "both": {"gpu": "a", "spot": "yes", "zone": "a"}, "spot": {"spot": "yes", "zone": "a"},
             "elsewhere": {"spot": "yes", "zone": "b"}, "barred": {"gpu": "a", "barred": "yes"}}
    allowed = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "barred", "operator": "DoesNotExist"}]}]}
    pools = [{"name": "gpu", "nodeSelector": {"matchExpressions": [{"key": "gpu", "operator": "Exists"}]}},
             {"name": "spot", "nodeSelector": {"matchLabels": {"spot": "yes", "zone": "a"}}}]
    namespace = cluster.new_namespace()
    for name, labels in nodes.items():
        cluster.create(node_object(name, {"cpu": 1}, labels | {"kubernetes.io/os": "linux"}))
    objects = render(namespace=namespace, version="1.34.1-gke.100", file={"agent": {
        "pools": pools, "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": allowed}}})
    assert objects["ResourceQuota", "gleaner"]["spec"]["scopeSelector"]["matchExpressions"][0]["values"] == [
        "system-node-critical"]
    agents = {name: obj for (kind, name), obj in objects.items() if kind == "DaemonSet" and name != "gleaner-reset"}
    for obj in objects["ResourceQuota", "gleaner"], objects["ServiceAccount", "gleaner"], *agents.values():
        cluster.create(obj, namespace)

    def placed():
        pods = cluster.items(f"/api/v1/namespaces/{namespace}/pods")
        wanted = [each["status"]["desiredNumberScheduled"] for each in cluster.items(
            f"/apis/apps/v1/namespaces/{namespace}/daemonsets") if each["status"]["observedGeneration"]]
        return all(wanted) and sum(wanted) == len(pods) and sorted(
            (pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
             ["nodeSelectorTerms"][0]["matchFields"][0]["values"][0], pod["metadata"]["ownerReferences"][0]["name"])
            for pod in pods)

    try:
        assert wait_until(placed, "the agents' pods") == [
            ("both", "gleaner-pool-gpu"), ("elsewhere", "gleaner"), ("plain", "gleaner"), ("spot", "gleaner-pool-spot")]
    finally:
        for name in agents:
            cluster.delete(f"/apis/apps/v1/namespaces/{namespace}/daemonsets/{name}")


def test_a_pools_values_lie_over_the_agents():
    objects = render(file={"agent": {
        "gpu": True, "runtimeClassName": "nvidia", "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "1"}],
        "pools": [{"name": "cpu", "nodeSelector": {"matchLabels": {"a": "b"}}, "gpu": False, "runtimeClassName": "",
                   "env": [{"name": "B", "value": "2"}]}]}})

    def terms(name):
        pod = objects["DaemonSet", name]["spec"]["template"]["spec"]
        return pod.get("runtimeClassName"), [(each["name"], each["value"]) for each in pod["containers"][0]["env"][1:]]

    assert terms("gleaner") == ("nvidia", [("NVIDIA_VISIBLE_DEVICES", "all"), ("NVIDIA_DRIVER_CAPABILITIES", "utility"),
                                           ("A", "1"), ("B", "1")])
    assert terms("gleaner-pool-cpu") == (None, [("A", "1"), ("B", "2")])
    assert terms("gleaner-reset") == (None, [])


def test_values_from_before_pools_render_the_same_agents():
    """An upgrade with --reuse-values has none of the newer values."""
    older = render("agent.pools=null,agent.env=null,agent.volumes=null,agent.volumeMounts=null")
    assert older["DaemonSet", "gleaner"] == render()["DaemonSet", "gleaner"]


def test_the_manuals_examples_are_accepted(cluster):
    config, *examples = re.findall(r"```yaml\n(.*?)```", (REPO / "docs/pools.md").read_text(), re.S)
    assert check(config).stderr == "" and len(examples) == 4
    for values in map(yaml.safe_load, examples):
        obj = render(file=values)["DaemonSet", "gleaner-pool-gpu"]
        pod = cluster.request("POST", f"{cluster.collection(obj)}?dryRun=All&fieldValidation=Strict", obj)["spec"][
            "template"]
        agent, [pool] = pod["spec"]["containers"][0], values["agent"]["pools"]
        assert all(each in agent[key] for key in ("env", "volumeMounts") for each in pool.get(key, []))
        assert pod["metadata"].get("annotations") == pool.get("podAnnotations")
        assert pod["spec"].get("runtimeClassName") == pool.get("runtimeClassName")
        assert agent["securityContext"].get("privileged") == pool.get("privileged")
