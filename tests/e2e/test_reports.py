"""NodeResourceTopology, Device and NodeMetric, and the NodeSLO, under the rights of deploy/rbac.yaml."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from fake_gpus import GIB, FakeGpus
from labkit import BATCH_CPU, GLEANER, SPIN, batch_pod, holds, plain_pod, quantity, wait_until
from labkit.agent import free_address
from report_objects import (ALLOCS, DEVICE, METRIC, OUR_CRDS, POLICY, SLO, SLO_CRD, TOPOLOGY, annotation,
                            check_against_koordinator, installed, report)


def checkpoint(node, entries):
    (node.kubelet_dir / "cpu_manager_state").write_text(json.dumps({"policyName": "static", "entries": entries}))


def writes(agent):
    return agent.metrics().total("gleaner_report_writes_total")


def test_crds_may_come_later(sim_node):
    agent = sim_node.start_agent()
    wait_until(lambda: agent.log().count("no such CRD") == 4, "one line for each kind")
    with installed(sim_node.lab, OUR_CRDS):
        for kind in (TOPOLOGY, DEVICE, METRIC):
            assert wait_until(lambda: report(sim_node, kind), kind)["metadata"]["ownerReferences"] == [
                {"apiVersion": "v1", "kind": "Node", "name": sim_node.name, "uid": sim_node.get()["metadata"]["uid"],
                 "controller": True, "blockOwnerDeletion": True}]
        assert agent.log().count("no such CRD") == 4
        assert report(sim_node, DEVICE)["spec"] == {}


class TestWithCrds:
    @pytest.fixture(scope="class", autouse=True)
    def crds(self, api_lab):
        with installed(api_lab, [*OUR_CRDS, SLO_CRD]):
            yield

    def test_reports_are_whole_valid_and_written_once(self, sim_node, tmp_path):
        pod = sim_node.add_pod(plain_pod("web", SPIN, limits={"cpu": "100m"}))
        gpus = FakeGpus(tmp_path, 3)
        gpus.cards[0]["compute"] = [{"pid": pod.cgroup.pids()[0], "used": 8 * GIB, "busy": 25}]
        gpus.cards[2]["mig"] = [{"uuid": "MIG-a", "memory": GIB}, {"uuid": "MIG-b", "memory": GIB}]
        gpus.save()
        checkpoint(sim_node, {pod.uid: {"main": "1"}})
        agent = sim_node.start_agent(env=gpus.env)

        usage = wait_until(lambda: report(sim_node, METRIC)["status"], "the first usage")
        assert quantity(usage["nodeMetric"]["nodeUsage"]["resources"]["memory"]) > 0
        assert [each["duration"] for each in usage["nodeMetric"]["aggregatedNodeUsages"]] == ["5m0s", "10m0s", "30m0s"]
        [web] = usage["podsMetric"]
        assert (web["name"], web["priority"], web["qos"]) == ("web", "koord-prod", "LS")
        assert 0 < quantity(web["podUsage"]["resources"]["cpu"]) < 0.2
        assert [(each["id"], *each["resources"].values()) for each in web["podUsage"]["devices"]] == [
            ("GPU-0", "25", "8Gi", "10")]
        assert agent.metrics().value("gleaner_pod_gpu_memory_used_bytes", pod_name="web", uuid="GPU-0") == 8 * GIB
        assert agent.metrics().value("gleaner_gpu_busy_ratio", uuid="GPU-1") == 0.4

        assert [each["health"] for each in report(sim_node, DEVICE)["spec"]["devices"]] == [True, True, False]
        assert annotation(sim_node, ALLOCS) == [
            {"namespace": pod.namespace, "name": "web", "uid": pod.uid, "cpuset": "1", "managedByKubelet": True}]
        assert annotation(sim_node, POLICY) == {"policy": "static"}
        check_against_koordinator(sim_node.lab, [report(sim_node, kind) for kind in (TOPOLOGY, DEVICE, METRIC)])

        agent.stop()
        agent = sim_node.start_agent(env=gpus.env)
        wait_until(lambda: agent.metrics().value("gleaner_gpu_driver_state", state="ready"), "the GPUs")
        sim_node.add_pod(plain_pod("unrelated"))
        holds(lambda: writes(agent) == 0, "nothing is written again", 2.5)

    def test_other_writers_conflicts_deletion_and_a_torn_checkpoint(self, sim_node):
        lab, path = sim_node.lab, f"{TOPOLOGY}/{sim_node.name}"
        checkpoint(sim_node, {"gone": {"init": "0", "app": "0-1"}})
        pinned = [{"uid": "gone", "cpuset": "0-1", "managedByKubelet": True}]
        sim_node.start_agent()
        zones = wait_until(lambda: report(sim_node, TOPOLOGY), "the report")["zones"]

        (sim_node.kubelet_dir / "cpu_manager_state").write_text('{"policyName":"static","entr')
        zones[0]["resources"].append({"name": BATCH_CPU, "capacity": "3k", "allocatable": "3k", "available": "3k"})
        lab.patch(path, {"metadata": {"annotations": {"theirs": "1", ALLOCS: "null"}}, "zones": zones})
        wait_until(lambda: annotation(sim_node, ALLOCS) == pinned, "our field to be put right")

        def emptied_amid_other_writes():
            lab.patch(path, {"metadata": {"annotations": {"busy": str(time.time())}}})
            return annotation(sim_node, ALLOCS) is None

        checkpoint(sim_node, {})
        wait_until(emptied_amid_other_writes, "the empty list", interval=0)
        assert annotation(sim_node, "theirs") == 1 and report(sim_node, TOPOLOGY)["zones"] == zones

        for kind in (TOPOLOGY, DEVICE, METRIC):
            wait_until(lambda: report(sim_node, kind), kind)
            lab.delete(f"{kind}/{sim_node.name}")
        for kind in (TOPOLOGY, DEVICE, METRIC):
            wait_until(lambda: report(sim_node, kind), f"{kind} to come back")

    def test_a_gpu_fault_outlives_the_agent_and_a_failed_discovery(self, sim_node, tmp_path):
        def reasons():
            return [each["health"] or each["conditions"][0]["reason"]
                    for each in report(sim_node, DEVICE)["spec"]["devices"]]

        gpus = FakeGpus(tmp_path, 3)
        gpus.cards[2]["mig"] = [{"uuid": "MIG-a", "memory": GIB}, {"uuid": "MIG-b", "memory": GIB}]
        gpus.save()
        agent = sim_node.start_agent({"gleaner": {"gpu": {"ignoredXids": [48]}}}, env=gpus.env)
        wait_until(lambda: reasons() == [True, True, "MIGEnabled"], "the cards")
        for card, code in ((0, 48), (1, 31), (2, 95)):
            gpus.fault(card, code)
        wait_until(lambda: reasons() == [True, "Xid31", "Xid95"], "the faults")
        assert [value for _, value in agent.metrics().select("gleaner_gpu_instance_healthy")] == [0, 0]
        agent.kill()

        good = report(sim_node, DEVICE)
        gpus.machine["hang"] = "nvmlInit_v2"
        gpus.save()
        sim_node.start_agent(env=gpus.env).stop()
        gpus.machine.update(hang="", refuse={"nvmlInit_v2": 18})
        gpus.save()
        agent = sim_node.start_agent(env=gpus.env)
        agent.wait_log("NVML has failed")
        gpus.machine["refuse"] = {}
        gpus.save()
        wait_until(lambda: agent.metrics().value("gleaner_gpu_driver_state", state="ready"), "NVML to start")
        assert agent.metrics().value("gleaner_gpu_info", uuid="GPU-1", reason="Xid31")
        assert report(sim_node, DEVICE) == good

        agent.configure({"gleaner": {"gpu": {"recoverySeconds": 1}}})
        wait_until(lambda: reasons() == [True, True, "MIGEnabled"], "recovery")

        agent.configure({"gleaner": {"features": {"Accelerators": False}}})
        wait_until(lambda: "libnvidia-ml" not in Path(f"/proc/{agent.pid}/maps").read_text(), "NVML to be let go")

    def test_a_nodeslo_is_followed_live_and_leaves_the_offer_to_its_manager(self, sim_node):
        def quota_follows(percent):
            """With the threshold at 0 the minimum alone decides, whatever else the machine does."""
            sim_node.lab.patch(f"{SLO}/{sim_node.name}",
                               {"spec": {"resourceUsedThresholdWithBE": {"cpuSuppressMinPercent": percent}}})
            wait_until(lambda: best_effort.quota_us() == os.cpu_count() * percent * 1000, f"a quota of {percent}%")

        best_effort = sim_node.qos_cgroup("BestEffort")
        sim_node.add_pod(batch_pod("etl"))
        sim_node.lab.request("POST", SLO, {
            "apiVersion": "slo.koordinator.sh/v1alpha1", "kind": "NodeSLO", "metadata": {"name": sim_node.name},
            "spec": {"systemStrategy": {"memcgReapBackGround": 1}, "resourceUsedThresholdWithBE": {
                "enable": True, "cpuSuppressPolicy": "cfsQuota", "cpuSuppressThresholdPercent": 0,
                "cpuSuppressMinPercent": 50, "memoryEvictThresholdPercent": 100}}})
        agent = sim_node.start_agent()
        quota_follows(40)
        quota_follows(10)
        assert agent.log().count("memcgReapBackGround") == 1 and "memcgReapBackGround" in agent.http("/status")[1]
        assert sim_node.offer(BATCH_CPU) is None

        sim_node.lab.delete(f"{SLO}/{sim_node.name}")
        wait_until(lambda: sim_node.offer(BATCH_CPU) is not None, "our own offer")

    def test_a_dry_run_writes_nothing(self, sim_node):
        agent = sim_node.start_agent(args=["--dry-run"])
        for kind in ("NodeResourceTopology", "Device", "NodeMetric"):
            agent.wait_log(f"dry run: would create {kind}")
        assert not any(sim_node.lab.get(f"{kind}/{sim_node.name}") for kind in (TOPOLOGY, DEVICE, METRIC))

    def test_started_as_koordlet(self, sim_node, tmp_path):
        (tmp_path / "koordlet").symlink_to(GLEANER)
        address, log = free_address(sim_node.lab), tmp_path / "log"
        sim_node.flags()
        argv = [tmp_path / "koordlet", f"-addr={address}", "-cgroup-root-dir=/sys/fs/cgroup/", "--logtostderr=true",
                "--v=4", "-runtime-hooks-host-endpoint=/var/run/koordlet/koordlet.sock",
                "-feature-gates=BECPUEvict=true,BEMemoryEvict=true,CgroupReconcile=true",
                "-kubeconfig", sim_node.dir / "kubeconfig", "-var-lib-kubelet-dir", sim_node.kubelet_dir,
                "-kubelet-cgroup-root", sim_node.cgroup_root]
        env = {**os.environ, "agent_mode": "hostMode", "NODE_NAME": ""}
        unnamed = subprocess.run(argv, env=env, capture_output=True, text=True)
        assert unnamed.returncode == 2 and "NODE_NAME" in unnamed.stderr

        with sim_node.lab.network(), log.open("w") as stderr:
            koordlet = subprocess.Popen(argv, env={**env, "NODE_NAME": sim_node.name}, stderr=stderr)
        try:
            wait_until(lambda: report(sim_node, TOPOLOGY), "the topology")
            wait_until(lambda: sim_node.lab.http(address, "/readyz")[0] == 200, "readiness")
            assert "feature gate GroupIdentity" in sim_node.lab.http(address, "/status")[1]
            assert log.read_text().count("GroupIdentity") == 1
            assert sim_node.lab.get(f"{DEVICE}/{sim_node.name}") is None  # Accelerators is off
            assert sim_node.offer(BATCH_CPU) is None
        finally:
            koordlet.terminate()
            assert koordlet.wait(60) == 0, log.read_text()
