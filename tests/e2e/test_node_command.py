"""`gleaner node`, and our declarations of NVML."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from fake_gpus import GIB, FakeGpus
from labkit import GLEANER, REPO, UNIFIED, Cgroup, gleaner, require_tool, wait_until
from labkit.tools import run, unavailable


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{text}\n")


@pytest.fixture
def machine(tmp_path):
    """Flags for two sockets of two cores of two threads, a NUMA node of memory alone, and a pinned core."""
    system = tmp_path / "sys/devices/system"
    write(system / "cpu/online", "0-7")
    for cpu in range(8):
        write(system / f"cpu/cpu{cpu}/topology/thread_siblings_list", f"{cpu % 4},{cpu % 4 + 4}")
        write(system / f"cpu/cpu{cpu}/topology/physical_package_id", cpu % 4 // 2)
    for node, cpus in enumerate(["0-1,4-5", "2-3,6-7", ""]):
        write(system / f"node/node{node}/cpulist", cpus)
        write(system / f"node/node{node}/meminfo", f"Node {node} MemTotal: 8388608 kB")
    write(tmp_path / "sys/devices/pci0000:3a/0000:3b:00.0/numa_node", 1)
    (tmp_path / "sys/bus/pci/devices").mkdir(parents=True)
    (tmp_path / "sys/bus/pci/devices/0000:3b:00.0").symlink_to("../../../devices/pci0000:3a/0000:3b:00.0")
    write(tmp_path / "cpu_manager_state", json.dumps({"policyName": "static", "entries": {"uid-1": {"c": "1,5"}}}))
    return ["--sysfs", tmp_path / "sys", "--kubelet-dir", tmp_path]


def test_this_machine_matches_lscpu():
    found = json.loads(gleaner("node", "-o", "json").stdout)
    rows = run([require_tool("lscpu"), "--parse=cpu,core,socket,node"]).stdout.splitlines()
    assert [list(cpu.values()) for cpu in found["cpu"]["detail"]] == [
        [int(field or 0) for field in row.split(",")] for row in rows if not row.startswith("#")]
    assert (found["cgroups"]["mode"] == "v2") == UNIFIED
    assert found["kernel"] == os.uname().release
    assert found["protections"]["isolation"] in gleaner("node").stdout


def test_the_probe_needs_root():
    done = run(["setpriv", "--reuid=65534", "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search", GLEANER,
                "node", "--probe"], status=2)
    assert "the probe needs root" in done.stderr and not done.stdout


@pytest.mark.alone
def test_an_interrupted_probe_leaves_nothing():
    probe = subprocess.Popen([GLEANER, "node", "--probe"], stderr=subprocess.DEVNULL)
    [top] = wait_until(lambda: list(Cgroup("/").directory().glob(f"gleaner-run-{probe.pid}-*")), "its cgroup")
    [batch] = wait_until(lambda: (top / "besteffort/pod/cgroup.procs").read_text().split(), "its batch work")
    probe.terminate()
    assert probe.wait(60) == -signal.SIGTERM
    assert not top.exists() and not os.path.exists(f"/proc/{batch}")


def test_it_draws_sockets_cores_pins_and_gpus(machine, tmp_path):
    gpus = FakeGpus(tmp_path, 2)
    gpus.cards[1].update(name="evil\x1b[2J", mig=[{"uuid": "MIG-a", "memory": 10 * GIB}])
    gpus.save()
    lines = [" ".join(line.split()) for line in gleaner("node", *machine, env=gpus.env).stdout.splitlines()]
    assert lines[0].startswith("CPUs: 8 on 4 cores in 2 sockets, SMT on")
    assert lines[1:20] == [
        "Socket 0", "NUMA node 0: 8.0 GiB, CPUs 0-1,4-5", "[0 4] [1* 5*]",
        "Socket 1", "NUMA node 1: 8.0 GiB, CPUs 2-3,6-7, GPU 0", "[2 6] [3 7]",
        "Memory without CPUs", "NUMA node 2: 8.0 GiB", "",
        'Pinned CPUs (*): 1,5, under the kubelet\'s policy "static"', "POD UID CPUS", "uid-1 1,5", "",
        "GPUs: 2, driver 550.54", "MINOR MODEL MEMORY USED BUSY NUMA PCI HEALTH UUID",
        "0 NVIDIA A100 80GB 80.0 GiB 20.0 GiB 40% 1 0000:3b:00.0 healthy GPU-0",
        "1 evil?[2J 80.0 GiB 20.0 GiB - - 0000:3c:00.0 healthy GPU-1",
        "- MIG instance 10.0 GiB - - - - healthy MIG-a",
        "GPU-1: MIGEnabled: the card is partitioned, so it is not offered whole"]

    as_json, as_yaml = (gleaner("node", *machine, "-o", form, env=gpus.env).stdout for form in ("json", "yaml"))
    assert yaml.safe_load(as_yaml) == json.loads(as_json)
    assert [card["offered"] for card in json.loads(as_json)["gpus"]["cards"]] == [True, False]


def test_a_part_that_cannot_be_read_is_unknown_and_says_why(machine, tmp_path):
    write(tmp_path / "cpu_manager_state", '{"policyName": "sta')
    flags = [*machine, "--cgroupfs", tmp_path / "nowhere"]
    found = json.loads(gleaner("node", *flags, "-o", "json").stdout)
    assert found["kubelet"]["pinnedCPUs"] is None and "cpu_manager_state" in found["kubelet"]["error"]
    assert found["protections"] is None and "nowhere" in found["cgroups"]["error"]
    assert "Pinned CPUs: unknown" in gleaner("node", *flags).stdout
    assert "cpu/online" in gleaner("node", "--sysfs", tmp_path, status=2).stderr


def test_our_declarations_match_nvidias_header():
    prefix = Path(require_tool("kubectl")).resolve().parents[1]
    places = [os.environ.get("NVML_INCLUDE", "/usr/include"), *prefix.glob("targets/*/include")]
    found = [place for place in places if (Path(place) / "nvml.h").exists()]
    if not found:
        unavailable("no nvml.h: install conda-forge's cuda-nvml-dev beside Kubernetes, or set NVML_INCLUDE")
    done = run([require_tool("c++"), "-std=c++17", "-fsyntax-only", "-I", REPO / "src", "-isystem", found[0],
                REPO / "tests/fakes/nvml_abi.cc"], status=None)
    assert done.returncode == 0, done.stderr
