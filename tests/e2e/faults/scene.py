"""Services, batch pods and an agent on the real node, and what "all is well again" means for them."""

import base64
import contextlib
import itertools
import json
import os
import re
import subprocess
import time

from e2e.holding import is_isolated
from kube_driver import write_kubeconfig
from labkit import (BATCH_CPU, BATCH_MEMORY, GLEANER, REPO, SPIN, UNIFIED, Agent, batch_pod, container, plain_pod,
                    wait_until)
from relay import Relay

from .rules import Referee

ACCOUNT = "/api/v1/namespaces/gleaner-system/serviceaccounts/gleaner"
QUOTA = "cpu.max" if UNIFIED else "cpu.cfs_quota_us"
HELD = {BATCH_CPU: 300, BATCH_MEMORY: 128 << 20}  # by the batch pods that stay
RECOVERY_S = 150


def settings(reclaim_percent=400, policy="adaptive"):
    """An offer that the machine's other load cannot use up, and no eviction that such load could justify."""
    return {"colocation": {"cpuReclaimThresholdPercent": reclaim_percent,
                           "memoryReclaimThresholdPercent": reclaim_percent, "metricAggregateDurationSeconds": 1},
            "resourceUsedThresholdWithBE": {"cpuSuppressPolicy": policy, "memoryEvictThresholdPercent": 99},
            "gleaner": {"smtCeiling": False}}


def _unpadded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


