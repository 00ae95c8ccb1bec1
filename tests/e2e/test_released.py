"""Every name in tests/released.txt still works. GLEANER_RELEASE=1 adds the new ones to that list."""

import json
import os
import re

import pytest

from e2e.eviction_kit import status, wait_seen
from e2e.test_node_command import machine  # noqa: F401
from e2e.test_savings_history import PERIOD, prometheus, report_of  # noqa: F401
from labkit import REPO, batch_pod, gleaner, plain_pod, wait_until
from labkit.fleet import Fleet

LIST = REPO / "tests/released.txt"
EXAMPLE = REPO / "examples/two-clusters"
CLUSTERS = [f"--snapshot={name}={EXAMPLE / name}.yaml" for name in ("member1", "member2")]


def check(kind, names, complete=True):
    """Unless `names` is complete, it is what one run has shown, and more may be there than the list has."""
    lines = set(LIST.read_text().splitlines())
    found = {f"{kind} {name}" for name in names}
    assert found
    if os.environ.get("GLEANER_RELEASE"):
        lines |= found
        LIST.write_text("".join(f"{line}\n" for line in sorted(lines)))
    released = {line for line in lines if line.startswith(f"{kind} ")}
    assert released and not released - found, f"released, and gone: {sorted(released - found)}"
    assert not (complete and found - released), f"new; run this with GLEANER_RELEASE=1: {sorted(found - released)}"


def in_sources(pattern, directory):
    return {match for path in (REPO / directory).rglob("*.c") for match in re.findall(pattern, path.read_text())}


def fields(value, path=""):
    if isinstance(value, list):
        return {field for item in value for field in fields(item, f"{path}[]")}
    if isinstance(value, dict):
        return {field for key, item in value.items() for field in {f"{path}.{key}"} | fields(item, f"{path}.{key}")}
    return set()


def series(metrics):
    return {f"{name} {label}" for name, labels, _ in metrics.samples for label in labels}


def test_commands_and_flags():
    listing = gleaner("--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
    commands = [line.split()[0] for line in listing.splitlines()]
    check("command", commands)
    check("flag", {f"{command} {flag}" for command in commands if command != "version"
                   for pair in re.findall(r"^  (?:(-\w), |    )(--[\w-]+)", gleaner(command, "--help").stdout, re.M)
                   for flag in pair if flag})


def test_config_keys():
    """tests/unit/test_config_schema.c shows that the chart's schema has exactly the keys that the agent reads."""
    definitions = json.loads((REPO / "deploy/chart/values.schema.json").read_text())["definitions"]

    def keys(schema, prefix):
        if reference := schema.get("allOf", [schema])[0].get("$ref"):
            schema = definitions[reference.rpartition("/")[2]]
        for name, member in schema.get("properties", {}).items():
            if prefix + name not in ("colocation.name", "colocation.nodeSelector"):
                yield prefix + name
                yield from () if name == "nodeConfigs" else keys(member, f"{prefix}{name}.")
        if "items" in schema:
            yield from keys(schema["items"], f"{prefix[:-1]}[].")

    check("config", keys(definitions["config"], ""))


def test_chart_values():
    root = json.loads((REPO / "deploy/chart/values.schema.json").read_text())

    def values(schema, path):
        if "$ref" in schema:
            section, name = schema["$ref"].split("/")[1:]
            yield from values(root[section][name], path)
        for name, member in schema.get("properties", {}).items():
            yield f"{path}.{name}"
            if name != "config":  # its keys are the config file's
                yield from values(member, f"{path}.{name}")
        if isinstance(schema.get("items"), dict):
            yield from values(schema["items"], f"{path}[]")

    check("value", values(root, ""))


def test_metrics_and_routes():
    check("metric", in_sources(r'"((?:gleaner|koordlet)_[a-z_]*[a-z])"', "src/agent")
          | in_sources(r'"(gleaner_[a-z_]*[a-z])"', "src/fleet") | in_sources(r'"(gleaner_[a-z_]*[a-z])"', "src/admit"))
    check("route", {f"{server} {method} {path}" for server in ("agent", "fleet", "admit")
                    for method, path in in_sources(r'\{ "(GET|POST)", "(/[\w/-]*)"', f"src/{server}")})


@pytest.mark.parametrize("command, args", [
    ("model", [f"--models={EXAMPLE}/grades.yaml"]),
    ("fit", ["-f", EXAMPLE / "pod.yaml"]),
    ("place", ["-f", EXAMPLE / "pod.yaml"]),
])
def test_json_of_the_fleets_commands(command, args):
    check(f"json {command}", fields(json.loads(gleaner(command, *args, *CLUSTERS, "-o", "json").stdout)))


def test_json_of_the_node(machine):  # noqa: F811
    check("json node", fields(json.loads(gleaner("node", *machine, "-o", "json").stdout)), complete=False)


def test_json_of_savings(prometheus):  # noqa: F811
    check("json savings", fields(report_of(prometheus, *PERIOD)))


def test_json_and_labels_of_the_fleet():
    with Fleet(*CLUSTERS) as fleet:
        check("json /clusters", fields(fleet.report("/clusters")))
        check("label fleet", series(fleet.metrics()), complete=False)


def test_json_and_labels_of_the_agent(sim_node):
    sim_node.add_pod(plain_pod("service", requests={"cpu": "10m"}))
    pod = sim_node.add_pod(batch_pod("batch"))
    agent = sim_node.start_agent({"resourceUsedThresholdWithBE": {"cpuSuppressPolicy": "cfsQuota"},
                                  "gleaner": {"isolation": "schedIdle"}})
    wait_seen(agent, pod)
    wait_until(lambda: status(agent)["budget"] and agent.metrics().select("gleaner_batch_budget_cpu_cores"), "a budget")
    check("json /status", fields(status(agent)), complete=False)
    check("label agent", series(agent.metrics()), complete=False)
