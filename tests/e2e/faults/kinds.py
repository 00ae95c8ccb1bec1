"""The faults. Each takes the scene, a random generator and how long to last, checks that it has taken effect,
and ends it. Whether all is well afterwards is the caller's question."""

import collections
import contextlib
import email.utils
import http.client
import os
import secrets
import time
import uuid
from pathlib import Path

from labkit import BATCH_CPU, BATCH_MEMORY, RELEASE, UNIFIED, holds, wait_until
from labkit.tools import unavailable
from scripted_server import ScriptedServer

from .scene import QUOTA, RECOVERY_S

OFFER_RULE = "the offer covers what pods hold"


def overwrite(scene, random):
    """What systemd, a runtime or a careless person does: some values too loose and some too tight."""
    unlimited = "max" if UNIFIED else -1
    scene.worker.cgroup.write(QUOTA, random.choice([unlimited, 150_000]))
    scene.unlimited.cgroup.write(QUOTA, 1000)
    scene.worker.cgroup.write("memory.max" if UNIFIED else "memory.limit_in_bytes", unlimited)
    if scene.worker.cgroup.file("cpu.idle").exists():
        scene.worker.cgroup.write("cpu.idle", 0)
    scene.worker.cgroup.write("cpu.weight" if UNIFIED else "cpu.shares", 100)


def protects_locally(scene, random, seconds):
    time.sleep(seconds)
    overwrite(scene, random)
    scene.wait_held()


def wait_unready(scene, cause):
    wait_until(lambda: cause in scene.agent.http("/readyz")[1], f"/readyz to say {cause}", RECOVERY_S)


def agent_killed(scene, random, seconds):
    """During start-up, and while it has an offer to write and cgroups to mend."""
    for percent in (random.randrange(100, 300), 1, 400):
        scene.configure(reclaim_percent=percent)
        overwrite(scene, random)
        time.sleep(random.uniform(0, random.choice([0.1, 1.5])))
        with scene.agent_dead():
            time.sleep(random.uniform(0, seconds / 3))


def kubelet_restarted(scene, random, seconds):
    """At the worst time: the offer is as low as it gets, and the agent is dead."""
    scene.configure(reclaim_percent=1)
    scene.wait_offer(above_held=False)
    with scene.agent_dead() if seconds == 0 or random.random() < 0.5 else contextlib.nullcontext():
        with scene.lab.outage("kubelet"):
            time.sleep(seconds)
        # A pod that needs no offer; the kubelet admits it after the old ones.
        scene.run_service()
    scene.configure()


def containerd_restarted(scene, random, seconds):
    with scene.lab.outage("containerd"):
        protects_locally(scene, random, seconds)
    scene.run_newcomer()


def api_server_restarted(scene, random, seconds):
    """The agent restarts too, so that only its notes on the cgroups say which pods are batch work."""
    with scene.lab.outage():
        wait_unready(scene, "from the API server")
        with scene.agent_dead():
            scene.worker.cgroup.write(QUOTA, 150_000)
        wait_until(lambda: scene.worker.cgroup.quota_us() == 20_000, "the quota, with no API server")
        time.sleep(seconds)
    scene.run_newcomer()


def api_server_stalled(scene, random, seconds):
    scene.relay.flowing.clear()
    try:
        scene.configure(reclaim_percent=1)
        protects_locally(scene, random, seconds)
        assert scene.node.offer(BATCH_CPU) > 1000
    finally:
        scene.relay.flowing.set()
    scene.wait_offer(above_held=False)
    scene.configure()


def connection_dead(scene, random, seconds):
    """Its connection swallows everything while new ones work, and a pod arrives unheard."""
    scene.relay.silence()
    scene.configure(reclaim_percent=random.randrange(100, 200))
    scene.run_newcomer()
    scene.configure()


def rate_limited(scene, random, seconds):
    """By a stand-in with the API server's certificate: its own flow control always lets a lone request through."""
    def refuse(request):
        request.reply(429, b"Too many requests, please try again later.", {"Retry-After": "1"})

    real, began = scene.relay.target, time.monotonic()
    with scene.lab.network(), ScriptedServer(scene.lab.dir / "pki/apiserver", answer=refuse) as stand_in:
        scene.relay.target = stand_in.server_address
        try:
            scene.relay.cut()
            wait_unready(scene, "HTTP 429")
            protects_locally(scene, random, seconds)
        finally:
            scene.relay.target = real
            scene.relay.cut()
    paths = collections.Counter(request.path.partition("?")[0] for request in stand_in.exchanges)
    assert max(paths.values()) <= time.monotonic() - began + 2, f"Retry-After was not heeded: {paths}"


def token_expired(scene, random, seconds):
    scene.issue_token(valid_s=-3600)
    try:
        scene.relay.cut()
        wait_unready(scene, "HTTP 401")
        protects_locally(scene, random, seconds)
    finally:
        scene.issue_token()