class Scene(contextlib.ExitStack):
    def __init__(self, node):
        super().__init__()
        self.node, self.lab = node, node.lab
        self.config = settings()
        self.agent = None
        self._numbers = itertools.count()

    def set_up(self):
        with self.lab.network():
            self.relay = self.enter_context(Relay(self.lab.address))
        self.lab.apply_file(REPO / "deploy/rbac.yaml", "gleaner-system")
        self._token = self.lab.request("POST", f"{ACCOUNT}/token", {"spec": {}})["status"]["token"]
        self.issue_token()
        write_kubeconfig(self.node.dir / "relayed", {
            "server": f"https://{self.relay.address}", "tls-server-name": "kubernetes.default.svc",
            "certificate-authority": self.lab.dir / "pki/ca.crt"}, {"tokenFile": "token"})
        self.agent = self.start_agent()
        self.callback(lambda: self.agent.stop())
        self._add_pods()
        self.wait_well()
        self.referee = self.enter_context(Referee(self.node, self.services, [pod for pod, *_ in self.batch], HELD))

    @contextlib.contextmanager
    def explaining(self):
        """A failure comes with the evidence, and does not leave its settings to the next fault."""
        try:
            yield
        except Exception:
            print(self.lab.kubectl("get", "pods", "-n", self.node.namespace, status=None),
                  self.lab.kubectl("get", "events", "-n", self.node.namespace, "--field-selector",
                                   "type=Warning,reason!=MissingClusterDNS", status=None)[-3000:])
            if self.agent:
                print(self.agent.log()[-5000:])
                self.configure()
            raise

    def _add_pods(self):
        create = self.node.create_pod
        self.services = [create(plain_pod("web", requests={"cpu": "100m"})),
                         create(plain_pod("database", limits={"cpu": "200m", "memory": "64Mi"})),
                         create(plain_pod("proxy"))]
        self.wait_offer(above_held=True)
        self.unlimited = create(plain_pod("unlimited", labels={"koordinator.sh/qosClass": "BE"}))
        self._add_holders()
        for pod in self.node.pods:
            pod.wait_running()

    def _add_holders(self):
        """The batch pods that request batch resources."""
        number, sidecar = next(self._numbers), container("mesh", requests={"cpu": "10m"}, restartPolicy="Always")
        self.holders = [self.node.create_pod(batch_pod(f"worker-{number}", SPIN)),
                        self.node.create_pod(batch_pod(f"meshed-{number}", mcpu=100, initContainers=[sidecar]))]
        self.worker, meshed = (pod.wait_running() for pod in self.holders)
        # The pod, one of its cgroups, and the quota and memory limit that belong there.
        self.batch = [(self.worker, self.worker.cgroup, 20_000, 64 << 20),
                      (meshed, meshed.container_cgroup(), 10_000, 64 << 20),
                      (self.unlimited, self.unlimited.cgroup, None, None)]

    def replace_holders(self):
        old = self.holders
        self.referee.release(old)
        self._add_holders()
        for pod in old:
            self.lab.delete(pod.path)
        self.referee.follow(self.holders)

    def issue_token(self, valid_s=86400):
        """Signs the agent's token anew with the cluster's key, since the API grants none for under ten minutes."""
        header, claims, _ = self._token.split(".")
        now = int(time.time())
        claims = json.loads(base64.urlsafe_b64decode(claims + "==")) | {
            "iat": now - 7200, "nbf": now - 7200, "exp": now + valid_s}
        signed = header.encode() + b"." + _unpadded(json.dumps(claims).encode())
        key = self.lab.dir / "pki/sa.key"
        der = subprocess.check_output(["openssl", "dgst", "-sha256", "-sign", key], input=signed)
        fields = subprocess.check_output(["openssl", "asn1parse", "-inform", "DER"], input=der)
        signature = b"".join(int(number, 16).to_bytes(32) for number in re.findall(rb"INTEGER +:(\w+)", fields))
        (self.node.dir / "token.new").write_bytes(signed + b"." + _unpadded(signature))
        (self.node.dir / "token.new").replace(self.node.dir / "token")

    def start_agent(self, program=(GLEANER,)):
        directory = self.node.dir / f"agent-{next(self._numbers)}"
        directory.mkdir()
        argv = self.lab.command(*program, "agent", "--kubeconfig", self.node.dir / "relayed", "--node-name",
                                self.node.name, "--kubelet-cgroup-root", self.node.cgroup_root)
        self.node.agents.append(Agent(self.lab, argv, directory, self.config, os.environ))
        return self.node.agents[-1]

    @contextlib.contextmanager
    def agent_dead(self, **options):
        """SIGKILL at the start of the with block, and a new agent at its end."""
        self.agent.kill()
        try:
            yield
        finally:
            self.agent = self.start_agent(**options)

    def configure(self, **options):
        self.config = settings(**options)
        self.agent.configure(self.config)

    def wait_offer(self, above_held):
        def shown():
            offer = {name: self.node.offer(name) or 0 for name in HELD}
            return all(offer[name] > 2 * HELD[name] for name in HELD) if above_held else offer == HELD

        wait_until(shown, "the offer to be " + ("ample" if above_held else "what pods hold"), RECOVERY_S, 0.2)

    def wait_held(self):
        """Each batch pod has its own limits: no looser, and no tighter."""
        def held():
            self.agent.assert_running()
            for pod, cgroup, quota_us, memory_bytes in self.batch:
                assert cgroup.exists(), f"{pod.name} has lost {cgroup.path}"
                if cgroup.quota_us() != quota_us or (memory_bytes and cgroup.memory_limit_bytes() != memory_bytes):
                    raise LookupError(pod.name, cgroup.settings())
            if self.node.qos_cgroup("BestEffort").quota_us():
                raise LookupError("a quota on the best-effort cgroup")
            return is_isolated(self.worker.cgroup)

        wait_until(held, "batch pods to have their own limits", RECOVERY_S)

    def wait_well(self):
        wait_until(lambda: self.agent.http("/readyz")[0] == 200, "the agent to be ready", RECOVERY_S, 0.1)
        self.wait_offer(above_held=True)
        self.wait_held()
        wait_until(lambda: self.agent.metrics().value("gleaner_failing_pods") == 0, "no pod to fail")
        used_ns = self.worker.cgroup.usage_ns()
        wait_until(lambda: self.worker.cgroup.usage_ns() > used_ns, "batch work to run")

    def run_newcomer(self):
        """Scheduler, kubelet, runtime and agent all work: a new batch pod runs and gets its quota."""
        pod = self.node.add_pod(batch_pod(f"newcomer-{next(self._numbers)}", mcpu=50, memory="32Mi"))
        wait_until(lambda: pod.cgroup.quota_us() == 5000, "a new pod's quota", RECOVERY_S)
        self.lab.delete(pod.path)

    def run_service(self):
        self.lab.delete(self.node.add_pod(plain_pod(f"newcomer-{next(self._numbers)}")).path)
