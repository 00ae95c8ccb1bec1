"""Batch pods' use of disks. The only disks that are named here are loop devices of the tests' own."""

import contextlib
import json
import os
import tempfile
from pathlib import Path

import pytest

from eviction_kit import MIB, rule, status, wait_event, wait_state
from labkit import UNIFIED, Lab, RealNode, batch_pod, holds, plain_pod, wait_until
from labkit.tools import run

RULE = "BatchDiskEvict"
ANNOTATION = "koordinator.sh/blkioQOS"
BATCH = {"koordinator.sh/qosClass": "BE"}


@contextlib.contextmanager
def small_disk(mib, inodes):
    """A mounted file system, and its device."""
    with tempfile.TemporaryDirectory(prefix="disk.") as directory:
        image, mount = Path(directory, "image"), Path(directory, "m")
        mount.mkdir()
        run(["mke2fs", "-q", "-t", "ext4", "-m", "0", "-N", inodes, image, f"{mib}M"])
        run(["mount", "-o", "loop", image, mount])
        try:
            yield mount, run(["findmnt", "-no", "SOURCE", mount]).stdout.strip()
        finally:
            run(["umount", "--lazy", mount])


@pytest.fixture(scope="module")
def disk():
    with small_disk(8, 64) as made:
        yield made


def limits(cgroup):
    """Those that are set, for any disk."""
    if UNIFIED:
        pairs = [word.split("=") for word in cgroup.read("io.max").split() if "=" in word]
        return {name: int(value) for name, value in pairs if value != "max"}
    lines = {way[0] + unit: cgroup.read(f"blkio.throttle.{way}_{unit}_device")
             for way in ("read", "write") for unit in ("bps", "iops")}
    return {name: int(line.split()[1]) for name, line in lines.items() if line}


def priority(pod):
    return run(["ionice", "-p", pod.cgroup.pids()[0]]).stdout.split(":")[0].strip()


def control(agent):
    return next(each for each in status(agent)["controls"] if each["name"] == "diskIO")


def blocks(name, kind="device", **settings):
    return {"blocks": [{"name": name, "type": kind, "ioCfg": settings}]}


def for_class(qos):
    return {"resourceQOSStrategy": {"beClass": {"blkioQOS": {"enable": True, **qos}}}}


def test_only_batch_threads_get_the_priority_and_reset_takes_it_back(sim_node):
    batch, service = sim_node.add_pod(batch_pod("batch")), sim_node.add_pod(plain_pod("service"))
    modest = sim_node.add_pod(batch_pod("modest", ["ionice", "-c3", "sleep", "86400"]))
    before = priority(service)
    wait_until(lambda: priority(modest) == "idle", "ionice to run")
    agent = sim_node.start_agent()
    wait_until(lambda: priority(batch) == "best-effort", "the low priority")
    agent.configure({"gleaner": {"disk": {"ioPriority": "idle"}}})
    wait_until(lambda: priority(batch) == "idle", "the idle class")
    assert priority(service) == before

    agent.kill()
    sim_node.gleaner("reset", *sim_node.flags(), status=1)  # the pods still hold the offer
    assert [priority(pod) for pod in (batch, service, modest)] == [before, before, "idle"]


def test_limits_hold_batch_pods_and_an_annotation_can_only_tighten_them(sim_node, disk):
    mount, device = disk
    wish = blocks("data", "podvolume", readBPS=1 << 30, writeBPS=1, readIOPS=70)
    manifest = batch_pod("annotated", annotations={ANNOTATION: json.dumps(wish)},
                         volumes=[{"name": "data", "emptyDir": {}}])
    manifest["spec"]["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": str(mount)}]
    annotated = sim_node.add_pod(manifest)
    garbled = sim_node.add_pod(batch_pod("garbled", annotations={ANNOTATION: '{"blocks": ['}))
    service = sim_node.add_pod(plain_pod("service", requests={"cpu": "10m"}))
    best_effort = sim_node.qos_cgroup("BestEffort")

    def in_force(pod):
        """On cgroup v1 only a container's own count."""
        levels = [limits(each) for each in ([best_effort, pod.cgroup] if UNIFIED else [pod.container_cgroup()])]
        return {name: min(level[name] for level in levels if name in level) for each in levels for name in each}

    of_class = {"rbps": 20 * MIB, "riops": 500}
    agent = sim_node.start_agent(for_class(blocks(device, readBPS="20Mi", readIOPS=500)))
    wait_until(lambda: in_force(annotated) == {"rbps": 20 * MIB, "wbps": MIB, "riops": 70}, "the pod's own limits")
    wait_until(lambda: in_force(garbled) == limits(best_effort) == of_class, "the class's limits")
    assert "no JSON object" in wait_event(garbled, "BlkIOQOSIgnored")["message"]
    assert not limits(service.cgroup) and not limits(service.container_cgroup())
    assert f"{Path(device).name} (limits)" in control(agent)["text"]
    assert agent.metrics().value("gleaner_disk_control", disk=Path(device).name, means="limits") == 1

    agent.configure(for_class(blocks("/dev/absent", readIOPS=500)))
    wait_until(lambda: not limits(best_effort) and not in_force(garbled), "the class's limits to go")
    assert (control(agent)["state"], control(agent)["text"]) == (
        "failing", 'beClass: found no disk for device "/dev/absent"')

    agent.kill()
    assert in_force(annotated)
    sim_node.gleaner("reset", *sim_node.flags(), status=1)  # the pods still hold the offer
    assert not any(map(limits, best_effort.walk()))


