#!/usr/bin/python3
"""What one answer costs when replicas claim devices through DRA, beside one that asks a device plugin for them.

The cluster has 5,000 nodes, each with 8 GPUs and 4 NICs. Half of the GPUs are allocated, each to a claim of its own.
"""

import json
import random
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from labkit import RELEASE, Json

NODES = 5000
GPU, NIC = "gpu.example.com", "nic.example.com"


def resource(kind: str, name: str, spec: Json) -> Json:
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def selectors(*expressions: str) -> list[Json]:
    return [{"cel": {"expression": expression}} for expression in expressions]


def request(name: str, driver: str, count: int, *expressions: str) -> Json:
    return {"name": name, "exactly": {"deviceClassName": driver, "count": count, "selectors": selectors(*expressions)}}


CLAIMS: dict[str, Json] = {
    "two-gpus": {"requests": [request("gpus", GPU, 2)]},
    "by-selectors": {"requests": [request(
        "gpus", GPU, 2, f"device.attributes['{GPU}'].model.lowerAscii().matches('^.*h100.*$')",
        f"device.capacity['{GPU}'].memory.compareTo(quantity('40Gi')) >= 0")]},
    "gpus-beside-a-nic": {"requests": [request("gpus", GPU, 2), request("nic", NIC, 1)],
                          "constraints": [{"matchAttribute": "resource.kubernetes.io/pcieRoot"}]}}


def resource_slice(node: str, driver: str, count: int, model: str) -> Json:
    devices = [{"name": f"d{index}", "capacity": {"memory": {"value": "80Gi"}}, "attributes": {
        "model": {"string": model}, "index": {"int": index}, "uuid": {"string": f"{node}-{index}"},
        "driverVersion": {"version": "580.65.6"}, "type": {"string": "whole"},
        "resource.kubernetes.io/pcieRoot": {"string": f"pci{index * 4 // count}"}}} for index in range(count)]
    return resource("ResourceSlice", f"{node}-{driver}", {
        "driver": driver, "nodeName": node, "devices": devices,
        "pool": {"name": node, "generation": 1, "resourceSliceCount": 1}})


def objects() -> Iterator[Json]:
    chance = random.Random(1)
    for driver in (GPU, NIC):
        yield resource("DeviceClass", driver, {"selectors": selectors(f"device.driver == '{driver}'")})
    for name, devices in CLAIMS.items():
        yield resource("ResourceClaimTemplate", name, {"spec": {"devices": devices}})
    for node in (f"node-{number}" for number in range(NODES)):
        yield {"apiVersion": "v1", "kind": "Node", "metadata": {"name": node},
               "status": {"allocatable": {"cpu": "96", "pods": "110", "example.com/gpu": "8"}}}
        yield resource_slice(node, GPU, 8, chance.choice(["Example H100", "Example A100"]))
        yield resource_slice(node, NIC, 4, "Example NIC")
        for index in chance.sample(range(8), 4):
            result = {"request": "gpu", "driver": GPU, "pool": node, "device": f"d{index}"}
            yield resource("ResourceClaim", f"{node}-{index}", {"devices": {"requests": [request("gpu", GPU, 1)]}}) | {
                "status": {"allocation": {"devices": {"results": [result]}}}}


def pod(name: str, limits: Json, claims: list[Json]) -> Json:
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {
        "containers": [{"name": "main", "image": "app", "resources": {"limits": {"cpu": "1"} | limits}}],
        "resourceClaims": claims}}


def main() -> None:
    pods = [pod("device-plugin", {"example.com/gpu": "2"}, []),
            *(pod(name, {}, [{"name": "own", "resourceClaimTemplateName": name}]) for name in CLAIMS)]
    with tempfile.TemporaryDirectory(prefix="devices.") as name:
        snapshot, workloads = Path(name, "cluster.json"), Path(name, "workloads.json")
        for path, items in ((snapshot, list(objects())), (workloads, pods)):
            path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        print("workload, replicas, accuracy, median microseconds", flush=True)
        subprocess.run([RELEASE.parent / "bench/fit_query", snapshot, workloads], check=True)


if __name__ == "__main__":
    main()
