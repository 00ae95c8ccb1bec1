"""The real koord-manager and koord-scheduler on a lab, and either node agent under koordlet's command line."""

import argparse
import contextlib
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from .agent import Agent, free_address
from .cluster import Lab
from .manifests import BATCH_CPU, BATCH_MEMORY, plain_pod
from .node import Node, RealNode
from .tools import GLEANER, REPO, Arg, Json, wait_until

NAMESPACE = "koordinator-system"
QOS = "koordinator.sh/qosClass"
PRIORITIES = {"koord-prod": 9500, "koord-mid": 7500, "koord-batch": 5500}
# Koordinator's scheduler hands out the CPUs, so the kubelet must not.
KUBELET = {"cpuManagerPolicy": "none", "reservedSystemCPUs": ""}
CHART_GATES = ("BECPUEvict", "BEMemoryEvict", "CgroupReconcile", "Accelerators")
REPORT_INTERVAL_S = 30  # the least that koordlet allows
COLOCATION = {"enable": True, "metricReportIntervalSeconds": REPORT_INTERVAL_S, "metricAggregateDurationSeconds": 60,
              "cpuReclaimThresholdPercent": 200}  # so that there is CPU to offer however busy this machine is
NODE_ADDRESS = "10.88.0.1"
SYSCTLS = ("vm/min_free_kbytes", "vm/watermark_scale_factor")
REPORTS = {"NodeMetric": "slo.koordinator.sh/v1alpha1/nodemetrics", "NodeSLO": "slo.koordinator.sh/v1alpha1/nodeslos",
           "Device": "scheduling.koordinator.sh/v1alpha1/devices",
           "NodeResourceTopology": "topology.node.k8s.io/v1alpha1/noderesourcetopologies"}
OPTIONS = {"--koordinator-bin": ("KOORDINATOR_BIN", "the directory of koordlet, koord-manager and koord-scheduler"),
           "--koordinator-source": ("KOORDINATOR_SOURCE", "the source tree that they were built from")}


class Release(NamedTuple):
    """A build of Koordinator."""
    programs: Path
    source: Path

    def manifests(self, pattern: str) -> list[Json]:
        return [obj for path in sorted((self.source / "config").glob(pattern))
                for obj in yaml.safe_load_all(path.read_text()) if obj]


def find_release(options: argparse.Namespace) -> Release | None:
    """From parsed OPTIONS, or else from their variables."""
    paths = [getattr(options, variable.lower(), None) or os.environ.get(variable) for variable, _ in OPTIONS.values()]
    return Release(*(Path(str(path)).resolve() for path in paths)) if all(paths) else None


def classed(manifest: Json, qos: str) -> Json:
    """The pod in one of Koordinator's QoS classes, with the priority that goes with it, for its scheduler."""
    manifest["metadata"]["labels"][QOS] = qos
    manifest["spec"].setdefault("priorityClassName", "koord-batch" if qos == "BE" else "koord-prod")
    manifest["spec"]["schedulerName"] = "koord-scheduler"
    return manifest


def configure(lab: Lab, colocation: Json | None = None, threshold: Json | None = None, qos: Json | None = None,
              burst: Json | None = None, system: Json | None = None, host_applications: Sequence[Json] = (),
              normalization: Json | None = None) -> None:
    """Replaces the whole of slo-controller-config, from which koord-manager makes each NodeSLO."""
    strategies = {"resource-threshold": threshold, "resource-qos": qos, "cpu-burst": burst, "system": system}
    data = {"colocation": COLOCATION | (colocation or {}), "host-application": {"applications": host_applications},
            "cpu-normalization": normalization or {"enable": False},
            **{name: {"clusterStrategy": strategy or {}} for name, strategy in strategies.items()}}
    lab.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "slo-controller-config"},
               "data": {f"{name}-config": json.dumps(value) for name, value in data.items()}}, NAMESPACE)


def _install(lab: Lab, release: Release) -> None:
    lab.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
    for definition in release.manifests("crd/bases/*.yaml"):
        definition.pop("status", None)
        lab.apply(definition)
    for name, value in PRIORITIES.items():
        lab.apply({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name},
                   "value": value})
    for hooks in release.manifests("webhook/manifests.yaml"):
        hooks["metadata"] = {"name": f"koordinator-{hooks['metadata']['name']}"}
        # Only those for pods: with the others, the Node could not be written until koord-manager runs.
        hooks["webhooks"] = [hook for hook in hooks["webhooks"] if hook["name"].startswith(("mpod-create.", "vpod."))]
        lab.create(hooks)
    for obj in release.manifests("rbac/koordlet.yaml"):
        for named in (obj["metadata"], *obj.get("subjects", [])):
            if "namespace" in named:
                named["namespace"] = NAMESPACE
        lab.apply(obj)
    configure(lab)
    wait_until(lambda: [lab.items(f"/apis/{path}") for path in REPORTS.values()], "the new kinds")


@contextlib.contextmanager
def _running(lab: Lab, program: Path, flags: Sequence[Arg], **env: str) -> Iterator[None]:
    log_path = lab.dir / f"log/{program.name}.log"
    with log_path.open("w") as log:
        process = subprocess.Popen(lab.command(program, *flags), env=os.environ | env, stdin=subprocess.DEVNULL,
                                   stdout=log, stderr=log)
    try:
        yield
    finally:
        died = process.poll() is not None
        process.terminate()
        process.wait()
        assert not died, f"{program.name} exited {process.returncode}:\n{log_path.read_text()[-4000:]}"