def test_a_dry_run_changes_no_limit_or_priority(sim_node, disk):
    pod = sim_node.add_pod(batch_pod("batch"))
    before = priority(pod)
    agent = sim_node.start_agent(for_class(blocks(disk[1], readIOPS=500)), ["--dry-run"])
    wait_until(lambda: "(limits)" in control(agent)["text"], "the limits to be planned")
    holds(lambda: not any(map(limits, sim_node.top.walk())) and priority(pod) == before, "nothing changes", 1)
    assert not os.listxattr(sim_node.qos_cgroup("BestEffort").directory())


def test_the_agent_may_read_the_kubelets_summary_and_thresholds(node):
    agent = node.start_agent()
    node.add_pod(plain_pod("batch", labels=BATCH))
    wait_until(lambda: "the kubelet's 0 " in rule(agent, RULE)["reading"], "both of the kubelet's pages")
    assert agent.metrics().value("gleaner_disk_headroom_bytes", filesystem="nodefs") is not None


def with_scratch(name, script, labels=BATCH):
    pod = plain_pod(name, ["sh", "-c", f"{script}; sleep 86400"], labels=labels,
                    volumes=[{"name": "scratch", "emptyDir": {}}])
    pod["spec"]["containers"][0]["volumeMounts"] = [{"name": "scratch", "mountPath": "/scratch"}]
    return pod


@pytest.mark.slow
def test_batch_pods_go_before_the_kubelet_reports_disk_pressure(monkeypatch):
    kubelet = {"volumeStatsAggPeriod": "2s", "containerLogMaxSize": "1Gi",
               "evictionHard": {"nodefs.available": "10%", "imagefs.available": "15%", "nodefs.inodesFree": "5%"}}
    with contextlib.ExitStack() as stack:
        mount, _ = stack.enter_context(small_disk(1000, 20000))
        with monkeypatch.context() as patch:
            patch.setattr(tempfile, "tempdir", str(mount))
            lab = stack.enter_context(Lab.up(node=True, kubelet=kubelet))
        node = stack.enter_context(RealNode(lab))
        agent = node.start_agent()
        bystanders = [node.add_pod(with_scratch("service", "head -c 150m /dev/zero >/scratch/f", {})),
                      node.add_pod(with_scratch("small", "head -c 10m /dev/zero >/scratch/f"))]
        wait_state(agent, RULE, "watching")
        wait_until(lambda: any(each.stat().st_size == 150 * MIB for each in mount.glob("**/scratch/f")), "the service")

        def room(share):
            """What may be written until that share is free, in bytes and in inodes."""
            free = os.statvfs(mount)
            blocks_left, inodes_left = free.f_bavail - share * free.f_blocks, free.f_ffree - share * free.f_files
            return int(blocks_left * free.f_frsize), int(inodes_left)

        hogs = {"volume": lambda: f"head -c {room(0.18)[0]} /dev/zero >/scratch/f",
                "layer": lambda: f"head -c {room(0.18)[0]} /dev/zero >/tmp/f",
                "log": lambda: f"yes $(printf %04000d 0) | head -c {room(0.18)[0]}",
                "inodes": lambda: f"cd /scratch; seq {room(0.08)[1]} | xargs touch"}
        for name, script in hogs.items():
            hog = node.create_pod(with_scratch(name, script()))
            wait_until(hog.leaving, f"the eviction of {name}", timeout=120)
            assert RULE in wait_event(hog, "evictPodSuccess")["message"]
            wait_until(lambda: min(room(0.4)) > 0, "the kubelet to clean up", timeout=180)
            wait_until(lambda: rule(agent, RULE)["state"] == "watching", "a new summary", timeout=120)
            assert all(pod.running() for pod in bystanders)
        assert not lab.items("/api/v1/events", fieldSelector="reason=NodeHasDiskPressure")