def node_recreated(scene, random, seconds):
    """The kubelet restarts only once the offer is back. One that registers the Node itself admits its pods at once,
    and the agent can only race it: see docs/reliability.md."""
    old = scene.node.get()
    metadata = {key: old["metadata"][key] for key in ("name", "labels", "annotations")}
    for field in ("capacity", "allocatable"):
        del old["status"][field][BATCH_CPU], old["status"][field][BATCH_MEMORY]
    with scene.referee.waiving(OFFER_RULE):
        scene.lab.delete(scene.node.path)
        try:
            wait_unready(scene, "no such Node")
        finally:
            scene.lab.create({**old, "metadata": metadata})
        scene.wait_offer(above_held=True)
    scene.lab.restart("kubelet")
    scene.run_newcomer()


def cgroups_vanishing(scene, random, seconds):
    """Batch pods' and containers' cgroups that last from no time to a few of the agent's passes."""
    writes = scene.agent.metrics().value("gleaner_cgroup_writes_total")
    end = time.monotonic() + max(seconds, 1.5)
    while time.monotonic() < end or scene.agent.metrics().value("gleaner_cgroup_writes_total") == writes:
        assert time.monotonic() < end + RECOVERY_S, "the agent never caught one of them"
        pod = scene.node.pod_cgroup("BestEffort", uuid.uuid4())
        stray = scene.worker.cgroup / secrets.token_hex(32)
        with contextlib.suppress(OSError):  # the kubelet removes such orphans too
            os.setxattr(pod.make().directory(), "user.gleaner.batch", b"1 100 100")
            (pod / secrets.token_hex(32)).make()
            stray.make()
            time.sleep(random.choice([0, 0.001, 0.005, 0.05]))
        for cgroup in (pod, stray):
            wait_until(lambda: cgroup.destroy() or True, "a stray cgroup to go")


def values_overwritten(scene, random, seconds):
    with scene.referee.waiving(OFFER_RULE):
        damage = dict.fromkeys((BATCH_CPU, BATCH_MEMORY), random.choice(["0", None]))
        scene.lab.request("PATCH", f"{scene.node.path}/status?fieldManager=kubectl-edit",
                          {"status": {"capacity": damage, "allocatable": damage}}, "application/merge-patch+json")
        overwrite(scene, random)
        scene.wait_offer(above_held=True)


def killed_while_throttling(scene, random, seconds):
    """An agent dies with its quota on every best-effort pod, and the next one has another policy."""
    with scene.referee.waiving("BestEffort pods as a whole have no quota"):
        scene.configure(policy="cfsQuota")
        wait_until(scene.node.qos_cgroup("BestEffort").quota_us, "the policy's quota")
        with scene.agent_dead():
            scene.configure()
            time.sleep(seconds)
        scene.wait_held()


def two_agents(scene, random, seconds):
    """The second would offer nothing. It must stand by, and take over when the first is gone."""
    first = scene.agent
    scene.agent = scene.start_agent()
    scene.configure(reclaim_percent=1)
    wait_unready(scene, "another agent")
    holds(lambda: scene.node.offer(BATCH_CPU) > 1000, "the first agent's offer stands", max(seconds, 1.5))
    assert scene.agent.metrics().value("gleaner_cgroup_writes_total") == 0
    random.choice([first.kill, first.stop])()
    scene.configure()


def agent_time(scene):
    with scene.lab.network(), contextlib.closing(http.client.HTTPConnection(scene.agent.address, timeout=30)) as link:
        link.request("GET", "/healthz")
        return email.utils.parsedate_to_datetime(link.getresponse().headers["Date"]).timestamp()


def clock_jumping(scene, random, seconds):
    """In the agent's process alone. The sanitizers cannot share it with libfaketime, so this is the release build."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None) or unavailable("needs libfaketime")
    offset = scene.node.dir / "clock"
    offset.write_text("+0")
    with scene.agent_dead(program=("env", f"LD_PRELOAD={library}", f"FAKETIME_TIMESTAMP_FILE={offset}",
                                   "FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1", RELEASE)):
        pass
    scene.wait_well()
    for sign in random.sample([1, -1], 2):
        jump_s = sign * random.choice([3600, 86400, 10 * 365 * 86400])
        offset.with_suffix(".new").write_text(f"{jump_s:+d}")
        offset.with_suffix(".new").replace(offset)
        assert abs(agent_time(scene) - time.time() - jump_s) < 600
        protects_locally(scene, random, seconds / 2)
        assert scene.node.offer(BATCH_CPU) > 1000
    with scene.agent_dead():
        pass


SHORT = [agent_killed, kubelet_restarted, containerd_restarted, api_server_restarted, api_server_stalled, rate_limited,
         token_expired, node_recreated, cgroups_vanishing, values_overwritten, killed_while_throttling, two_agents,
         clock_jumping]
ALL = [*SHORT, connection_dead]