@contextlib.contextmanager
def control_plane(lab: Lab, release: Release) -> Iterator[None]:
    """koord-manager and koord-scheduler, as the source's config directory has them. The lab keeps their marks."""
    _install(lab, release)
    config = yaml.safe_load(release.manifests("manager/scheduler-config.yaml")[0]["data"]["koord-scheduler-config"])
    config["leaderElection"]["leaderElect"] = False
    config["clientConnection"] = {"kubeconfig": str(lab.kubeconfig)}
    config_path = lab.dir / "koord-scheduler.json"
    config_path.write_text(json.dumps(config))
    manager = ["--enable-leader-election=false", "--enable-pprof=false", f"--config-namespace={NAMESPACE}",
               "--feature-gates=EnableSyncGPUSharedResource=true"]
    trial = {"metadata": {"name": "trial"}, "spec": {"containers": [{"name": "main", "image": "none"}]}}
    with (_running(lab, release.programs / "koord-manager", manager, WEBHOOK_HOST=NODE_ADDRESS,
                   WEBHOOK_CERT_DIR=str(lab.dir / "koord-manager")),
          _running(lab, release.programs / "koord-scheduler", ["--config", config_path, "--secure-port=0"])):
        wait_until(lambda: bool(lab.request("POST", "/api/v1/namespaces/default/pods?dryRun=All", trial)),
                   "koord-manager's webhook", 120, 0.5)
        yield


class Koordlet(Agent):
    """A program with koordlet's command line. Made by KoordletSlot.start_agent()."""

    def __init__(self, node: Node, argv: Sequence[Arg], log_path: Path, env: Mapping[str, str]) -> None:
        self.lab = node.lab
        self.address = free_address(node.lab)
        self.log_path = log_path
        command = node._command(*argv, f"-addr={self.address}")
        with log_path.open("w") as log, node.lab.network():
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env)
        self._forks = isinstance(node, RealNode)
        self._ended = False

    def wait_ready(self) -> None:
        """koordlet has no health check, but has this series once all of it runs."""
        wait_until(lambda: self.metrics().select("koordlet_node_used_cpu_cores"), "the agent's first sample", 120, 0.2)


class KoordletSlot:
    """What koordlet's DaemonSet gives it on a node: rights, directories and flags. Either agent can run in it."""

    def __init__(self, node: Node, release: Release) -> None:
        self.node = node
        self.lab = node.lab
        self.dir = Path(tempfile.mkdtemp(dir=node.dir))
        (self.dir / "checkpoints").mkdir()
        (self.dir / "koordlet").symlink_to(GLEANER)
        self.programs = {"koordlet": release.programs / "koordlet", "gleaner": self.dir / "koordlet"}
        # What the agent finds in place of the machine's own.
        self.stand_ins = {Path("/proc/sys", name): self.dir / Path(name).name for name in SYSCTLS}
        for real, copy in self.stand_ins.items():
            copy.write_text(real.read_text())
        self.env = {**os.environ, "NODE_NAME": node.name, "agent_mode": "hostMode", "GLEANER_NO_BPF": "1",
                    "KUBELAB_CGROUP": node.cgroup_root}
        self.flags = [f"-kubeconfig={self._write_kubeconfig()}",
                      f"-prediction-checkpoint-filepath={self.dir}/checkpoints",
                      f"-runtime-hooks-addr={self.dir}/koordlet.sock", f"-runtime-hooks-config-path={self.dir}"]
        node.add_pod(plain_pod("koordlet"))  # it has a pod of its own, and takes an empty list for a failure

    def _write_kubeconfig(self) -> Path:
        grant = self.lab.request("POST", f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/koordlet/token",
                                 {"spec": {"expirationSeconds": 86400}})
        config = yaml.safe_load(self.lab.kubeconfig.read_text())
        config["users"][0]["user"] = {"token": grant["status"]["token"]}
        path = self.dir / "kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def start_agent(self, which: str, gates: Sequence[str] = CHART_GATES) -> Koordlet:
        """`which` is "koordlet" or "gleaner"."""
        number = len(self.node.agents)
        binds = [word for real, ours in self.stand_ins.items() for word in ("--bind", str(ours), str(real))]
        argv: list[Arg] = [REPO / "lab/confine", *binds, self.programs[which], *self.flags,
                           f"-feature-gates={','.join(f'{gate}=true' for gate in gates)}",
                           f"-tsdb-path={self.dir}/metric-data{number}"]  # an emptyDir, which goes with its pod
        agent = Koordlet(self.node, argv, self.dir / f"{which}{number}.log", self.env)
        self.node.agents.append(agent)
        agent.wait_ready()
        return agent

    def report(self, kind: str) -> Json:
        """The node's object of one of the kinds in REPORTS."""
        return dict(self.lab.request("GET", f"/apis/{REPORTS[kind]}/{self.node.name}"))

    def wait_for_offer(self) -> None:
        wait_until(lambda: self.node.offer(BATCH_CPU) and self.node.offer(BATCH_MEMORY),
                   "koord-manager to publish batch resources", 4 * REPORT_INTERVAL_S, 0.5)


@contextlib.contextmanager
def koordinator_lab(release: Release, **kubelet: object) -> Iterator[KoordletSlot]:
    """A new lab with a real node and Koordinator's control plane. Keywords are fields of the kubelet's settings."""
    with Lab.up(node=True, kubelet=KUBELET | kubelet) as lab, RealNode(lab) as node, control_plane(lab, release):
        yield KoordletSlot(node, release)
        node.pods.clear()  # they go with the lab, which is quicker than waiting for each
