"""A real Prometheus on a lab's network, and the dashboard's queries."""

import contextlib
import json
import re
import subprocess
import urllib.parse

from labkit import REPO, require_tool, wait_until
from labkit.agent import free_address

FILES = REPO / "deploy/chart/files"
DASHBOARD = json.loads((FILES / "dashboard.json").read_text())


def expand(query, variables):
    """Fills in a dashboard's variables, as Grafana does."""
    return re.sub(r"\$[a-z_]+", lambda name: variables[name[0]], query)


def scrape_job(name, *addresses, **labels):
    return {"job_name": name, "static_configs": [{"targets": list(addresses), "labels": labels}]}


class Prometheus(contextlib.AbstractContextManager):
    """Its data is in directory/data, where it may be put beforehand."""

    def __init__(self, lab, directory, jobs, prefix=""):
        self.lab, self.address, self.prefix = lab, free_address(lab), prefix
        self.url = f"http://{self.address}{prefix}"
        (directory / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(FILES / "alerts.yaml")], "scrape_configs": jobs}))
        with lab.network():
            self.process = subprocess.Popen([require_tool("prometheus"), f"--config.file={directory}/prometheus.yml",
                                             f"--storage.tsdb.path={directory}/data", "--log.level=warn",
                                             f"--web.listen-address={self.address}", f"--web.external-url={self.url}"])

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def api(self, path, **query):
        status, body = self.lab.http(self.address, f"{self.prefix}/api/v1/{path}?{urllib.parse.urlencode(query)}")
        assert status in (200, 503), f"{query}: {body}"
        return json.loads(body)["data"] if status == 200 else {}

    def wait_for_data(self, query, **options):
        return wait_until(lambda: self.api("query", query=query, **options)["result"], f"data for {query}",
                          interval=0.3)

    def alerts(self):
        return {alert["labels"]["alertname"]: alert["annotations"]["summary"] for alert in self.api("alerts")["alerts"]}

    def panel(self, title, variables, **options):
        """What a panel of the dashboard would show, by legend."""
        [target] = next(each for each in DASHBOARD["panels"] if each["title"] == title and "targets" in each)["targets"]
        return {re.sub(r"{{(\w+)}}", lambda name: each["metric"].get(name[1], ""), target.get("legendFormat", "")):
                float(each["value"][1]) for each in self.wait_for_data(expand(target["expr"], variables), **options)}
