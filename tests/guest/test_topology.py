"""Topology on two sockets with SMT, against lscpu."""

import json
from pathlib import Path

from labkit import gleaner
from labkit.tools import run


def test_topology_matches_lscpu():
    found = json.loads(gleaner("node", "-o", "json").stdout)
    rows = [row for row in run(["lscpu", "--parse=cpu,core,socket,node"]).stdout.splitlines() if row[0] != "#"]
    assert ["{id},{core},{socket},{node}".format(**cpu) for cpu in found["cpu"]["detail"]] == rows
    assert (found["cpu"]["sockets"], found["cpu"]["cores"], found["cpu"]["smt"]) == (2, 4, True)
    assert [node["id"] for node in found["numaNodes"]] == [0, 1]
    for node in found["numaNodes"]:
        directory = Path(f"/sys/devices/system/node/node{node['id']}")
        assert node["cpus"] == (directory / "cpulist").read_text().strip()
        assert node["memoryBytes"] == int((directory / "meminfo").read_text().split()[3]) * 1024
    assert found["cgroups"]["mode"] == "v2" and found["protections"]["cpuIdle"] and found["protections"]["cpuQuota"]
