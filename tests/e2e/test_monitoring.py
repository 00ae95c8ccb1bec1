"""The dashboard, the alert rules and the example config, on a real Prometheus that scrapes an agent and the fleet."""

import re

import yaml

from fake_gpus import FakeGpus
from labkit import REPO, SPIN, batch_pod, wait_until
from labkit.fleet import Fleet, admin, write_kubeconfig
from prometheus_kit import DASHBOARD, FILES, Prometheus, expand, scrape_job

RULES = [rule for group in yaml.safe_load((FILES / "alerts.yaml").read_text())["groups"] for rule in group["rules"]]
SELECTOR = re.compile(r"\b(?:up|gleaner_\w+|koordlet_\w+)\b(?:\{[^}]*\})?")


def test_every_query_finds_data_and_faults_raise_their_alerts(sim_node, tmp_path):
    lab, gpus = sim_node.lab, FakeGpus(tmp_path, 1)
    # With its commented-out keys switched on, so that they are checked too.
    agent = sim_node.start_agent(re.sub(r"#(\w)", r"\1", (REPO / "examples/config.yaml").read_text()), env=gpus.env)
    # It computes, because the tables by namespace leave out whoever has used nothing.
    sim_node.add_pod(batch_pod("job", SPIN))
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", {
        "lab": admin(lab), "lost": admin(lab) | {"cluster": {"server": "https://127.0.0.1:1"}}})
    variables = {"$node": sim_node.name, "$cluster": "lab", "$__rate_interval": "1m", "$__range": "1h",
                 "$cpu_price": "1", "$memory_price": "1"}

    with (Fleet("--kubeconfig", kubeconfig, "--all-contexts", lab=lab) as fleet,
          Prometheus(lab, tmp_path, [scrape_job("gleaner-agent", agent.address),
                                     scrape_job("gleaner-fleet", fleet.address)]) as prometheus):
        for variable in (each for each in DASHBOARD["templating"]["list"] if each["type"] == "query"):
            series, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
            assert variables[f"${label}"] in [each["metric"][label] for each in prometheus.wait_for_data(series)]
        for target in (target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])):
            found = prometheus.wait_for_data(expand(target["expr"], variables))
            # Prometheus drops an empty label, such as the pool of a node that is in none.
            named = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) - {"node_pool"}
            assert named <= set(found[0]["metric"]), target
        for rule in RULES:
            prometheus.wait_for_data(SELECTOR.search(rule["expr"])[0])
        assert [rule["health"] for group in prometheus.api("rules")["groups"] for rule in group["rules"]] == [
            "ok"] * len(RULES)

        wait_until(lambda: list(prometheus.alerts()) == ["GleanerClusterUnknown"], "only the lost cluster's alert")
        agent.configure("colocation: {enable: maybe}")
        gpus.fault(0, 79)
        wait_until(lambda: prometheus.alerts()["GleanerGpuUnhealthy"] == f"GPU 0 on {sim_node.name} is unhealthy.")
        wait_until(lambda: sim_node.name in prometheus.alerts()["GleanerConfigRefused"])
        agent.configure({"colocation": {"memoryReclaimThresholdPercent": 95}})
        wait_until(lambda: sim_node.name in prometheus.alerts()["GleanerConfigWarning"])
        agent.stop()
        wait_until(lambda: agent.address in prometheus.alerts()["GleanerAgentDown"])
