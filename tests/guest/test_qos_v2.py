"""Memory QoS, NUMA placement and sysctls on cgroup v2 under systemd, which rewrites them."""

import json
import subprocess
from pathlib import Path

from e2e.holding import MIB, notes
from e2e.test_qos import cpus_of
from labkit import SLEEP, batch_pod, plain_pod, wait_until
from labkit.tools import IN_GUEST

WATERMARK = Path("/proc/sys/vm/watermark_scale_factor")


def test_qos_settings_survive_systemds_reload_and_are_undone(make_sim_node):
    assert IN_GUEST, "this changes a sysctl"
    node = make_sim_node(driver="systemd", managed=True)
    (node.kubelet_dir / "cpu_manager_state").write_text('{"policyName": "none"}')
    placement = json.dumps({"numaNodeResources": [{"node": 1, "resources": {"cpu": "100m"}}]})
    web = node.add_pod(plain_pod("web", SLEEP, {"cpu": "100m", "memory": "32Mi"}, {"memory": "96Mi"},
                                 annotations={"scheduling.koordinator.sh/resource-status": placement}))
    batch = node.add_pod(batch_pod("batch"))
    main, watermark, everywhere = web.container_cgroup(), WATERMARK.read_text(), cpus_of(web)
    near = {int(cpu.name[3:]) for cpu in Path("/sys/devices/system/node/node1").glob("cpu[0-9]*")}

    def values():
        return [main.read("memory.min"), main.read("memory.low"), main.read("memory.high"),
                node.qos_cgroup().read("memory.min"), cpus_of(web), WATERMARK.read_text()]

    agent = node.start_agent({
        "gleaner": {"trustAnnotations": True, "isolation": "none"}, "systemStrategy": {"watermarkScaleFactor": 37},
        "resourceQOSStrategy": {"lsClass": {"memoryQOS": {
            "enable": True, "minLimitPercent": 50, "lowLimitPercent": 100, "throttlingPercent": 50}}}})
    wanted = [str(mib * MIB) for mib in (16, 32, 64, 16)] + [near, "37\n"]
    wait_until(lambda: values() == wanted and batch.cgroup.read("pids.max") != "max", "the settings")
    subprocess.run(["systemctl", "daemon-reload"], check=True)
    wait_until(lambda: agent.metrics().value("gleaner_cgroup_repairs_total") and values() == wanted, "their repair")

    agent.kill()
    node.gleaner("reset", *node.flags(), status=None)
    assert values() == ["0", "0", "max", "0", everywhere, watermark]
    assert batch.cgroup.read("pids.max") == "max" and not notes(node.qos_cgroup())
