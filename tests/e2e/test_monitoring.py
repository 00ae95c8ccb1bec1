"""The dashboard, the alert rules and the example config, on a real Prometheus that scrapes an agent and the fleet."""

import contextlib
import json
import re
import subprocess
import urllib.parse

import yaml

from fake_gpus import FakeGpus
from labkit import REPO, batch_pod, require_tool, wait_until
from labkit.agent import free_address
from labkit.fleet import Fleet, admin, write_kubeconfig

FILES = REPO / "deploy/chart/files"
DASHBOARD = json.loads((FILES / "dashboard.json").read_text())
RULES = [rule for group in yaml.safe_load((FILES / "alerts.yaml").read_text())["groups"] for rule in group["rules"]]
SELECTOR = re.compile(r"\b(?:up|gleaner_\w+|koordlet_\w+)\b(?:\{[^}]*\})?")


class Prometheus(contextlib.AbstractContextManager):
    def __init__(self, lab, directory, jobs):
        self.lab, self.address = lab, free_address(lab)
        (directory / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(FILES / "alerts.yaml")],
            "scrape_configs": [{"job_name": job, "static_configs": [{"targets": [at]}]} for job, at in jobs.items()]}))
        with lab.network():
            self.process = subprocess.Popen([require_tool("prometheus"), f"--config.file={directory}/prometheus.yml",
                                             f"--storage.tsdb.path={directory}/data", "--log.level=warn",
                                             f"--web.listen-address={self.address}"])

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def api(self, path, **query):
        status, body = self.lab.http(self.address, f"/api/v1/{path}?{urllib.parse.urlencode(query)}")
        assert status in (200, 503), f"{query}: {body}"
        return json.loads(body)["data"] if status == 200 else {}

    def wait_for_data(self, query):
        return wait_until(lambda: self.api("query", query=query)["result"], f"data for {query}", interval=0.3)

    def alerts(self):
        return {alert["labels"]["alertname"]: alert["annotations"]["summary"] for alert in self.api("alerts")["alerts"]}


def test_every_query_finds_data_and_faults_raise_their_alerts(sim_node, tmp_path):
    lab, gpus = sim_node.lab, FakeGpus(tmp_path, 1)
    # With its commented-out keys switched on, so that they are checked too.
    agent = sim_node.start_agent(re.sub(r"#(\w)", r"\1", (REPO / "examples/config.yaml").read_text()), env=gpus.env)
    sim_node.add_pod(batch_pod("job"))
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", {
        "lab": admin(lab), "lost": admin(lab) | {"cluster": {"server": "https://127.0.0.1:1"}}})
    variables = {"$node": sim_node.name, "$cluster": "lab", "$__rate_interval": "1m", "$__range": "1h"}

    with (Fleet("--kubeconfig", kubeconfig, "--all-contexts", lab=lab) as fleet,
          Prometheus(lab, tmp_path, {"gleaner-agent": agent.address, "gleaner-fleet": fleet.address}) as prometheus):
        for variable in DASHBOARD["templating"]["list"][1:]:
            series, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
            assert variables[f"${label}"] in [each["metric"][label] for each in prometheus.wait_for_data(series)]
        for target in (target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])):
            found = prometheus.wait_for_data(re.sub(r"\$\w+", lambda name: variables[name[0]], target["expr"]))
            assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= set(found[0]["metric"]), target
        for rule in RULES:
            prometheus.wait_for_data(SELECTOR.search(rule["expr"])[0])
        assert [rule["health"] for group in prometheus.api("rules")["groups"] for rule in group["rules"]] == [
            "ok"] * len(RULES)

        wait_until(lambda: list(prometheus.alerts()) == ["GleanerClusterUnknown"], "only the lost cluster's alert")
        agent.configure("colocation: {enable: maybe}")
        gpus.fault(0, 79)
        wait_until(lambda: prometheus.alerts()["GleanerGpuUnhealthy"] == f"GPU 0 on {sim_node.name} is unhealthy.")
        wait_until(lambda: sim_node.name in prometheus.alerts()["GleanerConfigRefused"])
        agent.stop()
        wait_until(lambda: agent.address in prometheus.alerts()["GleanerAgentDown"])
