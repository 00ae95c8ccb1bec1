"""RDMA cards and described accelerators in the Device, the collectors, and the audit log."""

import contextlib
import http.client
import json
import os
import shutil

import pytest

from fake_gpus import FakeGpus
from labkit import REPO, SPIN, holds, plain_pod, require_tool, wait_until
from labkit.tools import run
from report_objects import DEVICE, OUR_CRDS, check_against_koordinator, installed, report

NPUS = [{"vendor": "acme", "model": "N1", "uuid": f"npu-{i}", "minor": str(i), "resources": {"gpu-memory": "32Gi"},
         "topology": {"nodeID": "0", "p2pLinks": [{"peerMinor": str(1 - i), "type": "HCCS"}]},
         "status": {"healthy": i == 0, "errCode": "0x80"}} for i in range(2)]


def gates(**features):
    return {"gleaner": {"features": features}}


def sysfs_with_a_card(root):
    """This machine's CPUs, and one RDMA card with one virtual function. Returns its port's state file."""
    card = root / "devices/pci0000:3a/0000:3b:00.0"
    port = card / "infiniband/mlx5_0/ports/1"
    for directory in (port, root / "class/infiniband", root / "bus/pci/devices"):
        directory.mkdir(parents=True)
    (root / "devices/system").symlink_to("/sys/devices/system")
    (root / "bus/pci/devices" / card.name).symlink_to(card)
    (root / "class/infiniband/mlx5_0").symlink_to(card / "infiniband/mlx5_0")
    (card / "infiniband/mlx5_0/device").symlink_to(card)
    (card / "virtfn0").symlink_to("../0000:3b:00.2")
    (card / "class").write_text("0x020000\n")
    (card / "numa_node").write_text("-1\n")
    (port / "state").write_text("4: ACTIVE\n")
    return port / "state"


def devices(node):
    return {each["id"]: each["health"] for each in report(node, DEVICE)["spec"].get("devices", [])}


def device_error(agent):
    objects = json.loads(agent.http("/status")[1])["reports"]["objects"]
    return next(each["error"] for each in objects if each["kind"] == "Device")


class TestDevices:
    @pytest.fixture(scope="class", autouse=True)
    def crds(self, api_lab):
        with installed(api_lab, OUR_CRDS):
            yield

    @pytest.fixture
    def scene(self, sim_node, tmp_path):
        port, files = sysfs_with_a_card(tmp_path / "sys"), tmp_path / "xpu"
        files.mkdir()
        (files / "npu.json").write_text(json.dumps(NPUS))
        agent = sim_node.start_agent(env=FakeGpus(tmp_path, 1).env,
                                     args=["--sysfs", tmp_path / "sys", "--xpu-device-infos-dir", files])
        wait_until(lambda: devices(sim_node) == {"npu-0": True, "npu-1": False, "0000:3b:00.0": True}, "the devices")
        return agent, port, files

    def test_files_come_before_nvml_and_a_bad_one_changes_nothing(self, sim_node, scene):
        agent, port, files = scene
        check_against_koordinator(sim_node.lab, [report(sim_node, DEVICE)])
        (files / "npu.json").write_text("[{")
        port.write_text("1: DOWN\n")
        wait_until(lambda: devices(sim_node) == {"npu-0": True, "npu-1": False, "0000:3b:00.0": False}, "the port")
        assert "npu.json" in wait_until(lambda: device_error(agent), "the bad file in the status")

    @pytest.mark.slow
    def test_what_goes_is_taken_out_and_nothing_is_written_twice(self, sim_node, scene):
        agent, _, files = scene
        version = report(sim_node, DEVICE)["metadata"]["resourceVersion"]
        holds(lambda: report(sim_node, DEVICE)["metadata"]["resourceVersion"] == version, "no write", 4)
        shutil.rmtree(files)
        agent.configure(gates(RDMADevices=False))
        wait_until(lambda: devices(sim_node) == {"GPU-0": True}, "NVML's card alone")
        metadata = report(sim_node, DEVICE)["metadata"]
        assert "annotations" not in metadata
        assert sorted(metadata["labels"].values()) == ["550.54", "A100-80GB", "nvidia"]
        writes = agent.metrics().total("gleaner_report_writes_total", kind="Device")
        holds(lambda: agent.metrics().total("gleaner_report_writes_total", kind="Device") == writes, "no write", 4)


def events(agent, query, **headers):
    with agent.lab.network(), contextlib.closing(http.client.HTTPConnection(agent.address, timeout=60)) as link:
        link.request("GET", f"/events?{query}", headers=headers)
        reply = link.getresponse()
        return reply.read().decode(), reply.getheader("Next-Page-Token")


def test_gates_switch_on_the_audit_log_and_the_series_of_each_cpu(sim_node):
    state = {"policyName": "static", "entries": {"some-uid": {"main": "1"}}}
    (sim_node.kubelet_dir / "cpu_manager_state").write_text(json.dumps(state))
    agent = sim_node.start_agent()
    assert agent.http("/events")[0] == 404
    wait_until(lambda: agent.metrics().value("koordlet_cpuset_share_pool_cpu_cores"), "the pools")
    assert not agent.metrics().select("koordlet_cpuset_share_pool_info")

    agent.configure(gates(AuditEvents=True, AuditEventsHTTPHandler=True, PerCPUMetric=True))
    wait_until(lambda: "auditEvents: keeping" in agent.http("/events")[1], "the audit log")
    for name in ("koordlet_cpuset_share_pool_info", "koordlet_cpuset_be_share_pool_info"):
        cpus = {int(labels["cpu"]) for labels, _ in agent.metrics("/internal-metrics").select(name)}
        assert cpus == set(range(os.sysconf("SC_NPROCESSORS_ONLN"))) - {1}

    first = json.loads(events(agent, "size=1", Accept="application/json")[0])
    [newest], token = first["Events"], first["NextPageToken"]
    assert set(newest) == {"createdAt", "type", "level", "reason", "message"}
    rest = json.loads(events(agent, f"pageToken={token}", Accept="application/json")[0])
    assert rest["Events"] and not rest["NextPageToken"]
    lines = []
    while token:
        line, token = events(agent, f"size=1&pageToken={token}")
        lines.append(json.loads(line))
    assert lines == rest["Events"]
    assert [agent.http(f"/events?{query}")[0] for query in ("size=2049", "size=-1", "pageToken=1-0")] == [400, 400, 409]


@pytest.mark.slow
def test_the_kernel_counts_for_each_container_alone(sim_node, tmp_path):
    """Nanoseconds of CPU stand in for cycles, so a container's quota tells what to expect."""
    library = tmp_path / "pmu.so"
    run([require_tool("cc"), "-D_GNU_SOURCE", "-shared", "-fPIC", REPO / "tests/fakes/pmu.c", "-o", library])
    sim_node.add_pod(plain_pod("busy", SPIN, limits={"cpu": "100m"}))
    sim_node.add_pod(plain_pod("idle"))
    options = f"{os.environ['ASAN_OPTIONS']}:verify_asan_link_order=0"
    agent = sim_node.start_agent(gates(CPICollector=True), env={"LD_PRELOAD": str(library), "ASAN_OPTIONS": options})

    def counted(pod, field):
        return agent.metrics("/external-metrics").value("koordlet_container_cpi", pod_name=pod, cpi_field=field)

    assert 0.2e9 < wait_until(lambda: counted("busy", "cycles"), "a round") < 1.5e9
    assert 0.2e9 < counted("busy", "instructions") < 1.5e9
    assert counted("idle", "cycles") < 0.05e9
